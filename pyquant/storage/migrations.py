"""Records of earlier formats, rewritten as they are read. Nothing else knows those formats."""

from collections.abc import Callable
from typing import Any

from scipy import sparse

from pyquant.design.covariance import Covariance

Parts = dict[str, Any]


def _converted(convert: Callable[[Any], Any], *names: str) -> Callable[[Parts], Parts]:
    return lambda parts: parts | {n: convert(parts[n]) for n in names if parts.get(n) is not None}


def _logistic(parts: Parts) -> Parts:
    value = parts.pop("C")  # scikit-learn 1.10 left the word "deprecated" in place of its 1
    return parts | {"inverse_penalty": 1.0 if isinstance(value, str) else value}


# For each version: what takes a record of that version, by its type, to the next.
STEPS: dict[int, dict[str, Callable[[Parts], Parts]]] = {
    1: {
        "logistic": _logistic,
        "uncertainty": _converted(Covariance.of, "covariance", "target_covariance"),
        "contrast_intervals": _converted(sparse.csr_array, "matrix"),
        "ratio_intervals": _converted(sparse.csr_array, "top", "bottom"),
    },
}


def migrate(kind: str, parts: Parts, version: int) -> Parts:
    for since, steps in STEPS.items():
        if since >= version and kind in steps:
            parts = steps[kind](parts)
    return parts
