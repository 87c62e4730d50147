"""A population's known counts by the levels of some columns, in the forms that users have them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Floats, Ints
from pyquant.data.checks import as_column, as_weights, from_polars, listing
from pyquant.data.spelling import find_columns, merge_spellings, positions_among


@dataclass(frozen=True, eq=False)
class Margin:
    """A count for each row of `cells`."""

    cells: pd.DataFrame
    counts: Floats

    @classmethod
    def of(cls, given: Any, default: Any = None) -> Self:
        """From a frame whose last column counts, a series with a named index, or
        `{column: {level: count}}`. `{level: count}` is for the column or columns `default`.
        """
        given = from_polars(given)
        if isinstance(given, Mapping) and len(given) == 1:
            ((name, counts),) = given.items()
            if isinstance(counts, Mapping | pd.Series):
                given, default = pd.Series(counts), name
                given = given.rename_axis([None] * given.index.nlevels)
        if isinstance(given, Mapping):
            given = pd.Series(given)
        if isinstance(given, pd.Series):
            cells, counts = given.index.to_frame(index=False), given
            if None in given.index.names:
                names = list(default) if isinstance(default, list | tuple) else [default]
                cells = cells.set_axis(names, axis=1) if len(names) == cells.shape[1] else None
                cells = None if default is None else cells
        elif isinstance(given, pd.DataFrame) and given.shape[1] > 1:
            cells, counts = given.iloc[:, :-1].reset_index(drop=True), given.iloc[:, -1]
        else:
            cells = None
        if cells is None or cells.empty:
            raise ValueError(
                "Give the population as a table with a column for each grouping and a last one "
                "for the counts, or as {column: {level: count}}."
            )
        for name, column in cells.items():
            described = f"The population's {name!r}"
            cells[name] = merge_spellings(as_column(described, column), described)
        last = f", the last column {counts.name!r}," * isinstance(given, pd.DataFrame)
        margin = cls(cells, as_weights(f"The population's count{last}", counts, len(cells)))
        if (repeated := cells.duplicated()).any():
            raise ValueError(f"The population lists {margin.named(repeated)} more than once.")
        return margin

    def named(self, marked: Any) -> str:
        return cell_names(self.cells[np.asarray(marked)])

    def columns_in(self, table: pd.DataFrame, name: str) -> list[Any]:
        return find_columns(table.columns, self.cells.columns, name)

    def positions(self, table: pd.DataFrame, name: str) -> Ints:
        """The cell of each row of `table`, which must all be listed."""
        rows, ours, theirs = table[self.columns_in(table, name)], [], []
        for (_, known), (label, column) in zip(self.cells.items(), rows.items(), strict=True):
            own, levels = pd.factorize(known)
            codes, seen = pd.factorize(as_column(f"Column {label!r}", column))
            ours.append(own)
            theirs.append(np.array(positions_among(levels.tolist(), seen.tolist()))[codes])
        cells = pd.MultiIndex.from_arrays(ours).get_indexer(pd.MultiIndex.from_arrays(theirs))
        if (cells < 0).any():
            raise ValueError(f"The population has no count for {cell_names(rows[cells < 0])}.")
        return cells.astype(np.int64)


def cell_names(cells: pd.DataFrame) -> str:
    """Such as "age 'old', 'young'", for a message."""
    keys = cells.drop_duplicates().itertuples(index=False, name=None)
    columns = " and ".join(map(str, cells.columns))
    return f"{columns} {listing(key[0] if len(key) == 1 else key for key in keys)}"
