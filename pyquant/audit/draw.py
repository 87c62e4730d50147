"""How the rows with a label were drawn from the table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from pyquant._typing import Array, Floats, Ints
from pyquant.audit.labels import class_key, per_row
from pyquant.audit.patterns import distinct_rows
from pyquant.data.checks import as_column, listing, refuse_rows
from pyquant.design.base import Design
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.target import Target
from pyquant.errors import AssumptionWarning, warn
from pyquant.wording import option

DRAWN = ("label_strata", "label_clusters", "label_probability")
ONLY_CHOSEN = (
    "If these are only the chosen rows, add the others, with their labels empty. If some value "
    "marks the rows with no label, empty those cells."
)
CHOSEN, CHANCE = "chosen", "chance"  # the columns that `choose_rows` adds


@dataclass(frozen=True, eq=False)
class Draw:
    """The second phase of a two-phase sample, whose first is the table.

    Attributes
    ----------
    rows : (labels,)
        The positions of the rows with a label and a weight.
    odds : (rows,)
        1/chance − 1: how many rows without a label each row stands for, if it is drawn.
    counts : (rows,)
        Observations in each row.
    strata, clusters : (rows,) or None
        Codes from 0.
    cells : (rows,)
        Codes of the groups, strata or both, within which labels stand for the other rows.
    equal : bool
        Whether single rows were drawn, with the same chance throughout a stratum or group.
    description : str
        For a summary.
    """

    rows: Ints
    odds: Floats
    counts: Floats
    strata: Ints | None
    clusters: Ints | None
    cells: Ints
    equal: bool
    description: str

    @classmethod
    def build(
        cls,
        known: Array,
        target: Target,
        name: str = "labels",
        label_strata: Any = None,
        label_clusters: Any = None,
        label_probability: Any = None,
    ) -> Self:
        """`known` marks the rows with a label. With no design, each group has its own chance."""
        design, n = target.design, len(known)
        if not known.any():
            raise ValueError(f"{name} is missing in every row: no row has a label.")
        if design.weights.min() < 0:
            raise ValueError(
                "Labels cannot stand for rows with negative weights. Bound the weights."
            )
        counts = np.where(design.weights > 0, 1.0 if design.counts is None else design.counts, 0.0)
        known = known & (counts > 0)
        if not known.any():
            raise ValueError("Every row with a label has a weight of zero.")
        if label_strata is not None and not counts[~known].any():
            raise ValueError(f"Every row has a label, so no stratum's size is known. {ONLY_CHOSEN}")
        strata, names = (None, None) if label_strata is None else _strata(label_strata, n)
        clusters = None
        if label_clusters is not None:
            clusters = pd.factorize(as_column("label_clusters", label_clusters, n))[0]
        odds = np.ones(n)
        if label_probability is not None:
            odds = _odds(label_probability, known, counts, clusters is None)
        equal = clusters is None and label_probability is None
        plain = equal and strata is None
        cells = target.codes if plain else np.zeros(n, dtype=np.int64) if strata is None else strata
        if equal and strata is not None and target.n_groups > 1:
            cells = _cells_of_groups(strata, target.codes, known, counts)
        rest, stood_for = (
            np.bincount(cells, counts * ~known),
            np.bincount(cells, counts * known * odds),
        )
        if not plain and (unseen := (rest > 0) & (stood_for == 0)).any():
            where = "" if names is None else f" in stratum {listing(names[unseen])}"
            raise ValueError(
                f"No label{where} stands for the rows that have none. Label a random few of "
                f"those{', or merge the stratum with a similar one' * bool(where)}."
            )
        scales = np.full(len(rest), rest.sum() / max(stood_for.sum(), 1e-300))
        np.divide(rest, stood_for, out=scales, where=stood_for > 0)
        ways = [
            "with known chances" if label_probability is not None else "at random",
            *(["in whole clusters"] if clusters is not None else []),
            *([f"within {len(names):,} strata"] if names is not None else []),
        ]
        odds *= scales[cells]
        rows = np.flatnonzero(known)
        return cls(rows, odds, counts, strata, clusters, cells, equal, " ".join(ways))

    def poststratified(self, cells: Ints, rest: Floats, weights: Floats) -> Self:
        """With each cell's labels standing for the weight `rest` of its other rows.

        `cells` and `weights` are those of the labelled rows.
        """
        odds = self.odds.copy()
        stood_for = np.bincount(cells, weights * odds[self.rows], len(rest))
        odds[self.rows] *= rest[cells] / np.maximum(stood_for[cells], 1e-300)
        return replace(self, odds=odds)

    @property
    def size(self) -> float:
        return float(self.counts[self.rows].sum())

    @cached_property
    def units(self) -> Ints:
        """For each label, a code of what was drawn: its cluster, or else its row."""
        if self.clusters is None:
            return np.arange(len(self.rows))
        return pd.factorize(self.clusters[self.rows])[0]

    @cached_property
    def label_strata(self) -> Ints:
        return np.zeros_like(self.rows) if self.strata is None else self.strata[self.rows]

    def design(self, weights: Floats) -> Design:
        """Of the labelled rows, as if they had been drawn with replacement."""
        strata: Ints | None = pd.factorize(self.label_strata)[0]
        clusters = None if self.clusters is None else self.units
        if self.strata is None or (clusters is not None and _cross(clusters, self.label_strata)):
            strata = None
        return StratifiedDesign(weights, self.counts[self.rows], strata, clusters).collapsed()


def follow_each_other(places: Ints, chances: Floats) -> bool:
    """Whether far more of these rows are neighbours than their chances would make so."""
    pairs = int((np.diff(places) == 1).sum())
    return pairs > 0 and bool(special.bdtrc(pairs - 1, len(places), chances.mean()) < 1e-6)


def _cells_of_groups(strata: Ints, groups: Ints, known: Array, counts: Floats) -> Ints:
    """The strata within each group, if groups were drawn at rates of their own. Else the strata."""
    cells, first = distinct_rows([strata, groups], len(strata))
    sizes, drawn = np.bincount(cells, counts), np.bincount(cells, counts * known)
    own, df = strata[first], len(first) - strata.max() - 1
    rates = (np.bincount(own, drawn) / np.maximum(np.bincount(own, sizes), 1))[own]
    pearson = ((drawn - rates * sizes) ** 2 / np.maximum(sizes * rates * (1 - rates), 1e-9)).sum()
    differ = df > 0 and special.chdtrc(df, pearson) < 0.05
    return cells if differ and drawn[sizes > 0].all() else strata


def _cross(clusters: Ints, strata: Ints) -> bool:
    return len(np.unique(clusters * (strata.max() + 1) + strata)) > clusters.max() + 1


def _strata(values: Any, n_rows: int) -> tuple[Ints, pd.Index]:
    """The rows to which a model gave no answer are a stratum too."""
    codes, names = pd.factorize(per_row("label_strata", values, n_rows), use_na_sentinel=False)
    return codes, pd.Index(names)


def read_chances(values: Any, known: Array, counts: Floats) -> Floats:
    """They may be missing in rows with no label."""
    name = "label_probability"
    values = per_row(name, values, len(known))
    absent, numbers = values.isna().to_numpy(), pd.to_numeric(values, errors="coerce")
    chances = numbers.to_numpy(dtype=float, na_value=np.nan)
    refuse_rows(name, "missing", absent & known, "Every row with a label needs its chance.")
    advice = "It is the chance that a row had of a label: above 0, and at most 1."
    possible = (chances > 0) & (chances <= 1 + 1e-9)
    refuse_rows(name, "not a possible chance", ~absent & ~possible & (counts > 0), advice)
    return np.where(counts > 0, np.minimum(chances, 1), 1)


def _odds(values: Any, known: Array, counts: Floats, independent: bool) -> Floats:
    name, odds = "label_probability", 1 / read_chances(values, known, counts) - 1
    absent = np.isnan(odds)
    if absent.any():
        own = (counts * odds)[known]
        return np.where(absent, own @ odds[known] / max(own.sum(), 1e-300), odds)
    if not counts[~known].any() and odds[known].any():
        raise ValueError(
            "Every row has a label, though their chances of one were below 1. " + ONLY_CHOSEN
        )
    expected, found = counts @ (1 / (1 + odds)), counts[known].sum()
    if independent and abs(found - expected) > 5 * np.sqrt(expected) + 1:
        warn(
            f"The chances in {name} add up to {expected:,.0f} "
            f"labels, but there are {found:,.0f}. The estimate holds only if all the chances are "
            "off by the same factor, as when a random part of the chosen rows is still to be done.",
            AssumptionWarning,
        )
    return odds


def chances_of_sheet(
    table: pd.DataFrame, labels: pd.Series, given: dict[str, Any]
) -> dict[str, Any]:
    """The design that a table from `choose_rows` carries, unless other chances are `given`."""
    if not {CHOSEN, CHANCE} <= set(table.columns):
        return {}
    if given.get("label_probability") is not None:
        return {}
    codes, marks = pd.factorize(table[CHOSEN], use_na_sentinel=False)
    chosen = np.array([class_key(mark) in ("true", "1") for mark in marks])[codes]
    known = labels.notna().to_numpy()
    refuse_rows(
        "A label",
        f"filled in where {CHOSEN!r} is not true",
        known & ~chosen,
        "Rows that were not drawn cannot stand for others. Empty those labels, or set those rows' "
        f"{CHANCE!r} to 1 and pass {option('label_probability', CHANCE)}.",
    )
    if (open_rows := int((chosen & ~known).sum())) and known.any():
        _refuse_unfinished(known, chosen)
        warn(
            f"{open_rows:,} of the {chosen.sum():,} chosen rows have no label. The estimate holds "
            "only if they are a random part of those.",
            AssumptionWarning,
        )
    return {"label_probability": table[CHANCE]}


def _refuse_unfinished(known: Array, chosen: Array) -> None:
    """Nothing shows whether the chosen rows were shuffled, or are in the table's own order."""
    done = known[chosen]
    fewer = np.flatnonzero(done if done.mean() < 0.5 else ~done)
    if follow_each_other(fewer, np.array(len(fewer) / len(done))):
        raise ValueError(
            f"{(~done).sum():,} of the {len(done):,} chosen rows have no label, and they follow "
            "each other, so part of the table may have nothing to stand for it. Label them too. If "
            "the chosen rows are in random order, as `pyquant choose` writes them, pass "
            f"{option('label_probability', CHANCE)}."
        )
