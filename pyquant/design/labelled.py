"""A checked set of labelled rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints, Matrix, Table
from pyquant.data.checks import listing
from pyquant.data.labels import encode_labels, match_labels
from pyquant.data.spelling import merge_spellings
from pyquant.data.tables import as_table, take_rows
from pyquant.design.base import Design
from pyquant.design.covariates import Covariates, named_columns
from pyquant.design.training import Reading, TrainingRows
from pyquant.errors import DataWarning, warn


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows (features, or a classifier's outputs) with their classes and sampling design.

    `labels` are positions in `classes`. Every class has a row, and every weight is positive.
    """

    X: Table
    labels: Ints
    classes: Array
    design: Design
    groups: Array | None = None
    positions: Ints | None = None  # in the user's table
    covariates: Covariates | None = None

    @classmethod
    def build(
        cls,
        X: Any,
        y: Any,
        reading: Reading | None = None,
        features: Any = None,
        by: Any = None,
        **roles: Any,
    ) -> Self:
        """Check a user's training arguments. `roles` are the other per-row arguments of `fit`."""
        X = as_table(X)
        reading, given = reading or Reading(), TrainingRows.read(X, {"y": y, **roles})
        if features is None and (named := named_columns(X, by)):
            given = replace(given, X=as_table(given.X.drop(columns=named, errors="ignore")))
        name = y if isinstance(y, str) else "y"
        given.columns["y"] = labels = merge_spellings(given.columns["y"], name)
        rows = given.with_features(reading, features).observed(reading)
        if rows.X is not given.X and not isinstance(labels.dtype, pd.CategoricalDtype):
            lost = labels[~labels.isin(rows.columns["y"])].unique()
            if len(lost):  # encode_labels reports those of a categorical
                warn(
                    f"Classes whose rows all have zero weight are left out: {listing(lost)}.",
                    DataWarning,
                )
        classes, codes = encode_labels(rows.columns["y"], name=name)
        covariates = Covariates.of(X, rows.positions, by)
        return cls(rows.X, codes, classes, rows.design(), rows.groups, rows.positions, covariates)

    @classmethod
    def held_out(
        cls, validation: Any, classes: Array, reading: Reading, by: Any = None, **training: Any
    ) -> Self:
        """From `(X, y)` or `(X, y, sample_weight)`, for known classes.

        `training` holds `fit`'s per-row arguments. A column that one names has that role here too.
        """
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise ValueError("validation must be (X, y) or (X, y, sample_weight).")
        X = as_table(validation[0], "The validation X")
        names = getattr(X, "columns", ())
        given = {
            role: own for role, own in training.items() if isinstance(own, str) and own in names
        }
        given |= dict(zip(("y", "sample_weight"), validation[1:], strict=False))
        rows = TrainingRows.read(X, given, "The validation ").observed(reading)
        labels = match_labels(rows.columns["y"], classes, "The validation y")
        named = named_columns(X, by)
        if by is not None and not named:
            raise ValueError("With a validation set, by must name columns that both tables have.")
        covariates = Covariates.of(X, rows.positions, by)
        whole = cls(rows.X, labels, classes, rows.design(), covariates=covariates)
        return whole.take(np.arange(len(labels)), "validation")

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def weights(self) -> Floats:
        """Sampling weights with a mean of one."""
        return self.design.weights / self.design.weights.mean()

    @cached_property
    def shares(self) -> Floats:
        totals = np.bincount(self.labels, self.design.weights, self.n_classes)
        return totals / totals.sum()

    @cached_property
    def within_class_weights(self) -> Floats:
        """Weights that sum to one in each class."""
        return self.design.weights / np.bincount(self.labels, self.design.weights)[self.labels]

    @cached_property
    def class_sizes(self) -> Floats:
        """Effective numbers of rows."""
        return self.design.effective_sizes(self.labels, self.n_classes)

    @cached_property
    def class_units(self) -> Floats:
        """As `class_sizes`, but at most the number of clusters in which each class occurs."""
        if self.design.clusters is None:
            return self.class_sizes
        pairs = np.unique(self.design.clusters * self.n_classes + self.labels)
        return np.minimum(self.class_sizes, np.bincount(pairs % self.n_classes))

    def class_means(self, features: Matrix) -> Floats:
        """Weighted means of shape (classes, width)."""
        return self.design.as_sample().class_means(features, self.labels, self.n_classes)[0]

    def with_rows(self, X: Table) -> Self:
        """The same labels and design for another description of the rows."""
        return replace(self, X=X)

    def anonymous(self) -> Self:
        """For a file. Groups may be patients, and only which rows belong together matters."""
        groups = None if self.groups is None else pd.factorize(self.groups, sort=True)[0]
        kept = self.covariates.anonymous() if self.covariates and self.covariates.declared else None
        return replace(self, groups=groups, positions=None, covariates=kept)

    def check_stored(self, n_classes: int) -> None:
        lengths = {len(self), len(self.design), len(self) if self.X is None else self.X.shape[0]}
        if len(lengths) > 1 or not np.array_equal(np.unique(self.labels), np.arange(n_classes)):
            raise ValueError("its validation rows do not fit together")

    def take(self, positions: Array, role: str = "selected") -> Self:
        labels = self.labels[positions]
        absent = self.classes[np.bincount(labels, minlength=self.n_classes) == 0]
        if len(absent):
            raise ValueError(f"The {role} rows have none of class {listing(absent)}.")
        groups = None if self.groups is None else self.groups[positions]
        X, design = take_rows(self.X, positions), self.design.take(positions).collapsed()
        origins = None if self.positions is None else self.positions[positions]
        covariates = self.covariates and self.covariates.take(positions)
        return type(self)(X, labels, self.classes, design, groups, origins, covariates)
