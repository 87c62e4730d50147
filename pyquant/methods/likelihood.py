"""Maximum likelihood of a mixture whose components are known up to a factor for each row."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from pyquant._typing import Floats, Matrix, Table
from pyquant.data.checks import check_choice, check_number
from pyquant.data.labels import class_vector
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.lazy import by_rows
from pyquant.design.samples import Samples
from pyquant.equation import Moments, Traits
from pyquant.matching.problems import solve_likelihood
from pyquant.methods.base import ClassifierQuantifier, Quantifier
from pyquant.scores.calibration import FORMS, Calibration, centred_logs
from pyquant.scores.scorers import OutputScorer
from pyquant.streaming.likelihood import Likelihood

MAX_PRIOR_ROWS = 1e12
HEAVIEST_PRIOR = 1e4  # times the sample, whose gradient a heavier one would drown in rounding


def solve_with_prior(densities: Floats, samples: Samples, centres: Floats, rows: Any) -> Floats:
    """The mode under a Dirichlet prior worth `rows`, at `centres`: one, or one for each sample."""
    rows = np.minimum(rows, HEAVIEST_PRIOR * samples.sizes)
    start = np.full(densities.shape[1], 1 / densities.shape[1])
    return solve_likelihood(densities, samples, start, rows[:, None] * centres)


class LikelihoodQuantifier(Quantifier):
    """Maximises Σ_i w_i log Σ_k p_k d_k(x_i), where `embed` gives the class densities d.

    `learn` stores the densities of the validation rows, each computed without that row, in
    `held_out_densities`. Standard errors come from how those vary within each class.
    """

    held_out_densities: Floats

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        return solve_likelihood(rows, samples, self.training_shares_)

    def maximise(self, likelihood: Likelihood) -> Floats:
        """As `solve`, for a target in chunks."""
        return likelihood.maximise(self.training_shares_)

    def class_densities(self, rows: Matrix) -> Floats:
        """The densities, for a method whose rows hold more."""
        return rows

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        """The score of the likelihood, d_k/(p'd)."""

        def ratios(densities: Floats) -> Matrix:
            mixture = densities @ shares
            return by_rows(lambda own: densities[own] / mixture[own, None], densities.shape)

        return Moments(ratios(self.held_out_densities), ratios(self.class_densities(rows)))

    def values_per_sample(self, rows: Matrix) -> int:
        return 10 * len(self.classes_) ** 2  # little memory, but a batch should end soon

    def probabilities(self, X: Table) -> Floats:
        return self.class_densities(self.fitted_.rows(X))


@with_options
class PosteriorRatios(LikelihoodQuantifier, ClassifierQuantifier):
    """Its densities are P(k|x)/π_k, for the shares π to which the probabilities refer."""

    _: KW_ONLY
    exact_train_prev: bool = True
    calibration: str | None = None
    train_shares: Any = None

    def needs_validation(self) -> bool:
        return self.calibration is not None or not self.exact_train_prev

    def check_options(self) -> None:
        check_choice("calibration", self.calibration, (None, *FORMS))
        check_choice("exact_train_prev", self.exact_train_prev, (True, False))
        if self.train_shares is not None:
            if self.needs_validation():
                raise ValueError("train_shares excludes calibration and exact_train_prev=False.")
            if class_vector("train_shares", self.train_shares, self.classes_).min() <= 0:
                raise ValueError("train_shares must be positive for every class.")

    def learn(self, validation: Labelled) -> None:
        assert isinstance(self.fitted_.scorer, OutputScorer)
        self.calibration_, self.reference_shares_ = None, self.fitted_.scorer.prior
        if self.train_shares is not None:
            given = class_vector("train_shares", self.train_shares, self.classes_)
            self.reference_shares_ = given / given.sum()
        if validation.X is None:
            return
        if self.calibration is not None:
            self.calibration_ = Calibration.learn(
                centred_logs(validation.X), validation.labels, validation.weights, self.calibration
            )
            if FORMS[self.calibration][1]:  # intercepts absorb the validation rows' shares
                self.reference_shares_ = validation.shares
        if not self.exact_train_prev:
            mean = validation.design.as_sample().means(self._calibrated(validation.X))[0]
            self.reference_shares_ = np.maximum(mean, 1e-12)
        self.held_out_densities = self.embed(validation.X)

    def _calibrated(self, posteriors: Floats) -> Floats:
        if self.calibration_ is None:
            return posteriors
        return self.calibration_.probabilities(centred_logs(posteriors))

    def embed(self, scores: Matrix) -> Matrix:
        return self._calibrated(scores) / self.reference_shares_


@with_options
class EMQ(PosteriorRatios):
    """Expectation maximisation: the shares of greatest likelihood, from probabilities.

    Maximises Σ_i log Σ_k p_k P(k|x_i)/π_k, where π are the training shares. That is the fixed
    point of the EM steps; Newton's method reaches it, to a gradient of 1e-10, even where the
    likelihood is too flat for EM to.

    The estimate relies on calibrated probabilities. The intervals do not: they come from
    cross-fitted outputs, and widen to cover any bias that those reveal.

    Parameters
    ----------
    exact_train_prev : bool
        If False, π is the mean held-out posterior (Alexandari et al. 2020).
    calibration : None, "ts", "bcts", "nbvs" or "vs"
        Recalibrate on held-out outputs. With z the centred log posterior, these are the softmax
        of z/T, z/T + b, w·z and w·z + b.
    train_shares : dict or sequence
        π, for a frozen or precomputed classifier that was trained at other shares than those of
        the rows given to `fit`, or with class weights.
    prior_rows : float
        Add a Dirichlet prior worth this many rows at the shares π, and report the mean adjusted
        posterior. 0 is plain EM, and a very large number gives PCC. The errors and intervals are
        still those of label shift, and reach to both this estimate and the one without a prior.

    References
    ----------
    Saerens, Latinne and Decaestecker (2002). Adjusting the outputs of a classifier to new a priori
    probabilities: a simple procedure. Neural Computation 14(1).

    Examples
    --------
    >>> import pyquant as pq
    >>> cancer = pq.datasets.load_breast_cancer()
    >>> pq.EMQ().fit(cancer[::2], "label").predict(cancer[1::2]).round(1)
    array([0.6, 0.4])
    """

    traits = Traits("likelihood", "probability", needs_validation=False, resamples_training=False)
    reduction = "likelihood"

    _: KW_ONLY
    prior_rows: float = 0

    def check_options(self) -> None:
        super().check_options()
        check_number("prior_rows", self.prior_rows, 0, MAX_PRIOR_ROWS)

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        if not self.prior_rows:
            return super().solve(rows, samples, training)
        means = []
        for mode, (positions, weights) in zip(self._modes(rows, samples), samples, strict=True):
            densities = rows[positions]
            means.append(mode * ((weights / (densities @ mode)) @ densities) / weights.sum())
        return np.array(means)

    def _modes(self, rows: Matrix, samples: Samples) -> Floats:
        centre = self.reference_shares_ / self.reference_shares_.sum()
        return solve_with_prior(rows, samples, centre, self.prior_rows)

    def maximise(self, likelihood: Likelihood) -> Floats:
        if not self.prior_rows:
            return super().maximise(likelihood)
        centre = self.reference_shares_ / self.reference_shares_.sum()
        rows = np.minimum(self.prior_rows, HEAVIEST_PRIOR * likelihood.sizes)
        return likelihood.mean_posteriors(likelihood.maximise(centre, rows[:, None] * centre))

    def notes(self) -> tuple[str, ...]:
        note = f"A prior worth {self.prior_rows:,g} rows holds the estimate toward PCC's."
        return (note,) if self.prior_rows else ()
