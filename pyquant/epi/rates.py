"""A screening test's sensitivity or specificity, in each form that users have it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import ndimage, optimize, special

from pyquant._typing import Floats
from pyquant.data.checks import check_count, check_number, from_polars, listing
from pyquant.epi.counts import KNOWN_ROWS

MEAN_PRIOR = (4.0, 2.0)  # Gelman and Carpenter's normal prior, in logits
LOGITS = np.linspace(-12, 18, 1501)
MAX_STUDIES = 500


@dataclass(frozen=True, eq=False)
class Rate:
    """Its value in each group, and the people behind it: infinitely many if it is known.

    Attributes
    ----------
    shared : bool
        Whether one estimate serves all groups, which then share its error.
    imagined : float
        The right and the wrong results that a flat prior adds. A pooled rate has its prior in it.
    """

    values: Floats
    sizes: Floats
    shared: bool
    people: float
    description: str
    imagined: float = 1.0

    @classmethod
    def read(cls, name: str, given: Any, groups: pd.Index | None, spread: float) -> Self:
        given, count = from_polars(given), 1 if groups is None else len(groups)
        if isinstance(given, pd.DataFrame):
            pairs = _pairs(name, given)
            if groups is None or isinstance(given.index, pd.RangeIndex):
                return cls._pooled(name, pairs, count, spread)
            if not given.index.isin(groups).any():
                return cls._pooled(name, pairs, count, spread)
            given = dict(zip(given.index, pairs, strict=True))
        if isinstance(given, Mapping | pd.Series):
            named = dict(given.items())
            if groups is not None and set(named) & set(groups):
                if odd := [*(set(named) ^ set(groups))]:
                    raise ValueError(
                        f"{name} and positives differ in their groups: {listing(odd)}."
                    )
                return cls._of([_one(name, named[group]) for group in groups], False)
            given = list(named.values())
            if not _is_count_pair(given) and not all(np.ndim(own) for own in given):
                raise ValueError(f"{name} is named by {listing(named)}, which are no groups.")
        elif np.ndim(np.array(given, dtype=object)) and len(given) == count > 1:
            if not any(np.ndim(own) for own in given):
                if not _is_count_pair(given):
                    return cls._of([_one(name, own) for own in given], False)
            else:
                raise ValueError(
                    f"{name} has as many pairs as there are groups. For a pair for each group, "
                    "name them by group; to pool studies, pass a table of 'correct' and 'tested'."
                )
        if np.ndim(np.array(given, dtype=object)) == 2:
            return cls._pooled(name, list(given), count, spread)
        return cls._of([_one(name, given)] * count, True)

    @classmethod
    def _of(cls, each: list[tuple[float, float]], shared: bool) -> Self:
        values, sizes = np.transpose(each)
        people = sizes[: 1 if shared else None]
        people = people[np.isfinite(people)].sum()
        source = f"from {people:,.0f} people" if people else "taken as known"
        span = (
            f"{values[0]:.4g}" if shared else f"{values.min():.4g} to {values.max():.4g} by group"
        )
        return cls(values, sizes, shared, people, f"{span} ({source})")

    @classmethod
    def _pooled(cls, name: str, pairs: list[Any], count: int, spread: float) -> Self:
        check_count(f"The number of studies of {name}", len(pairs), 1, MAX_STUDIES)
        rates, sizes = np.transpose([_one(name, pair) for pair in pairs])
        if len(pairs) == 1:
            return cls._of([(rates[0], sizes[0])] * count, True)
        right, wrong, between = pool_studies(rates * sizes, sizes, spread)
        value, size = np.full(count, right / (right + wrong)), np.full(count, right + wrong)
        description = (
            f"{value[0]:.4g} (pooled from {len(pairs)} studies that differ by {between:.2f} "
            f"logits, and worth {size[0]:,.0f} people in a new one)"
        )
        return cls(value, size, True, sizes.sum(), description, 0.0)

    def beta(self) -> Floats:
        """The parameters, right and wrong, of its distribution in each group: (groups, 2)."""
        sizes = np.minimum(self.sizes, KNOWN_ROWS)[:, None]
        return np.column_stack([self.values, 1 - self.values]) * sizes + self.imagined


def _is_count_pair(values: Any) -> bool:
    """No rate is above 1, and no study has only one person."""
    return len(values) == 2 and not any(map(np.ndim, values)) and bool(max(values) > 1)


def _one(name: str, value: Any) -> tuple[float, float]:
    if np.ndim(value) == 0:
        return check_number(name, value, 0, 1), np.inf
    if np.shape(value) != (2,):
        raise ValueError(
            f"{name} must be a rate from 0 to 1, (correct, tested), or one of those for each "
            f"group, not {value!r}."
        )
    correct, size = np.asarray(value).tolist()
    size = check_count(f"The number tested for {name}", size, 1, int(KNOWN_ROWS))
    return check_count(f"The number correct for {name}", correct, 0, size) / size, size


def _pairs(name: str, table: pd.DataFrame) -> list[Any]:
    for columns in (["correct", "tested"], ["correct", "n"]):
        if set(columns) <= set(table.columns):
            return table[columns].to_numpy().tolist()
    if table.shape[1] != 2:
        raise ValueError(f"A table for {name} needs the columns 'correct' and 'tested'.")
    return table.to_numpy().tolist()


def pool_studies(correct: Floats, tested: Floats, spread: float) -> tuple[float, float, float]:
    """The beta distribution of the rate in a new study, and the posterior mean of σ.

    Studies' logits are normal (μ, σ), and σ is half-normal with the scale `spread` (Gelman and
    Carpenter 2020). The posterior is summed on a grid. The beta distribution has the same mean
    and variance of the logit as the new study's rate.
    """
    logs = np.outer(correct, special.log_expit(LOGITS))
    logs += np.outer(tested - correct, special.log_expit(-LOGITS))
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    step = LOGITS[1] - LOGITS[0]
    sigmas = np.linspace(0.01, np.sqrt(min(10 * spread, 5)), 60) ** 2
    posterior = np.empty((len(sigmas), len(LOGITS)))
    for row, sigma in zip(posterior, sigmas, strict=True):
        marginal = ndimage.gaussian_filter1d(likelihoods, sigma / step, mode="nearest", truncate=8)
        # The last term is the spacing of the grid.
        row[:] = (
            np.log(marginal + 1e-300).sum(axis=0) - (sigma / spread) ** 2 / 2 + np.log(sigma) / 2
        )
    posterior = special.softmax(posterior - ((LOGITS - MEAN_PRIOR[0]) / MEAN_PRIOR[1]) ** 2 / 2)
    of_mean, of_sigma = posterior.sum(axis=0), posterior.sum(axis=1)
    mean = of_mean @ LOGITS
    variance = of_mean @ (LOGITS - mean) ** 2 + of_sigma @ sigmas**2 + step**2 / 12

    def gaps(logs: Floats) -> list[float]:
        shapes = np.exp(logs)
        found = special.polygamma(1, shapes).sum()
        return [special.digamma(shapes) @ [1, -1] - mean, np.log(found / variance)]

    start = np.logaddexp(0, [mean, -mean]) - np.log(variance)
    right, wrong = np.exp(optimize.fsolve(gaps, start))
    return float(right), float(wrong), float(of_sigma @ sigmas)
