"""Matrices that pick, add and compare the estimates of a result, with labels for their rows."""

from collections.abc import Mapping
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import listing
from pyquant.data.labels import match_labels
from pyquant.limits import MAX_ESTIMATES


def _as_index(frame: pd.DataFrame) -> pd.Index:
    return pd.Index(frame.iloc[:, 0]) if frame.shape[1] == 1 else pd.MultiIndex.from_frame(frame)


def sums_of_classes(index: pd.Index, mapping: Any) -> tuple[pd.Index, Matrix]:
    """New classes in the order of `mapping`, then the classes that it does not mention."""
    if not isinstance(mapping, Mapping):
        raise ValueError("Give the sums as {new class: [classes]}.")
    classes = index.get_level_values(-1).unique()
    names, rows = list(mapping), np.zeros((len(mapping), len(classes)))
    for row, (name, members) in zip(rows, mapping.items(), strict=True):
        members = [members] if np.ndim(members) == 0 and not isinstance(members, set) else members
        if not len(members):
            raise ValueError(f"The sum {name!r} lists no class.")
        np.add.at(row, match_labels(list(members), classes.to_numpy(), f"The sum {name!r}"), 1)
    uses = rows.sum(axis=0)
    if (uses > 1).any():
        raise ValueError(f"Classes would be counted twice: {listing(classes[uses > 1])}.")
    if clash := [name for name in classes[uses == 0] if name in mapping]:
        raise ValueError(f"A sum has the name of a class that is not in it: {listing(clash)}.")
    rows = np.vstack([rows, np.eye(len(classes))[uses == 0]])
    labels = pd.DataFrame({index.names[-1]: [*names, *classes[uses == 0]]})
    groups = index.to_frame(index=False).iloc[:: len(classes), :-1]
    return _as_index(groups.merge(labels, how="cross")), for_each_group(rows, len(groups))


def for_each_group(rows: Floats, n_groups: int) -> Matrix:
    return sparse.csr_array(sparse.kron(sparse.eye_array(n_groups), sparse.csr_array(rows), "csr"))


def pairs_of_groups(
    index: pd.Index, along: str | None, reference: Any, consecutive: bool, sign: str
) -> tuple[pd.Index, Matrix, Matrix]:
    """Labels such as "b - a", and matrices that select each pair's first and second estimate."""
    columns = list(index.names[:-1])
    if not columns:
        raise ValueError("There are no groups to compare: pass by= to quantify.")
    along = columns[0] if along is None and len(columns) == 1 else along
    if along not in columns:
        raise ValueError(f"along must name the column to compare: one of {listing(columns)}.")
    frame = index.to_frame(index=False)
    levels = pd.factorize(frame[along], sort=True)[1].tolist()
    if reference is None:
        pairs = list(pairwise(levels) if consecutive else combinations(levels, 2))
    elif consecutive or reference not in levels:
        raise ValueError(f"reference must be one of {listing(levels)}, without consecutive.")
    else:
        pairs = [(levels[levels.index(reference)], level) for level in levels if level != reference]
    if len(pairs) * len(frame) / len(levels) > MAX_ESTIMATES:
        raise ValueError(f"That is over {MAX_ESTIMATES:,} comparisons. Name a reference group.")
    others = [name for name in frame.columns if name != along]
    keys = list(frame[others].itertuples(index=False, name=None))
    at: dict[Any, dict[Any, int]] = {level: {} for level in levels}
    for position, (level, key) in enumerate(zip(frame[along], keys, strict=True)):
        at[level][key] = position
    found = [
        (f"{second} {sign} {first}", position, at[first][key])
        for first, second in pairs
        for key, position in at[second].items()
        if key in at[first]
    ]
    if not found:
        raise ValueError(f"No two groups differ in {along!r} alone, so there is none to compare.")
    labels, top, bottom = map(list, zip(*found, strict=True))
    identity, compared = sparse.eye_array(len(frame), format="csr"), frame.iloc[top].copy()
    compared[along] = labels
    return _as_index(compared), identity[top], identity[bottom]


def against_first(index: pd.Index) -> Floats:
    """Each group's estimates less the first group's."""
    k = index.get_level_values(-1).nunique()
    if len(index) == k:
        raise ValueError("There are no groups to compare: pass by= to quantify, or give contrasts.")
    groups = np.eye(len(index) // k)
    return np.kron(groups[1:] - groups[0], np.eye(k))


def read_values(value: Any, names: pd.Index) -> Floats:
    """One number for all the contrasts, or one for each: in their order, or by their names."""
    count = len(names)
    if isinstance(value, Mapping | pd.Series):
        named = dict(value)
        if set(named) != set(names):
            raise ValueError(
                f"value is labelled {listing(named)}, but the contrasts {listing(names)}. Use "
                "their names, or a plain list in their order."
            )
        value = [named[name] for name in names]
    values = np.asarray(value, dtype=float)
    if values.shape not in ((), (count,)) or not np.isfinite(values).all():
        raise ValueError(f"value must be a number, or one for each of {count} contrasts.")
    return values + np.zeros(count)


def read_hypotheses(index: pd.Index, given: Any, value: Any) -> tuple[pd.Index, Floats, Any]:
    """The contrasts' names, their matrix, and the values that they are tested against."""
    texts = [given] if isinstance(given, str) else given
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts)):
        return *_read_contrasts(index, given), value
    if np.any(value):
        raise ValueError("A hypothesis in words states its own value, as in 'a - b = 0.1'.")
    from patsy import DesignInfo, PatsyError  # the parser of statsmodels' hypotheses

    labels = [":".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in index]
    # A label such as 1 could be a number, so it is known only in brackets.
    names = {label: i for i, label in enumerate(labels) if label[:1].isalpha()}
    names |= {f"[{label}]": i for i, label in enumerate(labels)}
    if len(set(labels)) < len(labels):
        raise ValueError("Some labels read alike as text. Give {label: coefficient} instead.")
    try:
        found = DesignInfo(list(names)).linear_constraint(list(texts))
    except (PatsyError, ValueError) as error:
        known = listing(label if label in names else f"[{label}]" for label in labels)
        raise ValueError(
            f"The hypothesis cannot be read: {error}\nThe estimates are called {known}."
        ) from None
    matrix = np.zeros((len(found.coefs), len(index)))
    np.add.at(matrix.T, list(names.values()), found.coefs.T)
    named = dict(zip(texts, matrix, strict=False)) if len(texts) == len(matrix) else {}
    rows = pd.Index(list(named) if len(named) == len(matrix) else range(len(matrix)))
    return rows.rename("contrast"), _read_contrasts(index, matrix)[1], found.constants.ravel()


def _read_contrasts(index: pd.Index, contrasts: Any) -> tuple[pd.Index, Floats]:
    """From an array, a frame with a row each, `{label: coefficient}`, or a dict of those."""
    if isinstance(contrasts, pd.DataFrame):
        contrasts = {name: row.dropna() for name, row in contrasts.iterrows()}
    if isinstance(contrasts, Mapping | pd.Series):
        given = dict(contrasts)
        if not all(isinstance(value, Mapping | pd.Series) for value in given.values()):
            given = {0: given}
        names, matrix = list(given), np.array([_by_label(index, row) for row in given.values()])
    else:
        matrix = np.atleast_2d(np.asarray(contrasts, dtype=float))
        names = list(range(len(matrix)))
    if matrix.shape[1:] != index.shape or not np.isfinite(matrix).all():
        raise ValueError(f"Each contrast needs a finite number for each of {len(index)} estimates.")
    if not matrix.any(axis=1).all():
        raise ValueError("A contrast has no coefficient other than zero.")
    return pd.Index(names, name="contrast", tupleize_cols=False), matrix


def _by_label(index: pd.Index, coefficients: Any) -> Floats:
    position, given = {label: i for i, label in enumerate(index)}, dict(coefficients)
    if unknown := [label for label in given if label not in position]:
        raise ValueError(f"No estimate is called {listing(unknown)}. There are {listing(index)}.")
    row = np.zeros(len(index))
    row[[position[label] for label in given]] = list(given.values())
    return row
