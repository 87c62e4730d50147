"""Each model's accuracy, recall and precision in the whole table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats
from pyquant.audit.estimator import Audit
from pyquant.inference.intervals import critical_values

TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Weighted rates among the labels, of shape (models, 1 + 2 × classes).

    The columns are the accuracy, each class's recall, and each class's precision. No answer counts
    as a wrong one. The intervals are Wilson's, with one over the effective number of labels in
    `steps`: for the lower end, and for the upper.
    """

    models: tuple[str, ...]
    rates: Floats
    errors: Floats
    steps: Floats
    df: float

    @classmethod
    def of(cls, audit: Audit, estimand: str) -> Self:
        rates, errors, *steps = _rates(audit, estimand)
        clustered = audit.table_design.clusters is not None
        df = audit.df(estimand) if clustered else np.inf
        return cls(tuple(audit.predicted), rates, errors, np.array(steps), float(df))

    def frame(self, classes: pd.Index, alpha: float) -> pd.DataFrame:
        k, reach = len(classes), critical_values(np.array(self.df), alpha) ** 2 * self.steps
        half = np.sqrt(reach * self.rates * (1 - self.rates) + reach**2 / 4)
        ends = (self.rates + reach / 2 + np.array([-1, 1])[:, None, None] * half) / (1 + reach)
        low, high = ends.clip(0, 1)
        columns = {
            "model": np.repeat(self.models, 1 + 2 * k),
            "measure": ["accuracy", *["recall"] * k, *["precision"] * k] * len(self.models),
            "class": pd.Series([None, *classes, *classes] * len(self.models), dtype=object),
        }
        numbers = {
            "estimate": self.rates,
            "std_error": self.errors,
            "conf_low": low,
            "conf_high": high,
        }
        return pd.DataFrame(columns | {name: own.ravel() for name, own in numbers.items()})


def _rates(audit: Audit, estimand: str) -> Floats:
    """The rates, their errors and the two steps, of shape (4, models, 1 + 2 × classes)."""
    k, n, counts = len(audit.classes), len(audit.codes), audit.draw.counts[audit.draw.rows]
    shape = (len(audit.predicted), 1 + 2 * k)
    if not audit.predicted:
        return np.zeros((4, *shape))
    said, weights = np.array(list(audit.predicted.values())), audit.label_weights * audit.expansions
    # A label counts in each model's accuracy, its class's recall and the answer's precision.
    places = np.array([0 * said, 0 * said + 1 + audit.codes, np.where(said < 0, -1, 1 + k + said)])
    measures, models, rows = np.nonzero(places >= 0)
    columns = models * shape[1] + places[measures, models, rows]
    right, size = said[models, rows] == audit.codes[rows], shape[0] * shape[1]

    def sums(values: Floats, factors: Any = 1) -> Floats:
        return np.bincount(columns, values[rows] * factors, size).astype(float).reshape(shape)

    totals = np.maximum(sums(weights), TINY)
    rates = np.minimum(sums(weights, right) / totals, 1)
    influence = (right - rates.ravel()[columns]) / totals.ravel()[columns]
    residuals = sparse.csr_array((influence, (rows, columns)), (n, size))
    nothing = sparse.csr_array((len(audit.predictions), size))
    variances = audit.covariance(nothing, residuals, estimand, 1).diagonal().reshape(shape)
    jumps = (weights - audit.label_weights * (estimand == "sample")) / counts
    plain, spread = sums(weights * jumps) / totals / totals, rates * (1 - rates)
    upper = np.where(spread > 1e-12, variances / np.maximum(spread, 1e-12), plain)
    # A class's missed rows lie among those with another answer, which may be seldom labelled.
    others = [own.sum() - sums(own)[:, 1 + k :] for own in (weights * jumps, weights)]
    lower = upper.copy()
    missed = (
        others[0]
        / np.maximum(others[1], 1e-9 * weights.sum())
        / np.maximum(totals[:, 1 : 1 + k], 1e-9)
    )
    lower[:, 1 : 1 + k] = np.maximum(upper[:, 1 : 1 + k], missed)
    return np.where(totals > TINY, [rates, np.sqrt(variances), lower, upper], np.nan)
