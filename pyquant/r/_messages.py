"""Warnings and errors as R conditions."""

import re
from dataclasses import replace
from typing import Any

from pyquant.errors import DataWarning, PyquantWarning
from pyquant.results.result import Result
from pyquant.wording import Wording


def condition(problem: Any) -> dict[str, Any]:
    """DataWarning becomes the class pyquant_data_warning."""
    kinds = [kind.__name__ for kind in type(problem).__mro__]
    classes = [
        "pyquant_" + re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind.removeprefix("Pyquant")).lower()
        for kind in kinds
        if kind.endswith(("Error", "Warning"))
    ]
    plain = isinstance(problem, Warning | ValueError | TypeError | OSError | ImportError)
    message = str(problem) if plain else f"{kinds[0]}: {problem}"
    return {"message": message, "classes": classes}


def add_warnings(result: Result, raised: list[dict[str, str]]) -> Result:
    """With warnings that arose in R, or in another library. Each has a message and an R class."""
    kinds = {condition(kind())["classes"][0]: kind for kind in PyquantWarning.__subclasses__()}
    added = (kinds.get(own["class"], DataWarning)(own["message"]) for own in raised)
    return replace(result, warnings=(*result.warnings, *added))


class RWording(Wording):
    def option(self, name: str, value: Any) -> str:
        return f"{name} = {str(value).upper() if isinstance(value, bool) else repr(value)}"

    def row(self, position: int) -> str:
        return f"in row {position + 1}"

    def code(self, python: str, r: str) -> str:
        return r
