"""The files of the deaths and of a gold standard, where one set of names is given for both."""

from typing import Any

import pandas as pd

from pyquant.data.checks import listing
from pyquant.data.spelling import fold_name
from pyquant.epi.cells import find, matching
from pyquant.epi.codings import CHOICE
from pyquant.epi.demography import age_groups
from pyquant.epi.reading import USUAL_NAMES, read_deaths
from pyquant.io.files import read_table

DERIVED = ("id", "cause", "site", "sex", "age", "age_group")


def read_study(
    files: list[tuple[str, str | None, dict[str, Any]]],
    roles: dict[str, str | None],
    others: list[str],
    unknown: str,
) -> list[pd.DataFrame]:
    """Each file, given with its coding and options: the `roles` under those names, and `others`.

    A name need be in only one of the files. Without a coding a file holds no symptoms.
    """
    files = [(*file[:2], {k: v for k, v in file[2].items() if v is not None}) for file in files]
    tables = [read_table(path, text=True, **own) for path, _, own in files]
    tools = {column.partition(CHOICE)[0] for table in tables for column in table.columns}
    for name in filter(None, [*roles.values(), *others]):
        if name not in {*DERIVED, *tools} and not any(matching(table, name) for table in tables):
            raise ValueError(
                f"There is no column {name!r} in {listing(file[0] for file in files)}."
            )
    read = []
    for file, cells in zip(files, tables, strict=True):
        table = _read(*file, cells, roles, others, unknown)
        # Where the true causes have another name, a column "cause" is someone else's.
        is_other = roles["cause"] and not matching(cells, roles["cause"]) and "cause" not in others
        read.append(table.drop(columns="cause", errors="ignore") if is_other else table)
    return read


def _read(
    path: str,
    coding: str | None,
    file_options: dict[str, Any],
    cells: pd.DataFrame,
    roles: dict[str, str | None],
    others: list[str],
    unknown: str,
) -> pd.DataFrame:
    roles = {role: name if name and matching(cells, name) else None for role, name in roles.items()}
    kept = [name for name in others if name not in DERIVED and matching(cells, name)]
    if coding is not None:
        kept += [
            name for name in cells.columns if CHOICE in name and name.split(CHOICE)[0] in others
        ]
        named: dict[str, Any] = roles | file_options
        return read_deaths(path, coding, keep=list(dict.fromkeys(kept)), unknown=unknown, **named)
    usual = {fold_name(name): name for name in cells.columns}
    usual_names = USUAL_NAMES | {"id": (*USUAL_NAMES["id"], "sid"), "age": ("age",)}
    columns = {name: find(cells, name) for name in kept}
    for role, name in roles.items():
        found = [find(cells, name)] if name else [usual.get(own) for own in usual_names[role]]
        if column := next(filter(None, found), None):
            columns[role] = column
    text = [columns[role] for role in ("id", "site") if role in columns]
    table = read_table(path, text=text, **file_options).reset_index(drop=True)
    table = table.assign(**{name: table[column] for name, column in columns.items()})
    if "age_group" in others and "age_group" not in table and "age" in table:
        table["age_group"] = age_groups(table)
    return table
