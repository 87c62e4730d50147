"""Dividing labelled rows into those that fit and those that are scored."""

import copy
import warnings
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from pyquant._typing import Ints
from pyquant.data.checks import check_count, check_number, generator, listing
from pyquant.design.labelled import Labelled

Split = tuple[Ints, Ints]


def is_fraction(cv: Any) -> bool:
    return isinstance(cv, Real) and 0 < float(cv) < 1


def hold_out(data: Labelled, fraction: float, seed: int) -> Split:
    """Hold out a fraction of each class, or of the clusters."""
    check_number("cv", fraction, 0, 1, strict=True)
    rng, clusters = generator(seed), data.design.clusters
    unit_strata = data.labels if clusters is None else data.design.unit_strata
    chosen = np.zeros(len(unit_strata), dtype=bool)
    for stratum in range(unit_strata.max() + 1):
        units = rng.permutation(np.flatnonzero(unit_strata == stratum))
        chosen[units[: np.clip(round(fraction * len(units)), 1, len(units) - 1)]] = True
    rows = chosen if clusters is None else chosen[clusters]
    return np.flatnonzero(~rows), np.flatnonzero(rows)


def make_splits(cv: Any, data: Labelled, seed: int) -> list[Split]:
    """Folds that score no row twice, and leave at least two classes to train on."""
    splits = list_splits(cv, data, seed)
    if np.bincount(np.concatenate([scoring for _, scoring in splits])).max() > 1:
        raise ValueError("The test folds of cv overlap, which would count rows more than once.")
    for fitting, _ in splits:
        present = np.flatnonzero(np.bincount(data.labels[fitting]))
        if len(present) < 2:
            raise ValueError(
                f"A fold of cv is left with only class {listing(data.classes[present])} to train "
                "on. Each class needs at least two rows, in different folds."
            )
    return splits


def list_splits(cv: Any, data: Labelled, seed: int) -> list[Split]:
    """A fold count gives shuffled stratified folds that keep each cluster whole."""
    groups = data.design.clusters if data.groups is None else data.groups
    if isinstance(cv, Real):
        folds, groups = check_count("cv", cv, 2), data.design.clusters
        most = np.bincount(data.labels).max()
        if groups is not None:
            most = min(most, groups.max() + 1)
        if most < 2:
            raise ValueError("Cross-validation needs two clusters, and a class with two rows.")
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
        cv = splitter(min(folds, int(most)), shuffle=True, random_state=seed)
    if hasattr(cv, "split") and not isinstance(cv, str | type):
        if getattr(cv, "random_state", seed) is None and getattr(cv, "shuffle", True):
            cv = copy.copy(cv)
            cv.random_state = seed
        with warnings.catch_warnings():  # small classes are allowed; splitters may ignore groups
            warnings.filterwarnings("ignore", "The least populated class|The groups parameter")
            cv = list(cv.split(data.X, data.labels, groups))
    pairs = list(cv) if isinstance(cv, Iterable) and not isinstance(cv, str) else []
    if not pairs or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise ValueError(
            "cv must be a fold count, a fraction, a splitter or a list of (training, test) row "
            f"positions, not {cv!r:.80}."
        )
    splits = [(_positions(train, len(data)), _positions(test, len(data))) for train, test in pairs]
    for fitting, scoring in splits:
        if np.isin(scoring, fitting, kind="table").any():
            raise ValueError("A fold of cv tests rows that it also trains on.")
    return splits


def _positions(rows: Any, n_rows: int) -> Ints:
    rows = np.atleast_1d(rows)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    whole = rows.dtype.kind in "iu" or (rows.dtype.kind == "f" and (rows == rows.round()).all())
    if not whole or rows.ndim != 1 or not rows.size or rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(
            f"Each side of a fold of cv must hold row positions from 0 to {n_rows - 1:,}, counted "
            "after rows of zero weight are dropped."
        )
    return rows.astype(np.int64, copy=False)
