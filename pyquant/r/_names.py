"""Functions and classes by the names that R users give them."""

import importlib
import inspect
import pkgutil
from typing import Any

import pandas as pd

import pyquant
from pyquant.data.checks import listing
from pyquant.methods.registry import make_method

MODULES = ("tasks", "epi", "evaluation", "planning", "matching", "datasets", "evaluation.metrics")
PARTS = ("tasks", "evaluation")  # their estimators can be fitted by name, as methods are


def _public(module_name: str) -> list[str]:
    module = importlib.import_module(f"pyquant.{module_name}".rstrip("."))
    own = (k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__)
    return [name for name in getattr(module, "__all__", own) if not name.startswith("_")]


def _paths() -> list[str]:
    return [f"{module}.{name}".lstrip(".") for module in ("", *MODULES) for name in _public(module)]


def _at(path: str) -> Any:
    module, _, name = f"pyquant.{path}".rpartition(".")
    return getattr(importlib.import_module(module), name)


def find(name: Any) -> Any:
    """From "PACC", "epi.prevalence" or just "prevalence"; or another library's dotted class."""
    if not isinstance(name, str):
        raise ValueError(f"A name must be one text, not {name!r}.")
    module, _, last = name.removeprefix("pyquant.").rpartition(".")
    if module and not (module in MODULES or module in dir(pyquant)):
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(f"{name!r} cannot be found: {error}.") from None
    for home in [module] if module else ["", *MODULES]:
        if last in _public(home):
            return _at(f"{home}.{last}".lstrip("."))
    raise ValueError(f"pyquant has nothing called {name!r}. See list_functions().")


def estimator_class(name: Any) -> Any:
    """A registered method, or an estimator of a task, in any case."""
    wanted = str(name).casefold()
    others = {
        f"{module}.{own}": own
        for module in PARTS
        for own in _public(module)
        if hasattr(_at(f"{module}.{own}"), "fit")
    }
    for path, own in others.items():
        if wanted in (path.casefold(), own.casefold()):
            return _at(path)
    try:
        return type(make_method(name))
    except ValueError as error:
        raise ValueError(f"{error} For other tasks: {listing(others.values(), 99)}.") from None


def catalogue() -> pd.DataFrame:
    found = {path: _at(path) for path in _paths()}
    rows = [
        (path, " ".join((inspect.getdoc(value) or "").partition("\n\n")[0].split()))
        for path, value in found.items()
        if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception))
    ]
    return pd.DataFrame(rows, columns=["name", "description"])


def describe(name: str) -> list[str]:
    """Lines of help: the options with their defaults, then the documentation."""
    value, spelt = find(name), {"None": "NULL", "True": "TRUE", "False": "FALSE", "()": "NULL"}
    options = []
    for option in inspect.signature(value).parameters.values():
        shown = spelt.get(repr(option.default), repr(option.default))
        if option.kind in (option.VAR_POSITIONAL, option.VAR_KEYWORD):
            options.append("...")
        elif option.default is option.empty:
            options.append(option.name)
        else:
            options.append(f"{option.name} = {'c' * shown.startswith('(')}{shown}")
    return [f"{name}({', '.join(options)})", "", *(inspect.getdoc(value) or "").splitlines()]
