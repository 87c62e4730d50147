"""Least energy distance or maximum mean discrepancy."""

from dataclasses import KW_ONLY

import numpy as np

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import check_choice
from pyquant.data.features import TableEncoder
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.equation import Moments, Traits
from pyquant.matching.kernels import (
    Energy,
    MeanDistance,
    MeanKernel,
    PairwiseRepresentation,
    inverse_root,
)
from pyquant.matching.objective import Loss
from pyquant.matching.pairwise import DISTANCES
from pyquant.methods.base import ClassifierQuantifier
from pyquant.methods.matching import MatchingQuantifier
from pyquant.scores.scorers import FeatureScorer, Scorer


class DiscrepancyQuantifier(MatchingQuantifier):
    """The `Energy` loss on means over all pairs of rows.

    As published, the estimate counts the pair of each training row with itself. The intervals
    leave those pairs out, and widen to cover the bias that they cause.
    """

    representation_: PairwiseRepresentation

    def _loss(self) -> Loss:
        return Energy()

    def cov_types(self) -> tuple[str, ...]:
        return self.traits.cov_types

    def learn(self, validation: Labelled) -> None:
        representation = self._representation()
        assert isinstance(representation, PairwiseRepresentation)
        self.representation_ = representation.fit(validation)
        self.basis_ = validation.class_means(self.embed(validation.X))
        # The unconstrained estimate is linear in a sample's mean features.
        root = inverse_root(self.basis_)
        inverse = root @ root.T
        self._combination = inverse * np.sign(np.trace(inverse @ self.basis_))
        self._held_out: Floats | None = None

    def _held_out_moments(self) -> Floats:
        if self._held_out is None:
            self._held_out = (
                self.representation_.held_out(self.fitted_.validation) @ self._combination
            )
        return self._held_out

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        return Moments(self._held_out_moments(), rows @ self._combination)


class FeatureDiscrepancy(DiscrepancyQuantifier):
    """On the features themselves, with no classifier."""

    standardize: bool

    def fit_scorer(self, data: Labelled, held_out: Labelled | None) -> tuple[Scorer, Labelled]:
        check_choice("standardize", self.standardize, (True, False))
        if held_out is not None:
            raise ValueError(f"{type(self).__name__} has no classifier to validate.")
        encoder = TableEncoder(scale=self.standardize).fit(data.X)
        return FeatureScorer(encoder), data.with_rows(encoder.transform(data.X))

    def evidence(self, validation: Labelled) -> Matrix:
        return self._held_out_moments()


@with_options
class EDy(DiscrepancyQuantifier, ClassifierQuantifier):
    """Least energy distance between the posteriors of the target and of a mixture of the classes.

    Minimises 2p'd − p'Ap, where d_k is the mean distance between the target's posteriors and the
    held-out posteriors of class k, and A_jk that between classes j and k. This is the method of
    Kawakubo et al. (2016), on a classifier's outputs.

    Parameters
    ----------
    distance : "manhattan" or "euclidean"
        The default is QuaPy's. With two classes both give the same estimate.

    References
    ----------
    Kawakubo, du Plessis and Sugiyama (2016). Computationally efficient class-prior estimation under
    class balance change using energy distance. IEICE Transactions on Information and Systems 99(1).
    """

    traits = Traits("direct", "probability", resamples_training=False)

    _: KW_ONLY
    distance: str = "manhattan"

    def _representation(self) -> PairwiseRepresentation:
        check_choice("distance", self.distance, DISTANCES)
        return MeanDistance(self.distance, on="scores", n_jobs=self.n_jobs)


@with_options
class EDx(FeatureDiscrepancy):
    """Least energy distance between the features of the target and of a mixture of the classes.

    Minimises 2p'd − p'Ap, where d_k is the mean distance between the target's rows and those of
    class k, and A_jk that between classes j and k (Kawakubo et al. 2016). There is nothing to
    tune. The model holds the training rows.

    Parameters
    ----------
    distance : "manhattan" or "euclidean"
        The default is QuaPy's.
    standardize : bool
        Scale numeric features to unit variance first. QuaPy does not; do so if their units differ.

    References
    ----------
    Kawakubo, du Plessis and Sugiyama (2016). Computationally efficient class-prior estimation under
    class balance change using energy distance. IEICE Transactions on Information and Systems 99(1).
    """

    traits = Traits("direct", "features", resamples_training=False)

    _: KW_ONLY
    distance: str = "manhattan"
    standardize: bool = False

    def _representation(self) -> PairwiseRepresentation:
        return MeanDistance(self.distance, n_jobs=self.n_jobs)


@with_options
class MMD(FeatureDiscrepancy):
    """Least maximum mean discrepancy between the target and a mixture of the classes.

    Minimises p'Ap − 2p'd, where d_k is the mean kernel between the target's rows and those of
    class k, and A_jk that between classes j and k (Zhang et al. 2013; Iyer et al. 2014). The model
    holds the training rows.

    Parameters
    ----------
    kernel : "gaussian", "laplacian" or "energy"
        exp(−‖x − y‖²/2h²), exp(−‖x − y‖₁/h), or ‖x‖ + ‖y‖ − ‖x − y‖, which is Euclidean `EDx`.
    bandwidth : float or None
        h. None is the median distance between training rows.
    standardize : bool
        Scale numeric features to unit variance first.

    References
    ----------
    Zhang, Schölkopf, Muandet and Wang (2013). Domain adaptation under target and conditional shift.
    International Conference on Machine Learning.

    Iyer, Nath and Sarawagi (2014). Maximum mean discrepancy for class ratio estimation: convergence
    bounds and kernel selection. International Conference on Machine Learning.
    """

    traits = Traits("direct", "features", resamples_training=False)

    _: KW_ONLY
    kernel: str = "gaussian"
    bandwidth: float | None = None
    standardize: bool = True

    def _representation(self) -> PairwiseRepresentation:
        return MeanKernel(self.kernel, self.bandwidth, n_jobs=self.n_jobs)
