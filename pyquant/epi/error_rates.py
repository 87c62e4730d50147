"""Published error rates of a tool: a table of true causes by assigned ones."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.data.checks import from_polars, listing
from pyquant.data.spelling import fold_name, positions_among
from pyquant.epi.calibration import FIXED
from pyquant.epi.tools import ROUNDING, CauseNames
from pyquant.io.files import read_table
from pyquant.wording import option

R_FILES = (".rda", ".rdata")
LARGEST_PARAMETER = 1e9


def read_error_rates(
    path: Any, *, age_group: str | None = None, country: str | None = None, tool: str | None = None
) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """Published error rates, for `correct_causes`.

    Parameters
    ----------
    path : path
        `CCVA_missmat.rda` of R's `vacalibration`, which holds the rates that CHAMPS measured; or a
        table with the true causes in its first column, and a column for each assigned cause.
    age_group : "neonate" or "child"
        For the `.rda`: 0 to 27 days, or 1 to 59 months.
    country : str
        For the `.rda`. A country that CHAMPS has not studied takes "other".
    tool : "eava", "insilicova" or "interva"
        For the `.rda`. By default all are read.

    Returns
    -------
    DataFrame, or a dict of them by tool
        Rows are true causes. Those of the `.rda` hold the parameters of Dirichlet distributions.

    References
    ----------
    Pramanik, Zeger, Blau and Datta (2025). Modeling structure and country-specific heterogeneity
    in misclassification matrices of verbal autopsy-based cause of death classifiers. Annals of
    Applied Statistics 19(2).
    """
    file = Path(path).expanduser()
    if file.suffix.lower() not in R_FILES:
        if age_group or country or tool:
            raise ValueError("age_group, country and tool choose among the tables of an .rda file.")
        return _labelled(read_table(file), str(file))
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {file}.")
    try:
        from rdata import conversion, parser
    except ImportError as error:
        raise ImportError(
            "Reading .rda files needs: pip install 'pyquant-stats[files]'."
        ) from error

    def parts(node: Any) -> dict[str, Any]:
        """Of an R list. Only what is needed is converted, as rdata fails on the summaries."""
        names = conversion.convert_attrs(node, conversion.convert)["names"]
        return dict(zip(map(str, names), node.value, strict=True))

    try:
        inventory = {
            age: {name: parts(parts(own)["asDirich"]) for name, own in parts(tools).items()}
            for age, tools in parts(parser.parse_file(file).object.value[0]).items()
            if age != "version"
        }
    except Exception as error:  # whatever the parser makes of another file
        raise ValueError(f"{file} is not vacalibration's CCVA_missmat.rda.") from error

    def table(countries: dict[str, Any]) -> pd.DataFrame:
        frame = conversion.convert(_choose("country", country, countries)).to_pandas()
        return frame.rename(index=str, columns=str).rename_axis(index="true", columns="assigned")

    tools = _choose("age_group", age_group, inventory)
    if tool is not None:
        return table(_choose("tool", tool, tools))
    return {name: table(countries) for name, countries in tools.items()}


def _choose(what: str, wanted: str | None, choices: dict[str, Any]) -> Any:
    (at,) = positions_among(choices, [wanted], fold_name)
    if at < 0:
        raise ValueError(
            f"The error rates have no {what} {wanted!r}. " * (wanted is not None)
            + f"Choose one of {listing(choices, 20)}, as in {option(what, list(choices)[-1])}."
        )
    return list(choices.values())[at]


def _labelled(table: Any, name: str) -> pd.DataFrame:
    if not isinstance(table := from_polars(table), pd.DataFrame) or table.empty:
        raise ValueError(
            f"{name} must be a table with a row for each true cause and a named column for each "
            "assigned one."
        )
    if pd.to_numeric(table.iloc[:, 0], errors="coerce").isna().all():
        return table.set_index(table.columns[0])
    if isinstance(table.index, pd.RangeIndex) and not isinstance(table.columns, pd.RangeIndex):
        raise ValueError(f"The rows of {name} must be named by their true causes.")
    return table


def published_parameters(
    error_rates: Any, tools: list[str], names: CauseNames
) -> tuple[Array, Floats]:
    """The causes, and Dirichlet parameters (causes, answers) for the mean of the tools' answers.

    The tools were judged on the same deaths, so a row counts for the least of their sizes.
    """
    if not isinstance(error_rates, Mapping):
        if len(tools) > 1:
            raise ValueError(f"error_rates must be a dict, with a table for {listing(tools)}.")
        error_rates = {tools[0]: error_rates}
    tables = [_labelled(_of_tool(error_rates, tool), "error_rates") for tool in tools]
    causes = tables[0].index.to_numpy()
    each = np.array([_parameters(table, causes, names) for table in tables])
    sizes = each.sum(axis=2, keepdims=True)
    return causes, (each / sizes).mean(axis=0) * sizes.min(axis=0)


def _of_tool(error_rates: Mapping[Any, Any], tool: str) -> Any:
    """By its name, or else by one within it, as "interva" is in "predicted_interva5"."""
    within = [name for name in error_rates if fold_name(name) in fold_name(tool)]
    if tool not in error_rates and len(within) != 1:
        raise ValueError(
            f"error_rates has tables for {listing(error_rates)}, but the tool is called {tool!r}. "
            "Name it after one of them."
        )
    return error_rates[tool if tool in error_rates else within[0]]


def _parameters(table: pd.DataFrame, causes: Array, names: CauseNames) -> Floats:
    rows = np.array(positions_among(causes.tolist(), table.index.tolist()))
    columns = np.array(positions_among(causes.tolist(), table.columns.tolist()))
    if not (table.index.is_unique and table.columns.is_unique) or len(table) < 2:
        raise ValueError("error_rates must have two or more causes, and name each once.")
    if sorted(rows) != list(range(len(causes))):
        raise ValueError("Every tool's error_rates must have the same true causes.")
    if odd := [name for name in table.columns[columns < 0] if not names.is_blank(name)]:
        raise ValueError(f"error_rates assigns {listing(odd)}, but has no such true cause.")
    values = table.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if (bad := ~((values >= 0) & (values <= LARGEST_PARAMETER))).any():
        raise ValueError(
            f"error_rates must hold rates or counts, but has {listing(table.to_numpy()[bad], 3)}."
        )
    totals = values.sum(axis=1, keepdims=True)
    if (abs(totals - 1) <= ROUNDING).all():
        values = values / totals * FIXED
    elif values.max() <= 1:
        turned = (abs(values.sum(axis=0) - 1) <= ROUNDING).all()
        raise ValueError(
            "The rates of each true cause must sum to 1, but those of "
            f"{listing(table.index[abs(totals[:, 0] - 1) > ROUNDING])} do not."
            + " The columns do: true causes belong in the rows."
            * bool(turned)
        )
    if len(empty := table.index[~values[:, columns >= 0].any(axis=1)]):
        raise ValueError(f"error_rates has no assigned cause for the true cause {listing(empty)}.")
    parameters = np.zeros((len(causes), len(causes) + 1))
    np.add.at(parameters, (rows[:, None], columns), values)
    return parameters
