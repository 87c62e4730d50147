"""What a loss is, penalties on the shares, and weighted sums of both."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from pyquant._typing import Floats, Ints
from pyquant.data.checks import check_number
from pyquant.data.parameters import with_options
from pyquant.errors import SolverError
from pyquant.matching.convex import ConvexProgramme
from pyquant.matching.problems import Problems

MAX_REWEIGHTINGS = 500


class Loss(BaseEstimator):
    """A convex loss. A subclass needs only `expression`; the rest makes it faster or smarter.

    Losses can be added, and multiplied by numbers.
    """

    penalised: ClassVar[bool] = False  # whether `solve_compiled` honours `Problems.penalty`

    def __add__(self, other: "Loss") -> "Loss":
        return _sum(self.terms() + other.terms()) if isinstance(other, Loss) else NotImplemented

    def __mul__(self, factor: float) -> "Loss":
        factor = check_number("The weight of a loss", factor, 0)
        return _sum([(factor * weight, loss) for weight, loss in self.terms()])

    __rmul__ = __mul__

    def terms(self) -> list[tuple[float, "Loss"]]:
        """The weighted losses that this one is the sum of."""
        return [(1.0, self)]

    def check(self) -> None:
        """Refuse bad options, before anything is fitted."""

    def parameters(
        self, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        """The numbers that `expression` gets as cvxpy parameters.

        `basis` is (classes, width), `observed` is (width,), `edges` bound the blocks of the
        representation, and `size` is the sample's effective size.
        """
        return {"basis": basis, "observed": observed}

    def expression(self, shares: Any, parameters: dict[str, Any]) -> Any:
        """The loss as a cvxpy expression of the variable `shares`."""
        raise ValueError(
            f"cvxpy cannot state {type(self).__name__}, so it takes neither linear constraints, "
            "other terms nor engine='cvxpy'."
        )

    def is_convex(self) -> bool:
        return True

    def parameters_near(
        self, shares: Floats, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        """For a loss that is not convex: those of an upper bound that touches it at `shares`."""
        return self.parameters(basis, observed, edges, size)

    def solve_compiled(self, problems: Problems) -> Floats | None:
        """All the solutions from a kernel, or None to leave them to cvxpy."""
        return None

    def solve_convex(
        self, programme: ConvexProgramme, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> Floats:
        shares, last = programme.solve(self.parameters(basis, observed, edges, size)), np.inf
        if self.is_convex():
            return shares
        for _ in range(MAX_REWEIGHTINGS):
            moved = programme.solve(self.parameters_near(shares, basis, observed, edges, size))
            step, shares = abs(moved - shares).max(), moved
            if step < 1e-7 or last <= step < 1e-5:  # the latter is the solver's own noise
                return shares
            last = step
        raise SolverError(f"The reweighted search for the least {self!r} did not converge.")

    def curvature(self, fitted: Floats, observed: Floats) -> Floats | None:
        """Weights under which least squares approximates the loss near a good fit.

        The delta method needs them. None means that the bootstrap gives the standard errors.
        """
        return None


def _sum(terms: list[tuple[float, Loss]]) -> Loss:
    return WeightedSum([loss for _, loss in terms], [weight for weight, _ in terms])


class Penalty(Loss):
    """A term that depends on the shares alone, to be added to a loss.

    A subclass writes `matrix` if it is quadratic, which compiled solvers take, or else a convex
    `expression`.
    """

    def matrix(self, n_classes: int) -> Floats | None:
        """The positive semidefinite P of the penalty p'Pp/2."""
        return None

    def check(self) -> None:
        raise ValueError(
            f"{type(self).__name__} is a penalty, which ignores the data. Add it to a loss, as in "
            f"LeastSquares() + 0.01 * {type(self).__name__}()."
        )

    def parameters(
        self, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        return {}

    def expression(self, shares: Any, parameters: dict[str, Any]) -> Any:
        import cvxpy as cp

        matrix = _checked_matrix(self, shares.size)
        if matrix is None:
            raise ValueError(f"{type(self).__name__} needs a `matrix` or an `expression`.")
        return cp.quad_form(shares, matrix, assume_PSD=True) / 2


def _checked_matrix(penalty: Penalty, n_classes: int) -> Floats | None:
    if (given := penalty.matrix(n_classes)) is None:
        return None
    matrix, name = np.asarray(given, dtype=float), type(penalty).__name__
    if matrix.shape != (n_classes, n_classes) or not np.isfinite(matrix).all():
        raise ValueError(f"The matrix of {name} must be finite and {n_classes} × {n_classes}.")
    matrix = (matrix + matrix.T) / 2
    if np.linalg.eigvalsh(matrix)[0] < -1e-10 * abs(matrix).max():
        raise ValueError(f"The matrix of {name} is not positive semidefinite, so it is not convex.")
    return matrix


class Tikhonov(Penalty):
    """½ Σ (2p_k − p_(k−1) − p_(k+1))², which favours smooth shares over ordered classes.

    References
    ----------
    Bunse et al. (2022). Ordinal quantification through regularization. ECML PKDD.
    """

    def matrix(self, n_classes: int) -> Floats:
        bends = np.diff(np.eye(n_classes), 2, axis=0)
        return bends.T @ bends


@with_options
class WeightedSum(Loss):
    """Σ weight × loss, which `LeastSquares() + 0.01 * Tikhonov()` also builds.

    One loss with quadratic penalties keeps its compiled solver; other sums go to cvxpy.

    Parameters
    ----------
    losses : sequence of Loss
        Losses and penalties, all on the one representation.
    weights : sequence of float or None
        Zero or more; all ones by default.
    """

    losses: Sequence[Loss] = ()
    weights: Sequence[float] | None = None

    def terms(self) -> list[tuple[float, Loss]]:
        weights = np.ones(len(self.losses)) if self.weights is None else np.ravel(self.weights)
        if len(weights) != len(self.losses):
            raise ValueError(f"There are {len(weights)} weights for {len(self.losses)} losses.")
        terms = []
        for weight, loss in zip(weights.tolist(), self.losses, strict=True):
            if not isinstance(loss, Loss):
                raise ValueError(f"Each term of a sum must be a Loss, not {loss!r}.")
            check_number("The weight of a loss", weight, 0, np.finfo(float).max)
            terms += [(weight * inner, part) for inner, part in loss.terms()]
        return terms

    def _active(self) -> list[tuple[float, Loss]]:
        return [(weight, loss) for weight, loss in self.terms() if weight > 0]

    def _data_terms(self) -> list[tuple[float, Loss]]:
        return [term for term in self._active() if not isinstance(term[1], Penalty)]

    def check(self) -> None:
        if not self._data_terms():
            raise ValueError("The sum needs a loss of positive weight that is not a penalty.")
        for _, loss in self._data_terms():
            loss.check()

    def is_convex(self) -> bool:
        return all(loss.is_convex() for _, loss in self._active())

    def parameters(
        self, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        return _numbered(
            [loss.parameters(basis, observed, edges, size) for _, loss in self._active()]
        )

    def parameters_near(
        self, shares: Floats, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        problem = (shares, basis, observed, edges, size)
        return _numbered([loss.parameters_near(*problem) for _, loss in self._active()])

    def expression(self, shares: Any, parameters: dict[str, Any]) -> Any:
        total = 0
        for number, (weight, loss) in enumerate(self._active()):
            prefix = f"{number}:"
            own = {k.removeprefix(prefix): v for k, v in parameters.items() if k.startswith(prefix)}
            total += weight * loss.expression(shares, own)
        return total

    def solve_compiled(self, problems: Problems) -> Floats | None:
        (scale, loss), *others = self._data_terms()
        if others:
            return None
        n_classes = problems.bases.shape[1]
        penalty = np.zeros((n_classes, n_classes))
        for weight, term in self._active():
            if isinstance(term, Penalty):
                if (matrix := _checked_matrix(term, n_classes)) is None:
                    return None
                penalty += weight / scale * matrix
        if not penalty.any():
            return loss.solve_compiled(problems)
        return loss.solve_compiled(replace(problems, penalty=penalty)) if loss.penalised else None

    def curvature(self, fitted: Floats, observed: Floats) -> Floats | None:
        # Penalties are left out, so that intervals cover the bias that they bring.
        (_, loss), *others = self._data_terms()
        return None if others else loss.curvature(fitted, observed)


def _numbered(parts: list[dict[str, Any]]) -> dict[str, Any]:
    return {f"{n}:{name}": value for n, part in enumerate(parts) for name, value in part.items()}
