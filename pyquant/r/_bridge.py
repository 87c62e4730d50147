"""All that the R package calls: `run` takes nodes, and gives back a node or a condition.

The package finds this file by its path to tell pyquant from the unrelated module of that name.
"""

import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Unpack, get_args, get_origin

import numpy as np
import pandas as pd

from pyquant.audit.draw import chances_of_sheet
from pyquant.audit.labels import partial_labels
from pyquant.data.checks import listing
from pyquant.design.training import TrainingDesign
from pyquant.r import _hosted, _models, _names, _terms
from pyquant.r._from_r import from_node
from pyquant.r._messages import RWording, add_warnings, condition
from pyquant.r._nodes import Node, fields_of
from pyquant.r._objects import to_node
from pyquant.r._surveys import design_from_parts
from pyquant.r._to_r import spell
from pyquant.results.result import Result
from pyquant.wording import worded
from pyquant.workflow.frames import fit_frame, target_frame

# Warnings that are addressed to the authors of Python code.
FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)
Options = Mapping[str, Any]
connect = _hosted.connect


def run(entry: str, arguments: Node) -> dict[str, Any]:
    answer: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as raised, worded(RWording()):
        warnings.simplefilter("always")
        for category in FOR_DEVELOPERS:
            warnings.simplefilter("ignore", category)
        try:
            value = ENTRIES[entry](*_read(arguments))
            answer["value"] = to_node(value, _models.model_node)
        except Exception as error:
            answer["error"] = condition(error)
    distinct = {str(warning.message): warning.message for warning in raised}
    return answer | {"warnings": list(map(condition, distinct.values()))}


def _read(node: Node) -> Any:
    readers = {"component": _component, "survey": _survey, "classifier": _classifier}
    return from_node(node, {f"pyquant_{kind}": reader for kind, reader in readers.items()})


def _classifier(node: Node) -> Any:
    return _hosted.HostedClassifier(**{name: _read(part) for name, part in fields_of(node).items()})


def _survey(node: Node) -> Any:
    return design_from_parts({name: _read(part) for name, part in fields_of(node).items()})


def _component(node: Node) -> Any:
    parts = {name: _read(part) for name, part in fields_of(node).items()}
    return _construct(_names.find(parts["name"]), parts["arguments"], dict(parts["options"]))


def _construct(home: Any, arguments: list[Any], options: Options) -> Any:
    """Among options, a named vector is a mapping, as in bounds = c(a = 0.1)."""
    given = {k: v.to_dict() if isinstance(v, pd.Series) else v for k, v in options.items()}
    nested = {name: given.pop(name) for name in options if "__" in name}
    _check_options(home, given)
    built = home(*arguments, **given)
    return built.set_params(**nested) if nested else built


def _check_options(function: Any, options: Options) -> None:
    accepted = []
    for name, option in inspect.signature(function).parameters.items():
        if option.kind is not option.VAR_KEYWORD:
            accepted.append(name)
        elif get_origin(option.annotation) is Unpack:
            accepted += get_args(option.annotation)[0].__annotations__
        else:
            return
    if unknown := [name for name in options if name not in accepted]:
        raise ValueError(
            f"{function.__name__} has no option {listing(unknown)}. It has {listing(accepted, 50)}."
        )


def call(name: str, arguments: list[Any], options: Options) -> Any:
    function, options = _names.find(name), dict(options)
    _check_options(function, options)
    return function(*arguments, **options)


def member(owner: Any, name: str, arguments: list[Any], options: Options) -> Any:
    """An attribute of a model or a result, or what its method returns."""
    if name.startswith("_") or not hasattr(owner, name):
        public = [known for known in dir(owner) if not known.startswith(("_", "set_", "get_"))]
        raise ValueError(f"{type(owner).__name__} has no {name!r}. It has {listing(public, 50)}.")
    value, options = getattr(owner, name), dict(options)
    if not inspect.ismethod(value):
        if arguments or options:
            raise ValueError(f"{name} is a value, and takes no arguments.")
        return value
    if name == "fit" or name.startswith("set_"):
        raise ValueError("A fitted model cannot be changed. Call quantifier() again.")
    if (sheet := options.pop("sheet", None)) is not None:  # the columns that choose_rows added
        labels = partial_labels(options["labels"], len(sheet), "labels")
        options |= chances_of_sheet(sheet.set_axis(labels.index), labels, options)
    _check_options(value, options)
    bound = inspect.signature(value).bind(*arguments, **options)
    if "X" in bound.arguments and hasattr(owner, "fitted_"):
        bound.arguments["X"] = target_frame(owner, bound.arguments["X"])
    if "samples" in bound.arguments:
        bound.arguments["samples"] = _positions(bound.arguments["samples"])
    if isinstance(owner, Result) and bound.arguments.get("contrasts") is not None:
        bound.arguments["contrasts"] = _contrasts(owner, bound.arguments["contrasts"])
    return value(*bound.args, **bound.kwargs)


def _positions(samples: Any) -> list[Any]:
    rows = [np.atleast_1d(s) for s in (samples.values() if isinstance(samples, dict) else samples)]
    if any(len(own) and (own.dtype.kind not in "iu" or own.min() < 1) for own in rows):
        raise ValueError("samples must be a list of vectors of row numbers, counted from 1.")
    return [own - 1 for own in rows]


def _contrasts(result: Result, given: Any) -> Any:
    """With the names that coef() shows replaced by the result's own labels."""
    index = result.params.index
    labels = dict(zip(map(spell, _terms.shown_index(result)), index, strict=True))

    def relabelled(row: Any) -> dict[Any, Any]:
        if len(labels) < len(index) or len(dict(row)) < len(row):
            raise ValueError("A name stands for two estimates. Give the contrasts by position.")
        if unknown := [name for name in dict(row) if name not in labels]:
            raise ValueError(f"No estimate is called {listing(unknown)}. See names(coef(x)).")
        return {labels[name]: value for name, value in row.items()}

    if isinstance(given, pd.DataFrame):
        return {name: relabelled(row) for name, row in given.iterrows()}
    if isinstance(given, dict) and all(isinstance(v, dict | pd.Series) for v in given.values()):
        return {name: relabelled(row) for name, row in given.items()}
    return relabelled(given) if isinstance(given, dict | pd.Series) else given


def fit(method: Any, X: Any, y: Any, options: Options, screen: bool) -> Any:
    """Each option goes to `fit` if that names it, and otherwise to the estimator."""
    by_name = method is None or isinstance(method, str)
    home, options = _names.estimator_class(method) if by_name else type(method), dict(options)
    if not hasattr(home, "quantify") or hasattr(method, "classes_"):
        raise ValueError("method must be a name from list_methods(), or a component().")
    of_fit = {
        name
        for kind in home.__mro__
        if "fit" in vars(kind)
        for name in inspect.signature(vars(kind)["fit"]).parameters
    } | TrainingDesign.__annotations__.keys()
    fitting = {name: options.pop(name) for name in list(options) if name in of_fit}
    covariates = options.pop("covariates", None)
    own = {} if by_name else method.get_params(deep=False)
    model = _construct(home, [], own | options)
    return fit_frame(model, X, y, screen, covariates if "by" in of_fit else None, **fitting)


def quantify_network(method: Any, graph: Any, y: Any, options: Options) -> Result:
    options = dict(options)
    home = _names.estimator_class(method)
    if "graph" not in inspect.signature(home.fit).parameters:
        raise ValueError(f"{home.__name__} is no method for networks.")
    of_quantify = inspect.signature(home.quantify).parameters
    asked = {name: options.pop(name) for name in list(options) if name in of_quantify}
    return _construct(home, [], options).fit(graph, y).quantify(**asked)


# A stored model with no file format keeps its call to one of these, so their arguments are fixed.
ENTRIES: dict[str, Callable[..., Any]] = {
    "call": call,
    "member": member,
    "fit": fit,
    "quantify_network": quantify_network,
    "restore": _models.restore,
    "held_out": _models.held_out,
    "add_warnings": add_warnings,
    "predicted_shares": _terms.predicted_shares,
    "catalogue": _names.catalogue,
    "describe": _names.describe,
}
