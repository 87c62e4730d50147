"""A result's groups, matched with the counts of a population."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import check_number
from pyquant.design.populations import Margin, cell_names


def _groups(index: pd.Index) -> pd.DataFrame:
    if index.nlevels == 1:
        raise ValueError("There are no groups to match with a population: pass by= to quantify.")
    return index.to_frame(index=False).iloc[:, :-1]


def known_sizes(index: pd.Index, population: Any) -> Floats:
    """The size of each estimate's group."""
    if index.nlevels == 1:
        return np.full(len(index), check_number("population", population, 0, strict=True))
    groups = _groups(index)
    margin = Margin.of(population, list(groups.columns))
    if len(margin.columns_in(groups, "The grouping")) < groups.shape[1]:
        raise ValueError(f"Give the population by {' and '.join(map(str, groups.columns))}.")
    sizes = margin.counts[margin.positions(groups, "The grouping")]
    if not sizes.all():
        raise ValueError(f"The population's count is zero for {cell_names(groups[sizes == 0])}.")
    return sizes


def standard_means(index: pd.Index, population: Any) -> tuple[pd.Index, Matrix, str]:
    """The matrix that averages over the population's columns, its rows' labels, and a note."""
    groups, frame = _groups(index), index.to_frame(index=False)
    margin = Margin.of(population, groups.columns[0] if groups.shape[1] == 1 else None)
    along = margin.columns_in(groups, "The grouping")
    cells, kept = margin.positions(groups, "The grouping"), frame.drop(columns=along)
    rows = kept.groupby(list(kept.columns), sort=False, observed=True).ngroup().to_numpy()
    labels = kept.drop_duplicates()
    present = np.zeros((len(labels), len(margin.counts)), dtype=bool)
    present[rows, cells] = True
    if (lacking := ~present & (margin.counts > 0)).any():
        first = lacking.any(axis=1).argmax()
        where = f" in {cell_names(labels.iloc[[first], :-1])}" if labels.shape[1] > 1 else ""
        raise ValueError(
            f"There is no estimate for {margin.named(lacking[first])}{where}. Merge that with a "
            "similar level, in the data and in the population."
        )
    shares = margin.counts[cells] / margin.counts.sum()
    matrix = sparse.csr_array((shares, (rows, np.arange(len(rows)))))
    matrix.eliminate_zeros()
    if labels.shape[1] > 1:
        # A group's estimates stand together, and the groups in their own order.
        outer = labels.groupby(list(labels.columns[:-1]), sort=True, observed=True).ngroup()
        order = np.argsort(outer.to_numpy(), kind="stable")
        named, matrix = pd.MultiIndex.from_frame(labels.iloc[order]), matrix[order]
    else:
        named = pd.Index(labels.iloc[:, 0])
    note = (
        f"Standardised by {' and '.join(map(str, along))} to a population that is taken as known."
    )
    return named, matrix, note
