"""The options with which every command reports, and the writing of its tables."""

import argparse
import io
import re
import shlex
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyquant.wording import Wording

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("text", "csv", "json", "html", "latex", "xlsx")
SUFFIXES = {".csv": "csv", ".json": "json", ".html": "html", ".tex": "latex", ".xlsx": "xlsx"}
FORMULA = re.compile(r"\s*(=|[-+@](?![\d.]*$))")  # as a spreadsheet would take it


def add_output_options(parser: argparse.ArgumentParser) -> Any:
    """Adds --format and --output, and returns their group."""
    group = parser.add_argument_group("output")
    group.add_argument(
        "--format", choices=FORMATS, help="by default the ending of --output, or else text"
    )
    group.add_argument("--output", metavar="FILE", help="write here instead of printing")
    return group


def output_format(options: argparse.Namespace) -> str:
    chosen = options.format or SUFFIXES.get(Path(options.output or "").suffix.lower(), "text")
    if chosen == "xlsx" and options.output is None:
        raise ValueError("--format xlsx needs --output FILE.")
    return chosen


class FlagWording(Wording):
    """Advice names one of the command's `flags`, or else an option of the method."""

    def __init__(self, flags: Collection[str]) -> None:
        self.flags = flags

    def option(self, name: str, value: Any) -> str:
        if name not in self.flags:
            return f"--option {shlex.quote(f'{name}={value}')}"
        flag = f"--{name.replace('_', '-')}"
        return flag if value is True else f"{flag} {shlex.quote(str(value))}"

    def row(self, position: int) -> str:
        return f"in row {position + 1:,} of the data"


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is needed."""
    from pyquant.io.atomic import check_writable

    taken = [Path(path).expanduser().resolve() for path in inputs]
    for output in filter(None, outputs):
        path = check_writable(output).resolve()
        if any(path == other or _same_file(path, other) for other in taken):
            raise ValueError(f"Writing {output} would replace another file of this command.")
        taken.append(path)


def _same_file(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and first.samefile(second)


def write_table(
    frame: "pd.DataFrame", options: argparse.Namespace, **renderers: Callable[[], str]
) -> None:
    """Print or save a frame without its index. `text=`, `json=`, ... override a format."""
    from pyquant.io.atomic import replacing

    chosen = output_format(options)
    if chosen == "xlsx":
        with replacing(options.output) as draft:
            draft.write_bytes(_workbook(frame))
        return
    report = renderers[chosen]() if chosen in renderers else _render(frame, chosen)
    report = report.removesuffix("\n") + "\n"
    if options.output is not None:
        with replacing(options.output) as draft:
            draft.write_text(report, encoding="utf-8", newline="")
        return
    print(report, end="", flush=True)


def _render(frame: "pd.DataFrame", chosen: str) -> str:
    from pyquant.results.summary import Summary

    if chosen == "csv":
        inert = frame.astype(object).map(_inert).rename(columns=_inert)
        return inert.to_csv(index=False, lineterminator="\n")
    if chosen == "json":
        return frame.to_json(orient="records", double_precision=15, date_format="iso")
    cells = frame.astype(object).map(lambda v: f"{v:.4f}" if isinstance(v, float) else str(v))
    if chosen == "latex":
        return Summary("", cells, 1, ()).as_latex().strip()
    return (
        cells.to_html(index=False, border=0) if chosen == "html" else cells.to_string(index=False)
    )


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _workbook(frame: "pd.DataFrame") -> bytes:
    import pandas as pd
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def storable(cell: Any) -> Any:
        return ILLEGAL_CHARACTERS_RE.sub("\ufffd", cell) if isinstance(cell, str) else cell

    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        frame.astype(object).map(storable).rename(columns=storable).to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # openpyxl takes "=1+1" for a formula
    return content.getvalue()
