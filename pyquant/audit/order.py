"""Labelled rows that follow each other, which are a random draw only from a shuffled table."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import special

from pyquant._typing import Floats, Ints
from pyquant.audit.draw import Draw, follow_each_other
from pyquant.audit.patterns import distinct_rows
from pyquant.design.lazy import weighted_sums
from pyquant.wording import option

STRETCH = 100  # consecutive rows
REACHES = (1, 5, 25, 100)  # how many rows before a row are its neighbours
ALIKE = 4.0  # standard errors
UNEVEN = 0.001  # the level at which rows are not spread over a column's values
TRIALS = 10  # other runs of rows, all but one of which a column must expose to be believed


def is_run(draw: Draw, places: Ints) -> bool:
    """`places` are the labelled rows' positions in the table."""
    plain = draw.equal and (draw.counts[draw.rows] == 1).all()
    return bool(plain) and follow_each_other(places, 1 / (1 + draw.odds[draw.rows]))


def stretches(n_rows: int, labelled: Ints, most: int) -> Ints:
    """Up to `most` rows without a label, in runs that are evenly spaced."""
    rows = np.arange(min(n_rows, most))
    if n_rows > most:
        starts = np.linspace(0, n_rows - STRETCH, most // STRETCH).astype(np.int64)
        rows = (starts[:, None] + np.arange(STRETCH)).ravel()
    return rows[~np.isin(rows, labelled)]


def neighbours_are_alike(predictions: Floats, cells: Ints) -> bool:
    """Whether the rows' order is related to their classes, beyond what their cells explain."""
    if not len(cells):
        return False
    sizes = np.maximum(np.bincount(cells), 1)
    means = weighted_sums(predictions, cells, 1 / sizes[cells], len(sizes))
    centred = (predictions - means[cells]).round(12)
    before = centred.cumsum(axis=0) - centred
    for reach in (own for own in REACHES if 30 * own < len(cells)):
        products = (centred[reach:] * (before[reach:] - before[:-reach])).sum(axis=1)
        if products.sum() > ALIKE * np.sqrt(products @ products):
            return True
    return False


def were_moved(table: pd.DataFrame, rows: Ints, cells: Ints) -> bool:
    """Whether the rows were drawn from all over the table, and only then put together.

    A column by which the table is sorted shows it: other runs of rows cover few of its values.
    """
    rest = np.delete(np.arange(len(table)), rows)
    pattern, rest_cells, spread = rows[: len(rest) // 2], cells[rest], False
    shifts = (np.arange(TRIALS) * len(rest)) // TRIALS
    runs = [np.unique((pattern + shift) % len(rest)) for shift in shifts]
    for _, column in table.items():
        with suppress(TypeError):  # cells that cannot be sorted, such as lists
            codes = pd.factorize(column, sort=True)[0] + 1
            sizes, count = np.bincount(codes), min(max(len(rows) // 10, 2), 30)
            bins = ((np.cumsum(sizes) - (sizes + 1) // 2) * count // (len(codes) + 1))[codes]
            if sum(_uneven(bins[rest], run, rest_cells) for run in runs) < TRIALS - 1:
                continue
            if not _uneven(bins, rows, cells):
                spread = True
            elif sizes.max() > 1:  # or it may be a number that the rows were given afterwards
                return False
    return spread


def sorted_afterwards(table: pd.DataFrame, rows: Ints, cells: Ints) -> Iterator[Ints]:
    """The cells split by each column that sorts the table, if the rows are spread evenly over it.

    Sorting a shuffled table puts its first rows at the start of each of those.
    """
    for _, column in table.items():
        with suppress(TypeError):
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            in_blocks = 0 < codes.max() < len(rows) and (np.diff(codes) >= 0).all()
            if in_blocks and not _uneven(codes, rows, cells):
                yield distinct_rows([cells, codes], len(codes))[0]


def _uneven(bins: Ints, rows: Ints, cells: Ints) -> bool:
    """Pearson's test that the rows are a random draw from each cell."""
    sizes = np.bincount(cells)
    rates = (np.bincount(cells[rows], minlength=len(sizes)) / np.maximum(sizes, 1))[cells]
    expected, variances = np.bincount(bins, rates), np.bincount(bins, rates * (1 - rates))
    gaps = (np.bincount(bins[rows], minlength=len(expected)) - expected)[variances > 0]
    statistic = (gaps**2 / variances[variances > 0]).sum()
    return len(gaps) > 1 and bool(special.chdtrc(len(gaps) - 1, statistic) < UNEVEN)


def run_refusal() -> ValueError:
    return ValueError(
        "The rows with a label follow each other in a table whose order is not random: "
        "neighbours are alike. So they cannot stand for the other rows. If whole articles, "
        f"villages or days were drawn, pass {option('label_clusters', 'COLUMN')}. If these are "
        "just the rows that came first, label a random few of the rest as well, and pass each "
        f"row's chance as {option('label_probability', 'COLUMN')}, with 1 for these. If they were "
        "drawn at random and moved together afterwards, shuffle the table's rows."
    )
