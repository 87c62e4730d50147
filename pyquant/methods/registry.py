"""Every method by name: the classes in `pyquant.methods` that declare their own `traits`."""

import importlib
import inspect
import pkgutil
import sys
from functools import cache
from typing import Any

import pandas as pd
from sklearn.base import clone

from pyquant import methods
from pyquant.data.checks import listing
from pyquant.methods.base import Quantifier

DEFAULT_METHOD = "Auto"


@cache
def method_classes() -> dict[str, type[Quantifier]]:
    found = {}
    for entry in pkgutil.walk_packages(methods.__path__, f"{methods.__name__}."):
        for name, value in vars(importlib.import_module(entry.name)).items():
            if _is_method(value):
                found[name] = value
    return dict(sorted(found.items(), key=lambda item: (item[1].traits.family, item[0])))


def _is_method(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, Quantifier) and "traits" in vars(value)


def _named(name: Any) -> type[Quantifier]:
    """A public name loads its own module and no other method's."""
    package = sys.modules["pyquant"]
    public = {own.casefold(): own for own in package.__all__}.get(str(name).casefold())
    if public is not None and _is_method(chosen := getattr(package, public)):
        return chosen
    raise ValueError(
        f"Unknown method {name!r}. Choose from {listing(sorted(method_classes()), 200)}."
    )


def make_method(method: str | Quantifier | None = None, **options: Any) -> Quantifier:
    """An unfitted quantifier from a name, in any case, or from an instance. None is the default."""
    if isinstance(method, Quantifier):
        return clone(method).set_params(**options)
    chosen = _named(DEFAULT_METHOD if method is None else method)
    accepted = inspect.signature(chosen).parameters
    if unknown := [option for option in options if option.partition("__")[0] not in accepted]:
        raise ValueError(
            f"{chosen.__name__} has no option {listing(unknown)}. It has {listing(accepted, 50)}."
        )
    return chosen().set_params(**options)


def list_methods() -> pd.DataFrame:
    """Every method, indexed by name, with what it works on and supports.

    Returns
    -------
    DataFrame
        A row for each method.
    """
    rows = {
        name: {
            "family": method.traits.family,
            "input": method.traits.source.removeprefix("raw-"),
            "classifier": "classifier" in inspect.signature(method).parameters,
            "multiclass": method.traits.multiclass,
            "adjusted": method.traits.adjusted,
            "streams": method.reduction is not None,
            "cov_types": ", ".join(method.traits.cov_types),
            "description": " ".join((method.__doc__ or "").strip().partition("\n\n")[0].split()),
        }
        for name, method in method_classes().items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
