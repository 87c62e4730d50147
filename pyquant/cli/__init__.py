"""The command line. Each module here with an `add_command` is a subcommand.

Those modules import the rest of pyquant inside their functions, so that `--help` is quick.
"""

import argparse
import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from pyquant import __version__
from pyquant.cli.outputs import FlagWording
from pyquant.errors import PyquantWarning
from pyquant.wording import worded


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a later flag shares its start.
        settings["allow_abbrev"] = False
        super().__init__(**settings)

    def error(self, message: str) -> NoReturn:
        _report("error", f"{message}. See {self.prog} --help.")
        raise SystemExit(2)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pyquant", description="Class shares in unlabelled data, with standard errors."
    )
    parser.add_argument("--version", action="version", version=f"pyquant {__version__}")
    parser.add_argument("--traceback", action="store_true", help="show where an error arose")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for entry in pkgutil.iter_modules(__path__, f"{__name__}."):
        module = importlib.import_module(entry.name)
        if hasattr(module, "add_command"):
            module.add_command(commands)
    return parser


def _report(kind: str, message: object) -> None:
    line = " ".join(map(str.strip, str(message).splitlines()))
    print(f"pyquant: {kind}: {line}", file=sys.stderr)


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    if isinstance(error, ModuleNotFoundError):
        return f"{error}. Install it with pip."
    expected = isinstance(error, ValueError | OSError | ImportError)
    return str(error) if expected else f"{type(error).__name__}: {error}"


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is ours, and most of its objects are imported code
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    options = build_parser().parse_args(arguments)
    with warnings.catch_warnings(record=True) as raised, worded(FlagWording(vars(options))):
        warnings.simplefilter("always", PyquantWarning)
        try:
            options.run(options)
        except BrokenPipeError:  # the reader, such as `head`, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except KeyboardInterrupt:
            return 130
        except Exception as error:
            if options.traceback:
                raise
            _report("error", _describe(error))
            return 1
    for message in dict.fromkeys(str(warning.message) for warning in raised):
        _report("warning", message)
    return 0
