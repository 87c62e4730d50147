"""League tables and paired tests, from the frame that `evaluate` returns."""

import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from pyquant._typing import Floats
from pyquant.data.checks import from_polars, listing
from pyquant.evaluation.metrics import as_metric

BASELINE = "training shares"
KEYS = ("method", "split", "sample")
INTERVAL_COLUMNS = ("coverage", "width", "interval_score")
CLASS_COLUMNS = ("class", "training", "true", "estimate", "conf_low", "conf_high")
RESERVED = (
    *(*KEYS, "group", "size", "shift", *INTERVAL_COLUMNS, "test_ratio", "failure"),
    *(*CLASS_COLUMNS, "std_error", "p_value"),
)
TIED = 1e-12  # a smaller mean difference is rounding


def by_sample(results: Any, metric: str | None) -> tuple[pd.DataFrame, str]:
    """A row for each method and sample, and the metric's column: by default the first."""
    results = from_polars(results)
    if not isinstance(results, pd.DataFrame) or not {*KEYS, "failure"} <= {*results.columns}:
        raise ValueError("results must be the frame that evaluate returns.")
    metrics = [name for name in results.columns if name not in RESERVED]
    if metric is None and metrics:
        metric = metrics[0]
    if metric is None or metric not in metrics:
        raise ValueError(f"The results have no metric {metric!r}. They have {listing(metrics)}.")
    if results.duplicated([*KEYS, *{"class"} & {*results.columns}]).any():
        raise ValueError("The results hold a method twice on one sample. Give each its own name.")
    frame = results.drop_duplicates(list(KEYS)).drop(columns=list(CLASS_COLUMNS), errors="ignore")
    return frame.assign(failure=frame["failure"].fillna("")), metric


@dataclass(frozen=True, eq=False)
class Errors:
    """One metric, with a column for each method and a row for each independent unit.

    Samples of one split share a fitted model and a pool of rows, so with several splits the unit
    is the split, weighted by its samples. Splits share training rows, which the variance allows
    for as the corrected resampled t test does: it is s²(1/J + test rows/training rows).
    """

    units: pd.DataFrame
    weights: Floats
    overlap: float

    @classmethod
    def of(cls, frame: pd.DataFrame, metric: str) -> Self:
        """Methods that failed anywhere are left out, as their samples are not the others'."""
        table = frame.pivot(index=["split", "sample"], columns="method", values=metric)
        table = table[frame["method"].unique()].dropna(axis=1)
        splits = table.groupby(level="split")
        if splits.ngroups == 1:
            return cls(table, np.full(len(table), 1 / len(table)), 0.0)
        ratio = frame.groupby("split")["test_ratio"].first().mean()
        return cls(splits.mean(), splits.size().to_numpy() / len(table), ratio)

    def mean(self, values: pd.Series) -> tuple[float, float]:
        """The mean of a value for each unit, and its standard error."""
        mean, count = float(self.weights @ values), len(values)
        if count < 2:
            return mean, np.nan
        variance = ((self.weights * (values - mean)) ** 2).sum() * count / (count - 1)
        return mean, float(np.sqrt(variance * (1 + count * self.overlap)))

    def test(self, first: str, second: str) -> tuple[float, float, float]:
        """The difference, its standard error, and the one-sided p-value of its being above 0."""
        difference, error = self.mean(self.units[first] - self.units[second])
        if np.isnan(error):
            return difference, error, np.nan
        t = 0.0 if abs(difference) < TIED else difference / max(error, TIED**2)
        return difference, error, float(stats.t.sf(t, len(self.units) - 1))


def league_table(
    results: Any, metric: str | None = None, *, greater_is_better: bool | None = None
) -> pd.DataFrame:
    """A row for each method, the best first by `metric`, which defaults to the first.

    The columns are `method`, the mean of `metric`, its `std_error`, `p_value`, the means of the
    other metrics and of `coverage`, `width` and `interval_score`, and `failure`.

    `p_value` tests that the method is in truth the best: it is the least one-sided p-value of
    being worse than another, times the number of others. Those above 0.05 form a set that holds
    the best method 95% of the time. With one split it describes only that split.

    Parameters
    ----------
    results : DataFrame
        What `evaluate` returns.
    metric : str or None
        The column to rank by.
    greater_is_better : bool or None
        For a metric of your own.

    Returns
    -------
    DataFrame
        The methods in order.
    """
    frame, metric = by_sample(results, metric)
    if greater_is_better is None:
        greater_is_better = _is_score(metric)
    errors, methods = Errors.of(frame, metric), frame.groupby("method", sort=False)
    others = [
        n for n in frame.columns if n != metric and (n not in RESERVED or n in INTERVAL_COLUMNS)
    ]
    table = methods[[metric, *others]].mean()
    table.loc[~table.index.isin(errors.units.columns)] = np.nan
    standard_errors, p_values = {}, {}
    for name in errors.units:
        standard_errors[name] = errors.mean(errors.units[name])[1]
        pairs = [(name, rival) for rival in errors.units if rival != name]
        worse = [errors.test(*(pair[::-1] if greater_is_better else pair))[2] for pair in pairs]
        p_values[name] = np.minimum(len(worse) * np.min(worse), 1) if worse else np.nan
    table.insert(1, "std_error", pd.Series(standard_errors, dtype=float))
    table.insert(2, "p_value", pd.Series(p_values, dtype=float))
    table["failure"] = methods["failure"].agg(lambda texts: next(filter(None, texts), ""))
    table = table.sort_values(metric, ascending=not greater_is_better, kind="stable")
    table.loc[table.index[:1][table["p_value"].notna()[:1]], "p_value"] = 1.0
    return table.reset_index()


def _is_score(metric: str) -> bool:
    try:
        return as_metric(metric).greater_is_better
    except ValueError:
        return False


def paired_tests(results: Any, metric: str | None = None) -> pd.DataFrame:
    """Every pair of methods, on the same samples.

    The columns are `method`, `other`, the `difference` of their means, its `std_error`, the
    two-sided `p_value` of a t test, and `p_holm`, which is adjusted for the number of pairs.

    Parameters
    ----------
    results : DataFrame
        What `evaluate` returns.
    metric : str or None
        The column to compare.

    Returns
    -------
    DataFrame
        The test of each pair.
    """
    from statsmodels.stats.multitest import multipletests

    errors = Errors.of(*by_sample(results, metric))
    rows = []
    for pair in itertools.combinations(errors.units, 2):
        difference, error, above = errors.test(*pair)
        rows.append((*pair, difference, error, 2 * np.minimum(above, errors.test(*pair[::-1])[2])))
    if not rows:
        raise ValueError("Paired tests need two methods that did not fail.")
    table = pd.DataFrame(rows, columns=["method", "other", "difference", "std_error", "p_value"])
    return table.assign(p_holm=multipletests(table["p_value"], method="holm")[1])
