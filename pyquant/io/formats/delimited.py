"""Delimited text, which Arrow parses. Its first lines show the separator and the header."""

import bz2
import codecs
import csv
import gzip
import io
import json
import lzma
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow

from pyquant.data.cells import GAPS, SAMPLE_ROWS, measured_columns
from pyquant.data.checks import listing
from pyquant.data.notation import MEMORY
from pyquant.data.options import FileOptions
from pyquant.data.spelling import fold_name, tidy
from pyquant.io.formats import grids
from pyquant.io.formats.grids import LayoutError, RawTable
from pyquant.wording import option

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SEPARATORS = "\t;|,"  # the earlier wins a tie, since commas also stand in numbers and in prose
SAMPLE_BYTES = 2**20
BLOCK_BYTES = 2**22  # no row can be longer


class _NeedsText(Exception):
    """The columns that began as plain measurements do not stay so."""


@dataclass(frozen=True)
class Layout:
    """The header ends on `line`, and has a cell for each of a row's.

    `fit` is the share of the first rows that are as wide as it.
    """

    sep: str
    header: list[str]
    line: int
    fit: float

    def table(self, rows: pd.DataFrame) -> RawTable:
        return RawTable(grids.with_names(rows, self.header, self.line), False, self.sep)


def read_delimited(
    path: Path, options: FileOptions, named: Collection[Any], numbers: bool
) -> RawTable:
    """With `numbers`, a long file's measurements are parsed at once, and never held as text."""
    layout, head, blocks = _parse(path, options, named)
    if numbers and len(head) == SAMPLE_ROWS:
        kept = set(map(fold_name, named))
        free = [n for n, name in enumerate(layout.header) if fold_name(name) not in {"", *kept}]
        measured = measured_columns(pd.DataFrame(head, dtype=grids.TEXT), options, layout.sep)
        with suppress(_NeedsText):
            return layout.table(*blocks({*free} & {*measured}, whole=True))
    return layout.table(*blocks((), whole=True))


def delimited_pieces(
    path: Path, options: FileOptions, named: Collection[Any]
) -> Iterator[RawTable]:
    layout, _, blocks = _parse(path, options, named)
    for block in blocks((), whole=False):
        # Equal parts, since a few rows on their own could be misjudged.
        size = -(-len(block) // max(block.size // grids.CELLS_PER_CHUNK, 1)) or 1
        for first in range(0, len(block), size):
            yield layout.table(block.iloc[first : first + size])


def _parse(
    path: Path, options: FileOptions, named: Collection[Any]
) -> tuple[Layout, list[list[str]], Callable[..., Iterator[pd.DataFrame]]]:
    """Also a long file's first rows, and `_blocks` for this file."""
    opener = OPENERS.get(path.suffix.lower(), open)
    piped = None if path.is_file() else path.read_bytes()  # a pipe can be read only once

    def reopen() -> Any:
        return opener(path, "rb") if piped is None else io.BytesIO(piped)

    with reopen() as file:
        start = file.read(SAMPLE_BYTES)
    options = replace(options, encoding=options.encoding or json.detect_encoding(start))
    try:
        sample = codecs.getincrementaldecoder(options.encoding or "")().decode(start)
    except UnicodeError:
        raise _not_text(options) from None
    lines = list(io.StringIO(sample.removeprefix("\ufeff"), newline=""))
    lines = lines[:-1] if len(start) == SAMPLE_BYTES and len(lines) > 2 else lines
    layouts = [_layout(lines, sep, options, named) for sep in options.sep or SEPARATORS]
    layout = max(layouts, key=lambda own: (len(grids.filled(own.header)) > 1, own.fit))
    if len(layout.header) > 1 and _quotes_are_plain(lines, layout, options):
        options = replace(options, quote="")
    body = lines[layout.line + options.skip_after_header :] if len(start) == SAMPLE_BYTES else []
    rows = _first_rows(body, layout.sep, options.quote, SAMPLE_ROWS)
    head = [row for row, _ in rows if len(row) == len(layout.header)]
    return layout, head, partial(_blocks, reopen, path.name, layout, options)


def _first_rows(lines: list[str], sep: str, quote: str, count: int) -> list[tuple[list[str], int]]:
    """Each with the line on which it ends."""
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=sep, quotechar=quote or None, quoting=quoting)
    rows: list[tuple[list[str], int]] = []
    with suppress(csv.Error):  # a very long cell; the rows above it are enough
        rows.extend((row, reader.line_num) for row in islice(reader, count))
    return rows


def _layout(lines: list[str], sep: str, options: FileOptions, named: Collection[Any]) -> Layout:
    skip = options.skip or 0
    rows = _first_rows(lines[skip:], sep, options.quote, grids.FIRST_ROWS)
    at = grids.find_header([row for row, _ in rows], named, options.skip is not None)
    header, widths = rows[at][0], [len(row) for row, _ in rows[at + 1 :] if any(map(tidy, row))]
    least = grids.filled(header)[-1] + 1
    width = Counter(widths or [least]).most_common(1)[0][0]
    if width == len(header) + 1 and lines[skip + rows[at][1] - 1].startswith('"'):
        header = ["", *header]  # R's write.table has no cell above the row names
    elif width < least or (width > len(header) and any(any(row[least:]) for row, _ in rows[at:])):
        width = len(header)
    # Lines above the header count against it, or decimal commas could pass for separators.
    fit = (widths.count(width) + 1) / (len(widths) + at + 1)
    return Layout(sep, [*header, *[""] * width][:width], skip + rows[at][1], fit)


def _quotes_are_plain(lines: list[str], layout: Layout, options: FileOptions) -> bool:
    """Whether each line is a whole row, although a quote mark that it opens is not closed."""
    if not options.quote or options.quote not in "".join(lines):
        return False
    body = [line for line in lines[layout.line :] if line.strip()]
    if any(line.count(layout.sep) != len(layout.header) - 1 for line in body):
        return False
    try:
        list(csv.reader(body, delimiter=layout.sep, quotechar=options.quote, strict=True))
    except csv.Error:
        rows = _first_rows(body, layout.sep, options.quote, len(body))
        whole = bool(rows) and rows[-1][1] == len(body)
        whole &= all(len(row) == len(layout.header) and "\n" not in row[-1] for row, _ in rows)
        if whole and options.quote in lines[layout.line - 1]:
            return False  # its writer quotes cells, and missed a mark inside one
        odd = (line for line in body if line.count(options.quote) % 2)
        return any(line[0] == options.quote or layout.sep + options.quote in line for line in odd)
    return False


def _blocks(
    reopen: Callable[[], Any],
    source: str,
    layout: Layout,
    options: FileOptions,
    measured: Collection[int],
    whole: bool,
) -> Iterator[pd.DataFrame]:
    """One if `whole`. The `measured` columns come as numbers, and the rest as text."""
    width, skipped = len(layout.header), layout.line + options.skip_after_header
    odd: list[Any] = []  # rows of another width

    def set_aside(row: Any) -> str:
        odd.extend([row] if row.text.replace(layout.sep, "").strip() else [])
        return "skip" if len(odd) <= grids.MOST_NOTES + (options.skip_footer or 0) else "error"

    names = list(map(str, range(width)))
    encoding = (options.encoding or "").removesuffix("-sig")
    settings = (
        arrow.ReadOptions(
            use_threads=False,
            block_size=BLOCK_BYTES,
            skip_rows=skipped,
            column_names=names,
            encoding=encoding,
        ),
        arrow.ParseOptions(
            delimiter=layout.sep,
            quote_char=options.quote or False,
            newlines_in_values=True,
            ignore_empty_lines=width > 1,
            invalid_row_handler=set_aside,
        ),
        arrow.ConvertOptions(
            column_types={
                name: pa.float64() if int(name) in measured else pa.large_string() for name in names
            },
            null_values=[*GAPS, *options.missing],
            check_utf8=False,
        ),
    )
    held, n_rows = pd.DataFrame(columns=range(width), dtype=grids.TEXT), skipped
    try:
        with reopen() as file:
            read = arrow.read_csv if whole else arrow.open_csv  # the second reads far ahead
            found = read(file, *settings, memory_pool=MEMORY)
            for part in [found] if whole else found:
                for batch in pa.table(part).to_batches():
                    _check_cells(batch, layout)
                block = part.to_pandas(
                    MEMORY, types_mapper={pa.large_string(): grids.TEXT}.get, use_threads=False
                )
                block.columns, n_rows = range(width), n_rows + len(block)
                if measured and grids.may_leave_out(block):
                    raise _NeedsText  # as numbers, NA and an empty cell look alike
                if len(held) > len(block) / 2 and len(block) > len(held) / 2:
                    yield grids.tidy_rows(held, layout.header, source)
                    held = block
                else:
                    held = pd.concat([held, block], ignore_index=True) if len(held) else block
    except (pa.ArrowInvalid, UnicodeError) as error:
        if "conversion error to double" in str(error):
            raise _NeedsText from None
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise _not_text(options) from None
        if odd:
            raise _ragged(odd[0], layout) from None
        if "straddl" in str(error):
            raise _unclosed(f"A row is longer than {BLOCK_BYTES:,} bytes") from None
        if "Empty CSV" not in str(error) and "Could not skip" not in str(error):
            raise
    last = grids.tidy_rows(held, layout.header, source)
    footer, end = options.skip_footer, n_rows + len(odd) - (len(held) - len(last))
    if footer:
        footer -= sum(row.number > end - footer for row in odd)
        odd = [row for row in odd if row.number <= end - (options.skip_footer or 0)]
    for row in odd:
        if not (grids.NOTE.match(row.text.lstrip('"')) or (row.actual_columns == 1 and width > 2)):
            raise _ragged(row, layout)
    if odd:
        grids.report_notes([row.text for row in odd], source)
    yield grids.without_footer(last, footer, source)


def _check_cells(batch: Any, layout: Layout) -> None:
    """A column's bytes as a whole show whether its cells need a look one by one."""
    for column in (own for own in batch.columns if own.type != pa.float64()):
        text = (column.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        if not text.isascii():
            column.validate(full=True)
        if len(layout.header) > 1 and b"\n" in text:
            _refuse_swallowed_rows(column, batch, layout)


def _refuse_swallowed_rows(column: Any, batch: Any, layout: Layout) -> None:
    """An unclosed quote takes the next lines into its cell, separators and all."""
    width = len(layout.header)
    numeric = [_has_no_words(*map(str, own[:20].drop_null().to_pylist())) for own in batch.columns]

    def is_row(parts: list[str]) -> bool:
        """Prose has a space after each comma, and words where the table has numbers."""
        spaced = all(part.startswith(" ") and re.search(r"[^\W\d]", part) for part in parts[1:])
        return len(parts) == width and not spaced and _has_no_words(*compress(parts, numeric))

    for cell in column.filter(compute.match_substring(column, "\n")).to_pylist():
        lines = (line.split(layout.sep) for line in cell.splitlines()[1:])
        whole = [is_row(parts) for parts in lines]
        rows = whole[: None if cell.endswith("\n") else -1]
        if rows and all(rows) and (width > 3 or len(rows) > 3 or cell.endswith("\n")):
            raise _unclosed(f"The cell that starts {cell[:20]!r} holds whole rows")


def _has_no_words(*cells: str) -> bool:
    """Letters that are too few for a word may be NA, or an exponent."""
    return not any(re.search(r"[^\W\d]{4}", cell) for cell in cells)


def _unclosed(problem: str) -> LayoutError:
    return LayoutError(
        f"{problem}, so a quote mark may be unclosed. If quotes are ordinary characters in this "
        f"file, pass {option('quote', '')}."
    )


def _ragged(row: Any, layout: Layout) -> LayoutError:
    advice = (
        "Put quotes round any cell that holds the separator."
        if row.actual_columns > row.expected_columns
        else "A quote mark on that line may be unclosed."
        if "\n" in row.text.rstrip()
        else f"If notes follow the table, give their number, as in {option('skip_footer', 1)}."
    )
    return LayoutError(
        f"Line {row.number} ({row.text[:30]!r}) has {row.actual_columns} cells, but the header on "
        f"line {layout.line} has {row.expected_columns} ({listing(layout.header, 3)}). {advice}"
    )


def _not_text(options: FileOptions) -> LayoutError:
    return LayoutError(
        f"This is not {(options.encoding or '').removesuffix('-sig')} text. Name its encoding: "
        f"Windows saves Western European text as {option('encoding', 'cp1252')}."
    )
