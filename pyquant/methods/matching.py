"""Methods that match a mixture of the classes' mean representations to the target's."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from sklearn.base import clone

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import check_choice
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.design.stratified import TRACE_WEIGHT
from pyquant.equation import Moments, Traits
from pyquant.matching.constraints import Constraints
from pyquant.matching.losses import PPArea
from pyquant.matching.names import LOSSES, REPRESENTATIONS
from pyquant.matching.objective import Loss
from pyquant.matching.problems import Problems
from pyquant.matching.representations import Representation
from pyquant.matching.solver import Solver
from pyquant.methods.base import FEATURE_SOURCES
from pyquant.methods.convex import ConvexQuantifier
from pyquant.scores.identification import discriminant_scores, fold_codes

SOURCES = ("label", "probability", "decision", *FEATURE_SOURCES)
INSTRUMENT_FOLDS = 11  # odd, so that of any two folds exactly one learns from the other
STEADYING_ROWS = 8  # imagined in every bin, so that a nearly empty one gets no great weight


class MatchingQuantifier(ConvexQuantifier):
    """Firat's regression T = Dp + ε on the simplex.

    A preset writes `_representation` and `_loss`. Options called `bounds`, `constraints` and
    `engine` are used if it has them.
    """

    reduction = "means"

    def _representation(self) -> Representation:
        raise NotImplementedError

    def _loss(self) -> Loss:
        raise NotImplementedError

    def source(self) -> str:
        return self._representation().source

    def check_options(self) -> None:
        check_choice("A representation's source", self.source(), SOURCES)
        self._representation().check()
        known = Constraints.build(
            self.classes_, getattr(self, "bounds", None), getattr(self, "constraints", None)
        )
        self._solver = Solver(self._loss(), known, getattr(self, "engine", "auto"))

    def cov_types(self) -> tuple[str, ...]:
        smooth = self._solver.loss.curvature(self.basis_[0], self.basis_[0]) is not None
        if smooth and not self.share_constraints().is_active:
            return self.traits.cov_types
        return tuple(name for name in self.traits.cov_types if name != "delta")

    def learn(self, validation: Labelled) -> None:
        self.representation_ = clone(self._representation()).fit(validation)
        self._features = self.representation_.held_out(validation)
        self.basis_ = self.representation_.summarise(validation.class_means(self._features))
        if not np.isfinite(self.basis_).all():
            raise ValueError("The representation of the training rows has NaN or infinite values.")

    def embed(self, scores: Matrix) -> Matrix:
        return self.representation_.transform(scores)

    def values_per_sample(self, rows: Matrix) -> int:
        return max(super().values_per_sample(rows), self.basis_.size)

    def evidence(self, validation: Labelled) -> Matrix:
        if self.source() in FEATURE_SOURCES:
            return discriminant_scores(validation, self._features)
        return super().evidence(validation)

    def resamples_training(self) -> bool:
        # Noise in many class means pulls the estimate toward the middle. Resampling them would add
        # to that bias, whereas the linearisation centres the intervals without it.
        wide = self.basis_.shape[1] > len(self.classes_) and "delta" in self.cov_types()
        return self.traits.resamples_training and not wide

    def _bases(self, training: Samples | None) -> Floats:
        if training is None:
            return self.basis_[None]
        means = training.class_means(
            self._features, self.fitted_.validation.labels, len(self.classes_)
        )
        return self.representation_.summarise(means)

    def _problems(self, rows: Matrix, samples: Samples, training: Samples | None) -> Problems:
        bases, observed = self._bases(training), self.representation_.summarise(samples.means(rows))
        if observed.shape[1] != bases.shape[2] or not np.isfinite(observed).all():
            raise ValueError("The target's representation has another width, NaN or infinities.")
        edges = self.representation_.edges(observed.shape[1])
        return Problems(
            bases, observed, edges, samples.sizes, self.share_constraints(), self.n_jobs
        )

    def _reports_by_cvxpy(self) -> bool:
        return False

    def _solve_by(
        self, solver: Solver, rows: Matrix, samples: Samples, training: Samples | None
    ) -> Floats:
        return solver.solve(self._problems(rows, samples, training))

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        """The loss's gradient is linear in the representation: that combination is matched."""
        representation, data = self.representation_, self.fitted_.validation

        def combination(basis: Floats) -> Floats:
            # Weights from the target's own values would follow its noise, and bias the centre.
            fitted = shares @ basis
            weights = self._solver.loss.curvature(fitted, fitted + STEADYING_ROWS / len(data))
            assert weights is not None  # or `cov_types` would not offer the delta method
            return representation.pull_back((basis - fitted) * weights).T

        if self.basis_.shape[1] <= data.n_classes:
            fixed = combination(self.basis_)
            return Moments(self._features @ fixed, rows @ fixed)
        # With more features than classes, a combination fits the noise of the rows that chose it.
        # Each fold takes its own from the next half of the others: if two folds chose for each
        # other, their errors would be correlated and the variance too small.
        folds, training = fold_codes(data, INSTRUMENT_FOLDS), np.empty((len(data), data.n_classes))
        ahead = (folds - np.arange(1, INSTRUMENT_FOLDS + 1)[:, None]) % INSTRUMENT_FOLDS
        kept = np.where(ahead < INSTRUMENT_FOLDS // 2, 1, TRACE_WEIGHT) * data.design.weights
        choosers = Samples.weighted(kept, data.design.effective_size)
        means = choosers.class_means(self._features, data.labels, data.n_classes)
        combinations = [combination(basis) for basis in representation.summarise(means)]
        for fold, own in enumerate(combinations):
            members = np.flatnonzero(folds == fold)
            training[members] = self._features[members] @ own
        return Moments(training, rows @ np.mean(combinations, axis=0))


@with_options
class Composite(MatchingQuantifier):
    """Any representation with any loss: Firat's (2016) framework.

    Minimises loss(Σ_k p_k D_k, T) over the simplex, where D_k and T are the mean representations
    of training class k and of the target.

    Parameters
    ----------
    representation : Representation or str
        From `pyquant.matching`, or its name: "labels", "posteriors", "score-histogram", ...
    loss : Loss or str
        From `pyquant.matching`, or its name: "least-squares", "l1", "squared-hellinger", ...

    References
    ----------
    Firat (2016). Unified framework for quantification. arXiv:1606.00868.
    """

    traits = Traits("matching", "probability")

    representation: Representation | str = "posteriors"
    loss: Loss | str = "least-squares"
    _: KW_ONLY
    classifier: Any = None
    bounds: Any = None
    constraints: Any = None
    engine: str = "auto"
    cv: Any = 5
    score_type: str | None = None

    def _representation(self) -> Representation:
        if isinstance(self.representation, Representation):
            return self.representation
        check_choice("representation", self.representation, REPRESENTATIONS)
        return REPRESENTATIONS[self.representation]

    def _loss(self) -> Loss:
        return as_loss("loss", self.loss)

    def _reports_by_cvxpy(self) -> bool:
        return not any(isinstance(loss, PPArea) for _, loss in self._solver.loss.terms())

    def check_options(self) -> None:
        if self.source() in FEATURE_SOURCES and self.classifier is not None:
            raise ValueError("This representation reads the features, so it takes no classifier.")
        super().check_options()


def as_loss(option: str, loss: Loss | str) -> Loss:
    if isinstance(loss, Loss):
        return clone(loss)
    check_choice(option, loss, LOSSES)
    return LOSSES[loss]()
