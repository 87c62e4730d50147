"""pyquant methods"""

import argparse
import inspect
from typing import TYPE_CHECKING, Any

from pyquant.cli.outputs import add_output_options, write_table

if TYPE_CHECKING:
    import pandas as pd


def add_command(commands: Any) -> None:
    parser = commands.add_parser("methods", help="list the methods, or the options of one")
    parser.add_argument("method", metavar="NAME", nargs="?", help="describe this method")
    add_output_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    import pandas as pd

    from pyquant.methods.registry import list_methods, make_method

    if options.method is None:
        methods = list_methods().reset_index()
        write_table(methods, options, text=lambda: _listing(methods))
        return
    method = make_method(options.method)
    defaults = {name: repr(value) for name, value in method.get_params(deep=False).items()}
    table = pd.DataFrame({"option": list(defaults), "default": list(defaults.values())})
    settings = "\n".join(f"  {name}={value}" for name, value in defaults.items())
    description = f"{inspect.getdoc(method)}\n\nDefaults, which --option changes:\n{settings}"
    write_table(table, options, text=lambda: description)


def _listing(methods: "pd.DataFrame") -> str:
    width, lines = methods["method"].str.len().max(), []
    for family, members in methods.groupby("family", sort=False):
        lines.append(str(family))
        for row in members.itertuples():
            limit = "" if row.multiclass else " Two classes only."
            lines.append(f"  {row.method:{width}}  {row.description}{limit}")
    return "\n".join(lines)
