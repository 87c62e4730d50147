"""Numbers and dates as people write them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from pyquant._typing import Floats

# Arrow's own pool takes fresh huge pages, and clearing them costs as much as parsing a file.
MEMORY = pa.system_memory_pool()
THOUSANDS = ",. '’"
PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?inf(inity)?", re.I | re.ASCII)
TYPESET = str.maketrans("−–－０１２３４５６７８９．", "---0123456789.")
DISPLAYED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])?[$€£¥]? ?(?P<inner>-)?(?P<digits>[.,]?\d[\d.,'’ ]*?)"
    r" ?(?P<unit>[%$€£¥])?(?(open)\)|(?P<after>-)?)"
)
ISO_DATE = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?([ T]\d\d?:\d\d.*)?")
DATE_LIKE = re.compile(
    r"(\d\d?([-/.])\d\d?\2(\d{4}|\d\d)|\d\d?[- ]?[A-Za-z]{3,9}[- ]?(\d{4}|\d\d)"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})( \d\d?:\d\d(:\d\d)?( [AP]M)?)?"
)
DATE_FORMATS = [
    *(
        f"{first}{mark}{second}{mark}{year}"
        for first, second in (("%d", "%m"), ("%m", "%d"))
        for mark in ("/-." if first == "%d" else "/-")
        for year in ("%Y", "%y")
    ),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"),
]
TIMES = {(0, False): "", (1, False): " %H:%M", (2, False): " %H:%M:%S"}
TIMES |= {(1, True): " %I:%M %p", (2, True): " %I:%M:%S %p"}


def read_numbers(texts: Sequence[str], decimal: str, displayed: bool = False) -> Floats:
    """NaN for whatever is no number. `displayed` also takes $11, 11% and (11)."""
    marks = re.escape(THOUSANDS.replace(decimal, ""))
    grouped = re.compile(
        rf"[+-]?[1-9]\d{{0,2}}([{marks}])(\d\d,)*\d{{3}}(\1\d{{3}})*({re.escape(decimal)}\d*)?"
    )
    swapped = str.maketrans(",.", ".,") if decimal == "," else {}

    def number(text: str) -> float:
        text, factor = text.translate(TYPESET), 1
        if displayed and (shown := DISPLAYED.fullmatch(text)):
            negative = shown["open"] or shown["after"] or "-" in (shown["sign"], shown["inner"])
            text, factor = shown["digits"], (-1 if negative else 1) * 100 ** (shown["unit"] == "%")
        if found := grouped.fullmatch(text):
            text = text.replace(found[1], "")
        text = text.translate(swapped)
        return float(text) / factor if PLAIN.fullmatch(text) else np.nan

    return np.array([number(text) for text in texts], dtype=float)


def cast_numbers(column: pd.Series, decimal: str, missing: Sequence[str]) -> Floats | None:
    """The whole column at Arrow's speed, if each cell is a plain number or is `missing`."""
    cells = pa.array(column, pa.large_string())
    for absent in (False, True):
        if absent:
            cells = compute.utf8_trim_whitespace(cells)
            cells = compute.if_else(compute.is_in(cells, pa.array(missing)), None, cells)
        plain = cells
        if decimal == ",":
            plain = compute.replace_substring(compute.replace_substring(cells, ".", "_"), ",", ".")
        try:
            numbers = compute.cast(plain, pa.float64(), memory_pool=MEMORY)
        except pa.ArrowInvalid:
            continue
        parts = getattr(numbers, "chunks", [numbers])
        return np.concatenate([part.to_numpy(zero_copy_only=False) for part in parts])
    return None


def read_dates(texts: Sequence[str], date_format: str | None) -> dict[str, Any]:
    """The different ways to read all the texts as dates, by format."""
    if all(map(ISO_DATE.fullmatch, texts)):
        formats = ["ISO8601"]
    elif all(map(DATE_LIKE.fullmatch, texts)):
        time = TIMES.get((texts[0].count(":"), texts[0].endswith("M")), "")
        formats = [own + time for own in DATE_FORMATS]
    else:
        formats = []
    readings: dict[str, Any] = {}
    for own in [date_format, *formats] if date_format else formats:
        if pd.isna(pd.to_datetime(texts[0], format=own, errors="coerce", utc=True)):
            continue
        dates = pd.to_datetime(list(texts), format=own, errors="coerce", utc=True).tz_localize(None)
        if not dates.hasnans and not any(dates.equals(other) for other in readings.values()):
            readings[own] = dates
            if own == date_format:
                break
    return readings
