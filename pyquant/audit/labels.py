"""A column of true labels that is filled in for some rows only."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints
from pyquant.data.cells import looks_missing
from pyquant.data.checks import as_column, from_polars, listing, plain
from pyquant.data.spelling import fold, merge_spellings, positions_among
from pyquant.errors import DataWarning, warn
from pyquant.limits import MAX_CLASSES
from pyquant.wording import code, option

UNKNOWN = -1
ESCAPE = re.compile(r"^'(?=[-+=@])")  # by which a sheet keeps a label from being a formula
WHOLE = re.compile(r"(?<=\d)[.,]0+$")  # gaps make pandas write a label 1 as 1.0
# What people write where they have no label to give. Each can be a class too.
PLACEHOLDER = re.compile(
    r"(not?|un|to be) ?(yet )?(label+(ed)?|code[d]?|known?|check(ed)?|review(ed)?|annotated|rated"
    r"|sampled|selected|chosen|done|available|sure|clear|answer|data|value)( yet)?"
    r"|(do ?n[o'’]?t|can ?n?[o'’]?t) (know|tell|say)|unk|dk|idk|n\.a|missing|blank|empty"
    r"|tb[cd]|to ?do|pending|skip(ped)?"
)
SENTINEL = re.compile(r"-9+|9{2,}")


def class_key(value: Any) -> str:
    """The same for the ways in which a person and a model write one class."""
    return WHOLE.sub("", ESCAPE.sub("", fold(value)))


def class_positions(classes: Any, values: Any) -> Ints:
    """Each value's position among the classes, or `UNKNOWN`."""
    return np.array(positions_among(list(classes), list(values), class_key), dtype=np.int64)


def per_row(name: str, values: Any, n_rows: int) -> pd.Series:
    """One value for each row, taken by position, of which some may be missing."""
    values = from_polars(values)
    if isinstance(values, list | tuple):
        values = np.array(values, dtype=object)
    elif np.ma.isMaskedArray(values):
        values = np.array(values.tolist(), dtype=object)
    as_column(name, pd.isna(values), n_rows)
    column = pd.DataFrame(values).iloc[:, 0] if np.ndim(values) == 2 else pd.Series(values)
    return column.reset_index(drop=True)


def partial_labels(values: Any, n_rows: int, name: str) -> pd.Series:
    """Checked labels, missing in the rows that have none."""
    column = per_row(name, values, n_rows)
    texts = [value for value in column.dropna().unique() if isinstance(value, str)]
    gaps = [text for text in texts if not text.strip()]
    marks = [text for text in texts if looks_missing(text.strip())]
    if marks and not gaps and not column.hasnans:  # as R writes NA, or a sheet shows #N/A
        gaps = [column[column.isin(marks)].value_counts().index[0]]
    others = [text for text in texts if text not in (*marks, *gaps)]
    if others and _are_numbers(others).all():  # among numbers, these are never a class
        for text in set(marks) - set(gaps):
            warn(f"{text!r} in {name} is taken for no label.", DataWarning)
        gaps = list({*gaps, *marks})
    if gaps and isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories(gaps)
    return column.mask(column.isin(gaps)) if gaps else column


def how_to_empty(value: Any) -> str:
    return code(f"empty those cells or pass {option('missing', value)}", "set those cells to NA")


def placeholders(shown: list[Any], counts: Floats, votes: Floats, gaps: bool) -> list[Any]:
    """The labels that may mean "no label".

    `counts` are the rows that have each, and `votes` the largest share of the rows that a model
    gives it. `gaps` is whether some rows have no label at all.
    """
    keys, found = [class_key(label) for label in shown], []
    numbered = sum(key.lstrip("-").isdigit() for key in keys)
    for label, key, share, voted in zip(shown, keys, counts / counts.sum(), votes, strict=True):
        words = re.sub(r"[_-]", " ", key).strip("()[]<>")
        odd = PLACEHOLDER.fullmatch(words) or (numbered < 30 and SENTINEL.fullmatch(key))
        # Whatever fills most of a column with no gaps, if the models seldom say it.
        filler = not gaps and share > 0.5 and voted < share / 4
        filler = filler and (votes.any() or odd or key in ("-1", "-"))
        if share > 0 and (looks_missing(key) or (odd and not voted) or filler):
            found.append(label)
    return found


def shown_classes(labels: pd.Series, name: str) -> tuple[list[Any], Ints]:
    """The classes that the labels show or declare, and each row's position among them."""
    given = merge_spellings(labels, name)
    if isinstance(given.dtype, pd.CategoricalDtype):
        own, values = given.cat.codes.to_numpy(), given.cat.categories
    else:
        own, values = pd.factorize(given.infer_objects(), sort=True)
    merged, classes = pd.factorize(np.array([*map(_as_class, values), None], dtype=object)[:-1])
    if len({isinstance(label, str) for label in classes}) > 1:
        raise ValueError(f"{name} mixes text and numbers: {listing(classes)}. Use one type.")
    count, measured = len(np.unique(own)), any(isinstance(label, float) for label in classes)
    if len(classes) > MAX_CLASSES or (count > 20 and count > len(own) * (0.2 if measured else 0.8)):
        raise ValueError(
            f"{name} has {len(classes):,} distinct values in {len(own):,} rows. Is it a "
            "measurement or an ID rather than a class?"
        )
    if isinstance(classes[0], str) and len(own) > 20:
        words = ~_are_numbers(list(classes))[merged[own]]
        if words.sum() == 1:
            stray = classes[merged[own][words.argmax()]]
            raise ValueError(
                f"{name} is numbers except for one {stray!r}. Correct that, or if it means no "
                f"label, {how_to_empty(stray)}."
            )
    return list(classes), merged[own]


def _are_numbers(texts: list[str]) -> Array:
    numbers = pd.to_numeric(pd.Series(map(class_key, texts), dtype=object), errors="coerce")
    return np.isfinite(numbers.to_numpy(dtype=float))


def _as_class(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, str):
        return value[:-2] if re.fullmatch(r"-?\d+\.0", value) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def with_named_classes(shown: list[Any], named: list[Any], name: str) -> Array:
    """With the classes that only a model names, written as the labels would write them."""
    kind, classes = type(shown[0]), list(shown)
    if len(shown) == 1 and kind is not str and shown[0] in (0, 1):
        named = [*named, kind(1 - shown[0])]
    elif len(shown) == 1 and shown[0] in ("0", "1"):
        named = [*named, str(1 - int(shown[0]))]
    for value in map(_as_class, named):
        if kind is int and re.fullmatch(r"-?\d+", str(value)):
            value = int(value)
        value = str(value) if kind is str else value
        if type(value) is kind and class_key(value) not in map(class_key, classes):
            classes.append(value)
    if len(classes) < 2:
        raise ValueError(
            f"{name} shows only the class {shown[0]!r}, and no model names another. Make the "
            "column categorical, with every class among its categories."
        )
    if shown in (sorted(shown), _in_order(shown)):  # or the order was declared
        classes = _in_order(classes)
    return np.asarray(pd.Index(classes).to_numpy())


def _in_order(classes: list[Any]) -> list[Any]:
    numbers = pd.to_numeric(pd.Series(classes, dtype=object), errors="coerce")
    return sorted(classes) if numbers.hasnans else [classes[at] for at in numbers.argsort()]


def with_new_classes(known: Array, shown: list[Any], codes: Ints, gaps: bool, name: str) -> Array:
    """A fitted model's classes, and after them those that only the labels show."""
    unknown = (class_positions(known, shown) < 0) & (np.bincount(codes, minlength=len(shown)) > 0)
    new = [label for label, is_new in zip(shown, unknown, strict=True) if is_new]
    if not new:
        return known
    if not gaps or unknown[codes].mean() > 0.5:
        raise ValueError(
            f"{name} (empty, None or NaN marks a row without one) has values that are not among "
            f"the classes ({listing(known)}): {listing(new)}."
        )
    warn(f"{name} has classes that the training rows lack: {listing(new)}.", DataWarning)
    return np.asarray(pd.Index([*known.tolist(), *new]).to_numpy())
