"""Values as people type them, and when two spellings mean the same."""

import datetime
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pyquant.data.checks import listing
from pyquant.errors import DataWarning, warn


def tidy(text: str) -> str:
    """Without what nobody sees: outer spaces, padding NULs, and the way accents are encoded."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")
    return text.strip(" \t\r\n\0\u3000\ufeff")


def spell(value: Any) -> str:
    """A value as a spreadsheet shows it: 1.0 is 1, and True is TRUE."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def fold(value: Any) -> str:
    """The same for spellings that differ only in case, spaces, width or a closing full stop."""
    text = " ".join(unicodedata.normalize("NFKC", spell(value)).casefold().split())
    return text.removesuffix(".")


def fold_name(name: Any) -> str:
    """The same for column names such as `Visit Date`, `visit_date` and `visit.date`."""
    return re.sub(r"[ _.]|(?<=\w)-(?=\w)", "", fold(name))


def spellings(counts: pd.Series) -> dict[Any, Any]:
    """From how often each value occurs: each text that is a commoner one in another spelling."""
    usual: dict[str, str] = {}
    texts = [value for value in counts.index if isinstance(value, str)]
    # Equal counts go by the text, so that the order of the rows has no say.
    for text in sorted(texts, key=lambda text: (-counts[text], len(text), text)):
        usual.setdefault(fold(text), text)
    return {text: usual[fold(text)] for text in texts if usual[fold(text)] != text}


def merge_spellings(column: pd.Series, name: str) -> pd.Series:
    """With one spelling of each value. A categorical's levels were declared, and stay apart."""
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind not in "OU":
        return column
    if not (merged := spellings(column.value_counts())):
        return column
    pairs = [f"{other!r} as {usual!r}" for other, usual in merged.items()]
    pairs = pairs if column.nunique() <= 50 else [f"{len(pairs):,} of them"]  # they may be names
    warn(
        f"{name} has values that differ only in case, spaces or a full stop. They are merged: "
        f"{', '.join(pairs[:6])}{' and more' * (len(pairs) > 6)}. To keep them apart, declare "
        "the column categorical.",
        DataWarning,
    )
    return column.replace(merged)


def positions_among(
    known: Iterable[Any], values: Iterable[Any], folding: Callable[[Any], str] = fold
) -> list[int]:
    """Where each value is: itself, or else the only one that folds as it does. -1 if neither."""
    exact = {value: position for position, value in enumerate(known)}
    values = list(values)
    if all(value in exact for value in values):
        return [exact[value] for value in values]
    folded: dict[str, int] = {}
    for value, position in exact.items():
        folded[folding(value)] = -1 if folding(value) in folded else position
    return [exact[value] if value in exact else folded.get(folding(value), -1) for value in values]


def find_columns(columns: Iterable[Any], names: Iterable[Any], table: str) -> list[Any]:
    """A table's own spellings of some column names."""
    columns, names = list(columns), list(names)
    positions = positions_among(columns, names, fold_name)
    if absent := [name for name, at in zip(names, positions, strict=True) if at < 0]:
        raise ValueError(f"{table} has no column {listing(absent)}. It has {listing(columns, 12)}.")
    return [columns[position] for position in positions]


def as_names(names: Any) -> list[Any]:
    """None, one name or several, as a list."""
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
