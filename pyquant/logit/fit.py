"""What both kinds of evidence start from, and what they give."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg

from pyquant._typing import Array, Floats, Ints
from pyquant.data.checks import listing
from pyquant.data.labels import match_labels
from pyquant.inference.diagnostics import Diagnostics
from pyquant.logit.formula import MAX_TERMS, Formula
from pyquant.wording import option

MAX_COEFFICIENTS = 2_000


@dataclass(frozen=True, eq=False)
class Regressors:
    """The covariates of every row. A row that lacks one is zero in `X`, and so has no say.

    Attributes
    ----------
    table : the covariates of the rows that are `used`.
    X : the model matrix times `rotation`, which makes its columns orthogonal and of like size.
    """

    formula: Formula
    table: pd.DataFrame
    used: Array
    X: Floats
    rotation: Floats
    names: list[str]

    @classmethod
    def of(cls, formula: Formula, table: pd.DataFrame, used: Array) -> Self:
        table = table[used].reset_index(drop=True)
        formula = formula.learn(table)
        if len(names := formula.layout(table).column_names) > MAX_TERMS:
            raise ValueError(f"The formula makes {len(names):,} terms; the limit is {MAX_TERMS:,}.")
        matrix = formula.matrix(table)
        if lost := dependent_terms(matrix, names):
            raise ValueError(
                f"The term {listing(lost)} is constant, or follows from the terms before it. Leave "
                "it out of the formula."
            )
        root = np.linalg.qr(matrix, mode="r") / np.sqrt(len(matrix))
        rotation, X = (
            linalg.solve_triangular(root, np.eye(len(root))),
            np.zeros((len(used), len(root))),
        )
        X[used] = matrix @ rotation
        return cls(formula, table, used, X, rotation, names)

    @property
    def matrix(self) -> Floats:
        """As the formula gives it, for the rows that are used."""
        return self.formula.matrix(self.table)

    def check_size(self, n_classes: int) -> None:
        if (count := len(self.names) * (n_classes - 1)) > MAX_COEFFICIENTS:
            raise ValueError(
                f"{len(self.names):,} terms for {n_classes:,} classes make {count:,} coefficients; "
                f"the limit is {MAX_COEFFICIENTS:,}."
            )


@dataclass(frozen=True, eq=False)
class Fit:
    """Coefficients of `Regressors.X`, with the first of `classes` as the reference.

    `training` is the part of their covariance that more labels would remove. `shifts` is how far
    they would move under the other assumption that the intervals allow for.
    """

    classes: Array
    coefficients: Floats
    covariance: Floats
    training: Floats
    df: float
    weights: Floats
    method: str
    nobs: float
    n_labels: float
    sources: tuple[str, ...]
    notes: tuple[str, ...]
    shifts: Floats | None = field(default=None, kw_only=True)
    diagnostics: Diagnostics | None = field(default=None, kw_only=True)


def dependent_terms(matrix: Floats, names: list[str]) -> list[str]:
    """Those whose columns lie in the span of the earlier ones."""
    scaled = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
    root = np.asarray(np.linalg.qr(scaled, mode="r"))
    basis, lost = np.empty((len(root), 0)), []
    for name, column in zip(names, root.T, strict=True):
        for _ in range(2):  # once more, for the rounding of the first time
            column = column - basis @ (basis.T @ column)
        if (length := np.linalg.norm(column)) < 1e-10:
            lost.append(name)
        else:
            basis = np.column_stack([basis, column / length])
    return lost


def reference_first(classes: Array, reference: Any) -> Ints:
    first = 0
    if reference is not None:
        first = match_labels([reference], classes, option("reference", reference))[0]
    return np.array([first, *np.delete(np.arange(len(classes)), first)])
