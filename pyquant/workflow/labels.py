"""The columns of a table that hold true labels for some rows, and say how those were drawn."""

from typing import Any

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
    readers = {"labels": source.names, "label_probability": source.values}
    roles = {role: readers.get(role, source.codes)(name) for role, name in names.items()}
    labels = partial_labels(roles["labels"], len(source.frame), f"Column {names['labels']!r}")
    roles["labels"] = labels.set_axis(source.frame.index)
    if len(roles) == 1 and len(source.present([CHOSEN, CHANCE])) == 2:
        sheet = pd.DataFrame({CHOSEN: source.codes(CHOSEN), CHANCE: source.values(CHANCE)})
        roles |= chances_of_sheet(sheet, labels, {})
    return roles
