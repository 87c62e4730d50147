"""A sheet of a workbook, with every cell as text."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from pyquant.data.checks import listing
from pyquant.data.options import FileOptions
from pyquant.data.spelling import fold_name, spell
from pyquant.errors import DataWarning, warn
from pyquant.io.formats import grids
from pyquant.wording import option

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_workbook(path: Path, options: FileOptions, named: Collection[Any]) -> pd.DataFrame:
    """Without `sheet`, the first visible one that holds a table with the `named` columns."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_path(path)
    names = [own.name for own in book.sheets_metadata if own.visible == SheetVisibleEnum.Visible]
    if options.sheet is not None:
        names = [grids.choose(book.sheet_names, options.sheet, "sheet")]
    mark, wanted = options.decimal or ".", set(map(fold_name, named))
    sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}

    def merit(name: str) -> tuple[int, bool]:
        top = _as_text(sheets[name][: grids.FIRST_ROWS], mark)
        found = wanted & {fold_name(cell) for row in top for cell in row}
        return len(found), sum(len(grids.filled(row)) > 1 for row in top) > 1

    merits = {name: merit(name) for name in names}
    sheet = max(names, key=merits.__getitem__)
    if others := [name for name in names if name != sheet and merits[name] == merits[sheet]]:
        warn(
            f"{path.name}: Only sheet {sheet!r} is read, and not {listing(others)}. To choose "
            f"another, pass {option('sheet', others[0])}.",
            DataWarning,
        )
    try:
        return _table(_as_text(sheets[sheet], mark), path.name, options, named)
    except grids.LayoutError as error:
        raise grids.LayoutError(f"Sheet {sheet!r}: {error}") from None


def _as_text(rows: list[list[Any]], decimal: str) -> list[list[str]]:
    def text(cell: Any) -> str:
        return spell(cell).replace(".", decimal) if isinstance(cell, float) else spell(cell)

    return [list(map(text, row)) for row in rows]


def _table(
    rows: list[list[str]], source: str, options: FileOptions, named: Collection[Any]
) -> pd.DataFrame:
    at = options.skip or 0
    at += grids.find_header(rows[at : at + grids.FIRST_ROWS], named, options.skip is not None)
    body = rows[at + 1 + options.skip_after_header :]
    frame = pd.DataFrame(body, columns=range(len(rows[at])), dtype=grids.TEXT)
    frame = grids.tidy_rows(frame, rows[at], source)
    frame = grids.without_footer(frame, options.skip_footer, source)
    return grids.with_names(frame, rows[at], at + 1)
