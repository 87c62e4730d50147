"""A sample drawn in stages, without replacement (Särndal, Swensson and Wretman 1992, ch. 4)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import listing
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.lazy import weighted_sums
from pyquant.design.stratified import TRACE_WEIGHT, StratifiedDesign, random_signs
from pyquant.wording import code, option

SINGLE_CLUSTER = ("fail", "adjust", "average", "certainty", "remove")
WHOLE = 1 - 1e-7  # a sampling fraction from which every unit counts as drawn


@dataclass(frozen=True)
class Stage:
    """One stage as the user describes it, with a value for each row.

    `population` is the number of units in the row's stratum or, if none is above 1, the fraction
    that was drawn. `drawn` is the number drawn, where some of them no longer have a row.
    """

    strata: Any = None
    clusters: Any = None
    population: Floats | None = None
    drawn: Floats | None = None


@dataclass(frozen=True, eq=False)
class _Draw:
    """A stage in codes. `parents`, `sizes` and `fractions` have a value for each stratum."""

    strata: Ints
    units: Ints
    parents: Ints
    sizes: Floats
    fractions: Floats
    names: Array

    @classmethod
    def of(cls, stage: Stage, parents: Ints, parent_names: Any) -> Self:
        strata = _nested(parents, stage.strata)
        units = np.arange(len(strata))
        if stage.clusters is not None:
            units = _nested(strata, stage.clusters)
        first = _first_rows(strata)
        sizes = np.bincount(strata[_first_rows(units)]).astype(float)
        if stage.drawn is not None:
            sizes = np.asarray(stage.drawn, dtype=float)[first]
        names = parent_names if stage.strata is None else stage.strata
        names = np.array(["all"]) if names is None else np.asarray(names)[first]
        fractions = np.zeros(len(sizes))
        if stage.population is not None:
            fractions = _fractions(stage.population, strata, sizes, names)
        return cls(strata, units, parents[first], sizes, fractions, names)

    def design(self, scales: Floats) -> StratifiedDesign:
        return StratifiedDesign(
            scales[self.strata], **_codes(self.strata, self.units, self.sizes[self.strata])
        )


@dataclass(frozen=True, eq=False)
class _SingleUnits:
    """Units that are alone in their strata, and are compared with the mean unit of their parent.

    `strata` and `parents` have a code for each row; `chosen` are the strata in question.
    """

    strata: Ints
    parents: Ints
    chosen: Ints
    chosen_parents: Ints
    scales: Floats
    parent_sizes: Floats

    def covariance(self, weights: Floats, values: Matrix) -> Covariance:
        count = max(self.strata.max(), self.chosen.max()) + 1
        own = weighted_sums(values, self.strata, weights, count)[self.chosen]
        weights = weights / self.parent_sizes[self.parents]
        means = weighted_sums(values, self.parents, weights, len(self.parent_sizes))
        gaps = sparse.diags_array(self.scales) @ (own - means[self.chosen_parents])
        return Covariance.of_factor(sparse.csr_array(gaps.T))

    def deviations(self, seeds: Array, stream: int) -> Floats:
        by_stratum = np.zeros((len(seeds), max(self.strata.max(), self.chosen.max()) + 1))
        by_stratum[:, self.chosen] = self.scales * random_signs(seeds, len(self.chosen), stream)
        return by_stratum[:, self.strata]


@dataclass(frozen=True, eq=False, kw_only=True)
class FirstStage(StratifiedDesign):
    """Each row's first stage that was left to chance, as if drawn with replacement.

    So a certainty cluster is a stratum of the next stage's units. Rows that no stage left to
    chance are `enumerated`, and give degrees of freedom only where there are no others.
    """

    enumerated: Array

    @property
    def degrees_of_freedom(self) -> float:
        sampled = self.weights * ~self.enumerated
        weights = sampled if sampled.any() else self.weights
        return StratifiedDesign(weights, None, self.strata, self.clusters).degrees_of_freedom

    def take(self, positions: Array) -> Design:
        return FirstStage(**self._of_rows(positions))

    def _of_rows(self, positions: Array) -> dict[str, Any]:
        return super()._of_rows(positions) | {"enumerated": self.enumerated[positions]}


@dataclass(frozen=True, eq=False, kw_only=True)
class MultistageDesign(FirstStage):
    """The sum over stages of f₁ ⋯ fₛ₋₁ (1 − fₛ) times the variance with replacement.

    The weights of each of `stages` are the square roots of those factors.
    """

    stages: tuple[StratifiedDesign, ...]
    singles: tuple[_SingleUnits, ...]
    finite: Floats | None

    @classmethod
    def of(cls, n_rows: int, weights: Floats | None, stages: Sequence[Stage], single: str) -> Self:
        """Without `weights`, they follow from the population sizes, if there are any."""
        parents, names = np.zeros(n_rows, np.int64), None
        reached, uncounted = np.ones(n_rows), np.zeros(n_rows)
        draws: list[_Draw] = []
        terms, singles = [], []
        for stage in stages:
            draw = _Draw.of(stage, parents, names)
            share = reached[_first_rows(draw.strata)]
            alone = (draw.sizes == 1) & (draw.fractions < 1) & (share > 0)
            if single == "fail" and alone.any() and len(alone) > 1:
                raise _single_unit_error(draw.names[alone], len(draws), stage.clusters is None)
            if single == "certainty":
                draw = replace(draw, fractions=np.where(alone, 1, draw.fractions))
            factors = share * (1 - draw.fractions)
            counted = ~alone
            if single == "average":
                others = np.bincount(draw.parents, ~alone)[draw.parents]
                factors *= np.bincount(draw.parents)[draw.parents] / np.maximum(others, 1)
                counted = others > 0
            elif single == "adjust":
                sizes = np.bincount(draw.parents, draw.sizes).astype(float)
                counted = sizes[draw.parents] > 1
                if len(chosen := np.flatnonzero(alone & counted)):
                    own = (chosen, draw.parents[chosen], np.sqrt(factors[chosen]), sizes)
                    singles.append(_SingleUnits(draw.strata, parents, *own))
            if not draws or factors.any():
                terms.append(draw.design(np.sqrt(factors * ~alone)))
            uncounted += (factors * ~counted)[draw.strata]
            reached *= draw.fractions[draw.strata]
            parents, names = draw.units, stage.clusters
            draws.append(draw)
        if weights is None:
            weights = _implied_weights(stages, reached)
        finite = reached + uncounted
        return cls(
            weights,
            **_first_by_chance(draws),
            stages=tuple(terms),
            singles=tuple(singles),
            finite=finite if finite.any() else None,
        )

    @property
    def fractions(self) -> Floats | None:
        return self.finite

    def covariance(self, values: Matrix, block: int | None = None) -> Covariance:
        parts = [
            replace(stage, weights=stage.weights * self.weights).covariance(values, block)
            for stage in self.stages
        ]
        parts += [single.covariance(self.weights, values) for single in self.singles]
        return sum(parts[1:], parts[0])

    def replicates(self, seeds: Array, n_jobs: int | None = None) -> Floats:
        """Rao and Wu's bootstrap at each stage, damped so that the product has this variance."""
        multipliers, squares = np.ones((len(seeds), len(self))), np.ones(len(self))
        for number, stage in enumerate(self.stages):
            own = seeds ^ np.uint64(number * 0x5851F42D4C957F2D % 2**64)
            deviations = stage.replicates(own, n_jobs) - stage.weights
            multipliers *= 1 + deviations / np.sqrt(squares)
            squares += stage.weights**2
        for number, single in enumerate(self.singles):
            multipliers *= 1 + single.deviations(seeds, number) / np.sqrt(squares)
        return (multipliers + TRACE_WEIGHT) * self.weights

    def domain(self, positions: Array) -> Self:
        singles = (
            replace(own, strata=own.strata[positions], parents=own.parents[positions])
            for own in self.singles
        )
        return replace(
            super().domain(positions),
            stages=tuple(stage.domain(positions) for stage in self.stages),
            singles=tuple(singles),
            finite=None if self.finite is None else self.finite[positions],
        )


def _nested(outer: Ints, inner: Any) -> Ints:
    return outer if inner is None else pd.factorize(outer * len(outer) + pd.factorize(inner)[0])[0]


def _first_rows(codes: Ints) -> Ints:
    return np.unique(codes, return_index=True)[1]


def _codes(strata: Ints, units: Ints, drawn: Floats) -> dict[str, Any]:
    """A design's strata, clusters and empty units. `drawn` has a value for each row."""
    empty = np.maximum(drawn[_first_rows(strata)] - np.bincount(strata[_first_rows(units)]), 0)
    return {
        "strata": strata,
        "clusters": None if units.max() + 1 == len(units) else units,
        "empty": empty if empty.any() else None,
    }


def _fractions(population: Floats, strata: Ints, sizes: Floats, names: Array) -> Floats:
    own = population[_first_rows(strata)]
    if (varies := ~np.isclose(population, own[strata], rtol=1e-6, atol=0)).any():
        raise ValueError(
            f"fpc must be the same throughout a stratum, but varies in "
            f"{listing(names[np.unique(strata[varies])])}. For clusters that were drawn with "
            "unequal chances, leave it out, and make each certainty cluster a stratum."
        )
    fractions = sizes / np.maximum(own, 1e-9) if own.max() > 1 else own
    if (over := fractions > 1 + 1e-7).any():
        raise ValueError(
            f"fpc is smaller than the number of units that were drawn in {listing(names[over])}. "
            "Give the number in the population everywhere, or the sampling fraction everywhere."
        )
    return np.where(fractions > WHOLE, 1, fractions)


def _implied_weights(stages: Sequence[Stage], chances: Floats) -> Floats:
    if all(stage.population is None for stage in stages):
        return np.ones(len(chances))
    if not chances.all():
        raise ValueError("Give weights, or a finite fpc for every stage, from which they follow.")
    return 1 / chances


def _first_by_chance(draws: list[_Draw]) -> dict[str, Any]:
    n_rows = len(draws[0].strata)
    strata, units, drawn = np.full(n_rows, -1), -1 - np.arange(n_rows), np.zeros(n_rows)
    for number, draw in reversed(list(enumerate(draws))):
        here = draw.fractions[draw.strata] < 1
        strata[here] = number * n_rows + draw.strata[here]
        units[here] = number * n_rows + draw.units[here]
        drawn[here] = draw.sizes[draw.strata[here]]
    codes = _codes(pd.factorize(strata)[0], pd.factorize(units)[0], drawn)
    return codes | {"enumerated": strata < 0}


def _single_unit_error(names: Array, stage: int, rows: bool) -> ValueError:
    where = f" at stage {stage + 1}" * (stage > 0)
    advice = code(option("single_cluster", "adjust"), 'options(survey.lonely.psu = "adjust")')
    return ValueError(
        f"Strata with a single {'row' if rows else 'cluster'}{where} give no variance: "
        f"{listing(names)}. Merge each with a similar stratum, or choose a rule, such as {advice}."
    )
