"""Small groups borrow strength: from all the others, and most from their neighbours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats
from pyquant.data.checks import listing
from pyquant.design.covariance import Covariance
from pyquant.groups.fay_herriot import USUAL_SCALE, FayHerriot
from pyquant.groups.structure import Structure
from pyquant.inference import curves
from pyquant.inference.intervals import ScoreIntervals
from pyquant.inference.request import Uncertainty
from pyquant.matching.simplex import project
from pyquant.wording import option

FEWEST_GROUPS = 3
FEWEST_DF = 8
TOWARD_OVERALL = 0.4  # keeps a group that seems to be of one class from having no variance
FLATNESS = 0.05  # the part of an interval's variance that does not vanish at 0 and 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Direct:
    """Each group's estimate from its own rows. Arrays broadcast to (groups, classes).

    Below, v is `unexplained` × p(1 − p) at a group's share p: the variance of a row's class.

    Attributes
    ----------
    shares : unbiased, so they may leave the simplex.
    predicted : what a model says of each group before its labels are seen.
    covariance : of each group's own errors, as the design gives it.
    trust : what that counts for against the working variance, from 0 to 1.
    noise, sampling : the working variance is noise + sampling × v. `noise` is infinite for a group
        that has no estimate.
    finite : times v, the variance by which the estimand differs from its population's share.
    shared : of the errors that groups have in common.
    training : of the errors, of either kind, that are due to training rows.
    covariates : of shape (groups, covariates, classes), on which the model's errors may depend.
    """

    shares: Floats
    predicted: Floats
    covariance: Covariance
    trust: Floats
    noise: Floats | float
    sampling: Floats
    finite: Floats | float = 0.0
    unexplained: Floats | float = 1.0
    shared: Covariance | None = None
    training: Covariance | None = None
    covariates: Floats | None = None


def check_poolable(keys: pd.MultiIndex | None) -> pd.MultiIndex:
    if keys is None or len(keys) < FEWEST_GROUPS:
        raise ValueError(
            f"{option('pool', True)} lets groups borrow from each other, so by must make at least "
            f"{FEWEST_GROUPS} of them."
        )
    return keys


def pool_groups(
    keys: pd.MultiIndex,
    direct: Direct,
    sources: tuple[str, ...],
    df: float,
    added: Covariance | None = None,
) -> tuple[Floats, Uncertainty]:
    """Pooled shares, of shape (groups, classes), and their mean squared errors.

    `sources` and `df` are the direct estimates', and `added` is an error that pooling leaves.
    """
    structure, (count, k) = Structure.of(keys), direct.shares.shape
    classes = [1] if k == 2 else list(range(k))
    errors, *columns = zip(*(_pool_class(structure, direct, j) for j in classes), strict=True)
    shares, training, weights, unsure = map(np.column_stack, columns)
    variances = np.column_stack([own.diagonal() for own in errors])
    if k == 2:
        shares = np.hstack([1 - shares, shares])
        training, unsure = np.tile(training, 2), np.tile(unsure, 2)
        loadings = np.tile([[-1.0], [1.0]], (count, 1, 1))
    else:
        loadings = _summing_to_zero(variances)
        shares += (1 - shares.sum(axis=1, keepdims=True)) * _fractions(variances)
    covariance = Covariance.of_variances(np.zeros(count * k)) if added is None else added
    for n, own in enumerate(errors):
        spreading = sparse.bsr_array((loadings[:, :, [n]], np.arange(count), np.arange(count + 1)))
        covariance += own.transformed(spreading)
    estimates = project(shares).ravel()
    shape = curves.BINOMIAL + FLATNESS * curves.CONSTANT
    scales = covariance.diagonal() / curves.value_at(shape, estimates)
    # Satterthwaite's, for a variance that is itself estimated.
    own_df = np.maximum(2 * covariance.diagonal() ** 2 / (unsure.ravel() + 1e-100), FEWEST_DF)
    return estimates.reshape(count, k), Uncertainty(
        covariance,
        training.ravel(),
        ScoreIntervals(
            estimates, estimates, scales[:, None] * shape, np.minimum(own_df, df), 0 * scales
        ),
        (*sources, "the shrinkage of each group toward the others"),
        (_note(structure, weights),),
    )


def _pool_class(
    structure: Structure, direct: Direct, j: int
) -> tuple[Covariance, Floats, Floats, Floats, Floats]:
    """The errors' covariance, and four values for each group.

    They are its share, its training variance, its own weight, and the variance of its variance.
    """
    count, k = direct.shares.shape
    if direct.covariates is not None:
        structure = structure.with_covariates(direct.covariates[:, :, j])

    def own(values: Floats | float) -> Floats:
        return np.broadcast_to(values, (count, k))[:, j]

    known, predicted = np.isfinite(own(direct.noise)), own(direct.predicted)
    values = np.where(known, own(direct.shares) - predicted, 0)
    shares, logs = predicted, np.full(1 + len(structure.spectra), np.log(USUAL_SCALE / 2))
    for _ in range(2):  # the variances depend on the shares, for which the first pass gives a guide
        shares = np.clip(shares, 0.1 / count, 1 - 0.1 / count)
        variances = own(direct.unexplained) * shares * (1 - shares)
        variances = (1 - TOWARD_OVERALL) * variances + TOWARD_OVERALL * variances.mean() + 1e-9
        noise = own(direct.noise) + own(direct.sampling) * variances
        finite = own(direct.finite) * variances
        model = FayHerriot(structure, values, noise, np.sqrt(variances), finite)
        smoother = model.smoother(logs := model.likeliest(logs))
        common = smoother.left @ (smoother.right.T @ values) / np.maximum(1 - smoother.own, 1e-9)
        shares = predicted + common
    selecting = sparse.eye_array(count * k, format="csr")[j::k]
    # The posterior counts the working variances. The design's own take their place.
    excess = direct.covariance.transformed(selecting)
    excess -= Covariance.of_variances(np.where(known, noise, 0))
    excess = excess.scaled(np.sqrt(own(direct.trust)))
    if direct.shared is not None:
        excess += direct.shared.transformed(selecting)
    covariance = smoother.passed(excess, posterior=True)
    extra, unsure = model.doubt_of_scale(logs)
    covariance += Covariance.of_variances(extra)
    training = np.zeros(count)
    if direct.training is not None:
        training = smoother.passed(direct.training.transformed(selecting)).diagonal()
    weights = smoother.own + (smoother.left * smoother.right).sum(axis=1)
    return covariance, predicted + smoother(values), training, weights, unsure


def _fractions(values: Floats) -> Floats:
    values = values + 1e-300
    return values / values.sum(axis=1, keepdims=True)


def _summing_to_zero(variances: Floats) -> Floats:
    """For each group, a matrix that takes the classes' independent errors to ones that sum to zero.

    They are correlated as a multinomial's are, and keep their variances as nearly as they can.
    """
    inflated = variances + 1e-300
    for _ in range(20):
        inflated = variances / np.maximum(1 - _fractions(inflated), 0.02) + 1e-300
    centring = np.eye(variances.shape[1]) - _fractions(inflated)[:, :, None]
    return centring * np.sqrt(inflated / (variances + 1e-300))[:, None]


def _note(structure: Structure, weights: Floats) -> str:
    trend = f", with a trend along {listing(structure.ordered)}" if structure.ordered else ""
    return (
        f"The groups are pooled{trend}. A group's own estimate has {np.median(weights):.0%} of the "
        "weight, at the median. The intervals hold on average over the groups, and less often for "
        "one that is far from the rest."
    )
