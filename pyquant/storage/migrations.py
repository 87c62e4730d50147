"""Records of earlier formats, rewritten as they are read. Nothing else knows those formats."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from scipy import sparse

from pyquant.design.covariance import Covariance

Parts = dict[str, Any]


def _converted(convert: Callable[[Any], Any], *names: str) -> Callable[[Parts], Parts]:
    return lambda parts: parts | {n: convert(parts[n]) for n in names if parts.get(n) is not None}


def _logistic(parts: Parts) -> Parts:
    value = parts.pop("C")  # scikit-learn 1.10 left the word "deprecated" in place of its 1
    return parts | {"inverse_penalty": 1.0 if isinstance(value, str) else value}


def _group_spread(parts: Parts) -> Parts:
    count = parts["n_groups"]
    effect = 26 * parts["variance"]  # gives a middling classifier intervals about as wide
    return {"n_groups": count, "count": count, "effect": effect, "mean_error": parts["mean_error"]}


def _fit(parts: Parts) -> Parts:
    """`Auto`'s scorer now reads the features through the model's own test of label shift."""
    if type(parts.get("scorer")).__name__ == "AutoScorer" and parts["shift_check"]:
        parts["scorer"] = replace(parts["scorer"], check=parts["shift_check"].features)
    return parts


# For each version: the fields of its records that the next has no use for, and does not read.
UNUSED = {1: {"auto": ("probe", "probes_features")}}
# For each version: what takes a record of that version, by its type, to the next.
STEPS: dict[int, dict[str, Callable[[Parts], Parts]]] = {
    1: {
        "fit": _fit,
        "group_spread": _group_spread,
        "logistic": _logistic,
        "uncertainty": _converted(Covariance.of, "covariance", "target_covariance"),
        "contrast_intervals": _converted(sparse.csr_array, "matrix"),
        "ratio_intervals": _converted(sparse.csr_array, "top", "bottom"),
    },
}


def unused_fields(kind: str, version: int) -> set[str]:
    return {n for since, own in UNUSED.items() if since >= version for n in own.get(kind, ())}


def migrate(kind: str, parts: Parts, version: int) -> Parts:
    for since, steps in STEPS.items():
        if since >= version and kind in steps:
            parts = steps[kind](parts)
    return parts
