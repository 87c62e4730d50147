"""Matching problems stated in cvxpy: compiled once, then solved for each new set of numbers."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pyquant._typing import Floats
from pyquant.errors import SolverError
from pyquant.matching.constraints import Constraints

AT_BOUND = 1e-9

Objective = Callable[[Any, dict[str, Any]], Any]


class ConvexProgramme:
    """Minimise `objective(shares, parameters)` on the simplex under the user's constraints."""

    def __init__(self, objective: Objective, constraints: Constraints) -> None:
        self.objective = objective
        self.constraints = constraints
        self._lock = threading.Lock()  # the compiled problem holds the current numbers
        self._compiled: tuple[Any, Any, dict[str, Any]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.objective, self.constraints)

    def solve(self, values: dict[str, Floats]) -> Floats:
        import cvxpy as cp

        known = self.constraints
        with self._lock, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the status says so
            if self._compiled is None:
                self._compiled = self._compile(values)
            problem, shares, parameters = self._compiled
            for name, value in values.items():
                parameters[name].value = value
            for tolerance in (1e-12, 1e-9, 1e-7):  # as tight as rounding allows
                options = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerance)
                try:
                    problem.solve(cp.CLARABEL, ignore_dpp=not problem.is_dpp(), **options)
                    status = problem.status
                except cp.SolverError:
                    status = cp.SOLVER_ERROR
                if status == cp.OPTIMAL:
                    found = shares.value  # an interior-point method never quite reaches a bound
                    found = np.where(found < known.lower + AT_BOUND, known.lower, found)
                    found = np.where(found > known.upper - AT_BOUND, known.upper, found)
                    return found / found.sum()
            raise SolverError(f"cvxpy did not reach the optimum (status: {status}).")

    def _compile(self, values: dict[str, Floats]) -> tuple[Any, Any, dict[str, Any]]:
        import cvxpy as cp

        known = self.constraints
        shares = cp.Variable(len(known.lower))
        parameters = {name: cp.Parameter(np.shape(value)) for name, value in values.items()}
        fixed = known.lower == known.upper
        rules = [cp.sum(shares) == 1]
        for chosen, rule in (
            (fixed, lambda part, i: part == known.lower[i]),
            (~fixed, lambda part, i: part >= known.lower[i]),
            (~fixed & (known.upper < 1), lambda part, i: part <= known.upper[i]),
        ):
            if chosen.any():
                rules.append(rule(shares[np.flatnonzero(chosen)], chosen))
        if len(known.limits):
            rules.append(known.matrix @ shares <= known.limits)
        problem = cp.Problem(cp.Minimize(self.objective(shares, parameters)), rules)
        if not problem.is_dcp():
            raise ValueError("The loss is not convex by cvxpy's rules.")
        return problem, shares, parameters
