"""Finding the table in a grid of text: its header, and what stands below its last row."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array
from pyquant.data.checks import listing
from pyquant.data.spelling import fold, fold_name, positions_among, tidy
from pyquant.data.totals import TOTAL
from pyquant.errors import DataWarning, warn
from pyquant.wording import option

TEXT = pd.StringDtype("pyarrow")
CELLS_PER_CHUNK = 1_000_000
FIRST_ROWS = 60  # among which the header is looked for
MOST_NOTES = 20
NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
NOTE = re.compile(r"[*#†©]|(sources?|notes?|exported|generated|printed)\b|\D+:( |$)", re.IGNORECASE)


class LayoutError(ValueError):
    """A sound file that does not hold one table in the place and form that the options say."""


@dataclass(frozen=True, eq=False)
class RawTable:
    """`typed` is whether the format has column types; if not, cells are text or plain numbers."""

    frame: pd.DataFrame
    typed: bool
    sep: str | None = None


def filled(row: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if tidy(cell)]


def find_header(rows: Sequence[Sequence[str]], named: Collection[Any], stated: bool) -> int:
    """The first row with most of the `named` columns, or else the one below any titles.

    If the user has `stated` what to skip, it is the first that holds anything.
    """
    used = [number for number, row in enumerate(rows) if any(map(tidy, row))]
    if not used:
        raise LayoutError("There are no rows.")
    if stated or filled(rows[used[0]]) == [1] == [len(rows[used[0]]) - 1]:  # beside row names
        return used[0]
    wanted = set(map(fold_name, named))
    hits = [len(wanted & set(map(fold_name, rows[n]))) if wanted else 0 for n in used]
    counts = [len(filled(rows[number])) for number in used]
    usual = float(np.median(counts[len(counts) // 2 :]))
    if max(hits):
        # A line such as "Region,North" above the table also holds a column's name.
        best = [n for n, hit in enumerate(hits) if hit == max(hits)]
        return used[next((n for n in best if 2 * counts[n] > usual), best[0])]
    first = next(n for n, count in enumerate(counts) if 2 * count > usual)
    is_data = any(NUMBER.fullmatch(tidy(cell)) for cell in rows[used[first]])
    return used[0 if is_data else first]


def _texts(frame: pd.DataFrame, number: int) -> list[str]:
    return ["" if pd.isna(cell) else str(cell) for cell in frame.iloc[number]]


def _empty_rows(frame: pd.DataFrame) -> Array:
    empty = np.ones(len(frame), dtype=bool)
    likely = filled(_texts(frame, -1))[:1] if len(frame) else []  # to be filled in throughout
    for name in frame.columns[likely].append(frame.columns):
        cells = frame[name]
        blank = cells.isna() if cells.dtype == float else (cells == "") | cells.str.isspace()
        empty &= blank.to_numpy(dtype=bool)
        if not empty.any():
            break
    return empty


def may_leave_out(frame: pd.DataFrame) -> bool:
    """Whether a row looks empty, or the last like a footer."""
    return bool(_empty_rows(frame).any()) or (len(frame) > 1 and _is_footer(frame, len(frame) - 1))


def tidy_rows(frame: pd.DataFrame, header: Sequence[str], source: str) -> pd.DataFrame:
    """Without empty rows, or the header again where two tables were joined."""
    left_out = empty = _empty_rows(frame)
    if empty.any() and (inside := int(empty[: np.flatnonzero(~empty).max(initial=0)].sum())):
        warn(f"{source}: {inside:,} empty row(s) inside the table are left out.", DataWarning)
    if len(named := filled(header)) > 1:
        again = np.flatnonzero((frame[named[-1]] == header[named[-1]]).to_numpy(dtype=bool))
        if len(again):
            same = (frame.iloc[again, named] == [header[j] for j in named]).all(axis=1)
            left_out[again[same]] = True
    return frame[~left_out].reset_index(drop=True) if left_out.any() else frame


def without_footer(frame: pd.DataFrame, count: int | None, source: str) -> pd.DataFrame:
    """Without `count` last rows. None: without the notes and the totals that end the table."""
    if count is not None:
        return frame.iloc[: max(len(frame) - count, 0)]
    end = len(frame)
    while end > max(2, len(frame) - MOST_NOTES) and _is_footer(frame, end - 1):
        end -= 1
    if end < len(frame):
        report_notes([next(filter(tidy, _texts(frame, n))) for n in range(end, len(frame))], source)
    return frame.iloc[:end]


def _is_footer(frame: pd.DataFrame, number: int) -> bool:
    row = _texts(frame, number)
    places = filled(row)
    first, above = tidy(row[places[0]]), frame.iloc[:number, places[0]]
    if above.dtype == float or len(row) == 1:
        return False
    if len(places) > 1:
        looks_so = TOTAL.fullmatch(fold(first)) is not None
    else:
        among_numbers = NUMBER.fullmatch(tidy(above.iloc[0])) and not NUMBER.fullmatch(first)
        looks_so = places == [0] and bool(NOTE.match(first) or (among_numbers and " " in first))
    return looks_so and not (above == row[places[0]]).any()


def report_notes(notes: list[str], source: str) -> None:
    warn(
        f"{source}: {len(notes):,} line(s) of notes or totals are left out, such as "
        f"{notes[0][:20]!r}.",
        DataWarning,
    )


def with_names(frame: pd.DataFrame, header: Sequence[str], line: int) -> pd.DataFrame:
    """`frame` has a numbered column for each cell of the header, which is on `line`."""
    advice = f"If line {line} is not the header, give the lines above it, as in "
    advice += f"{option('skip', line)}."
    names, frame = list(map(tidy, header)), frame.copy(deep=False)
    for position in (position for position, name in enumerate(names) if not name):
        values = frame.pop(position).str.strip()
        if position == 0 and values.is_unique and len(frame) > 1:  # as R and pandas write them
            frame.index = pd.Index(values.tolist())
        elif (values != "").any() and not (position == 0 and values.str.isdigit().all()):
            raise LayoutError(f"Column {position + 1} has values but no name. {advice}")
    return with_tidy_names(frame.set_axis([name for name in names if name], axis=1), advice)


def with_tidy_names(frame: pd.DataFrame, advice: str = "") -> pd.DataFrame:
    names = [tidy(str(name)) for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise LayoutError(f"Several columns are named {listing(repeated)}. {advice}".strip())
    return frame.set_axis(names, axis=1)


def choose(names: list[str], wanted: str, kind: str) -> str:
    (position,) = positions_among(names, [wanted])
    if position < 0:
        raise LayoutError(f"There is no {kind} {wanted!r}, only {listing(names, 20)}.")
    return names[position]
