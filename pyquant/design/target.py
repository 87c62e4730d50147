"""A checked set of unlabelled rows: their design and the groups to be estimated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypedDict

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints, Table
from pyquant.data.blanks import fill_blanks
from pyquant.data.checks import as_column, from_polars, listing
from pyquant.data.spelling import merge_spellings
from pyquant.data.tables import column_or_values
from pyquant.data.totals import refuse_row_of_sums
from pyquant.design.base import Design
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.survey_design import design_for
from pyquant.errors import DataWarning, warn
from pyquant.limits import MAX_ESTIMATES


class TargetDesign(TypedDict, total=False):
    """The per-row arguments of `Quantifier.quantify`, for whatever passes them on."""

    weights: Any
    freq_weights: Any
    strata: Any
    clusters: Any
    by: Any
    design: Any


@dataclass(frozen=True, eq=False)
class Target:
    """`codes` gives each row's position in `keys`, which is None without groups."""

    design: Design
    codes: Ints
    keys: pd.MultiIndex | None = None

    @classmethod
    def build(
        cls,
        X: Table,
        weights: Any = None,
        freq_weights: Any = None,
        strata: Any = None,
        clusters: Any = None,
        by: Any = None,
        design: Any = None,
    ) -> Self:
        given = {"weights": weights, "freq_weights": freq_weights}
        given |= {"strata": strata, "clusters": clusters}
        given = {name: column_or_values(X, own, name) for name, own in given.items()}
        if design is None:
            design = StratifiedDesign.build(X.shape[0], **given)
        else:
            design = design_for(X, design, **given)
            given["weights"] = design.weights
        if (counts := given["weights" if freq_weights is None else "freq_weights"]) is not None:
            refuse_row_of_sums(X, as_column("weights", counts))
        else:
            refuse_row_of_sums(X)
        if by is None:
            return cls(design, np.zeros(len(design), dtype=np.int64))
        frame = grouping_columns(X, by)
        grouped = frame.groupby(list(frame.columns), sort=True, observed=True)
        codes = grouped.ngroup().to_numpy(dtype=np.int64)
        keys = pd.MultiIndex.from_frame(grouped.size().index.to_frame(index=False))
        target = cls(design, codes, keys)
        if len(empty := target._empty_groups(design.weights)):
            if design.weights.min() < 0:
                raise ValueError(f"The weights of group {listing(empty)} have no positive sum.")
            raise ValueError(f"Every weight is zero in group {listing(empty)}, so it is empty.")
        return target

    def _empty_groups(self, weights: Floats) -> list[Any]:
        keys = () if self.keys is None else self.keys[np.bincount(self.codes, weights) <= 0]
        return [key[0] if len(key) == 1 else key for key in keys]

    def without(self, X: Table, blank: Array | None) -> tuple[Table, Self]:
        """The rows and their target if the `blank` ones count for nothing. A survey keeps them."""
        if blank is None:
            return X, self
        design, X = self.design, fill_blanks(X, blank)
        counts = design.counts if design.is_complex else design.unit_counts * ~blank
        design = replace(design, weights=design.weights * ~blank, counts=counts)
        if not (empty := self._empty_groups(design.weights)):
            return X, replace(self, design=design)
        warn(f"Group {listing(empty)} has only blank rows, and gets no estimate.", DataWarning)
        kept = np.bincount(self.codes, design.weights) > 0
        codes = np.maximum(np.cumsum(kept) - 1, 0)[self.codes]
        return X, type(self)(design, codes, None if self.keys is None else self.keys[kept])

    def check_size(self, per_group: int) -> None:
        if self.n_groups * per_group > MAX_ESTIMATES:
            raise ValueError(
                f"{self.n_groups:,} groups × {per_group:,} estimates is past the limit of "
                f"{MAX_ESTIMATES:,} estimates in one result."
            )

    @property
    def n_groups(self) -> int:
        return 1 if self.keys is None else len(self.keys)

    @cached_property
    def members(self) -> list[Ints]:
        """The row positions of each group."""
        if self.keys is None:
            return [np.arange(len(self.codes))]
        order = np.argsort(self.codes, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.codes))[:-1])

    @cached_property
    def group_designs(self) -> list[Design]:
        return [self.design] if self.keys is None else list(map(self.design.take, self.members))

    def index(self, labels: Any, name: str = "class") -> pd.Index:
        """The index of a result: the grouping columns, if any, then `labels`."""
        if self.keys is None:
            return pd.Index(labels, name=name)
        if name in self.keys.names:
            raise ValueError(f"A grouping column is called {name!r}, as the result's own is.")
        frame = self.keys.to_frame(index=False).merge(pd.DataFrame({name: labels}), how="cross")
        return pd.MultiIndex.from_frame(frame)


def grouping_columns(X: Table, by: Any) -> pd.DataFrame:
    by = from_polars(by)
    listed = isinstance(by, list | tuple) and len(by) > 0
    names = listed and isinstance(X, pd.DataFrame) and all(isinstance(item, str) for item in by)
    if isinstance(by, pd.DataFrame | dict):
        parts = [(name, by[name]) for name in by]
    elif (names and (len(by) != len(X) or set(by) <= set(X.columns))) or (
        listed and np.ndim(by[0])
    ):
        parts = [(getattr(item, "name", None), item) for item in by]
    else:
        parts = [(getattr(by, "name", None), by)]
    columns = {}
    for number, (name, value) in enumerate(parts, 1):
        if isinstance(value, str):
            name = value
        elif name is None:
            name = "group" if len(parts) == 1 else f"group_{number}"
        if name in columns or name in ("estimate", "std_error", "conf_low", "conf_high"):
            raise ValueError(f"The grouping column {name!r} would repeat a column of the result.")
        column = as_column(f"by ({name})", column_or_values(X, value, "by"), X.shape[0])
        columns[name] = merge_spellings(column, f"Column {name!r}")
    if not columns:
        raise ValueError("by names no column.")
    return pd.DataFrame(columns)
