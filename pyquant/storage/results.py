"""Results as JSON: a table for any reader, and the numbers that rebuild the result."""

import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from pyquant.data.checks import plain
from pyquant.io.atomic import replacing
from pyquant.storage import basics
from pyquant.storage.records import RESULT_RECORDS
from pyquant.storage.tree import Kind, Reader, Writer, check_header, header, unreadable

FORMAT, VERSION = "pyquant result", 2


def result_kinds() -> list[Kind]:
    return [*basics.KINDS, *(record.kind() for record in RESULT_RECORDS)]


def to_json(result: Any, path: str | os.PathLike[str] | None = None, alpha: float = 0.05) -> str:
    rows = result.summary_frame(alpha).to_dict("records")
    document = header(FORMAT, VERSION) | {
        "method": result.method,
        "level": round(1 - alpha, 15),
        "estimates": [{str(name): _cell(cell) for name, cell in row.items()} for row in rows],
        "warnings": [str(warning) for warning in result.warnings],
        "result": Writer(result_kinds()).node(result),
    }
    fields = (f"{json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in document.items())
    text = "{\n" + ",\n".join(fields) + "\n}\n"
    if path is not None:
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return text


def _cell(value: Any) -> Any:
    value = plain(value)
    if pd.isna(value) or (isinstance(value, float) and abs(value) == float("inf")):
        return None
    return value if isinstance(value, int | float) else str(value)


def from_json(source: str | os.PathLike[str]) -> Any:
    is_text = isinstance(source, str) and source.lstrip().startswith(("{", "["))
    content = str(source) if is_text else Path(source).expanduser().read_bytes()
    try:
        document = json.loads(content)
        check_header(document, FORMAT, VERSION)
        result = Reader(result_kinds(), document["version"]).value(document["result"])
        if not hasattr(result, "summary_frame"):
            raise ValueError("it holds no result")
        result.summary()  # fails unless the parts fit together
    except Exception as error:  # damage can surface as any error, at any depth
        raise unreadable("The text" if is_text else str(source), FORMAT, error) from error
    return result
