"""Sends a batch of matching problems to a kernel or to cvxpy."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from pyquant._typing import Floats
from pyquant.data.checks import check_choice
from pyquant.errors import SolverError
from pyquant.matching.constraints import Constraints
from pyquant.matching.convex import ConvexProgramme
from pyquant.matching.objective import Loss
from pyquant.matching.problems import Problems, solve_quadratics

ENGINES = ("auto", "cvxpy")


class Solver:
    """Minimises one loss under one set of constraints.

    With `engine="auto"` a kernel solves what it can, and cvxpy the rest. The choice never depends
    on the size of the batch, so that a sample has one answer even if its optimum is not unique.
    """

    def __init__(self, loss: Loss, constraints: Constraints, engine: str = "auto") -> None:
        check_choice("engine", engine, ENGINES)
        loss.check()
        self.loss = loss
        self.compiled = engine == "auto" and not len(constraints.limits)
        self._may_relax = engine == "auto" and constraints.is_active
        self.programme = ConvexProgramme(loss.expression, constraints)

    @property
    def constraints(self) -> Constraints:
        return self.programme.constraints

    @cached_property
    def by_cvxpy(self) -> "Solver":
        return Solver(self.loss, self.constraints, "cvxpy")

    def solve(self, problems: Problems) -> Floats:
        try:
            if self.compiled and (shares := self.loss.solve_compiled(problems)) is not None:
                return shares
        except SolverError:  # cvxpy takes over, but only for the samples that stalled
            if (count := len(problems.observed)) > 1:
                halves = slice(count // 2), slice(count // 2, None)
                return np.concatenate([self.solve(problems.part(half)) for half in halves])
        shares = self._solve_relaxed(problems)
        for s in np.flatnonzero(~self.constraints.allow(shares)).tolist():
            basis, observed = problems.bases[s % len(problems.bases)], problems.observed[s]
            with np.errstate(invalid="ignore"):  # cvxpy evaluates the loss a hair past a bound
                shares[s] = self.loss.solve_convex(
                    self.programme, basis, observed, problems.edges, problems.sizes[s]
                )
        return shares

    def _solve_relaxed(self, problems: Problems) -> Floats:
        """A kernel's optimum without the constraints, which stands if it meets them. Else NaN."""
        n_classes, shares = problems.bases.shape[1], None
        if self._may_relax:
            free = replace(problems, constraints=Constraints.none(n_classes))
            with suppress(SolverError):
                shares = self.loss.solve_compiled(free)
        return np.full((len(problems.observed), n_classes), np.nan) if shares is None else shares

    def solve_normal_equations(self, grams: Floats, crosses: Floats, n_jobs: int | None) -> Floats:
        """Least squares from each sample's M'M and M'q, for tables too long to form."""
        if self.compiled:
            return solve_quadratics(grams, -crosses, self.constraints, n_jobs)
        # Any square root of M'M states the same regression.
        scale = np.einsum("skk->s", grams)[:, None]
        values, vectors = np.linalg.eigh(grams / scale[..., None])
        roots = np.sqrt(np.maximum(values, 1e-14))
        observed = ((crosses / scale)[:, None] @ vectors)[:, 0] / roots
        edges, sizes = np.array([0, crosses.shape[1]]), np.ones(len(crosses))
        return self.solve(
            Problems(vectors * roots[:, None], observed, edges, sizes, self.constraints)
        )
