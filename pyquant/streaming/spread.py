"""The target's part of the delta method, from sums of products instead of rows."""

import numpy as np
import pandas as pd

from pyquant._typing import Floats
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.stratified import StratifiedDesign
from pyquant.inference.delta import side_by_side
from pyquant.inference.linearisation import Linearisation, linearise
from pyquant.inference.request import Request, TargetSpread
from pyquant.streaming.sums import positions_in
from pyquant.streaming.tallies import Tally


def spread_from_sums(tally: Tally, request: Request) -> TargetSpread:
    """Equal to what the rows themselves give, since their influence is linear in (1, x)."""
    assert tally.products is not None
    design, members = request.target.design, request.target.members
    k, size = request.training.n_classes, request.rows.shape[1] + 1
    maps = np.array([_influence(request, *group) for group in request.groups()])
    totals = side_by_side(
        [tally.cells.values[own, 2:] @ maps[g] for g, own in enumerate(members)], members
    )
    cells = _first_cells(tally.cells.keys, tally.products.keys)
    groups = request.target.codes[cells]
    products = tally.products.values.reshape(-1, size, size)
    squares = np.einsum("cik,cij,cjl->ckl", maps[groups], products, maps[groups], optimize=True)
    independent, shifts = np.zeros((2, len(maps), k))
    np.add.at(shifts, groups, np.einsum("ci,cik->ck", products[:, 0], maps[groups]))
    shifts *= [
        [own.weights.sum() / own.squared_weights.sum()] for own in request.target.group_designs
    ]
    np.add.at(independent, groups, np.maximum(np.einsum("ckk->ck", squares), 0))
    between = StratifiedDesign(np.ones(len(design)), design.counts, design.strata, design.clusters)
    covariance = between.covariance(totals, k)
    if design.clusters is None:
        # So far, every row of a cell was taken to have the cell's mean influence.
        sizes, blocks = design.stratum_sizes[design.unit_strata], np.zeros((len(maps), k, k))
        for cell, g, square in zip(cells, groups, squares, strict=True):
            total = tally.cells.values[cell, 2:] @ maps[g]
            within = square - np.outer(total, total) / max(design.unit_counts[cell], 1)
            blocks[g] += within * sizes[cell] / max(sizes[cell] - 1, 1)
        covariance += Covariance.of_blocks(blocks)
    return TargetSpread(covariance, independent, shifts)


def spread_from_cells(request: Request) -> TargetSpread:
    """Where only the units' means are kept, which would understate how single rows vary."""
    target, k = request.target, request.training.n_classes
    residuals = side_by_side([own.target_residuals for own in linearise(request)], target.members)
    covariance = target.design.mean_covariance(residuals, target.codes, k)
    return TargetSpread(covariance, covariance.diagonal().reshape(-1, k), 0 * request.estimates)


def _influence(request: Request, rows: Floats, design: Design, shares: Floats) -> Floats:
    """The matrix that takes w (1, x) to a row's influence on its group's estimate."""
    mean, width = design.as_sample().means(rows)[0], rows.shape[1]
    probes, only_mean = mean + np.eye(width + 1, width, -1), StratifiedDesign(np.eye(width + 1)[0])
    moments = request.equation.moments(probes, only_mean, shares)
    linear = Linearisation.of(moments, only_mean, request.training, request.adjusted)
    slopes = linear.target_residuals[1:]
    return np.vstack([-mean @ slopes, slopes]) / design.weights.sum()


def _first_cells(cells: pd.DataFrame, coarser: pd.DataFrame) -> np.ndarray:
    """For each row of `coarser`, the first cell that lies within it."""
    return np.unique(positions_in(coarser, cells), return_index=True)[1]
