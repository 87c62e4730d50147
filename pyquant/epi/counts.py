"""Class shares from a confusion matrix and counts of the predicted classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Floats
from pyquant.data.checks import check_choice, listing
from pyquant.design.labelled import Labelled
from pyquant.design.stratified import StratifiedDesign
from pyquant.errors import keep_warnings
from pyquant.methods.base import Quantifier
from pyquant.methods.bayesian import BayesianCC
from pyquant.methods.counting import ACC
from pyquant.results.result import Result

KNOWN_ROWS = 1e10  # a known rate stands in as this many labelled rows
MAX_TESTED = 1e11
NAMED = (dict, pd.Series, pd.DataFrame)


def correct_counts(
    confusion: Any,
    predicted: Any,
    *,
    truth: str,
    known: bool = False,
    method: str = "ACC",
    **options: Any,
) -> Result:
    """The shares of K classes, from a confusion matrix and counts of the predicted classes.

    Parameters
    ----------
    confusion : square array or frame
        Counts of labelled rows. A frame's index and columns name the classes.
    predicted : sequence, series or dict; or a frame or matrix with a row for each group
        How many target rows were predicted as each class. Names are matched, and a class that is
        not named has none.
    truth : "rows" or "columns"
        Which way the true classes run. scikit-learn has them in rows, R's caret in columns.
    known : bool
        The matrix holds rates that are known without error, and sum to one in each true class.
    method : "ACC" or "BayesianCC"
        How the counts are corrected.
    **options
        Passed to the method.

    Returns
    -------
    Result
        The corrected shares.

    References
    ----------
    Gart and Buck (1966). Comparison of a screening test and a reference test in epidemiologic
    studies II. American Journal of Epidemiology 83(3).

    Examples
    --------
    >>> import pyquant as pq
    >>> result = pq.epi.correct_counts([[90, 10], [20, 80]], [620, 380], truth="rows")
    >>> result.params.round(2).tolist()
    [0.6, 0.4]
    """
    check_choice("truth", truth, ("rows", "columns"))
    check_choice("known", known, (True, False))
    check_choice("method", method, ("ACC", "BayesianCC"))
    table = _read_confusion(confusion, truth, known)
    groups, counts = _read_predicted(predicted, table.index)
    if isinstance(confusion, pd.DataFrame) and not isinstance(predicted, NAMED):
        _require_one_order(confusion)
    model = (ACC if method == "ACC" else BayesianCC)("precomputed").set_params(**options)
    cells = table.to_numpy() * (KNOWN_ROWS if known else 1)
    result = quantify_counts(model, table.index, cells, counts, groups)
    if not known:
        return result
    uncertainty = replace(result.uncertainty, sources=result.uncertainty.sources[:1])
    note = "The error rates are taken as known."
    return replace(result, uncertainty=uncertainty, n_training=0, notes=(*result.notes, note))


def _as_numbers(name: str, table: pd.DataFrame, whole: bool, advice: str = "") -> pd.DataFrame:
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)
    good = (numbers >= 0) & (numbers <= MAX_TESTED) & ((numbers % 1 == 0) | (not whole))
    if not good.all(axis=None):
        raise ValueError(
            f"{name} must hold {'counts' if whole else 'rates'}, but it has "
            f"{listing(table.to_numpy()[~good.to_numpy()], 3)}. {advice}".strip()
        )
    return numbers


def _read_confusion(confusion: Any, truth: str, known: bool) -> pd.DataFrame:
    if np.ndim(confusion) != 2 or len(confusion) < 2:
        raise ValueError("confusion must be a matrix of at least two classes.")
    table = pd.DataFrame(confusion)
    if isinstance(table.index, pd.RangeIndex) and table.shape[0] == table.shape[1]:
        numbered = set(table.columns) == set(table.index)
        table = table if numbered else table.set_axis(table.columns)  # R's frames lose row names
    table = table if truth == "rows" else table.T
    if not (table.index.is_unique and table.columns.is_unique):
        raise ValueError("confusion names a class twice.")
    if len(odd := table.columns.difference(table.index)):
        raise ValueError(
            f"confusion has predicted classes that are no true class: {listing(odd)}. "
            "`correct_causes` takes such outcomes."
        )
    table = table.reindex(columns=table.index, fill_value=0)
    table = _as_numbers("confusion", table, not known, "Known rates need known=True." * (not known))
    if len(table) > 2 and (table.iloc[-1] == table.iloc[:-1].sum()).all():
        raise ValueError(
            f"In confusion, class {listing(table.index[-1:])} is the sum of the others. Leave out "
            "the totals."
        )
    totals = table.sum(axis=1)
    if (totals == 0).any():
        raise ValueError(f"confusion has no row of true class {listing(table.index[totals == 0])}.")
    if known and len(odd := table.index[abs(totals - 1) > 0.02]):
        raise ValueError(
            f"The rates of true class {listing(odd)} do not sum to 1. Is truth={truth!r} right?"
        )
    return table.div(totals, axis=0) if known else table


def _require_one_order(confusion: pd.DataFrame) -> None:
    rows, columns = confusion.index.tolist(), confusion.columns.tolist()
    if set(rows) == set(columns) and rows != columns:
        raise ValueError(
            "The rows and columns of confusion have the classes in different orders, so predicted "
            "must name them: pass a dict or a Series."
        )


def _read_predicted(predicted: Any, classes: pd.Index) -> tuple[pd.Index | None, Floats]:
    grouped = np.ndim(predicted) == 2
    table = pd.DataFrame(predicted) if grouped else as_series("predicted", predicted).to_frame().T
    if isinstance(predicted, NAMED):
        if len(odd := table.columns.difference(classes, sort=False)):
            raise ValueError(
                f"predicted has {listing(odd)}, but the classes are {listing(classes)}."
            )
        table = table.reindex(columns=classes, fill_value=0)
    elif table.shape[1] != len(classes):
        raise ValueError(f"predicted has {table.shape[1]} counts for {len(classes)} classes.")
    if not table.index.is_unique:
        raise ValueError("predicted names a group twice.")
    return table.index if grouped else None, _as_numbers("predicted", table, True).to_numpy()


def quantify_counts(
    model: Quantifier, classes: pd.Index, confusion: Floats, counts: Floats, groups: pd.Index | None
) -> Result:
    """Fit and apply a method for precomputed labels, with a row for each cell of the tables."""
    labels, (true, predicted) = (
        classes.to_numpy(),
        np.divmod(np.flatnonzero(confusion), len(classes)),
    )
    cells = confusion[true, predicted]
    with keep_warnings() as raised:
        model.fit_labelled(
            Labelled(labels[predicted], true, labels, StratifiedDesign(cells, cells))
        )
        result = model.quantify(
            np.tile(labels, len(counts)),
            freq_weights=counts.ravel(),
            by=None if groups is None else group_columns(groups, len(labels)),
            diagnose=False,
        )
    return replace(result, n_training=confusion.sum(), warnings=tuple(raised), training_shares=None)


def group_columns(groups: pd.Index, repeats: int) -> pd.DataFrame:
    """Categorical, so that a result keeps the order in which the groups were given."""
    frame = groups.repeat(repeats).to_frame(index=False)
    frame.columns = [name or "group" + "_" * level for level, name in enumerate(groups.names)]
    return frame.apply(lambda column: pd.Categorical(column, column.unique()))


def as_series(name: str, values: Any) -> pd.Series:
    if np.ndim(values) > 1 or np.size(values) == 0:
        raise ValueError(f"{name} must be a count, or a sequence of counts.")
    return pd.Series(values)
