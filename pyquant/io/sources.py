"""A user's table, from which columns are taken by name and typed for their role."""

import os
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array
from pyquant.data.cells import (
    as_categories,
    as_stored,
    as_text,
    as_values,
    looks_missing,
    with_conventions,
)
from pyquant.data.checks import from_polars, listing
from pyquant.data.inputs import Inputs, holds_text
from pyquant.data.options import FileOptions
from pyquant.data.spelling import (
    as_names,
    find_columns,
    fold_name,
    merge_spellings,
    positions_among,
)
from pyquant.data.tables import as_table
from pyquant.errors import DataWarning, warn
from pyquant.io.formats import read_cells, read_pieces
from pyquant.wording import option

Names = str | list[str] | None


@dataclass(frozen=True, eq=False)
class Source:
    """Only the columns that are asked for are typed, so the others can hold anything."""

    name: str
    frame: pd.DataFrame
    options: FileOptions = field(default_factory=FileOptions)
    is_file: bool = False
    is_piece: bool = False
    rows_before: int = 0
    n_stand_ins: int = 0

    @classmethod
    def of(
        cls, table: Any, name: str, options: FileOptions | None = None, named: Collection[Any] = ()
    ) -> Self:
        """From a frame or a path. The `named` columns show where a file's header is."""
        if isinstance(table, str | os.PathLike):
            options = options or FileOptions()
            cells = read_cells(table, options, named)
            options = with_conventions(cells.frame, options, cells.sep)
            return cls(str(table), cells.frame, options, True)
        table = from_polars(table)
        if not isinstance(table, pd.DataFrame):
            raise ValueError(f"{name} must be a data frame or a path, not {type(table).__name__}.")
        return cls(name, as_table(table, name))

    @classmethod
    def pieces(
        cls, path: Any, options: FileOptions | None, named: Collection[Any]
    ) -> Iterator[Self]:
        """A file's rows, a part at a time. Whoever reads them reports the rows left out."""
        options, rows_before = options or FileOptions(), 0
        for cells in read_pieces(path, options, named):
            options = with_conventions(cells.frame, options, cells.sep)
            yield cls(str(path), cells.frame, options, True, True, rows_before)
            rows_before += len(cells.frame)

    def _row(self, marked: Any) -> str:
        return f"row {self.rows_before + marked.argmax() + 1:,} of the data"

    def find(self, names: Any) -> list[Any]:
        """The table's own spellings of these columns."""
        return find_columns(self.frame.columns, as_names(names), self.name)

    def present(self, names: Any) -> list[Any]:
        """Likewise, without those that it does not have."""
        positions = positions_among(self.frame.columns, as_names(names), fold_name)
        return [self.frame.columns[position] for position in positions if position >= 0]

    def _column(self, name: Hashable) -> pd.Series:
        return self.frame[self.find([name])[0]]

    def codes(self, name: Hashable) -> pd.Series:
        """Classes or groups: as typed in a file, and as they are in a frame."""
        column = self._column(name)
        return self.categories(name) if self.is_file else column

    def names(self, name: Hashable) -> pd.Series:
        """As `codes`, with one spelling of each."""
        column = self._column(name)
        if not self.is_file or isinstance(column.dtype, pd.CategoricalDtype):
            return self.codes(name)
        return self._explained(as_categories, merge_spellings(self.text(name), f"Column {name!r}"))

    def categories(self, name: Hashable) -> pd.Series:
        return self._explained(as_categories, self._column(name))

    def text(self, name: Hashable) -> pd.Series:
        return as_text(self._column(name), self.options.missing)

    def free_text(self, name: Hashable) -> pd.Series:
        texts = self.text(name)
        if texts.isna().all() and not self.is_piece:
            raise ValueError(f"{self.name}: Column {name!r} is empty in every row.")
        return texts.fillna("")

    def values(self, name: Hashable) -> pd.Series:
        values = self._typed(self._column(name))
        if (
            values.dtype.kind == "f"
            and (infinite := np.isinf(values.to_numpy(na_value=np.nan, dtype=float))).any()
        ):
            raise ValueError(
                f"{self.name}: Column {name!r} is infinite in {infinite.sum():,} row(s), first "
                f"in {self._row(infinite)}. Correct that, or leave it empty."
            )
        return values

    def _typed(self, column: pd.Series) -> pd.Series:
        if isinstance(column.dtype, pd.CategoricalDtype) or not holds_text(column):
            return as_stored(column, self.options) if self.is_file else column
        return self._explained(partial(as_values, strict=True), column)

    def _explained(self, read: Callable[..., pd.Series], column: pd.Series) -> pd.Series:
        try:
            return read(column, self.options)
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None

    def select(self, inputs: Inputs) -> pd.DataFrame | pd.Series:
        """The columns of another table, under its names and with its types."""
        self.find(inputs.columns)
        if inputs.single:
            return (self.free_text if inputs.text else self.values)(inputs.columns[0])
        text = set(inputs.text)
        return pd.DataFrame(
            {name: (self.text if name in text else self.values)(name) for name in inputs.columns}
        )

    def design(
        self,
        codes: Mapping[str, Any],
        numbers: Mapping[str, Any],
        drop_missing: bool,
        declared: Any = None,
    ) -> tuple[Self, dict[str, pd.DataFrame]]:
        """The rows that have all these columns filled in, and the columns for each role.

        The columns that are `declared` categorical keep all their spellings.
        """
        roles = {}
        for given, read in ((codes, self.codes), (numbers, self.values)):
            for role, names in given.items():
                if names is not None:
                    check_names(role, names, several=role == "by")
                    named = role in ("label", "by") and names not in as_names(declared)
                    reader = self.names if named else read
                    roles[role] = pd.DataFrame({name: reader(name) for name in as_names(names)})
        columns = {name: column for frame in roles.values() for name, column in frame.items()}
        for role in ("label", "by"):
            for column in roles[role].items() if self.is_file and role in roles else ():
                self._report_missing_lookalikes(*column)
        gaps = pd.DataFrame(columns).isna()
        if not gaps.any(axis=None):
            return self, roles
        incomplete = gaps.any(axis=1).to_numpy()
        where = listing(gaps.columns[gaps.any()])
        problem = f"{incomplete.sum():,} of {len(gaps):,} rows have no value in {where}"
        if incomplete.all() and not self.is_piece:
            raise ValueError(f"{self.name}: {problem}.")
        if not drop_missing:
            raise ValueError(
                f"{self.name}: {problem}, first {self._row(incomplete)}. Fill in what is "
                f"missing, or pass {option('drop_missing', True)} to leave those rows out."
            )
        if not self.is_piece:
            warn(f"{self.name}: {problem}, and are left out.", DataWarning)
        return self._complete_rows(roles, incomplete)

    def _complete_rows(
        self, roles: dict[str, pd.DataFrame], incomplete: Array
    ) -> tuple[Self, dict[str, pd.DataFrame]]:
        """A survey's other rows stay in its design, as weightless copies of a complete one."""
        placing = [role for role in ("strata", "clusters") if role in roles]
        placed = ~incomplete
        if placing and placed.any():
            placed = pd.concat([roles[role] for role in placing], axis=1).notna().all(axis=1)
        rows = np.flatnonzero(placed)
        stand_ins = np.where(incomplete[rows], incomplete.argmin(), rows)
        index = self.frame.index[rows]
        kept = {
            role: frame.iloc[rows if role in placing else stand_ins].set_axis(index)
            for role, frame in roles.items()
        }
        if incomplete[rows].any():
            weights = kept.get("weights", pd.DataFrame({"weights": 1.0}, index))
            kept["weights"] = weights.mul(~incomplete[rows], axis=0)
        frame = self.frame.iloc[stand_ins].set_axis(index)
        return replace(self, frame=frame, n_stand_ins=int(incomplete[rows].sum())), kept

    def _report_missing_lookalikes(self, name: Any, column: pd.Series) -> None:
        for text in filter(looks_missing, column.dropna().unique()):
            warn(
                f"{self.name}: {text!r} in {name!r} is counted as a name. If it means no value, "
                f"pass {option('missing', text)}.",
                DataWarning,
            )


def check_names(role: str, names: Any, *, several: bool = True) -> None:
    listed = several and isinstance(names, list | tuple | pd.Index)
    if not all(isinstance(name, str | int) for name in (names if listed else [names])):
        raise ValueError(f"{role} must be the name of a column, not {type(names).__name__}.")
    if listed and not 0 < len(names) == len(set(names)):
        raise ValueError(f"{role} must name one or more columns, each once, not {list(names)}.")
