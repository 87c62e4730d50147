"""Batches of matching problems, and the compiled solvers that take them."""

from dataclasses import dataclass, replace

import numpy as np

from pyquant._ext.mixtures import match_histograms, maximise_likelihood
from pyquant._ext.quadratic import minimise_quadratics
from pyquant._threads import blas_threads_for, thread_count
from pyquant._typing import Array, Floats, Ints
from pyquant.design.samples import Samples
from pyquant.errors import SolverError
from pyquant.matching.constraints import Constraints
from pyquant.matching.passes import MANY_CLASSES, likelihood_sums, maximise_in_passes

TIE_BREAKING_RIDGE = 1e-11
LARGE_WORK = 5e8  # rows × classes² of one sample


@dataclass(frozen=True, eq=False)
class Problems:
    """Find p on the simplex such that p'basis is close to `observed`, for each sample.

    Attributes
    ----------
    bases : (1 or samples, classes, width)
        The mean representation of each class.
    observed : (samples, width)
        The mean representation of each sample.
    edges : (blocks + 1,)
        Where the representation's blocks start and end, one block for each histogram.
    sizes : (samples,)
        Effective sample sizes.
    penalty : (classes, classes) or None
        P of a term p'Pp/2 that is added to the loss.
    """

    bases: Floats
    observed: Floats
    edges: Ints
    sizes: Floats
    constraints: Constraints
    n_jobs: int | None = None
    penalty: Floats | None = None

    @property
    def n_blocks(self) -> int:
        return len(self.edges) - 1

    def part(self, samples: slice) -> "Problems":
        bases = self.bases if len(self.bases) == 1 else self.bases[samples]
        return replace(
            self, bases=bases, observed=self.observed[samples], sizes=self.sizes[samples]
        )

    def threads(self, passes: int) -> int:
        """Threads worth using when each problem reads its basis `passes` times."""
        count = len(self.observed)
        return min(count, thread_count(self.n_jobs, passes * count * self.bases[0].size))


def require_convergence(shares: Floats, converged: Array, what: str) -> Floats:
    if not converged.all():
        raise SolverError(
            f"The search for {what} did not converge in {(~converged).sum()} of "
            f"{len(converged)} samples. Check the scores for extreme values."
        )
    return shares


def solve_quadratics(
    hessians: Floats, linear: Floats, constraints: Constraints, n_jobs: int | None = None
) -> Floats:
    """Minimise p'Hp/2 + linear'p within the simplex and the bounds, for each row of `linear`.

    `hessians` is (1 or samples, classes, classes). Of equally good solutions, the one nearest
    the middle of the bounds is returned.
    """
    start, n_classes = constraints.inner_point, linear.shape[1]
    gradients = np.ascontiguousarray(linear + hessians @ start)
    spread = np.einsum("skk->s", hessians) / n_classes - hessians.mean(axis=(1, 2))
    hessians = hessians + (TIE_BREAKING_RIDGE * spread)[:, None, None] * np.eye(n_classes)
    threads = min(len(linear), thread_count(n_jobs, 5 * len(linear) * n_classes**2))
    found = minimise_quadratics(
        hessians, gradients, start, constraints.lower, constraints.upper, threads
    )
    return require_convergence(*found, "the least-squares shares")


def solve_least_squares(problems: Problems) -> Floats:
    # Shares sum to one, so centring changes nothing but the rounding, which it reduces.
    centre = problems.bases.mean(axis=1, keepdims=True)
    bases, observed = problems.bases - centre, problems.observed - centre[:, 0]
    hessians = 2 * bases @ bases.transpose(0, 2, 1)
    with blas_threads_for(observed.size * bases.shape[1]):
        cross = observed @ bases[0].T if len(bases) == 1 else (bases @ observed[..., None])[..., 0]
    if problems.penalty is not None:
        hessians += problems.penalty
    return solve_quadratics(hessians, -2 * cross, problems.constraints, problems.n_jobs)


def solve_divergence(problems: Problems, divergence: str) -> Floats:
    """Minimise the mean over blocks of a divergence that the kernel knows. No bounds."""
    if min(problems.bases.min(), problems.observed.min()) < 0:
        raise ValueError(f"The {divergence} loss needs a representation without negative values.")
    found = match_histograms(
        np.ascontiguousarray(problems.bases),
        np.ascontiguousarray(problems.observed),
        problems.edges,
        divergence,
        None if problems.penalty is None else problems.penalty * problems.n_blocks,
        problems.threads(50),
    )
    return require_convergence(*found, f"the least {divergence} divergence")


def solve_likelihood(
    densities: Floats,
    samples: Samples,
    start: Floats,
    prior_rows: Floats | None = None,
    penalty: Floats | None = None,
) -> Floats:
    """Maximise each sample's mean of log(densities p), from positive shares `start`.

    `prior_rows` adds that many rows of each class, known without error (a Dirichlet prior).
    `penalty` is P of a term p'Pp/2 that is subtracted from the mean log-likelihood.
    """
    prior = (
        None if prior_rows is None else np.ascontiguousarray(prior_rows / samples.sizes[:, None])
    )
    k = densities.shape[1]
    if k >= MANY_CLASSES and samples.entries * k**2 > LARGE_WORK * len(samples):
        priors = np.zeros((len(samples), 1, k)) if prior is None else prior[:, None]
        each = zip(samples.batches(1), priors, strict=True)
        return np.vstack([_solve_large(densities, one, start, own, penalty) for one, own in each])
    threads = samples.threads(20 * samples.entries * densities.shape[1])
    found = maximise_likelihood(
        np.ascontiguousarray(densities), samples, start, prior, penalty, threads
    )
    return require_convergence(*found, "the maximum likelihood")


def _solve_large(
    densities: Floats, sample: Samples, start: Floats, prior: Floats, penalty: Floats | None
) -> Floats:
    ((positions, weights),) = sample
    own, weights = (
        densities if sample.rows is None else densities[positions],
        weights / weights.sum(),
    )

    def means_at(shares: Floats, curved: bool) -> Floats:
        return likelihood_sums(own, weights, shares[0], curved)[None]

    return maximise_in_passes(means_at, start, prior, penalty)
