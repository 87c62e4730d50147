"""Mixtures of kernel density estimates of the posteriors (Moreo, González and del Coz 2023)."""

from dataclasses import KW_ONLY

import numpy as np

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import check_count
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Moments, Traits
from pyquant.matching.constraints import Constraints
from pyquant.matching.losses import SquaredHellinger
from pyquant.matching.pairwise import check_bandwidth
from pyquant.matching.problems import Problems, solve_quadratics
from pyquant.matching.solver import Solver
from pyquant.methods.base import ClassifierQuantifier
from pyquant.methods.densities.classwise import ClassDensities
from pyquant.methods.densities.draws import MonteCarloGrid
from pyquant.methods.likelihood import LikelihoodQuantifier

MAX_DRAWS = 1_000_000
TRAITS = Traits("kernel-density", "probability", resamples_training=False)


@with_options
class KernelDensityQuantifier(ClassifierQuantifier):
    """Class k's density f_k is the mean of Gaussians centred on its held-out posteriors.

    Parameters
    ----------
    bandwidth : float
        The Gaussians' standard deviation in each of the posterior's coordinates. Values from 0.01
        to 0.25 are usual.
    """

    _: KW_ONLY
    bandwidth: float = 0.1

    def check_options(self) -> None:
        check_bandwidth(self.bandwidth)


class KDEyML(LikelihoodQuantifier, KernelDensityQuantifier):
    """Maximum likelihood of a mixture of kernel density estimates of the posteriors.

    Maximises Σ_i log Σ_k p_k f_k(s_i), where s_i is row i's posterior and f_k is the mean of
    Gaussians centred on the held-out posteriors of class k (Moreo, González and del Coz 2023).
    The probabilities need not be calibrated. Smoothing biases the estimate a little; the intervals
    come from leave-one-out densities, and widen to cover any bias that those reveal.

    References
    ----------
    Moreo, González and del Coz (2023). Kernel density estimation for multiclass quantification.

    Examples
    --------
    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted([0.8, 0.2], n_target=2000)
    >>> result = pq.KDEyML().fit(training, "label").quantify(target)
    >>> result.summary_frame().round(2)
       class  estimate  std_error  conf_low  conf_high
    0      0      0.79       0.01      0.76       0.82
    1      1      0.21       0.01      0.18       0.24
    """

    traits = TRAITS
    reduction = "likelihood"

    def learn(self, validation: Labelled) -> None:
        self._densities = ClassDensities(validation, self.bandwidth, self.n_jobs)

    def embed(self, scores: Matrix) -> Matrix:
        return self._densities.scaled(scores)[0]

    @property
    def held_out_densities(self) -> Floats:  # type: ignore[override]
        return self._densities.held_out[0]


class KDEyCS(KernelDensityQuantifier):
    """Least Cauchy-Schwarz divergence between kernel density estimates of the posteriors.

    Minimises −ln(p'a) + ½ ln(p'Bp), where a_k = ∫ f_k q and B_jk = ∫ f_j f_k for the classes'
    densities f and the target's q (Moreo, González and del Coz 2023). Those integrals are means
    of Gaussians of twice the variance. The divergence ignores the scale of p, so its minimum is
    that of v'Bv/2 − a'v over v ≥ 0, rescaled, and is found exactly.

    References
    ----------
    Moreo, González and del Coz (2023). Kernel density estimation for multiclass quantification.
    """

    traits = TRAITS
    reduction = "means"

    def learn(self, validation: Labelled) -> None:
        self._densities = ClassDensities(validation, np.sqrt(2) * self.bandwidth, self.n_jobs)

    def embed(self, scores: Matrix) -> Matrix:
        return self._densities.absolute(*self._densities.scaled(scores))

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        overlaps, k = self._densities.overlaps, len(self.classes_)
        # v_k ≤ a_k/B_kk, so at this scale Σv ≤ 1/2, and one more coordinate fills the simplex.
        a = samples.means(rows)
        a /= 2 * (a / overlaps.diagonal()).sum(axis=1, keepdims=True)
        hessian, linear = np.zeros((1, k + 1, k + 1)), np.zeros((len(a), k + 1))
        hessian[0, :k, :k], linear[:, :k] = overlaps, -a
        v = solve_quadratics(hessian, linear, Constraints.none(k + 1), self.n_jobs)[:, :k]
        return v / v.sum(axis=1, keepdims=True)

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        """Each row's v = B⁻¹a, less the part that only changes the scale."""
        inverse = np.linalg.pinv(self._densities.overlaps, 1e-6, hermitian=True)
        combination = inverse - np.outer(inverse.sum(axis=1), shares)
        held_out = self._densities.absolute(*self._densities.held_out)
        return Moments(held_out @ combination, rows @ combination)


@with_options
class KDEyHD(KernelDensityQuantifier):
    """Least Hellinger distance between kernel density estimates of the posteriors.

    Minimises ∫ (√Σ_k p_k f_k − √q)² for the classes' densities f and the target's q, by importance
    sampling from the equal mixture of the classes (Moreo, González and del Coz 2023). Each density
    is rescaled so that its sampled integral is one, which removes most of the sampling error.
    That error grows with the number of classes; with dozens, prefer `KDEyML`.

    Parameters
    ----------
    draws : int
        Monte Carlo points, drawn once at `fit` and divided equally among the classes.

    References
    ----------
    Moreo, González and del Coz (2023). Kernel density estimation for multiclass quantification.
    """

    traits = TRAITS

    _: KW_ONLY
    draws: int = 10_000

    def check_options(self) -> None:
        super().check_options()
        check_count("draws", self.draws, 10 * len(self.classes_), MAX_DRAWS)

    def learn(self, validation: Labelled) -> None:
        self._solver = Solver(SquaredHellinger(), self.share_constraints())
        self._grid = MonteCarloGrid(
            validation, self.bandwidth, int(self.draws), self.seed_, self.n_jobs
        )

    def values_per_sample(self, rows: Matrix) -> int:
        return 10 * len(self._grid.points)

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        observed = np.array([self._grid.masses(rows[own], weights) for own, weights in samples])
        bases, edges = self._grid.class_masses[None], np.array([0, observed.shape[1]])
        problems = Problems(
            bases, observed, edges, samples.sizes, self.share_constraints(), self.n_jobs
        )
        return self._solver.solve(problems)

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        return self._grid.moments(rows, shares)
