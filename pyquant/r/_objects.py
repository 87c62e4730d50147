"""Whatever pyquant returns, as nodes. Results become lists that R can print on its own."""

import dataclasses
import datetime
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from pyquant import __version__
from pyquant.audit.result import AuditResult
from pyquant.data.checks import from_polars
from pyquant.inference.diagnostics import Diagnostics
from pyquant.r import _to_r
from pyquant.r._nodes import NULL, Node, record, sequence, texts, with_class
from pyquant.r._terms import shown_index, unquoted
from pyquant.results.hypotheses import JointTest
from pyquant.results.result import Result

SCALARS = (str, int, float, np.generic, datetime.date, datetime.timedelta)
Fallback = Callable[[Any], Node]


def refuse(value: Any) -> Node:
    raise ValueError(f"A value of type {type(value).__name__} has no counterpart in R.")


def to_node(value: Any, fallback: Fallback = refuse) -> Node:
    value = from_polars(value)
    if value is None:
        return NULL
    if isinstance(value, pd.DataFrame):
        return _to_r.frame(value)
    if isinstance(value, pd.Series):
        return _to_r.series(value)
    if isinstance(value, np.ndarray):
        return _to_r.array(value)
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return _to_r.column(value)
    if isinstance(value, SCALARS):
        return _to_r.column([value])
    if isinstance(value, Warning):
        return texts([str(value)])
    if isinstance(value, Mapping):
        return record({_to_r.spell(key): to_node(item, fallback) for key, item in value.items()})
    if isinstance(value, list | tuple | range | Iterator):
        return _items(list(value), fallback)
    if isinstance(value, Result):
        return _result(value)
    if isinstance(value, JointTest):
        return _test(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type | BaseEstimator):
        return _dataclass(value, fallback)
    return fallback(value)


def _items(items: list[Any], fallback: Fallback) -> Node:
    present = [item for item in items if item is not None]
    plain = present and all(isinstance(item, SCALARS) for item in present)
    if plain and len({isinstance(item, str) for item in present}) == 1:
        return _to_r.column(np.array(items, dtype=object))
    return sequence(to_node(item, fallback) for item in items)


def _dataclass(value: Any, fallback: Fallback) -> Node:
    public = [field.name for field in dataclasses.fields(value) if not field.name.startswith("_")]
    fields = {name: to_node(getattr(value, name), fallback) for name in public}
    if not isinstance(value, Diagnostics):
        return record(fields)
    more = {"rejected": to_node(value.rejected), "text": texts(value.lines())}
    return with_class(record(fields | more), "pyquant_diagnostics")


def _result(result: Result) -> Node:
    """What users keep with saveRDS, so fields may be added but never changed."""
    index, table = shown_index(result), result.summary_frame()
    if index.names[-1] == "term":
        table["term"] = index.get_level_values("term")
    for name in table.columns[: index.nlevels]:
        if isinstance(table[name].dtype, pd.CategoricalDtype):
            table[name] = table[name].cat.remove_unused_categories()
        elif pd.api.types.infer_dtype(table[name]) in ("string", "mixed", "mixed-integer"):
            labels = table[name].map(_to_r.spell)
            table[name] = pd.Categorical(labels, labels.unique())
    described = ["quantity", "method", "cov_type", "estimand", "nobs", "n_training", "diagnostics"]
    described += ["effective_labels"] * isinstance(result, AuditResult)
    own = [
        name
        for name in dir(type(result))
        if isinstance(getattr(type(result), name), property)
        and not (name.startswith("_") or hasattr(Result, name))
    ]
    fields = {
        "table": _to_r.frame(table),
        "labels": texts(map(str, table.columns[: index.nlevels])),
        "coefficients": _to_r.series(result.params.set_axis(list(map(_to_r.spell, index)))),
        "vcov": _to_r.array(result.cov_params().to_numpy(), index, index),
        **{name: to_node(getattr(result, name)) for name in (*described, *own)},
        "beside": _to_r.frame(_beside(result)) if isinstance(result, AuditResult) else NULL,
        "notes": texts(map(unquoted, result.summary().notes)),
        "warnings": texts(str(warning) for warning in result.warnings),
        "version": texts([__version__]),
        "state": texts([result.to_json()]),
    }
    return with_class(record(fields), "pyquant_result")


def _beside(audit: AuditResult) -> pd.DataFrame:
    """The columns that the summary adds to the estimates."""
    counts, rates = audit.side_by_side().reset_index(drop=True), audit.accuracy()
    shown = counts[["labels_alone"]].copy()
    if len(rates := rates[rates.measure == "accuracy"]):
        best = rates.model.iloc[rates.estimate.argmax()]
        shown.insert(0, "model_count", counts[f"count ({best})"])
    return shown


def _test(test: JointTest) -> Node:
    fields = {
        "method": f"Wald test that {test.hypothesis}",
        "data.name": "the estimates",
        "statistic": pd.Series({"F": test.statistic}),
        "parameter": pd.Series({"num df": test.df, "denom df": test.df_denominator}, dtype=float),
        "p.value": test.pvalue,
    }
    return with_class(to_node(fields), "htest")
