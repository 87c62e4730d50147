"""Divergences estimated directly, from a density ratio or difference."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import check_count, check_number
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Moments, Traits
from pyquant.matching.pairwise import check_bandwidth, distance_matrix, median_distance
from pyquant.matching.problems import Problems, solve_least_squares
from pyquant.methods.base import Quantifier
from pyquant.methods.densities.folds import FOLDS, row_folds, weights_without
from pyquant.methods.densities.ratios import Conjugate, RatioDivergence, kullback_leibler, pearson

MAX_CENTRES = 2_000
BANDWIDTHS = (0.125, 0.25, 0.35, 0.5, 0.7, 1.0, 2.0)  # times the median distance
PENALTIES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)
TRAITS = Traits("direct", "features", resamples_training=False)


@with_options
class DirectQuantifier(Quantifier):
    """Models on the basis ψ_l(x) = exp(−‖x − c_l‖²/2σ²) of standardised features.

    Near a good fit, each method minimises δ'Wδ, where δ is the mixture's mean of ψ less the
    target's. A subclass states W by `_spectrum` and `_gains`.

    Cross-validation runs once, at `fit`, so that every sample is estimated by the same function.
    The estimate is then locally a mean of a few linear combinations of ψ. They are learnt on four
    of five folds, and σ and λ are those under which they explain most of the held-out rows' classes
    (Pillai's trace).

    Parameters
    ----------
    bandwidth : float, sequence or None
        σ, or candidates for it. None tries from 1/8 to 2 times the median distance between rows.
    penalty : float, sequence or None
        λ, or candidates for it. None tries the powers of ten from 1e-6 to 10.
    n_centres : int
        How many training rows are drawn as centres c, equally from each class. The model holds
        them. Use several for each class.

    Attributes
    ----------
    bandwidth_, penalty_ : float
    centres_ : array of shape (centres, features)
    """

    reduction = "means"

    _: KW_ONLY
    bandwidth: Any = None
    penalty: Any = None
    n_centres: int = 100

    def _spectrum(
        self, basis: Floats, weights: Floats, centres: Matrix, bandwidth: float
    ) -> tuple[Floats, Floats]:
        """Eigenvalues and eigenvectors of a matrix whose eigenvectors are those of W."""
        raise NotImplementedError

    def _gains(self, values: Floats, penalty: float) -> Floats:
        """The eigenvalues of W."""
        raise NotImplementedError

    def check_options(self) -> None:
        check_count("n_centres", self.n_centres, len(self.classes_), MAX_CENTRES)
        self._bandwidths = _candidates("bandwidth", self.bandwidth, check_bandwidth)
        self._penalties = _candidates(
            "penalty", self.penalty, lambda value: check_number("penalty", value, 1e-8, 1e8)
        )

    def learn(self, validation: Labelled) -> None:
        self._chosen = _draw_centres(validation, int(self.n_centres), self.seed_)
        self.centres_ = validation.X[self._chosen]
        bandwidths = self._bandwidths or list(
            np.multiply(BANDWIDTHS, median_distance(validation.X))
        )
        penalties = self._penalties or list(PENALTIES)
        best = np.zeros(2, dtype=int)
        if len(bandwidths) * len(penalties) > 1:
            scores = np.array([self._validate(width, penalties) for width in bandwidths])
            best[:] = np.unravel_index(scores.round(9).argmax(), scores.shape)
        self.bandwidth_, self.penalty_ = float(bandwidths[best[0]]), float(penalties[best[1]])
        self._training = validation.with_rows(self.embed(validation.X))

    def embed(self, scores: Matrix) -> Matrix:
        return _gaussians(scores, self.centres_, self.bandwidth_)

    def _validate(self, bandwidth: float, penalties: list[float]) -> list[float]:
        data = self.fitted_.validation
        basis, equal = _gaussians(data.X, self.centres_, bandwidth), np.ones(data.n_classes)
        held_out = np.empty((len(penalties), len(data), data.n_classes))
        for rows, mean, combinations in self._folds(
            basis, equal / len(equal), bandwidth, penalties
        ):
            held_out[:, rows] = (basis[rows] - mean) @ combinations
        return [_explained(data, values) for values in held_out]

    def _folds(
        self, basis: Floats, shares: Floats, bandwidth: float, penalties: list[float]
    ) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Each fold's rows; and, without them or their centres, the mixture's mean of ψ and the
        combinations whose means are matched, of shape (penalties, centres, classes)."""
        data, folds = self.fitted_.validation, row_folds(self.fitted_.validation)
        for fold in range(FOLDS):
            weights = weights_without(data, folds, fold)
            means = Samples.weighted(weights, 1).class_means(basis, data.labels, len(shares))[0]
            combinations = np.zeros((len(penalties), *means.T.shape))
            if len(kept := np.flatnonzero(folds[self._chosen] != fold)):
                values, vectors = self._spectrum(
                    basis[:, kept], weights * shares[data.labels], self.centres_[kept], bandwidth
                )
                directions = vectors.T @ (means - shares @ means).T[kept]
                gains = np.array([self._gains(values, penalty) for penalty in penalties])
                combinations[:, kept] = vectors @ (gains[..., None] * directions)
            yield np.flatnonzero(folds == fold), shares @ means, combinations

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        basis = self._training.X
        training, offset = np.empty((len(basis), len(shares))), np.zeros(len(shares))
        overall = np.zeros((basis.shape[1], len(shares)))
        for own, mean, (combination,) in self._folds(
            basis, shares, self.bandwidth_, [self.penalty_]
        ):
            training[own] = (basis[own] - mean) @ combination
            overall += combination * (len(own) / len(basis))
            offset += mean @ combination * (len(own) / len(basis))
        return Moments(training, rows @ overall - offset)

    def notes(self) -> tuple[str, ...]:
        return (f"Gaussian width {self.bandwidth_:.3g}, penalty {self.penalty_:.3g}.",)


class RatioQuantifier(DirectQuantifier):
    """Minimises over p the penalised maximum over α of E_target[α'ψ] − E_mixture[f*(α'ψ)].

    f* is the convex conjugate in `conjugate`.
    """

    conjugate: ClassVar[Conjugate]

    def _spectrum(
        self, basis: Floats, weights: Floats, centres: Matrix, bandwidth: float
    ) -> tuple[Floats, Floats]:
        rooted = (basis - weights @ basis) * np.sqrt(weights)[:, None]
        return np.linalg.eigh(rooted.T @ rooted)

    def _gains(self, values: Floats, penalty: float) -> Floats:
        return 1 / (values + 2 * penalty)

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        divergence = RatioDivergence(self._training, type(self).conjugate, self.penalty_)
        return np.array([divergence.minimise(means) for means in samples.means(rows)])


class PEDR(RatioQuantifier):
    """Least Pearson divergence, estimated from a density ratio (du Plessis and Sugiyama 2012).

    Minimises, over p, the penalised maximum over α of `E_target[α'ψ] − E_mixture[f*(α'ψ)]`, with
    `f*(z) = z²/2 + z`. The model α'ψ(x) is then the ratio of the target's density to the mixture's,
    less one.

    The basis is ψ_l(x) = exp(−‖x − c_l‖²/2σ²) on standardised features. σ and the penalty λ are
    cross-validated once, at `fit`.

    References
    ----------
    du Plessis and Sugiyama (2012). Semi-supervised learning of class balance under class-prior
    change by distribution matching. International Conference on Machine Learning.
    """

    traits = TRAITS
    conjugate = pearson


class KLDR(RatioQuantifier):
    """Least KL divergence, estimated from a density ratio (du Plessis and Sugiyama 2012).

    Minimises, over p, the penalised maximum over α of `E_target[α'ψ] − E_mixture[f*(α'ψ)]`, with
    `f*(z) = exp(z − 1)`. That belongs to f(u) = u log u, and so to the divergence of the target
    from the mixture. The model α'ψ(x) is then one plus the log of the ratio of the target's density
    to the mixture's.

    The basis is ψ_l(x) = exp(−‖x − c_l‖²/2σ²) on standardised features. σ and the penalty λ are
    cross-validated once, at `fit`.

    References
    ----------
    du Plessis and Sugiyama (2012). Semi-supervised learning of class balance under class-prior
    change by distribution matching. International Conference on Machine Learning.
    """

    traits = TRAITS
    conjugate = kullback_leibler


class LSDD(DirectQuantifier):
    """Least L2 distance, estimated from a least-squares density difference (Sugiyama et al. 2013).

    The mixture's density less the target's is modelled as θ'ψ(x), with θ = (H + λI)⁻¹δ. Here δ is
    the mixture's mean of ψ less the target's, and H = ∫ ψψ', scaled to a unit diagonal so that λ
    means the same at every width. The shares minimise the estimated distance 2δ'θ − θ'Hθ.

    The basis is ψ_l(x) = exp(−‖x − c_l‖²/2σ²) on standardised features. σ and the penalty λ are
    cross-validated once, at `fit`.

    References
    ----------
    Sugiyama, Kanamori, Suzuki, du Plessis, Liu and Takeuchi (2013). Density-difference estimation.
    Neural Computation 25(10).
    """

    traits = TRAITS

    def _spectrum(
        self, basis: Floats, weights: Floats, centres: Matrix, bandwidth: float
    ) -> tuple[Floats, Floats]:
        return np.linalg.eigh(_gaussians(centres, centres, np.sqrt(2) * bandwidth))

    def _gains(self, values: Floats, penalty: float) -> Floats:
        return (values + 2 * penalty) / (values + penalty) ** 2

    def learn(self, validation: Labelled) -> None:
        super().learn(validation)
        basis = self._training.X
        values, vectors = self._spectrum(basis, validation.weights, self.centres_, self.bandwidth_)
        self._root = vectors * np.sqrt(self._gains(values, self.penalty_))
        self._bases = validation.class_means(basis)[None] @ self._root

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        observed, edges = samples.means(rows) @ self._root, np.array([0, len(self._root)])
        return solve_least_squares(
            Problems(
                self._bases, observed, edges, samples.sizes, self.share_constraints(), self.n_jobs
            )
        )


def _candidates(name: str, option: Any, check: Callable[[Any], float]) -> list[float]:
    if option is None:
        return []
    if not np.size(option):
        raise ValueError(f"{name} is empty.")
    return [check(value) for value in np.ravel(option).tolist()]


def _gaussians(rows: Matrix, centres: Matrix, bandwidth: float) -> Floats:
    exponents = distance_matrix(rows, centres, "sqeuclidean")
    exponents *= -0.5 / bandwidth**2
    return np.exp(np.maximum(exponents, -100, out=exponents), out=exponents)


def _draw_centres(data: Labelled, count: int, seed: int) -> Array:
    """The classes take turns, each drawing by weight and without replacement."""
    keys = np.random.default_rng(seed).exponential(size=len(data)) / data.weights
    order = np.lexsort((keys, data.labels))
    turns = np.arange(len(data)) - np.searchsorted(data.labels[order], data.labels[order])
    return order[np.lexsort((keys[order], turns))[:count]]


def _explained(data: Labelled, values: Floats) -> float:
    """Pillai's trace, with the classes weighted equally."""
    means = data.class_means(values)
    between, about = means - means.mean(axis=0), values - means.mean(axis=0)
    total = about.T @ (about * data.within_class_weights[:, None])
    return float(np.trace(between @ np.linalg.pinv(total, 1e-9, hermitian=True) @ between.T))
