"""The arguments of `fit`, checked, as the observations that can be learnt from."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypedDict

import numpy as np
import pandas as pd

from pyquant._typing import Array, Ints, Table
from pyquant.data import copies
from pyquant.data.blanks import blank_rows
from pyquant.data.checks import as_column, as_weights
from pyquant.data.record_columns import without_record_columns
from pyquant.data.spelling import as_names, find_columns
from pyquant.data.tables import as_table, column_or_values, take_rows
from pyquant.data.totals import refuse_row_of_sums
from pyquant.design.base import Design
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.survey_design import design_for
from pyquant.design.training_design import design_of_kept, for_training
from pyquant.errors import DataWarning, warn
from pyquant.limits import MAX_REPEATED_ROWS

DESIGN_ROLES = ("groups", "strata", "clusters")


@dataclass(frozen=True)
class Reading:
    """How a model reads its rows, which decides what may be left out of them.

    `columns` is what the model makes of a frame: "any" if pyquant encodes it, "numbers" if a
    user's estimator does, and "fixed" if every column has a set meaning. `scores` is whether they
    are another model's outputs. `by_position` is whether `cv` refers to the rows as they stand.
    `linear` is whether the user's model is one, and so cannot remember a row.
    """

    columns: str = "any"
    scores: bool = False
    by_position: bool = False
    linear: bool = False


class TrainingDesign(TypedDict, total=False):
    """The survey arguments of `Quantifier.fit`, for whatever passes them on."""

    freq_weights: Any
    strata: Any
    clusters: Any
    design: Any


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """`columns` holds the per-row arguments by role; `positions` are rows of the user's table.

    `drawn` is the design of the rows, where the columns do not say it all, and `survey_columns`
    are those that it reads.
    """

    X: Table
    columns: dict[str, pd.Series]
    positions: Ints
    drawn: Design | None = None
    survey_columns: tuple[Any, ...] = ()

    @classmethod
    def read(cls, X: Any, given: dict[str, Any], prefix: str = "") -> Self:
        """A column that an argument names is no feature."""
        X = as_table(X, f"{prefix}X")
        if unknown := given.keys() - {
            "y",
            "sample_weight",
            "groups",
            *TrainingDesign.__annotations__,
        }:
            raise TypeError(f"fit() got an unexpected keyword argument {min(unknown)!r}")
        if given["y"] is None:
            raise ValueError(f"{prefix}y is missing: a quantifier is fitted on labelled rows.")
        values = {
            role: column_or_values(X, own, role) for role, own in given.items() if own is not None
        }
        survey, drawn = values.pop("design", None), None
        if survey is not None:
            others = {role: values.get(role) for role in ("sample_weight", "strata", "clusters")}
            drawn = design_for(X, survey, **others)
            values["sample_weight"] = drawn.weights
            values |= {} if drawn.clusters is None else {"clusters": drawn.clusters}
            values |= {} if drawn.strata is None else {"strata": drawn.strata}
        if named := [own for own in given.values() if isinstance(own, str)]:
            X = as_table(X.drop(columns=named), f"{prefix}X")
        columns = {role: as_column(prefix + role, own, X.shape[0]) for role, own in values.items()}
        refuse_row_of_sums(X, columns.get("freq_weights", columns.get("sample_weight")))
        return cls(X, columns, np.arange(X.shape[0]), drawn, tuple(getattr(survey, "columns", ())))

    def with_features(self, reading: Reading, features: Any) -> Self:
        """Only `features`; or if that is None, all but the record's columns."""
        if features is not None:
            if not isinstance(self.X, pd.DataFrame):
                raise ValueError("features names columns, so X must be a data frame.")
            return replace(self, X=self.X[find_columns(self.X.columns, as_names(features), "X")])
        if not isinstance(self.X, pd.DataFrame):
            return self
        X = self.X
        if self.survey_columns:
            X = as_table(X.drop(columns=list(self.survey_columns), errors="ignore"))
        if reading.columns != "fixed":
            X = without_record_columns(X, self.columns["y"], reading.columns == "any")
        return replace(self, X=X)

    def observed(self, reading: Reading) -> Self:
        """With counts expanded, blank and weightless rows gone, and copies as one heavier row."""
        n_rows, columns = len(self.positions), self.columns
        repeats, weights = np.ones(n_rows), np.ones(n_rows)
        if "freq_weights" in columns:
            repeats = as_weights("freq_weights", columns["freq_weights"], n_rows, counts=True)
            if repeats.sum() > MAX_REPEATED_ROWS:
                raise ValueError(
                    f"freq_weights add up to {repeats.sum():,.0f} training rows; "
                    f"the limit is {MAX_REPEATED_ROWS:,}."
                )
        if "sample_weight" in columns:
            weights = as_weights("sample_weight", columns["sample_weight"], n_rows)
        blank = None if reading.scores or reading.by_position else blank_rows(self.X)
        if blank is not None and not blank.all():
            warn(
                f"{blank.sum():,} blank training row(s) are left out.",
                DataWarning,
            )
            repeats = repeats * ~blank
        rows = np.repeat(np.arange(n_rows), (repeats * (weights > 0)).astype(np.int64))
        if not len(rows):
            raise ValueError("Every training row has a weight or a count of zero.")
        units = np.arange(len(rows)) if reading.by_position else self._units(rows, reading)
        kept, totals = (
            rows[np.unique(units, return_index=True)[1]],
            np.bincount(units, weights[rows] / weights.max()),
        )
        if np.array_equal(kept, np.arange(n_rows)) and len(rows) == n_rows:
            return self
        if len(kept) < np.count_nonzero(repeats * weights):
            warn(
                f"{len(rows) - len(kept):,} of {len(rows):,} training rows copy others, as "
                "after oversampling. Each row and its copies count as one row, with their weight.",
                DataWarning,
            )
        columns = {role: own.iloc[kept] for role, own in columns.items() if role != "freq_weights"}
        columns["sample_weight"] = pd.Series(totals)
        drawn = self._drawn(np.unique(rows), kept)
        return type(self)(take_rows(self.X, kept), columns, self.positions[kept], drawn)

    def _drawn(self, observed: Ints, kept: Ints) -> Design | None:
        """Units that lose their rows stay in the design. Copies that are merged do not."""
        survey = [self.columns.get(role) for role in ("freq_weights", "strata", "clusters")]
        if self.drawn is not None:
            design = self.drawn.domain(observed)
        elif len(observed) < len(self.positions) and any(own is not None for own in survey[1:]):
            design = design_of_kept(len(self.positions), observed, *survey)
        else:
            return None
        return design.take(np.searchsorted(observed, kept))

    def _units(self, rows: Ints, reading: Reading) -> Ints:
        roles = ["y", *(role for role in DESIGN_ROLES if role in self.columns)]
        labels, *keys = (pd.factorize(self.columns[role])[0][rows] for role in roles)
        if self.columns["y"].dtype.kind == "f" and labels.max() > len(rows) / 20 > 5:  # an outcome
            labels, keys = 0 * labels, [labels, *keys]
        # Rounded scores tie within a class more often than anything else in them can show.
        rounded = reading.scores or self.X.shape[1:] == (1,)
        least = 10 * copies.LEAST_COPIES if rounded or reading.linear else copies.LEAST_COPIES
        return copies.observations(self.X, rows, pd.factorize(labels)[0], keys, least)

    @property
    def groups(self) -> Array | None:
        return self.columns["groups"].to_numpy() if "groups" in self.columns else None

    def design(self) -> Design:
        if self.drawn is not None:
            return for_training(self.drawn, self.columns["sample_weight"].to_numpy(dtype=float))
        return StratifiedDesign.build(
            len(self.positions),
            self.columns.get("sample_weight"),
            strata=self.columns.get("strata"),
            clusters=self.columns.get("clusters"),
            weights_name="sample_weight",
        )
