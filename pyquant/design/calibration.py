"""From a population's totals to a calibrated design."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import as_column, check_choice, check_number, from_polars, refuse_rows
from pyquant.data.spelling import find_columns
from pyquant.design.base import Design
from pyquant.design.calibrated import CalibratedDesign, calibrated_weights
from pyquant.design.populations import Margin
from pyquant.design.replicated import ReplicateDesign
from pyquant.design.samples import indicator_rows

MAX_TOTALS = 3_000
ROUNDING = 1e-3  # by how much published margins may disagree about the population's size


def read_totals(
    data: pd.DataFrame, weights: Floats, given: Sequence[Any], size: float | None
) -> tuple[Matrix, Floats]:
    """The auxiliaries, with a column for each total, and the totals."""
    columns: list[Matrix] = []
    totals: list[Floats] = []
    if size is not None:
        size = check_number("population_size", size, 0, strict=True)
        columns, totals = [np.ones((len(data), 1))], [np.array([size])]
    for name, known in _each(given):
        if isinstance(known, Real):
            column = as_column(f"Column {name!r}", data[find_columns(data, [name], "The data")[0]])
            values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
            advice = "Give a category's totals level by level."
            refuse_rows(f"Column {name!r}", "not a finite number", ~np.isfinite(values), advice)
            columns.append(values[:, None])
            totals.append(np.array([check_number(f"The total of {name!r}", known, strict=True)]))
            continue
        margin = Margin.of(known if name is None else {name: known})
        cells = margin.positions(data, "The data")
        sampled = np.bincount(cells, abs(weights), len(margin.counts)) > 0
        for lacking, odd in (("rows", ~sampled), ("count in the population", sampled)):
            if (odd := odd & (sampled != (margin.counts > 0))).any():
                raise ValueError(
                    f"Nothing can be weighted for {margin.named(odd)}, with no {lacking}. Merge "
                    "that with a similar level, in the data and in the population."
                )
        size = margin.counts.sum() if size is None else size
        if abs(margin.counts.sum() / size - 1) > ROUNDING:
            raise ValueError(
                f"The counts by {' and '.join(map(str, margin.cells))} add up to "
                f"{margin.counts.sum():,.10g}, but the population's size is given as {size:,.10g}."
            )
        columns.append(indicator_rows(cells, len(margin.counts)))
        totals.append(margin.counts * size / margin.counts.sum())
    if not 0 < (count := sum(map(len, totals))) <= MAX_TOTALS:
        raise ValueError(f"Calibration takes from 1 to {MAX_TOTALS:,} totals, not {count:,}.")
    return sparse.hstack(list(map(sparse.csr_array, columns)), "csr"), np.concatenate(totals)


def _each(given: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    for one in map(from_polars, given):
        if isinstance(one, pd.DataFrame) and one.shape == (1, 1):
            one = one.iloc[0].to_dict()
        yield from one.items() if isinstance(one, Mapping) else [(None, one)]


def calibrate(
    design: Design, auxiliaries: Matrix, totals: Floats, method: str, bounds: Any
) -> Design:
    """Replicate weights are each calibrated too, which is how their variance comes to count it."""
    check_choice("method", method, ("linear", "raking", "logit"))
    if (method == "logit") != (bounds is not None):
        raise ValueError("method='logit' and bounds, such as (0.3, 3), go together.")
    if bounds is not None:
        if np.shape(bounds) != (2,):
            raise ValueError(f"bounds must be two numbers, such as (0.3, 3), not {bounds!r}.")
        low = check_number("The lower bound", bounds[0], most=1, strict=True)
        bounds = low, check_number("The upper bound", bounds[1], 1, strict=True)

    def solved(weights: Floats, whose: str) -> Floats:
        found = calibrated_weights(weights, auxiliaries, totals, method, bounds)
        if found is None:
            raise ValueError(
                f"No {method} calibration of {whose} reaches these totals. Check them, merge "
                f"levels that have few rows{', or widen the bounds' * (bounds is not None)}."
            )
        return found

    weights = solved(design.weights, "the weights")
    if not isinstance(design, ReplicateDesign):
        return CalibratedDesign.of(design, auxiliaries, design.weights, weights)
    replicates = [
        solved(design.weights * (1 + changes), f"replicate {number}")
        for number, changes in enumerate(design.changes.T, 1)
    ]
    return ReplicateDesign.of(
        weights, np.column_stack(replicates), design.scales, design.mse, design.df
    )
