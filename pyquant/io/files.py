"""Tables from users' files: `formats` reads the cells, and `cells` says what they mean."""

import os
from collections.abc import Collection
from typing import Any

import pandas as pd

from pyquant.data.cells import as_categories, as_stored, as_text, as_values, with_conventions
from pyquant.data.options import FileOptions
from pyquant.data.spelling import as_names, find_columns, spell, tidy
from pyquant.io.formats import read_cells
from pyquant.io.formats.grids import RawTable


def read_table(
    path: str | os.PathLike[str],
    *,
    text: bool | str | Collection[str] = False,
    categorical: str | Collection[str] = (),
    missing: Any = (),
    sep: str | None = None,
    quote: str = '"',
    encoding: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    skip_after_header: int = 0,
    skip_footer: int | None = None,
) -> pd.DataFrame:
    """A table from a local CSV, TSV, Excel, Parquet, Stata, SPSS, SAS or R file.

    The name's ending gives the format. Spaces round names and cells are removed, and an empty
    cell is missing. How the file was saved is worked out. Where that is ambiguous, an error
    names the option that settles it.

    Parameters
    ----------
    path : path
        The file.
    text : bool, or column names
        Keep these columns, or with True every column, as typed: `NA`, `01` and `1.10` stay so.
    categorical : column names
        Likewise, as categories. Numbers are ordered by size; factors keep their order.
    missing : value or values
        More cells that mean "no value", in any column, such as `"Don't know"` or `-99`.
    sep, quote : str
        The separator, if no comma, semicolon, tab or bar; and the quote mark (`""` for none).
    encoding : str
        By default UTF-8, or what a byte-order mark or a Stata, SPSS, SAS or R file declares.
    decimal, thousands : str
        The marks in numbers that are stored as text.
    date_format : str
        Such as `"%d/%m/%Y"`. It is needed only if day and month could change places.
    sheet : str
        A workbook's sheet (by default the first visible table), or a data frame in an .RData file.
    skip, skip_after_header, skip_footer : int
        Lines to leave out above the header, just below it, and at the end. By default titles,
        notes and totals are recognised.

    Returns
    -------
    DataFrame
        Numbers, dates and text, each column in its own type.

    Examples
    --------
    >>> import pathlib
    >>> import pyquant as pq
    >>> _ = pathlib.Path("sites.csv").write_text("site;deaths\\nNorth;12\\nSouth;7\\n")
    >>> pq.read_table("sites.csv")
        site  deaths
    0  North      12
    1  South       7
    """
    options = FileOptions(
        sep=sep,
        quote=quote,
        encoding=encoding,
        sheet=sheet,
        skip=skip,
        skip_after_header=skip_after_header,
        skip_footer=skip_footer,
        decimal=decimal,
        thousands=thousands,
        date_format=date_format,
        missing=tuple(tidy(spell(value)) for value in as_names(missing)),
    )
    named = [*as_names(None if isinstance(text, bool) else text), *as_names(categorical)]
    cells = read_cells(path, options, named, numbers=text is not True)
    if isinstance(text, bool):
        text = list(cells.frame.columns) if text else []
    return type_columns(cells, options, str(path), text, categorical)


def type_columns(
    cells: RawTable, options: FileOptions, source: str, text: Any = (), categorical: Any = ()
) -> pd.DataFrame:
    frame = cells.frame
    options = options if cells.typed else with_conventions(frame, options, cells.sep)
    text = set(find_columns(frame.columns, as_names(text), source))
    categorical = set(find_columns(frame.columns, as_names(categorical), source))

    def typed(name: str, column: pd.Series) -> pd.Series:
        if name in categorical:
            return as_categories(column, options)
        if name in text:
            return as_text(column, options.missing)
        if cells.typed or column.dtype == float:
            return as_stored(column, options)
        return as_values(column, options)

    try:
        columns = {name: typed(name, column) for name, column in frame.items()}
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    # A typed file's columns may be read-only, and pandas warns of a frame in over 100 pieces.
    return pd.DataFrame(columns, copy=cells.typed or len(columns) > 50)
