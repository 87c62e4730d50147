"""The posterior of class shares, from counts of outcomes in a target and in each known class.

An outcome is what a classifier or a test says. Row j of M, the chances of the outcomes in class j,
and the shares p have Dirichlet priors, and the target's counts are multinomial with chances pM.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from pyquant._ext.confusion import advance_chains
from pyquant._threads import thread_count
from pyquant._typing import Array, Floats
from pyquant.data.checks import check_count, check_number
from pyquant.data.labels import class_vector
from pyquant.design.samples import Samples
from pyquant.errors import ConvergenceWarning, SolverError, warn
from pyquant.inference.chains import LEAST_EFFECTIVE_DRAWS, Mixing
from pyquant.matching.problems import solve_likelihood

MAX_SAMPLED_CLASSES = 200  # a sweep costs classes³
MAX_DRAWS = 1_000_000
MAX_COUNT = 1e12  # past this, rounding disturbs the sampler
LEAST_PRIOR = 0.01  # below this, much of a Dirichlet's mass is too small for a float
THINNINGS = (1, 5, 25, 125)  # chains that mix poorly go on for five times as long, and again
CELLS_PER_CALL = 500_000  # bounds memory, and the time until Ctrl-C is noticed


def read_prior(prior: Any, classes: Array) -> Floats:
    """A Dirichlet prior of the shares, from one number or from one for each class."""
    one = np.ndim(prior) == 0 and not isinstance(prior, dict)
    values = [prior] * len(classes) if one else class_vector("prior", prior, classes).tolist()
    return np.array([check_number("prior", value, LEAST_PRIOR, MAX_COUNT) for value in values])


def read_error_prior(prior: Any, n_classes: int, n_outcomes: int) -> Floats:
    """Rows to add to each cell of a confusion matrix, from a number or from (right, wrong)."""
    pair = [prior, prior] if np.ndim(prior) == 0 else list(prior)
    if len(pair) != 2:
        raise ValueError(f"error_prior must be a number or (right, wrong), not {prior!r}.")
    right, wrong = (check_number("error_prior", value, LEAST_PRIOR, MAX_COUNT) for value in pair)
    return np.where(np.eye(n_classes, n_outcomes), right, wrong)


@dataclass(frozen=True)
class Sampler:
    """How many chains to run, and for how long."""

    draws: int = 1000
    warmup: int = 200
    chains: int = 4
    seed: int = 0
    n_jobs: int | None = None

    @classmethod
    def build(cls, draws: Any, warmup: Any, chains: Any, seed: int, n_jobs: int | None) -> Self:
        chains = check_count("chains", chains, 2, 64)
        draws = check_count("draws", draws, 20, MAX_DRAWS // chains)
        return cls(draws, check_count("warmup", warmup, 0, MAX_DRAWS), chains, seed, n_jobs)

    @property
    def is_long(self) -> bool:
        """Fewer draws could hardly count as mixed, however far apart they were."""
        return self.chains * self.draws >= 2 * LEAST_EFFECTIVE_DRAWS

    def may_stop(self, mixing: Mixing, thin: int) -> bool:
        """Whether the chains have mixed, or were lengthened and cannot gain from more."""
        return mixing.is_good or (thin > 1 and (mixing.is_stuck or not self.is_long))


@dataclass(frozen=True, eq=False)
class Posterior:
    """`shares` is (chains × draws, classes); `rates` is the posterior mean of M."""

    shares: Floats
    rates: Floats
    mixing: Mixing


@dataclass(frozen=True, eq=False)
class ConfusionModel:
    """`confusion` (classes, outcomes) holds the labelled counts plus their prior."""

    confusion: Floats
    prior: Floats
    sampler: Sampler

    def __post_init__(self) -> None:
        if self.confusion.shape[1] > MAX_SAMPLED_CLASSES:
            raise ValueError(
                f"The sampler takes at most {MAX_SAMPLED_CLASSES} classes, not "
                f"{self.confusion.shape[1]:,}. Merge some, or use ACC."
            )
        if max(self.confusion.max(), self.prior.max()) > MAX_COUNT:
            raise ValueError(f"A labelled count or a prior is past the limit of {MAX_COUNT:g}.")

    @property
    def rates(self) -> Floats:
        return self.confusion / self.confusion.sum(axis=1, keepdims=True)

    def posterior(self, counts: Floats, estimand: str = "population") -> Posterior:
        """Of the population's shares, or of those among the counted rows themselves."""
        if counts.max() > MAX_COUNT:
            raise ValueError(f"A count is past the limit of {MAX_COUNT:g}.")
        # Rounded, so that the same rows give the same chains however their weights were summed.
        arrays = (self.confusion.round(6), self.prior, counts.round(6))
        found = _sample(*(tuple(a.ravel().tolist()) for a in arrays), self.sampler, estimand)
        if found.mixing.is_stuck and self.sampler.is_long:
            raise SolverError(
                f"The chains stay in different modes ({found.mixing}), so there is no one answer. "
                "That happens when the counts are far from every mixture of the labelled rows' "
                "error rates, which then do not hold in this target. Label some of its rows."
            )
        if not found.mixing.is_good:
            warn(
                f"The chains have not mixed ({found.mixing}), so the estimates and intervals are "
                "unreliable. Raise draws and warmup.",
                ConvergenceWarning,
            )
        return found


@lru_cache(maxsize=32)  # the estimate and its uncertainty are asked for one after the other
def _sample(
    confusion: tuple[float, ...],
    prior: tuple[float, ...],
    counts: tuple[float, ...],
    sampler: Sampler,
    estimand: str,
) -> Posterior:
    chains = _Chains(
        np.reshape(confusion, (len(prior), -1)), np.array(prior), np.array(counts), sampler
    )
    chains.draw(sampler.warmup, 1, "population")
    for thin in THINNINGS:
        shares, rates = chains.draw(sampler.draws, thin, estimand)
        if sampler.may_stop(mixing := Mixing.of(shares), thin):
            break
    shares.flags.writeable = rates.flags.writeable = False
    return Posterior(shares.reshape(-1, len(prior)), rates, mixing)


class _Chains:
    """Each starts from its own draw of the labelled rates, and the shares that suit those."""

    def __init__(self, confusion: Floats, prior: Floats, counts: Floats, sampler: Sampler) -> None:
        self.model, self.counts = (confusion, prior, counts), counts
        self.rng = rng = np.random.default_rng(sampler.seed)
        self.rates = rng.gamma(confusion, size=(sampler.chains, *confusion.shape)) + 1e-6
        self.seeds = rng.integers(2**63, size=sampler.chains, dtype=np.uint64)
        self.scales = np.array([self._start(rates) for rates in self.rates])
        work = 100 * sampler.draws * self.rates.size
        self.threads = min(sampler.chains, thread_count(sampler.n_jobs, work))

    def _start(self, rates: Floats) -> Floats:
        _, prior, counts = self.model
        totals, size = rates.sum(axis=1), counts.sum() + len(counts)
        observed = Samples.weighted(self.rng.gamma(counts + 1), min(size, 1e7), 1)
        shares = solve_likelihood(rates.T / totals, observed, prior / prior.sum(), prior + 1)[0]
        return (shares + 1e-9) * (counts.sum() + prior.sum()) / totals

    def draw(self, draws: int, thin: int, estimand: str) -> tuple[Floats, Floats]:
        """Shares of shape (chains, draws, classes), and the mean of the rates."""
        shares = np.empty((len(self.seeds), draws, self.scales.shape[1]))
        rates = np.zeros(self.rates.shape[1:])
        step = max(1, CELLS_PER_CALL // (thin * self.rates.size))
        for first in range(0, draws, step):
            count = min(step, draws - first)
            tables = advance_chains(
                *self.model, self.rates, self.scales, self.seeds, count, thin, self.threads
            )
            totals = tables.sum(axis=3)
            rates += (tables / totals[..., None]).mean(axis=0).sum(axis=0) / draws
            own = totals if estimand == "population" else self._hidden_counts(tables)
            shares[:, first : first + count] = own / own.sum(axis=2, keepdims=True)
        return shares, rates

    def _hidden_counts(self, tables: Floats) -> Floats:
        """The classes of the counted rows. An effective count that is not whole is rounded up."""
        chances = np.swapaxes(tables, 2, 3) + 1e-300
        rows = np.ceil(self.counts).astype(np.int64)
        hidden = self.rng.multinomial(rows, chances / chances.sum(axis=3, keepdims=True))
        return (self.counts / np.maximum(rows, 1)) @ hidden
