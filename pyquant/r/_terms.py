"""A regression's terms as R names them: `regionsouth` for `Q("region")[T.south]`."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from pyquant.results.result import Result

QUOTED = r'Q\("(?P<name>(?:[^"\\]|\\.)*)"\)'
PART = re.compile(rf"{QUOTED}|\[(?:T\.)?(?P<level>.*?)\](?=:|$)|(?P<power> \*\* )")


def unquoted(text: str) -> str:
    return re.sub(QUOTED, _name, text)


def _name(match: re.Match[str]) -> str:
    return re.sub(r"\\(.)", r"\1", match["name"])


def _part(match: re.Match[str]) -> str:
    if match["name"] is not None:
        return _name(match)
    level = match["level"]
    return "^" if match["power"] else level.upper() if level in ("True", "False") else level


def shown_index(result: Result) -> pd.Index:
    index = result.params.index
    if index.names != ["class", "term"]:
        return index
    terms = [
        "(Intercept)" if term == "Intercept" else PART.sub(_part, term)
        for term in index.get_level_values("term")
    ]
    return pd.MultiIndex.from_arrays([index.get_level_values("class"), terms], names=index.names)


def predicted_shares(fit: Any, new: pd.DataFrame) -> Result:
    """With the rows counted from one."""
    result = fit.get_prediction(new)
    return replace(result, index=result.index.set_levels(result.index.levels[0] + 1, level=0))
