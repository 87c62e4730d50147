"""Losses between a mixture of the classes' representations and a sample's."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from pyquant._ext.areas import minimise_area
from pyquant._typing import Floats, Ints
from pyquant.matching.convex import ConvexProgramme
from pyquant.matching.objective import Loss
from pyquant.matching.problems import Problems, solve_divergence, solve_least_squares

KINK_SMOOTHING = 1e-8  # under the root of a perfect fit, whose weight would swamp the solver
NEGLIGIBLE = 1e-12  # a cell's share, relative to the largest, that cannot move a minimum


class Norm(Loss):
    """A loss of fitted − observed whose minimiser does not depend on the units."""

    def solve_convex(
        self, programme: ConvexProgramme, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> Floats:
        # The solver's tolerances are absolute, so it would take small differences for none.
        given = self.parameters(basis, observed, edges, size)
        centre = given["basis"].mean(axis=0)
        unit = abs(given["basis"] - centre).max() or 1
        return programme.solve({name: (value - centre) / unit for name, value in given.items()})


class LeastSquares(Norm):
    """Σ (fitted − observed)²."""

    penalised = True

    def expression(self, shares: Any, parameters: dict[str, Any]) -> Any:
        import cvxpy as cp

        return cp.sum_squares(shares @ parameters["basis"] - parameters["observed"])

    def solve_compiled(self, problems: Problems) -> Floats | None:
        return solve_least_squares(problems)

    def curvature(self, fitted: Floats, observed: Floats) -> Floats | None:
        return np.ones_like(fitted)


class L1(Norm):
    """Σ |fitted − observed|. With two classes, a flat minimum gives its midpoint."""

    def expression(self, shares: Any, parameters: dict[str, Any]) -> Any:
        import cvxpy as cp

        return cp.norm1(shares @ parameters["basis"] - parameters["observed"])

    def solve_compiled(self, problems: Problems) -> Floats | None:
        return _least_area(problems, pp_plot=False)


class PPArea(Loss):
    """The area between the diagonal and the P-P curve of two distributions over ordered cells.

    That is ∫ |F_fitted − F_observed| dF_observed, exactly, with the curve straight within each
    cell. For two classes only.

    References
    ----------
    Forman (2005). Counting positives accurately despite inaccurate classification. European
    Conference on Machine Learning.
    """

    def solve_compiled(self, problems: Problems) -> Floats | None:
        if problems.bases.shape[1] != 2 or problems.n_blocks != 1:
            raise ValueError("The PP-area needs two classes and one distribution of scores.")
        return _least_area(problems, pp_plot=True)


def _least_area(problems: Problems, pp_plot: bool) -> Floats | None:
    if problems.bases.shape[1] != 2 or problems.penalty is not None:
        return None
    bases, observed = map(np.ascontiguousarray, (problems.bases, problems.observed))
    second = minimise_area(bases, observed, pp_plot, problems.threads(50))
    lower, upper = problems.constraints.lower, problems.constraints.upper
    second = np.clip(second, max(lower[1], 1 - upper[0]), min(upper[1], 1 - lower[0]))
    return np.column_stack([1 - second, second])


class Divergence(Loss):
    """The mean, over a representation's histograms, of a divergence that has a kernel."""

    kernel_name: ClassVar[str]
    penalised = True

    def solve_compiled(self, problems: Problems) -> Floats | None:
        if problems.constraints.has_bounds:
            return None
        return solve_divergence(problems, self.kernel_name)

    def _refuse_negative(self, basis: Floats, observed: Floats) -> None:
        if min(basis.min(), observed.min()) < 0:
            raise ValueError(
                f"The {self.kernel_name} loss needs a representation without negative values."
            )

    def curvature(self, fitted: Floats, observed: Floats) -> Floats | None:
        # Every smooth divergence is locally a chi-squared distance.
        total = fitted + observed
        return np.divide(1, total, out=np.zeros_like(total), where=total > 0)


class SquaredHellinger(Divergence):
    """The mean over histograms of Σ (√fitted − √observed)², which is convex."""

    kernel_name = "squared-hellinger"

    def parameters(
        self, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        return self._weighted(basis, observed, 1 / (len(edges) - 1))

    def _weighted(self, basis: Floats, observed: Floats, weights: Floats | float) -> dict[str, Any]:
        self._refuse_negative(basis, observed)
        # The solver is accurate only if what stands under each root is near one.
        peaks = basis.max(axis=0) * (observed > 0)
        return {
            "totals": (basis * weights).sum(axis=1),
            "scaled": np.divide(basis, peaks, out=np.ones_like(basis), where=peaks > 0),
            "factors": 2 * weights * np.sqrt(peaks * observed),
        }

    def expression(self, shares: Any, parameters: dict[str, Any]) -> Any:
        import cvxpy as cp

        roots = cp.sqrt(shares @ parameters["scaled"])
        return shares @ parameters["totals"] - cp.abs(parameters["factors"]) @ roots


class Hellinger(SquaredHellinger):
    """The mean over histograms of √Σ (√fitted − √observed)².

    With several histograms this is not convex. The search starts from the minimum of the
    squared form; with two classes and no constraints it also tries every dip along the line.

    References
    ----------
    González-Castro, Alaiz-Rodríguez and Alegre (2013). Class distribution estimation based on the
    Hellinger distance. Information Sciences 218.
    """

    kernel_name = "hellinger"

    def is_convex(self) -> bool:
        return False

    def parameters_near(
        self, shares: Floats, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        """√s ≤ s/(2d) + d/2, with equality where √s = d."""
        terms = (np.sqrt(shares @ basis) - np.sqrt(observed)) ** 2
        distances = np.sqrt(np.add.reduceat(terms, edges[:-1]) + KINK_SMOOTHING)
        weights = np.repeat(0.5 / distances / len(distances), np.diff(edges))
        return self._weighted(basis, observed, weights)

    def solve_convex(
        self, programme: ConvexProgramme, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> Floats:
        if len(edges) == 2:  # one distance is least where its square is
            return programme.solve(self.parameters(basis, observed, edges, size))
        return super().solve_convex(programme, basis, observed, edges, size)


class Topsoe(Divergence):
    """The mean over histograms of Σ m log(2m/(m + q)) + q log(2q/(m + q)).

    References
    ----------
    Maletzke, dos Reis, Cherman and Batista (2019). DyS: a framework for mixture models in
    quantification. AAAI Conference on Artificial Intelligence.
    """

    kernel_name = "topsoe"

    def parameters(
        self, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        self._refuse_negative(basis, observed)
        return {"basis": basis / (len(edges) - 1), "observed": observed / (len(edges) - 1)}

    def expression(self, shares: Any, parameters: dict[str, Any]) -> Any:
        import cvxpy as cp

        fitted, observed = shares @ parameters["basis"], parameters["observed"]
        middle = (fitted + observed) / 2
        return cp.sum(cp.rel_entr(fitted, middle) + cp.rel_entr(observed, middle))


class ProbabilisticSymmetric(Divergence):
    """The mean over histograms of 2 Σ (m − q)²/(m + q)."""

    kernel_name = "probsymm"

    def parameters(
        self, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        self._refuse_negative(basis, observed)
        # 2(m − q)²/(m + q) = 2m + 8q²/(m + q) + a constant. The solver is accurate only if each
        # denominator is near one, and m + q can lie anywhere from q up to its peak.
        n_blocks, seen = len(edges) - 1, observed > NEGLIGIBLE * observed.max()
        q, scaled, factors = observed[seen], np.ones_like(basis), np.zeros_like(observed)
        units = np.sqrt(q) * np.sqrt(q + basis[:, seen].max(axis=0))
        scaled[:, seen], factors[seen] = (basis[:, seen] + q) / units, 8 * q * (q / units)
        return {
            "totals": 2 * basis.sum(axis=1) / n_blocks,
            "scaled": scaled,
            "factors": factors / n_blocks,
        }

    def expression(self, shares: Any, parameters: dict[str, Any]) -> Any:
        import cvxpy as cp

        inverses = cp.inv_pos(shares @ parameters["scaled"])
        return shares @ parameters["totals"] + cp.abs(parameters["factors"]) @ inverses


class Blobel(Divergence):
    """Blobel's Poisson likelihood: Σ n·fitted − n·observed·log(n·fitted), for a sample of size n.

    It grows with n, so a penalty beside it counts for less in a larger sample. Cells that no
    training row reaches are left out.
    """

    kernel_name = "poisson"

    def parameters(
        self, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        self._refuse_negative(basis, observed)
        used = basis.any(axis=0) & (observed > 0)
        return {
            "totals": size * basis.sum(axis=1),
            "counts": size * observed * used,
            "scaled": np.where(used, size * basis, 0),
        }

    def expression(self, shares: Any, parameters: dict[str, Any]) -> Any:
        import cvxpy as cp

        surprise = cp.rel_entr(parameters["counts"], shares @ parameters["scaled"])
        return shares @ parameters["totals"] + cp.sum(surprise)

    def solve_compiled(self, problems: Problems) -> Floats | None:
        if problems.penalty is None or problems.constraints.has_bounds:
            return super().solve_compiled(problems)
        shares = np.empty((len(problems.observed), problems.bases.shape[1]))
        for size in np.unique(problems.sizes):
            same = problems.sizes == size
            part = replace(
                problems,
                bases=problems.bases if len(problems.bases) == 1 else problems.bases[same],
                observed=problems.observed[same],
                sizes=problems.sizes[same],
                penalty=problems.penalty / (size * problems.n_blocks),
            )
            shares[same] = solve_divergence(part, self.kernel_name)
        return shares
