"""What the user knows about the shares: bounds and linear constraints."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.data.checks import check_choice, check_number
from pyquant.data.labels import class_vector, match_labels


@dataclass(frozen=True, eq=False)
class Constraints:
    """lower ≤ p ≤ upper and matrix p ≤ limits, besides the simplex itself."""

    lower: Floats
    upper: Floats
    matrix: Floats
    limits: Floats

    @classmethod
    def none(cls, n_classes: int) -> Self:
        return cls(np.zeros(n_classes), np.ones(n_classes), np.empty((0, n_classes)), np.empty(0))

    @classmethod
    def build(cls, classes: Array, bounds: Any = None, constraints: Any = None) -> Self:
        """From `{class: (low, high) or share}` and `[(coefficients, relation, value)]`."""
        lower, upper = _read_bounds(classes, {} if bounds is None else bounds)
        rows, limits = [], []
        for constraint in () if constraints is None else constraints:
            if not isinstance(constraint, tuple | list) or len(constraint) != 3:
                raise ValueError(
                    "constraints must be a list of (coefficients, relation, value), such as "
                    f"[({{'a': 1, 'b': -1}}, '>=', 0)]; it holds {constraint!r}."
                )
            coefficients, relation, value = constraint
            check_choice("A constraint's relation", relation, ("<=", ">=", "=="))
            row = class_vector("A constraint", coefficients, classes, default=0.0)
            for sign in {"<=": (1,), ">=": (-1,), "==": (1, -1)}[relation]:
                rows.append(sign * row)
                limits.append(sign * check_number("A constraint's value", value, strict=True))
        built = cls(lower, upper, np.reshape(rows, (-1, len(classes))), np.array(limits, float))
        built._check_feasible()
        return built

    @property
    def has_bounds(self) -> bool:
        return bool(self.lower.any() or (self.upper < 1).any())

    @property
    def is_active(self) -> bool:
        return self.has_bounds or len(self.limits) > 0

    def toward(self, start: Floats, goal: Floats) -> Floats:
        """For each row, as far from the allowed shares `start` to `goal` as is allowed."""
        identity = np.eye(len(self.lower))
        matrix = np.vstack([identity, -identity, self.matrix])
        room = np.concatenate([self.upper, -self.lower, self.limits]) - start @ matrix.T
        moves = (goal - start) @ matrix.T
        parts = np.where(moves > 1e-7, np.maximum(room, 0) / np.maximum(moves, 1e-7), 1)
        return start + np.minimum(parts.min(axis=1, keepdims=True), 1) * (goal - start)

    @property
    def inner_point(self) -> Floats:
        """Shares that meet the bounds, each the same way from its lower to its upper."""
        room = self.upper - self.lower
        return self.lower + room * np.clip((1 - self.lower.sum()) / (room.sum() or 1), 0, 1)

    @cached_property
    def ranges(self) -> Floats:
        """The least and the greatest that each share can be, of shape (2, classes)."""
        lower, upper = self.lower, self.upper
        ends = np.array([1 - (upper.sum() - upper), 1 - (lower.sum() - lower)])
        if len(self.limits):
            axes = np.eye(len(lower))
            ends = np.array(
                [[sign * self._minimise(sign * axis).fun for axis in axes] for sign in (1, -1)]
            )
        return np.sort(np.clip(ends, lower, upper), axis=0)

    def _minimise(self, costs: Floats) -> Any:
        from scipy.optimize import linprog

        ones, box = np.ones((1, len(costs))), np.column_stack([self.lower, self.upper])
        return linprog(costs, self.matrix, self.limits, ones, [1], box)

    def allow(self, shares: Floats) -> Array:
        """Whether each row of `shares` meets them all."""
        within = ((self.lower <= shares) & (shares <= self.upper)).all(axis=1)
        return np.logical_and(within, (shares @ self.matrix.T <= self.limits).all(axis=1))

    def _check_feasible(self) -> None:
        if self.lower.sum() > 1 + 1e-12 or self.upper.sum() < 1 - 1e-12:
            raise ValueError(
                f"No shares within the bounds sum to 1: the lower bounds add up to "
                f"{self.lower.sum():g} and the upper to {self.upper.sum():g}."
            )
        if len(self.limits) and not self._minimise(np.ones(len(self.lower))).success:
            raise ValueError("No shares that sum to 1 meet the constraints and bounds.")


def _read_bounds(classes: Array, bounds: Any) -> tuple[Floats, Floats]:
    bounds = dict(bounds) if isinstance(bounds, pd.Series) else bounds
    if not isinstance(bounds, Mapping):
        raise ValueError(
            f"bounds must map classes to (low, high) or a fixed share, not {bounds!r}."
        )
    lower, upper = np.zeros(len(classes)), np.ones(len(classes))
    codes = match_labels(list(bounds), classes, "bounds")
    for code, (label, bound) in zip(codes, bounds.items(), strict=True):
        ends = [bound, bound] if np.ndim(bound) == 0 else list(bound)
        if len(ends) != 2:
            raise ValueError(f"The bound of {label!r} must be (low, high) or a share, not {bound}.")
        low = check_number(f"The lower bound of {label!r}", 0 if ends[0] is None else ends[0], 0, 1)
        high = 1 if ends[1] is None else ends[1]
        lower[code], upper[code] = low, check_number(f"The upper bound of {label!r}", high, low, 1)
    return lower, upper
