"""Functions of a contingency table (tp, fp, fn, tn), whose cells may be arrays."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Measure: TypeAlias = Callable[[Any, Any, Any, Any], Any]
TINY = 1e-300  # makes 0/0 zero


def evaluate(measure: Measure, *table: Any) -> Any:
    """At arrays of tables, even if the measure was written for single numbers."""
    with np.errstate(all="ignore"):
        try:
            return measure(*table)
        except (TypeError, ValueError):
            # As NumPy's floats, so that dividing by zero gives NaN or infinity.
            each = np.vectorize(lambda *cells: measure(*map(np.float64, cells)), otypes=[float])
            return each(*table)


def recall(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return tp / (tp + fn)


def precision(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return tp / (tp + fp + TINY)


def f1(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return 2 * tp / (2 * tp + fp + fn)


def accuracy(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return (tp + tn) / (tp + fp + fn + tn)


def balanced_accuracy(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return (tp / (tp + fn) + tn / (tn + fp)) / 2


def nas(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    """The normalised absolute score."""
    return 1 - abs(fp - fn) / np.maximum(tp + fn, tn + fp)


def nss(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    """The normalised squared score."""
    return 1 - ((fp - fn) / np.maximum(tp + fn, tn + fp)) ** 2


def q_measure(classification: Any, quantification: Any, beta: float) -> Any:
    """The weighted harmonic mean of the two scores (Barranquero et al. 2015)."""
    both = classification * quantification
    return (1 + beta**2) * both / (beta**2 * classification + quantification + TINY)


def kld(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    """Of the predicted shares from the true ones, with half a row added to each count."""
    positives, negatives = tp + fn + 0.5, tn + fp + 0.5
    return (
        positives * np.log(positives / (tp + fp + 0.5))
        + negatives * np.log(negatives / (tn + fn + 0.5))
    ) / (positives + negatives)


def nkld(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    """2e^KLD/(1 + e^KLD) − 1."""
    return np.tanh(kld(tp, fp, fn, tn) / 2)


def ae(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return abs(fp - fn) / (tp + fp + fn + tn)


def rae(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return abs(fp - fn) * (1 / (tp + fn + 0.5) + 1 / (tn + fp + 0.5)) / 2


CLASSIFICATION: dict[str, Measure] = {
    "recall": recall,
    "precision": precision,
    "f1": f1,
    "accuracy": accuracy,
    "balanced-accuracy": balanced_accuracy,
}
QUANTIFICATION: dict[str, Measure] = {"nas": nas, "nss": nss}
