"""What a column of text holds: numbers, truth values, dates, codes or words."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from pyquant._typing import Floats, Ints
from pyquant.data import notation
from pyquant.data.checks import listing
from pyquant.data.inputs import holds_text
from pyquant.data.notation import read_dates, read_numbers
from pyquant.data.options import FileOptions
from pyquant.data.spelling import spell, tidy
from pyquant.errors import DataWarning, warn
from pyquant.wording import option

# Among numbers, truth values or dates, these are missing: the first as programs write it, and the
# second as people do, which is reported.
WRITTEN_MISSING = frozenset({"na", "nan", "<na>", "nat", "null", "none", ".", "\\n"})
TYPED_MISSING = re.compile(r"\?+|-+|[−–—]|n/a|#n/a|#name\?|#[a-z/0]+!")
TRUTH = {"true": True, "false": False}
CODE = r"^\s*[+-]?(?:0\d|\d{17,}\s*$)"  # a number would lose some digits
GAPS = ("", "NA", "NaN", "nan", "NULL", "None", ".")
SAMPLE_ROWS = 500
MOSTLY = 0.9  # of the filled cells
FEW_NUMBERS = 10  # so few distinct ones beside a word are a scale, such as 0, 1, 2, "3+"


def looks_missing(text: str) -> bool:
    """Of a class or group. "None" and a dash are likely names, as in a symptom or a test result."""
    return _is_gap(text) and text.lower() not in ("none", "-")


def _distinct(column: pd.Series, missing: Sequence[str]) -> tuple[Ints, list[str]]:
    """Each row's position among the distinct texts, or -1 where it is empty."""
    codes, values = pd.factorize(column)
    if not isinstance(column.dtype, pd.StringDtype):
        values = np.array([spell(value) for value in values], dtype=object)
    texts = pd.Series(list(map(tidy, values.tolist())), dtype=object)
    merged, distinct = pd.factorize(texts.mask(texts.isin(["", *missing])))
    same = len(distinct) == len(texts)
    return codes if same else np.append(merged, -1)[codes], distinct.tolist()


def _spread(values: Any, codes: Ints, column: pd.Series) -> pd.Series:
    taken = pd.api.extensions.take(values, codes, allow_fill=True)
    return pd.Series(taken, index=column.index, name=column.name)


def _spread_texts(texts: list[str], codes: Ints, column: pd.Series) -> pd.Series:
    """pandas chooses its type for text from the distinct ones, and not from every row."""
    return _spread(pd.Series(np.array(texts, dtype=object)).values, codes, column)


def as_text(column: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    codes, texts = _distinct(column, missing)
    return _spread_texts(texts, codes, column)


def as_categories(column: pd.Series, options: FileOptions) -> pd.Series:
    """Categories as typed, in any order that they have, or else by size, date or letter."""
    codes, texts = _distinct(column, options.missing)
    if isinstance(column.dtype, pd.CategoricalDtype):
        order = _distinct(pd.Series(column.cat.categories), options.missing)[1]
        return _spread(pd.Categorical(texts, order, ordered=column.cat.ordered), codes, column)
    keys: Any = read_numbers(texts, options.decimal or ".")
    if not np.isfinite(keys).all():
        readings = read_dates(texts, options.date_format)
        if len({tuple(dates.argsort()) for dates in readings.values()}) > 1:
            raise ValueError(f"Column {column.name!r} {_ambiguous_dates(texts, readings)}")
        keys = next(iter(readings.values()), texts)
    order = [text for _, text in sorted(zip(keys, texts, strict=True))]
    return _spread(pd.Categorical(texts, order), codes, column)


def as_stored(column: pd.Series, options: FileOptions) -> pd.Series:
    """A column whose type the file gives, tidied as text is."""
    if holds_text(column):
        declared = isinstance(column.dtype, pd.CategoricalDtype)
        return as_categories(column, options) if declared else as_text(column, options.missing)
    if not options.missing:
        return column
    numbers = read_numbers(options.missing, ".")
    absent = column.isin(numbers[~np.isnan(numbers)]) if column.dtype.kind in "iuf" else False
    return column.mask(absent) if np.any(absent) else column


def with_conventions(frame: pd.DataFrame, options: FileOptions, sep: str | None) -> FileOptions:
    """With the decimal mark and the order of day and month, if some column leaves no doubt."""
    marks, formats = set(), set()
    for _, column in frame.iloc[:SAMPLE_ROWS].items():
        if not isinstance(column.dtype, pd.StringDtype):
            marks |= {"."} if sep and column.dtype == float else set()  # parsed with the file
            continue
        cells = [cell for cell in pa.array(column).unique()[:50].to_pylist() if cell]
        texts = [text for text in map(tidy, cells) if text and not _is_gap(text)]
        if texts and any(map(str.isdigit, texts[0])):
            fitting = [mark for mark in ".," if _all_numbers(texts, mark)]
            marks |= set(fitting) if len(fitting) == 1 else set()
            readings = {} if fitting else read_dates(texts, None)
            formats |= set(readings) - {"ISO8601"} if len(readings) == 1 else set()
    return replace(
        options,
        sep=sep,
        decimal=options.decimal or (marks.pop() if len(marks) == 1 else None),
        date_format=options.date_format or (formats.pop() if len(formats) == 1 else None),
    )


def _all_numbers(texts: list[str], decimal: str) -> bool:
    if decimal == "." and all(map(notation.PLAIN.fullmatch, texts)):
        return True
    return not any(np.isnan(read_numbers(own, decimal, True)).any() for own in (texts[:3], texts))


def _is_gap(text: str) -> bool:
    return text.lower() in WRITTEN_MISSING or TYPED_MISSING.fullmatch(text.lower()) is not None


def as_values(column: pd.Series, options: FileOptions, *, strict: bool = False) -> pd.Series:
    """Numbers, truth values or dates if every cell is one or is missing, and otherwise text.

    Text that is nearly one of those is reported, or with `strict` refused.
    """
    if (measured := _measurements(column, options)) is not None:
        return measured
    codes, texts = _distinct(column, options.missing)
    numbers = _numbers(texts, column.name, options)
    words = [texts[at] for at in np.flatnonzero(np.isnan(numbers))]
    absent = set(filter(_is_gap, words))
    marks = [word for word in words if word in absent and word.lower() not in WRITTEN_MISSING]
    words = [word for word in words if word not in absent]
    values: Any = None
    problem = None
    if not words:
        if not _has_codes(texts) and (len(absent) < len(texts) or len(absent) < 2):
            _report_codes(numbers, texts, column.name)
            values = _tidy_numbers(numbers, options)
    elif len(words) + len(absent) < len(texts):
        problem = _stray_words(codes, texts, numbers, words)
    elif all(word.lower() in TRUTH for word in words):
        values = pd.array([TRUTH.get(text.lower()) for text in texts], dtype="boolean")
    elif len(readings := read_dates(words, options.date_format)) == 1:
        values = pd.Series(*readings.values(), words).reindex(texts).array
    else:
        problem = _ambiguous_dates(words, readings) if readings else _stray_dates(words)
    if problem:
        problem += f" If it holds codes, pass {option('categorical', column.name)}."
        if strict:
            raise ValueError(f"Column {column.name!r} {problem}")
        warn(f"Column {column.name!r} is read as text. It {problem}", DataWarning)
    if values is None:
        return _spread_texts(texts, codes, column)
    if marks:
        warn(f"In column {column.name!r}, {listing(marks)} counts as missing.", DataWarning)
    typed = _spread(values, codes, column)
    return typed.astype(bool) if typed.dtype == "boolean" and not typed.hasnans else typed


def _has_codes(texts: list[str]) -> bool:
    return re.search(CODE, "\n".join(texts), re.MULTILINE) is not None


def _measurements(column: pd.Series, options: FileOptions) -> pd.Series | None:
    """A long column of many different plain numbers, which need not be read value by value."""
    head = column.iloc[:SAMPLE_ROWS]
    if not isinstance(column.dtype, pd.StringDtype) or len(head.array.unique()) < SAMPLE_ROWS // 5:
        return None
    numbers = notation.cast_numbers(column, options.decimal or ".", [*GAPS, *options.missing])
    if numbers is None or ("." in _doubtful_marks(options) and column.str.contains(r"\.").any()):
        return None
    values = _tidy_numbers(numbers, options)
    whole = not np.nansum(numbers[:SAMPLE_ROWS] % 1)
    if compute.any(
        compute.match_substring_regex(pa.array(column if whole else head), CODE)
    ).as_py():
        return None
    return pd.Series(values, column.index, name=column.name, copy=False)


def measured_columns(head: pd.DataFrame, options: FileOptions, sep: str) -> list[Any]:
    """Those that a file's first rows show to be measurements with decimal points."""
    options = with_conventions(head, options, sep)
    if options.decimal != ".":
        return []
    typed = {name: _measurements(column, options) for name, column in head.items()}
    return [name for name, own in typed.items() if own is not None and np.nansum(own.values % 1)]


def _doubtful_marks(options: FileOptions) -> str:
    """Where cells end in semicolons, 12.500 is as often twelve thousand five hundred."""
    return "" if options.decimal else ",." if options.sep == ";" else ","


def _numbers(texts: list[str], name: Any, options: FileOptions) -> Floats:
    """Under the decimal mark that reads most of them. A few signed values are grades or codes."""
    displayed = len(texts) > FEW_NUMBERS
    if not any(mark in text for mark in _doubtful_marks(options) for text in texts):
        return read_numbers(texts, options.decimal or ".", displayed)
    point, comma = (read_numbers(texts, mark, displayed) for mark in ".,")
    if (np.isnan(point) == np.isnan(comma)).all() and (point < comma).any() | (point > comma).any():
        example = texts[int(np.nanargmax(abs(point - comma)))]
        raise ValueError(
            f"Column {name!r} has numbers such as {example!r}, which can be read in two ways. Pass "
            f"{option('decimal', '.')} or {option('decimal', ',')}."
        )
    return comma if np.isnan(comma).sum() < np.isnan(point).sum() else point


def _tidy_numbers(numbers: Floats, options: FileOptions) -> Any:
    if options.missing:
        declared = read_numbers(options.missing, options.decimal or ".")
        numbers = np.where(np.isin(numbers, declared), np.nan, numbers)
    parts = (numbers[:SAMPLE_ROWS], numbers)
    whole = all(((own == own.round()) & (abs(own) <= 2**53)).all() for own in parts)
    return numbers.astype(np.int64) if whole and len(numbers) else numbers


def _report_codes(numbers: Floats, texts: list[str], name: Any) -> None:
    sizes = pd.Series(numbers)
    twice = sizes[sizes.duplicated(keep=False) & (sizes % 1 > 0)].sort_values()
    if len(twice):
        warn(
            f"In column {name!r}, {listing(texts[at] for at in twice.index[:2])} are read as one "
            f"number. If they are codes, pass {option('categorical', name)}.",
            DataWarning,
        )


def report_numbers_as_text(column: pd.Series) -> None:
    """Warn of measurements that a few words have turned into text."""
    codes, texts = _distinct(column, ())
    numeric = ~np.isnan(read_numbers(texts, "."))
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    if numeric.sum() > FEW_NUMBERS and counts[numeric].sum() >= MOSTLY * counts.sum():
        words = [texts[at] for at in np.flatnonzero(~numeric)]
        warn(
            f"Column {column.name!r} holds numbers as text"
            + (f", beside {listing(words)}" if words else "")
            + ", so each number is a category of its own. Convert it to numbers, or to the "
            "categorical type if they are codes.",
            DataWarning,
        )


def _stray_words(codes: Ints, texts: list[str], numbers: Floats, words: list[str]) -> str | None:
    numeric, counts = ~np.isnan(numbers), np.bincount(codes[codes >= 0], minlength=len(texts))
    strays = counts[pd.Series(texts, dtype=object).isin(words)].sum()
    measured = numeric.sum() > FEW_NUMBERS and (
        len(words) <= 3 or counts[numeric].sum() >= MOSTLY * counts.sum()
    )
    if not (measured or (strays == 1 and counts.sum() > 20)):
        return None
    row = int(np.argmax(codes == texts.index(words[0]))) + 1
    units = f" If that row holds units, pass {option('skip_after_header', 1)}."
    return (
        f"is numbers except for {listing(words)}, first in row {row:,} of the data. Correct that, "
        f"or if it means no value, pass {option('missing', words[0])}."
        + units
        * int(row == strays == 1)
    )


def _ambiguous_dates(texts: list[str], readings: dict[str, Any]) -> str:
    choices = " or ".join(option("date_format", own) for own in readings)
    return f"has dates such as {texts[0]!r}, which can be read in two ways. Pass {choices}."


def _stray_dates(words: list[str]) -> str | None:
    dated = [bool(notation.ISO_DATE.fullmatch(w) or notation.DATE_LIKE.fullmatch(w)) for w in words]
    if sum(dated) < MOSTLY * len(words):
        return None
    others = [word for word, is_date in zip(words, dated, strict=True) if not is_date]
    found = f"is dates except for {listing(others)}" if others else "has dates of no one form"
    return f"{found}. Correct that, or declare it missing."
