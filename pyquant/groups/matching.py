"""Which labelled rows belong to which of the target's groups."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Ints, Table
from pyquant.data.spelling import fold, fold_name, positions_among
from pyquant.design.labelled import Labelled


@dataclass(frozen=True, eq=False)
class SharedGroups:
    """The groups made by those of the `by` columns that the labelled rows have too.

    Attributes
    ----------
    names : those columns.
    of_rows : the code of each labelled row's group.
    of_target : the code for each of the target's groups, which other columns may divide further.
    """

    names: tuple[Any, ...]
    of_rows: Ints
    of_target: Ints

    @classmethod
    def find(cls, labelled: Labelled, keys: pd.MultiIndex, X: Table | None) -> Self | None:
        """`X` has some of the target's rows."""
        if labelled.covariates is None:
            return None
        codes = {}
        for name in keys.names:
            column, values = labelled.covariates.column(name), keys.get_level_values(name)
            if column is None or _is_recoded(X, name, values):
                continue
            own, theirs = joint_codes(column, pd.Series(values))
            if np.ptp(own) > 0 and np.isin(theirs, own).any():
                codes[name] = np.concatenate([own, theirs])
        if not codes:
            return None
        crossed = np.unique(np.column_stack(list(codes.values())), axis=0, return_inverse=True)[1]
        return cls(tuple(codes), *np.split(crossed.ravel(), [len(labelled)]))

    @property
    def count(self) -> int:
        return int(max(self.of_rows.max(), self.of_target.max())) + 1


def joint_codes(labelled: pd.Series, target: pd.Series) -> tuple[Ints, Ints]:
    """One numbering of both columns' values, in any spelling. The target's come first."""
    theirs, known = pd.factorize(target)
    own, values = pd.factorize(labelled, use_na_sentinel=False)
    others: dict[str, int] = {}
    places = [
        at if at >= 0 else len(known) + others.setdefault(fold(value), len(others))
        for value, at in zip(values, positions_among(known, values), strict=True)
    ]
    return np.array(places)[own], theirs


def _is_recoded(X: Table | None, name: Any, values: pd.Index) -> bool:
    """Such as decades made from `age`, which keep its name and some of its values."""
    if not isinstance(X, pd.DataFrame):
        return False
    (at,) = positions_among(X.columns, [name], fold_name)
    return at >= 0 and len(set(map(fold, X.iloc[:, at].dropna().unique()))) > values.nunique()
