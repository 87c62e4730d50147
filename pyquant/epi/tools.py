"""What other tools said of each death: a top cause, or probabilities, on one list of causes."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import from_polars, listing
from pyquant.data.spelling import as_names, fold, positions_among, spell
from pyquant.design.samples import indicator_rows
from pyquant.epi.codings import CHOICE
from pyquant.errors import DataWarning, warn
from pyquant.io.files import read_table

UNDETERMINED = ("Undetermined", "Indeterminate", "Unknown", "Unspecified")  # the last is EAVA's
NO_ANSWER = ("", "na")
ROUNDING = 0.02  # by which probabilities may sum to more than 1


@dataclass(frozen=True)
class CauseNames:
    """`broad` gives the cause that a name stands for. Its keys, and `undetermined`, are folded."""

    broad: dict[str, Any]
    undetermined: frozenset[str]

    @classmethod
    def of(cls, cause_map: Any, undetermined: Any) -> Self:
        broad: dict[str, Any] = {}
        for name, cause in _pairs(cause_map):
            if broad.setdefault(fold(name), cause) != cause:
                raise ValueError(
                    f"cause_map sends {name!r} to both {listing([broad[fold(name)], cause])}."
                )
        return cls(broad, frozenset([*NO_ANSWER, *map(fold, as_names(undetermined))]))

    def __call__(self, name: Any) -> Any:
        return self.broad.get(fold(name), name)

    def rename(self, causes: pd.Series) -> pd.Series:
        return causes.astype(object).map(self, na_action="ignore") if self.broad else causes

    def is_blank(self, name: Any) -> bool:
        return bool(pd.isna(name)) or fold(name) in self.undetermined


def _pairs(cause_map: Any) -> list[tuple[Any, Any]]:
    if isinstance(cause_map, str | os.PathLike):
        cause_map = read_table(cause_map, text=True)
    if isinstance(cause_map := from_polars(cause_map), pd.DataFrame):
        if cause_map.shape[1] != 2 or cause_map.isna().any(axis=None):
            raise ValueError("cause_map must have two full columns: a cause, then its broad cause.")
        return list(cause_map.itertuples(index=False, name=None))
    if cause_map is None:
        return []
    if not isinstance(cause_map, Mapping | pd.Series):
        raise ValueError('cause_map must be like {"Neonatal sepsis": "infection"}, or a table.')
    if any(np.ndim(value) for _, value in cause_map.items()):
        raise ValueError("cause_map must give one broad cause for each name, and not a list.")
    return list(cause_map.items())


@dataclass(frozen=True, eq=False)
class Output:
    """One tool's: `values` is (deaths, names), and what a row lacks of 1 is undetermined."""

    names: list[Any]
    values: Matrix

    @classmethod
    def of_labels(cls, column: pd.Series, rename: CauseNames) -> Self:
        codes, names = pd.factorize(column.astype(object), use_na_sentinel=False)
        names = [name if pd.isna(name) else rename(name) for name in names]
        return cls(names, indicator_rows(codes.astype(np.int64), len(names)))

    @classmethod
    def of_probabilities(cls, tool: str, table: pd.DataFrame, rename: CauseNames) -> Self:
        numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)
        odd = (numbers.isna() & table.notna() & ~table.isin(["", "NA"])) | (numbers < 0)
        if odd.any(axis=None):
            raise ValueError(
                f"{tool!r} has the probability {listing(table.to_numpy()[odd.to_numpy()], 3)}."
            )
        values = numbers.fillna(0).to_numpy()
        totals = values.sum(axis=1, keepdims=True)
        if (over := totals[:, 0] > 1 + ROUNDING).any():
            raise ValueError(
                f"The probabilities of {tool!r} sum to {totals[over.argmax(), 0]:.3g} in row "
                f"{over.argmax() + 1}. Divide percentages by 100, and list no other columns."
            )
        return cls(list(map(rename, table.columns)), sparse.csr_array(values / totals.clip(1)))

    def said(self, rename: CauseNames) -> list[Any]:
        """The causes that it gives some weight."""
        pairs = zip(self.names, self.values.sum(axis=0), strict=True)
        return [name for name, total in pairs if total > 0 and not rename.is_blank(name)]

    def frame(self, tool: str, rename: CauseNames) -> pd.DataFrame:
        """A column of top causes, or else a column of probabilities for each cause."""
        causes = np.array(distinct(self.said(rename)), dtype=object)
        values = self.on(causes)
        if (values.data % 1 == 0).all():
            return pd.DataFrame({tool: np.array([*causes, None])[values.argmax(axis=1)]})
        return pd.DataFrame(values[:, :-1].toarray(), columns=causes).add_prefix(tool + CHOICE)

    def on(self, causes: Array) -> Matrix:
        """With a column for each cause, and a last one for all that names none."""
        places = np.array(positions_among(causes.tolist(), self.names), dtype=np.int64)
        named = self.values @ indicator_rows(places % (len(causes) + 1), len(causes) + 1)[:, :-1]
        rest = (1 - named.sum(axis=1)).round(6).clip(0)
        return sparse.hstack([named, sparse.csr_array(rest[:, None])], format="csr")


def distinct(names: Iterable[Any]) -> list[Any]:
    """In order, and in one spelling."""
    return list({fold(name): name for name in sorted(names, key=str)}.values())


def name_tools(assigned: Any, table: pd.DataFrame | None) -> dict[str, Any]:
    """Each tool's source: a column's name, the names of columns of probabilities, or a frame."""
    if isinstance(assigned := from_polars(assigned), pd.DataFrame):
        return {_only_tool(assigned): assigned}
    if isinstance(assigned, Mapping | pd.Series):
        tools = {str(name): from_polars(source) for name, source in assigned.items()}
    else:
        sources = as_names(assigned)
        if table is not None and len(sources) > 1 and _are_probabilities(table, sources):
            return {"probabilities": sources}
        tools = {_only_tool(own) if isinstance(own, pd.DataFrame) else own: own for own in sources}
        if len(tools) < len(sources):
            raise ValueError("assigned has a tool twice. Give each its own name, in a dict.")
    if not tools:
        raise ValueError("Name the column that holds the tool's causes in assigned.")
    return tools


def _only_tool(output: pd.DataFrame) -> str:
    tools = {str(name).partition(CHOICE)[0] for name in output.columns} - {"id"}
    if "id" not in output or len(tools) != 1:
        raise ValueError("A table in assigned must be one tool's, as read_assignments gives it.")
    return tools.pop()


def _are_probabilities(table: pd.DataFrame, names: list[Any]) -> bool:
    if not all(isinstance(name, str) and name in table for name in names):
        return False
    numbers = table[names].apply(pd.to_numeric, errors="coerce").astype(float)
    within = numbers.notna().any(axis=None) and (numbers.count() >= table[names].count() / 2).all()
    return bool(within and ((numbers % 1 > 0).any(axis=None) or numbers.sum(axis=1).max() <= 1))


def read_output(
    tool: str, source: Any, table: pd.DataFrame, whose: str, rename: CauseNames
) -> Output:
    if isinstance(source, pd.DataFrame):
        table, source = _joined(tool, source, table, whose), _only_tool(source)
    if isinstance(source, str):
        if source in table:
            return Output.of_labels(table[source], rename)
        columns = [name for name in table.columns if str(name).startswith(source + CHOICE)]
        columns = columns or [source]
    else:
        columns = as_names(source)
    if absent := [name for name in columns if name not in table]:
        raise ValueError(
            f"{whose} has no column {listing(absent)}. It has {listing(table.columns)}."
        )
    return Output.of_probabilities(tool, table[columns].set_axis(_causes(columns), axis=1), rename)


def _causes(columns: list[Any]) -> list[str]:
    """Without a start that the names share, as in "interva=Stroke" or "p_Stroke"."""
    names = list(map(str, columns))
    if all(CHOICE in name for name in names):
        return [name.partition(CHOICE)[2] for name in names]
    starts = [names[0][: mark.end()] for mark in re.finditer(r"[_.:]", names[0])]
    shared = [start for start in starts if all(name.startswith(start) for name in names)]
    return [name.removeprefix(shared[-1] if shared else "") for name in names]


def ids_of(table: pd.DataFrame) -> pd.Series:
    return table["id"].astype(object).map(lambda value: spell(value).strip())


def _joined(tool: str, output: pd.DataFrame, table: pd.DataFrame, whose: str) -> pd.DataFrame:
    _only_tool(output)
    if "id" not in table:
        raise ValueError(f"{whose} needs a column 'id', to be matched with {tool!r}.")
    ids, wanted = ids_of(output), ids_of(table)
    if ids.duplicated().any():
        raise ValueError(f"{tool!r} has these IDs twice: {listing(ids[ids.duplicated()])}.")
    if (absent := ~wanted.isin(ids)).mean() > 0.5:
        raise ValueError(
            f"Most IDs in {whose} ({listing(wanted[absent], 3)}) are not among those of {tool!r} "
            f"({listing(ids, 3)})."
        )
    if absent.any():
        warn(
            f"{tool!r} has no row for {absent.sum():,} IDs in {whose}, which count as "
            f"undetermined: {listing(wanted[absent], 3)}.",
            DataWarning,
        )
    return output.set_axis(ids).reindex(wanted).reset_index(drop=True)


def deaths_in(sources: Iterable[Any], gold: pd.DataFrame | None) -> pd.DataFrame:
    """The deaths that the tools' own tables hold, apart from those of the gold standard."""
    tables = list(sources)
    if not all(isinstance(table, pd.DataFrame) and "id" in table for table in tables):
        raise ValueError("deaths is needed, unless assigned holds tables from read_assignments.")
    ids = pd.concat(map(ids_of, tables)).drop_duplicates()
    return (ids if gold is None or "id" not in gold else ids[~ids.isin(ids_of(gold))]).to_frame()


def tool_weights(outputs: list[Matrix], true: Ints) -> Floats:
    """The squares of those of the mixture under which the gold standard's causes are likeliest.

    The mixture itself keeps a weak tool as a hedge for single deaths, and its bias with it.
    """
    chances = np.column_stack([own[np.arange(len(true)), true] for own in outputs])
    chances, weights = chances[chances.any(axis=1)], np.full(len(outputs), 1 / len(outputs))
    for _ in range(100):  # EM, with one imagined death for each tool
        weights = (weights * (chances.T @ (1 / (chances @ weights))) + 1) / sum(chances.shape)
    return weights**2 / (weights @ weights)


def pooled(counts: Floats, weights: Floats) -> Floats:
    """The tools' mean of `counts`, of shape (tools, ..., answers).

    A tool keeps its weight among the answers however often it gives up, since that may differ
    between tables.
    """
    answered = counts[..., :-1].reshape(len(weights), -1).sum(axis=1)
    present = weights * (answered > 0)
    scales = present / np.maximum(answered, 1e-300) / max(present.sum(), 1e-300)
    mean = np.tensordot(weights, counts, 1)
    mean[..., :-1] = np.tensordot(scales * (weights @ answered), counts[..., :-1], 1)
    return mean
