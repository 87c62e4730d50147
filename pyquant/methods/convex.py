"""Methods whose reported estimate is a convex programme, stated and solved in cvxpy."""

from pyquant._typing import Floats, Matrix
from pyquant.design.samples import Samples
from pyquant.errors import SolverError
from pyquant.inference.request import Request
from pyquant.matching.constraints import Constraints
from pyquant.matching.solver import Solver
from pyquant.methods.base import Quantifier


class ConvexQuantifier(Quantifier):
    """Writes `_solve_by`. Replicates and groups go to the compiled solvers, which are faster.

    Parameters
    ----------
    bounds : dict
        `{class: (low, high)}`, or `{class: share}` for a share that is known.
    constraints : list of (coefficients, relation, value)
        Such as `({"a": 1, "b": -2}, ">=", 0)`, for p_a ≥ 2 p_b.
    engine : "auto" or "cvxpy"
        cvxpy solves the estimate that `quantify` reports. For replicates, groups and `predict`,
        "auto" uses a compiled solver where there is one for the loss and constraints.
    """

    _solver: Solver

    def _solve_by(
        self, solver: Solver, rows: Matrix, samples: Samples, training: Samples | None
    ) -> Floats:
        raise NotImplementedError

    def _reports_by_cvxpy(self) -> bool:
        return True

    def share_constraints(self) -> Constraints:
        return self._solver.constraints

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        return self._solve_by(self._solver, rows, samples, training)

    def reported(self, request: Request) -> tuple[Floats, tuple[str, ...]]:
        if not self._reports_by_cvxpy():
            return super().reported(request)
        if request.target.keys is not None or request.target.design.weights.min() < 0:
            by = "pyquant's compiled one" if self._solver.compiled else "cvxpy (Clarabel)"
            return request.estimates, (f"Solver: {by}.",)
        sample = request.target.design.as_sample(self.n_jobs)
        try:
            shares = self._solve_by(self._solver.by_cvxpy, request.rows, sample, None)
        except SolverError:
            return request.estimates, (
                "Solver: pyquant's compiled one, as cvxpy found no optimum.",
            )
        return shares, ("Solver: cvxpy (Clarabel).",)
