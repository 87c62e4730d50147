"""From a fitted method and a target in chunks to a request that inference treats as any other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from pyquant._typing import Floats, Matrix
from pyquant.data.inputs import refuse_unusable
from pyquant.design.base import Design
from pyquant.engine.fitted import Fitted
from pyquant.equation import Equation, Moments
from pyquant.inference.request import Request
from pyquant.matching.constraints import Constraints
from pyquant.streaming.blocks import Block, BlockReader, group_keys
from pyquant.streaming.likelihood import GroupedDensities, Likelihood
from pyquant.streaming.sources import Blocks, open_blocks
from pyquant.streaming.spread import spread_from_cells, spread_from_sums
from pyquant.streaming.tallies import Tabulate, Tally


class LikelihoodEquation(Equation):
    """An equation whose `reduction` is "likelihood"."""

    held_out_densities: Floats

    def class_densities(self, rows: Matrix) -> Floats:
        raise NotImplementedError

    def maximise(self, likelihood: Likelihood) -> Floats:
        raise NotImplementedError


class TabulatedEquation(Equation):
    """An equation whose `reduction` is "tables"."""

    def tabulator(self) -> Tabulate:
        raise NotImplementedError

    def with_tables(self, group_means: Floats) -> Equation:
        """One whose rows are cells: the number of a cell's group, and then the cell's means."""
        raise NotImplementedError


def request_from_chunks(
    fitted: Fitted,
    X: Any,
    columns: dict[str, Any],
    estimand: str,
    cov_type: str | None,
    replicates: int | None,
    diagnose: bool,
) -> tuple[Request, tuple[Any, ...] | None]:
    """Also gives some rows, with their scores, design and groups, for the test of label shift.

    A `cov_type` of None asks for the estimates alone.
    """
    model, reduction = fitted.equation, fitted.equation.reduction
    if problem := obstacle(model, cov_type):
        raise ValueError(problem)
    source = open_blocks(X, columns, BlockReader(fitted.scores, model.embed, fitted.blank, True))
    if reduction == "likelihood":
        condense = partial(GroupedDensities.of, cast(LikelihoodEquation, model).class_densities)
        summarise = partial(_tally_weights, model.sums)
        with source.reduce_and_keep(summarise, Tally.merge, condense) as (first, kept):
            _check(fitted, first)
            request, tally = _maximise(fitted, kept, first, estimand, cov_type is not None)
    elif reduction == "tables":
        tabulate = cast(TabulatedEquation, model).tabulator()
        tally = first = source.reduce(partial(Tally.of_tables, tabulate, estimand), Tally.merge)
        _check(fitted, first)
        solving = cast(TabulatedEquation, model).with_tables(first.group_means)
        rows = np.column_stack([first.target.codes, first.rows])
        request = replace(fitted, equation=solving).request(
            rows, first.target, estimand, replicates
        )
    else:
        means = partial(Tally.of_features, resampled=cov_type == "bootstrap", estimand=estimand)
        tally = first = source.reduce(
            Tally.of_codes if reduction == "counts" else means, Tally.merge
        )
        _check(fitted, first)
        request = fitted.request(first.rows, first.target, estimand, replicates)
    pooled = reduction in ("means", "tables") and tally.products is None
    if pooled and estimand == "sample" and tally.target.design.is_uneven:
        raise ValueError(
            "With estimand='sample' and unequal weights, this method's errors need single rows. "
            "Pass the table whole, or use PACC with its default cov_type."
        )
    spread = None if tally.products is None else partial(spread_from_sums, tally)
    tested = None
    if diagnose and (some := first.excerpt):
        tested = (some.X, some.scores, some.design(), some.keys[group_keys(some.keys)])
    return replace(request, spread=spread_from_cells if pooled else spread), tested


def obstacle(model: Equation, cov_type: str | None, counted: bool = False) -> str | None:
    """Why the model cannot stream, if it cannot. `counted`: freq_weights without clusters."""
    name, reduction = type(model).__name__, model.reduction
    if reduction is None:
        return (
            f"{name} cannot stream: it needs all the target's rows at once. Methods that can, "
            "such as PACC and EMQ, are marked in the list of methods."
        )
    needs_rows = reduction == "likelihood" or (reduction in ("means", "tables") and counted)
    if cov_type == "refit" or (cov_type == "bootstrap" and needs_rows):
        return (
            f"{name} cannot stream with cov_type={cov_type!r}, which reads every row again for "
            "each replicate here. The delta method can, given held-out outputs from cv."
        )
    return None


def _check(fitted: Fitted, tally: Tally) -> None:
    tally.remarks.warn()
    tally.target.check_size(fitted.validation.n_classes)
    if fitted.inputs and tally.excerpt and (unusable := fitted.inputs.unusable(tally.excerpt.X)):
        refuse_unusable(unusable)


def _tally_weights(sums: Callable[[Matrix, Floats], Floats], block: Block) -> Tally:
    weights = Tally.of_features(replace(block, rows=np.empty((len(block.keys), 0))))
    return weights.with_group_sums(block, sums)


def _maximise(
    fitted: Fitted, blocks: Blocks, first: Tally, estimand: str, with_errors: bool
) -> tuple[Request, Tally]:
    model, target = cast(LikelihoodEquation, fitted.equation), first.target
    likelihood = Likelihood(
        blocks,
        *first.spellings,
        np.array([design.weights.sum() for design in target.group_designs]),
        np.array([design.effective_size for design in target.group_designs]),
        first.group_means,
    )
    request = Request(
        equation=_Ratios(model) if with_errors else model,
        rows=first.rows,
        target=target,
        estimates=model.maximise(likelihood),
        training=fitted.validation,
        estimand=estimand,
        adjusted=True,
        means=likelihood.means,
    )
    tally = likelihood.tally_of_ratios(request.interior) if with_errors else first
    return replace(request, rows=tally.rows, target=tally.target), tally


@dataclass(frozen=True, eq=False)
class _Ratios(Equation):
    """Stands in for a likelihood method, over rows that are already means of d/(p'd)."""

    method: LikelihoodEquation

    def resamples_training(self) -> bool:
        return False

    def share_constraints(self) -> Constraints:
        return self.method.share_constraints()

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        densities = self.method.held_out_densities
        return Moments(densities / (densities @ shares)[:, None], rows)
