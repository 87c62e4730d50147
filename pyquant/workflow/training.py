"""The labelled table: from the roles of its columns to the arguments of `fit`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyquant.data.checks import listing
from pyquant.data.labels import encode_labels
from pyquant.data.record_columns import holds_dates, without_record_columns
from pyquant.data.spelling import as_names, positions_among
from pyquant.errors import DataWarning, mute_warnings, warn
from pyquant.io.sources import Names, Source, check_names
from pyquant.methods.base import Quantifier
from pyquant.scores.scorers import reading_of
from pyquant.workflow.surveys import numbered, with_training_design


@dataclass(frozen=True, kw_only=True)
class TrainingColumns:
    """The roles of the labelled table's columns, as `estimate` describes them."""

    label: str
    features: Names = None
    exclude: Names = None
    categorical: Names = None
    text: str | None = None
    scores: Names = None
    groups: str | None = None
    train_weights: str | None = None
    train_freq_weights: str | None = None
    train_strata: str | None = None
    train_clusters: str | None = None
    train_design: Any = None

    def names(self) -> list[Any]:
        given = vars(self) | {"train_design": getattr(self.train_design, "columns", None)}
        return [name for names in given.values() for name in as_names(names)]


def training_rows(
    train: Source,
    columns: TrainingColumns,
    drop_missing: bool,
    model: Quantifier,
    target_roles: list[Any],
    by: Names = None,
) -> tuple[pd.DataFrame | pd.Series, dict[str, Any]]:
    """X, and the other arguments of `fit`."""
    codes = ("label", "groups", "train_strata", "train_clusters")
    whole = train
    train, roles = numbered(whole).design(
        {role: getattr(columns, role) for role in codes},
        {role: getattr(columns, role) for role in ("train_weights", "train_freq_weights")},
        drop_missing,
        columns.categorical,
    )
    renamed = {"label": "y", "train_weights": "sample_weight"}
    fitting = {
        renamed.get(role, role.removeprefix("train_")): frame.iloc[:, 0]
        for role, frame in roles.items()
    }
    fitting = with_training_design(fitting, whole, train.frame.index.to_numpy(), columns)
    if shared := [name for name in as_names(by) if train.present([name])]:
        with mute_warnings():
            fitting["by"] = pd.DataFrame({name: train.names(name) for name in shared})
    with mute_warnings():  # the fit warns; here an error can name the column
        classes = encode_labels(fitting["y"], name=f"Column {columns.label!r}")[0]
    given = [role for role in ("features", "text", "scores") if getattr(columns, role) is not None]
    if len(given) > 1:
        raise ValueError(f"Give only one of {' and '.join(given)}: each names all that is read.")
    for role in given:
        check_names(role, getattr(columns, role), several=role != "text")
        if train.find(columns.label)[0] in train.find(getattr(columns, role)):
            raise ValueError(f"The label {columns.label!r} cannot also be among the {role}.")
    if columns.text is not None:
        return train.free_text(columns.text), fitting
    if columns.scores is not None:
        return _scores(train, as_names(columns.scores), classes, model), fitting
    taken = [*(name for frame in roles.values() for name in frame), *target_roles]
    taken += getattr(columns.train_design, "columns", [])
    X = read_features(train, columns, train.present(taken))
    reading = reading_of(model).columns
    if columns.features is None and reading != "fixed":
        X = without_record_columns(
            X, fitting["y"], reading == "any", train.find(columns.categorical)
        )
    return X, fitting | {"features": list(X.columns)}


def read_features(train: Source, columns: TrainingColumns, taken: list[Any]) -> pd.DataFrame:
    names = [name for name in train.frame.columns if name not in taken]
    if columns.features is not None:
        names = train.find(columns.features)
    excluded, categorical = train.find(columns.exclude), train.find(columns.categorical)

    def read(name: Any) -> pd.Series:
        if name in categorical:
            return train.categories(name)
        unwanted = columns.features is None and holds_dates(train.frame[name])
        return train.frame[name] if unwanted else train.values(name)

    X = pd.DataFrame({name: read(name) for name in names if name not in excluded})
    empty = X.columns[X.isna().all()]
    if len(empty) == X.shape[1]:
        raise ValueError(f"{train.name} has no column left to use as a feature.")
    if len(empty):
        warn(f"{train.name}: Columns with no values are left out: {listing(empty)}.", DataWarning)
    return X.drop(columns=empty)


def _scores(train: Source, names: list[Any], classes: Any, model: Quantifier) -> pd.DataFrame:
    if len(names) == 1 and getattr(model, "score_type", None) in (None, "label"):
        predicted = train.codes(names[0])
        counts = predicted.value_counts()
        known = counts[[at >= 0 for at in positions_among(classes.tolist(), counts.index.tolist())]]
        others = pd.to_numeric(counts.drop(known.index).index.astype(object), errors="coerce")
        if known.any() and not (others % 1 > 0).any():  # or they are probabilities, some 0 or 1
            return pd.DataFrame({names[0]: predicted})
    return pd.DataFrame({name: train.values(name) for name in names})
