"""A file or a frame as cells of text, with its columns found by name."""

import os
import re
from typing import Any

import pandas as pd

from pyquant.data.checks import from_polars, listing
from pyquant.io.files import read_table

GROUP_MARKS = re.compile(r"[-:./]")  # ODK's tools join a question to its groups with one of these
GAPS = re.compile(r"(?<=.)[ _]")  # between a name's words


def read_cells(source: Any, file_options: dict[str, Any], row_names: bool = False) -> pd.DataFrame:
    """With `row_names`, those that R wrote become a column `ID`, unless there is one."""
    if isinstance(source, str | os.PathLike):
        table = read_table(source, text=True, **file_options)
    elif not isinstance(table := from_polars(source), pd.DataFrame):
        raise ValueError(f"source must be a path or a data frame, not {type(source).__name__}.")
    elif file_options:
        raise ValueError(f"{listing(file_options)} applies to a file, not to a frame.")
    table = table.rename(columns=lambda name: str(name).strip())
    has_ids = table.columns.str.fullmatch(r"s?id|id\.all", case=False).any()
    if row_names and not has_ids and not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(names="ID")
    if not table.columns.is_unique:
        raise ValueError(f"Columns repeat: {listing(table.columns[table.columns.duplicated()])}.")
    if table.empty:
        raise ValueError("There are no deaths in the table.")
    return table.reset_index(drop=True)


def leaf(name: str) -> str:
    """In lower case, without its groups, or without the label that follows it in brackets."""
    labelled = re.match(r"\((\w+)\)", name)
    return (labelled[1] if labelled else GROUP_MARKS.split(name)[-1]).casefold()


def all_named(table: pd.DataFrame, usual: tuple[str, ...], in_groups: bool = False) -> list[str]:
    """With `in_groups`, also those that an underscore joins to a group."""
    leaves = [(name, leaf(name), GAPS.sub("", leaf(name))) for name in table.columns]
    return [
        name
        for wanted, joined in ((own, GAPS.sub("", own)) for own in usual)
        for name, own, own_joined in leaves
        if own_joined == joined or (in_groups and own.endswith(f"_{wanted}"))
    ]


def matching(table: pd.DataFrame, name: str) -> list[str]:
    """The columns that a user may mean by a name."""
    wanted = (str(name).casefold(),)
    whole = [own for own in table.columns if own.casefold() == wanted[0]]
    found = [name] if name in table else whole or all_named(table, wanted)
    return found or all_named(table, wanted, True)


def find(table: pd.DataFrame, name: str) -> str:
    if len(found := matching(table, name)) != 1:
        raise ValueError(f"There is no single column {name!r} among {listing(table.columns)}.")
    return found[0]


def as_text(column: pd.Series) -> pd.Series:
    def text(value: Any) -> str | None:
        whole = isinstance(value, float) and value.is_integer()
        return None if pd.isna(value) else str(int(value) if whole else value).strip() or None

    return pd.Series(list(map(text, column)), dtype=object)
