"""Frames whose roles are already apart, as R sends them, read as `estimate` reads a table."""

from typing import Any

import pandas as pd

from pyquant.data.inputs import Inputs
from pyquant.data.record_columns import without_record_columns
from pyquant.errors import keep_warnings
from pyquant.io.sources import Source
from pyquant.scores.scorers import reading_of
from pyquant.workflow.training import TrainingColumns, read_features


def fit_frame(model: Any, X: Any, y: Any, screen: bool, covariates: Any, **fitting: Any) -> Any:
    """With `screen`, columns that describe the record are left out. Else each is a feature.

    `covariates` is None, or a frame of further columns by which a target may be grouped.
    """
    if not isinstance(X, pd.DataFrame):
        return model.fit(X, y, **fitting)
    with keep_warnings() as raised:
        if reading_of(model).columns != "fixed":
            columns = TrainingColumns(label="", features=None if screen else list(X.columns))
            X = read_features(Source.of(X, "data", None, []), columns, [])
            if isinstance(held_out := fitting.get("validation"), list | tuple) and held_out:
                rows = _selected(held_out[0], "validation", Inputs.of(X))
                fitting["validation"] = (rows, *held_out[1:])
        if not screen:
            fitting.setdefault("features", list(X.columns))
        if covariates is not None and "validation" not in fitting:
            whole, reading = X, reading_of(model).columns
            if "features" not in fitting and reading != "fixed":
                X = without_record_columns(X, y, reading == "any")
            fitting.setdefault("features", list(X.columns))
            X = pd.concat([whole, covariates.set_axis(X.index)], axis=1)
        model.fit(X, y, **fitting)
    model.warnings_ = tuple(raised)
    return model


def target_frame(model: Any, X: Any) -> Any:
    """The columns that `model` reads, with the values that they would have had in training."""
    if reading_of(model).columns == "fixed":
        return X
    return _selected(X, "newdata", getattr(model.fitted_, "inputs", None))


def _selected(X: Any, name: str, inputs: Inputs | None) -> Any:
    if inputs is None or inputs.single or not isinstance(X, pd.DataFrame):
        return X
    return Source.of(X, name, None, []).select(inputs)
