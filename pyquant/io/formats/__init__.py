"""A file's cells as it stores them. What a column of text means is left to `data.cells`."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyquant.data.options import FileOptions
from pyquant.io.formats import delimited, grids, r, statistical, workbooks
from pyquant.io.formats.grids import RawTable

LARGE_BYTES = 50_000_000
PARQUET = (".parquet", ".pq")
TYPED_READERS = {
    **dict.fromkeys(PARQUET, statistical.read_parquet),
    **dict.fromkeys(statistical.READSTAT, statistical.read_statistical),
    **dict.fromkeys((".rds", ".rdata", ".rda"), r.read_r),
}
READ_WHOLE = {*TYPED_READERS, *workbooks.WORKBOOKS} - {*PARQUET}


def read_cells(
    path: str | os.PathLike[str],
    options: FileOptions,
    named: Collection[Any] = (),
    numbers: bool = False,
) -> RawTable:
    """The `named` columns, which the table should have, show where its header is.

    With `numbers`, the spelling of other columns' measurements need not be kept.
    """
    file = _local_file(path)
    suffix = file.suffix.lower()
    with _explained(file):
        if suffix in TYPED_READERS:
            cells = RawTable(grids.with_tidy_names(TYPED_READERS[suffix](file, options)), True)
        elif suffix in workbooks.WORKBOOKS:
            cells = RawTable(workbooks.read_workbook(file, options, named), False)
        else:
            cells = delimited.read_delimited(file, options, named, numbers)
    if cells.frame.empty:
        raise ValueError(f"{file} has no rows of data.")
    return cells


def is_large(path: str | os.PathLike[str]) -> bool:
    """Whether it is worth reading in pieces, and can be."""
    file = _local_file(path)
    return file.stat().st_size >= LARGE_BYTES and file.suffix.lower() not in READ_WHOLE


def read_pieces(
    path: str | os.PathLike[str], options: FileOptions, named: Collection[Any]
) -> Iterator[RawTable]:
    """The cells of a delimited or Parquet file, some rows at a time."""
    file, n_rows = _local_file(path), 0
    if file.suffix.lower() in READ_WHOLE or not file.is_file():
        raise ValueError(f"{file} cannot be read in pieces. Save it as CSV or Parquet.")
    with _explained(file):
        if file.suffix.lower() in PARQUET:
            batches = statistical.parquet_pieces(file, grids.CELLS_PER_CHUNK)
            pieces: Iterator[RawTable] = (RawTable(grids.with_tidy_names(b), True) for b in batches)
        else:
            pieces = delimited.delimited_pieces(file, options, named)
        for piece in (piece for piece in pieces if len(piece.frame)):
            n_rows += len(piece.frame)
            yield piece
    if not n_rows:
        raise ValueError(f"{file} has no rows of data.")


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    suffix = file.suffix.lower()
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"Reading {suffix} files needs an extra: pip install 'pyquant-stats[files]'. {error}"
        ) from error
    except grids.LayoutError as error:
        raise ValueError(f"{file}: {error}") from None
    except (MemoryError, PermissionError, Warning):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise ValueError(
            f"{file} is damaged, or is not the {suffix or 'text'} file that its name says "
            f"({type(error).__name__}: {error})."
        ) from error


def _local_file(path: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(path):
        raise ValueError(f"{path} is a URL. Download it, and give the path of the file.")
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"There is no file {file}.")
    if file.is_dir():
        raise IsADirectoryError(f"{file} is a folder, not a file.")
    if file.is_file() and file.stat().st_size == 0:
        raise ValueError(f"{file} is empty.")
    return file
