"""The columns of a table that hold true labels for some rows, and say how those were drawn."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyquant.audit.draw import CHANCE, CHOSEN, DRAWN, chances_of_sheet
from pyquant.audit.labels import partial_labels
from pyquant.audit.trained import has_labels
from pyquant.io.sources import Source, check_names


def label_roles(source: Source, names: dict[str, Any]) -> dict[str, pd.Series]:
    """The arguments of `quantify`. Unlike a survey's columns, these may have empty cells."""
    names = {role: names[role] for role in ("labels", *DRAWN) if names[role] is not None}
    if not has_labels(names):
        return {}
    for role, name in names.items():
        check_names(role, name, several=False)
    readers: dict[str, Any] = {
        "labels": partial(_labels, source),
        "label_probability": source.values,
    }
    roles = {role: readers.get(role, source.codes)(name) for role, name in names.items()}
    labels = partial_labels(roles["labels"], len(source.frame), f"Column {names['labels']!r}")
    roles["labels"] = labels.set_axis(source.frame.index)
    if "label_probability" not in roles and len(source.present([CHOSEN, CHANCE])) == 2:
        sheet = pd.DataFrame({CHOSEN: source.codes(CHOSEN), CHANCE: source.values(CHANCE)})
        roles |= chances_of_sheet(sheet, labels, {})
    return roles


def _labels(source: Source, name: Any) -> pd.Series:
    """Of a file's column, only the cells that hold something need to be read."""
    column = source.frame[source.find(name)[0]]
    if not source.is_file or not isinstance(column.dtype, pd.StringDtype):
        return source.names(name)
    rows = np.flatnonzero(column.notna() & (column != ""))
    filled = replace(source, frame=column.iloc[rows].to_frame()).names(name)
    codes = np.full(len(column), -1, dtype=filled.cat.codes.dtype)
    codes[rows] = filled.cat.codes
    return pd.Series(pd.Categorical.from_codes(codes, dtype=filled.dtype), column.index, name=name)
