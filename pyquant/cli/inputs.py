"""The options with which every command reads tables."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyquant.data.options import FileOptions


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


# name: (metavar, type, help)
FILE_OPTIONS: dict[str, tuple[str, Any, str]] = {
    "sep": ("CHAR", _separator, "between cells, if it cannot be told; 'tab' for a tab"),
    "quote": ("CHAR", str, "round cells that hold the separator; '' for none"),
    "encoding": ("NAME", str, "UTF-8 by default; such as cp1252 or utf-16"),
    "decimal": ("CHAR", str, "the decimal mark, if it cannot be told"),
    "thousands": ("CHAR", str, "the mark between thousands"),
    "date_format": ("FORMAT", str, "such as %%d/%%m/%%Y"),
    "sheet": ("NAME", str, "a workbook's sheet, or a data frame in an .RData file"),
    "skip": ("N", int, "lines above the header, if it cannot be found"),
    "skip_after_header": ("N", int, "lines between the header and the data"),
    "skip_footer": ("N", int, "lines below the data"),
}


def add_file_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "how the files were saved", "Give an option once for all the tables, or once for each."
    )
    for name, (metavar, kind, explanation) in FILE_OPTIONS.items():
        flag = f"--{name.replace('_', '-')}"
        group.add_argument(flag, metavar=metavar, type=kind, action="append", help=explanation)
    group.add_argument(
        "--missing",
        metavar="TEXT",
        action="append",
        default=[],
        help="a cell that means no value, in every table; repeat it for more",
    )


def file_options(options: argparse.Namespace, position: int = 0, count: int = 1) -> "FileOptions":
    """Those of the table at `position` among the `count` that the command reads."""
    from pyquant.data.options import FileOptions

    chosen = {}
    for name in FILE_OPTIONS:
        if values := getattr(options, name):
            if len(values) not in (1, count):
                raise ValueError(
                    f"--{name.replace('_', '-')} is given {len(values)} times for {count} table(s)."
                )
            chosen[name] = values[position % len(values)]
    return FileOptions(**chosen, missing=tuple(map(str.strip, options.missing)))
