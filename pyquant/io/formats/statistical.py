"""Parquet, Stata, SPSS and SAS files."""

import datetime
import decimal
from collections.abc import Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from pyquant.data.checks import listing
from pyquant.data.inputs import holds_text
from pyquant.data.options import FileOptions
from pyquant.data.spelling import spell
from pyquant.errors import DataWarning, warn
from pyquant.wording import option

READSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_parquet(path: Path, options: FileOptions) -> pd.DataFrame:
    return _from_parquet(pd.read_parquet(path, engine="pyarrow"))


def parquet_pieces(path: Path, n_cells: int) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    with parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
        for batch in file.iter_batches(max(1, n_cells // len(file.schema_arrow))):
            yield _from_parquet(batch.to_pandas())


def _from_parquet(frame: pd.DataFrame) -> pd.DataFrame:
    named_index = any(name is not None for name in frame.index.names)
    return _with_pandas_types(frame.reset_index(drop=not named_index))


def read_statistical(path: Path, options: FileOptions) -> pd.DataFrame:
    import pyreadstat

    read = getattr(pyreadstat, READSTAT[path.suffix.lower()])
    frame, metadata = read(str(path), encoding=options.encoding)
    for name, labels in metadata.variable_value_labels.items():
        frame[name] = with_value_labels(frame[name], labels, options)
    return _with_pandas_types(frame)


def with_value_labels(column: pd.Series, labels: Mapping[Any, str], options: FileOptions) -> Any:
    """Categories in the order of their codes, if every value has a label."""
    # Stata's .a to .z are labelled but missing.
    kind = str if holds_text(column) else Real
    labels = {code: own for code, own in labels.items() if isinstance(code, kind) and code == code}
    declared = [code for code, label in labels.items() if {spell(code), label} & {*options.missing}]
    column = column.mask(column.isin(declared))
    present = set(column.dropna().unique()) - {""}
    if labels and present <= set(labels):
        codes = sorted(code for code in labels if code not in declared)
        return pd.Categorical(column.map(labels), list(dict.fromkeys(map(labels.get, codes))))
    if labelled := sorted(present & set(labels)):
        warn(
            f"Column {column.name!r} has labels for only some values, so it is read as its codes, "
            f"including {listing(f'{spell(code)} = {labels[code]}' for code in labelled)}. If one "
            f"means no answer, say so, as in {option('missing', labels[labelled[-1]])}.",
            DataWarning,
        )
    return column


def _with_pandas_types(frame: pd.DataFrame) -> pd.DataFrame:
    """Dates, exact decimals and booleans with gaps arrive as Python objects."""
    for name in frame.columns[frame.dtypes == "object"]:
        first = next(iter(frame[name].dropna()), None)
        if isinstance(first, datetime.date):
            frame[name] = pd.to_datetime(frame[name])
        elif isinstance(first, bool | decimal.Decimal):
            frame[name] = frame[name].astype("boolean" if isinstance(first, bool) else float)
    return frame
