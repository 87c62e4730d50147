"""Cause fractions from counts of a tool's answers, given how it errs.

With M the tool's rates (true cause × answer) and q its shares of the answers, the estimate
maximises Σ q log(pM) + c Σ m log p. The centre m is what would be said without inverting M, and c
is the noise in q and M over the spread that fractions have about m. So the correction goes only as
far as the data bear it out. The priors follow Datta et al. (2021), and probabilities count as
fractions of a death, as in Fiksel et al. (2022).

Intervals hardly lean on m. They come from a Bayesian bootstrap: q, M and a diffuse prior are drawn
from Dirichlet distributions, and each draw is solved.

Arrays of answers have an entry for each cause, and a last one for "undetermined".
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyquant._typing import Array, Floats
from pyquant.design.covariance import Covariance
from pyquant.design.samples import Samples
from pyquant.inference.quantiles import QuantileIntervals
from pyquant.inference.request import Uncertainty
from pyquant.matching.problems import solve_likelihood

RIGHT_ANSWERS = 3.0  # imagined for each cause of a gold standard
PULL = 10.0  # the centre's weight, in deaths for each cause past the second
DRIFT = 0.07
# The intervals' prior, in deaths: an even part, of at most one for each cause, and a far lighter
# pull than the estimate's.
DIFFUSE_WEIGHT, LEAN = 6.0, 0.75
FIXED = 1e12  # a rate that is known stands in as this many deaths
TINY = 1e-9


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """What is known of a tool's errors.

    Attributes
    ----------
    observed : (causes, causes + 1)
        Gold-standard counts, or published Dirichlet parameters, by true cause and answer.
    likely, possible : (causes, causes)
        Imagined counts that are added for the estimate, and for the intervals.
    has_mix : bool
        Whether the rows' totals are a real mix of causes.
    drift : float
        The standard deviation, between populations, of a rate of one half.
    """

    observed: Floats
    likely: Floats
    possible: Floats
    has_mix: bool
    drift: float

    @classmethod
    def of_gold(cls, counts: Floats, named: Array, prior: Floats | None, drift: float) -> Self:
        """A tool is presumed right only about causes that it has `named` somewhere."""
        if prior is not None:
            return cls(counts, prior, prior, True, drift)
        right, wrong = np.diag(named.astype(float)), np.outer(np.ones(len(named)), named)
        return cls(
            counts, RIGHT_ANSWERS * right + 0.01 * wrong, right + wrong / named.sum(), True, drift
        )

    @classmethod
    def of_published(cls, parameters: Floats, drift: float) -> Self:
        nothing = np.zeros_like(parameters[:, :-1])
        return cls(parameters, nothing, nothing, False, drift)

    @property
    def answered(self) -> Floats:
        return self.observed[:, :-1]

    @property
    def rates(self) -> Floats:
        """Of each answer, among the deaths of each cause that got one."""
        return _normalised(self.answered + self.likely + TINY)

    @property
    def concentration(self) -> float:
        """Of the Dirichlet distribution that a population's rates have about the common ones."""
        return 0.25 / self.drift**2 - 1 if self.drift > 1e-6 else FIXED

    def giving_up(self, rng: np.random.Generator | None = None) -> Floats:
        """Each cause's odds of getting no answer, up to a factor that may differ between tables."""
        blank, answered = self.observed[:, -1], self.answered.sum(axis=1)
        if not blank.any():
            answered = np.zeros_like(answered)
        pooled = (blank.sum() + 0.5) / (answered.sum() + 0.5)
        return (blank + 1 if rng is None else rng.gamma(blank + 1)) / (answered + 1 / pooled)

    def likelihoods(self) -> Floats:
        """Of each answer under each cause, up to a factor for the answer: (answers, causes)."""
        odds = self.giving_up()
        return np.vstack([self.rates.T, odds / odds.mean()])


def estimate(model: ErrorModel, counts: Floats, prior: Floats | None) -> Floats:
    """One population's fractions. A cause that has no observed rates keeps the tool's share."""
    shares = _normalised(counts[:-1] + TINY)
    known = np.flatnonzero(model.observed.any(axis=1))
    shares[known] = shares[known].sum() * _corrected(model, known, counts[known] + TINY, prior)
    odds = model.giving_up()
    shared = np.zeros_like(shares)
    shared[known] = _normalised((shares * odds)[known]) * shares[known].sum()
    return _with_undetermined(shares, np.where(shared > 0, shared, shares), counts)


def _corrected(model: ErrorModel, known: Array, counts: Floats, prior: Floats | None) -> Floats:
    observed, likely = (own[np.ix_(known, known)] for own in (model.answered, model.likely))
    table = observed + likely + TINY
    rates, said, k = _normalised(table), _normalised(counts), len(known)
    centre = said
    if model.has_mix:
        # Halfway to the true causes that gold-standard deaths with the same answers had.
        centre = (said + _normalised((observed + np.eye(k)).T).T @ said) / 2
    noise = 1 / counts.sum() + _noise_of_rates(table, centre, model.concentration)
    if prior is not None:
        return _solve(rates, said, noise * prior[known])
    if model.has_mix:
        return _solve(rates, said, noise * PULL * max(k - 2, 0.1) * centre)
    return _solve(rates, said, noise * (1 + k * centre) / 2)


def _noise_of_rates(table: Floats, shares: Floats, concentration: float) -> float:
    """One over the number of deaths whose sampling would disturb the answers' shares as much."""
    rates, row_noise = _normalised(table), 1 / table.sum(axis=1) + 1 / concentration
    variances = (shares**2 * row_noise) @ (rates * (1 - rates))
    return float((variances / (shares @ rates)).sum() / max(len(table) - 1, 1))


def uncertainty(
    model: ErrorModel,
    counts: Floats,
    estimates: Floats,
    prior: Floats | None,
    estimand: str,
    draws: int,
    rng: np.random.Generator,
) -> Uncertainty:
    """For `counts` of shape (groups, answers). Groups share the rates, but each has its drift."""
    groups, k = range(len(counts)), estimates.shape[1]
    sizes = counts.sum(axis=1, keepdims=True)
    if prior is None:
        # Few deaths would count twice, were the prior to follow their estimate.
        lean = LEAN * (k - 1) * sizes / (sizes + PULL * k) * model.has_mix
        prior = min(1.0, DIFFUSE_WEIGHT / k) + lean * estimates
    priors = np.broadcast_to(prior, estimates.shape)

    table = model.answered + model.possible + TINY
    noises = [_noise_of_rates(table, own, model.concentration) for own in estimates]

    def solved(group: int, rates: Floats, odds: Floats, imagined: Floats) -> Floats:
        own = counts[group]
        drawn = rng.gamma(own) + TINY
        size = drawn[:-1].sum()
        shares = _solve(rates, drawn[:-1] / size, imagined * (1 / size + noises[group]))
        blank = _normalised(shares * odds)
        if estimand == "population":
            return _with_undetermined(shares, blank, drawn)
        rows = np.ceil(own).astype(np.int64)
        hidden = rng.multinomial(rows, np.vstack([_normalised(rates.T * shares), blank]))
        return own / np.maximum(rows, 1) @ hidden / own.sum()

    def drifted(rates: Floats) -> Floats:
        return _dirichlet(rng, model.concentration * rates) if model.drift else rates

    joint = np.empty((draws, *estimates.shape))
    for draw in joint:
        rates, odds = _dirichlet(rng, table), model.giving_up(rng)
        draw[:] = [
            solved(group, drifted(rates), odds, rng.gamma(priors[group])) for group in groups
        ]
    joint = joint.reshape(draws, -1)
    rates, odds, blocks = model.rates, model.giving_up(), []
    for group in groups:
        at_known_rates = [
            solved(group, rates, odds, priors[group]) for _ in range(max(draws // 10, 20))
        ]
        blocks.append(np.cov(at_known_rates, rowvar=False))
    covariance, target = Covariance.of_replicates(joint), Covariance.of_blocks(blocks)
    whole, part = covariance.diagonal(), target.diagonal()
    target = target.scaled(np.sqrt(np.minimum(whole / np.maximum(part, TINY**2), 1)))
    sources = ["the sampling of the deaths" if estimand == "population" else "the tool's errors"]
    if model.observed.max() < FIXED / (k + 1) / 2:
        sources.append("the uncertainty of the tool's error rates")
    if model.drift:
        sources.append(f"their drift between populations ({model.drift:g} for a rate of one half)")
    return Uncertainty(
        covariance,
        (whole - part).clip(0),
        QuantileIntervals(joint, estimates.ravel()),
        tuple(sources),
        (f"Intervals are quantiles of {draws:,} draws of a Bayesian bootstrap.",),
        centres=joint.mean(axis=0),
        target_covariance=target,
    )


def _solve(rates: Floats, said: Floats, prior: Floats) -> Floats:
    """The p that maximises Σ said log(p rates) + Σ prior log p."""
    if len(rates) == 1:
        return np.ones(1)
    seen, start = said > 10 * TINY * said.max(), np.full(len(rates), 1 / len(rates))
    sample = Samples.weighted(said[seen], 1, 1)
    return solve_likelihood(rates.T[seen], sample, start, prior + TINY)[0].clip(TINY**2)


def _with_undetermined(answered: Floats, blank: Floats, counts: Floats) -> Floats:
    part = counts[-1] / counts.sum()
    return (1 - part) * answered + part * blank


def _dirichlet(rng: np.random.Generator, parameters: Floats) -> Floats:
    return _normalised(rng.gamma(parameters) + TINY)


def _normalised(values: Floats) -> Floats:
    return values / values.sum(axis=-1, keepdims=True)
