"""What a variance strategy is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyquant._typing import Floats, Matrix
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.labelled import Labelled
from pyquant.design.target import Target
from pyquant.equation import Equation, split_by_group
from pyquant.inference.intervals import Intervals

INTERIOR_PULL = 0.03


class Refitting(NamedTuple):
    """The training rows, and a function from some of them to a new fit and its target rows."""

    rows: Labelled
    fit: Callable[[Labelled], tuple[Equation, Matrix]]


class TargetSpread(NamedTuple):
    """The joint covariance of the groups' linearised estimates under the target's design, and the
    variances, of shape (groups, classes), that they would have if rows were independent.

    `shifts`, of that shape too, are how far the estimates would move if the weights were squared.
    """

    covariance: Covariance
    independent: Floats
    shifts: Floats


@dataclass(frozen=True, eq=False)
class Request:
    """One call of `quantify`. `rows` are the method's own features of the target rows.

    Where they are means over the chunks of a larger target, `spread` gives what means cannot,
    and `means` are each group's `Equation.sums` over its weight.
    """

    equation: Equation
    rows: Matrix
    target: Target
    estimates: Floats  # (groups, classes)
    training: Labelled  # the validation rows
    estimand: str
    adjusted: bool  # False if the estimate is the plain mean of the moments
    replicates: int | None = None
    spread: Callable[["Request"], TargetSpread] | None = None
    refitting: Refitting | None = None
    means: Floats | None = None

    @cached_property
    def group_rows(self) -> list[Matrix]:
        return split_by_group(self.rows, self.target)

    @cached_property
    def sizes(self) -> Floats:
        """Each group's effective size."""
        return np.array([design.effective_size for design in self.target.group_designs])

    @cached_property
    def interior(self) -> Floats:
        """Estimates pulled off the boundary, where likelihood ratios have no bound."""
        n_classes = self.estimates.shape[1]
        pull = np.maximum(n_classes / (self.sizes + n_classes), INTERIOR_PULL)[:, None]
        return (1 - pull) * self.estimates + pull / n_classes

    def groups(self) -> Iterator[tuple[Matrix, Design, Floats]]:
        """Each group's rows, design and interior shares."""
        return zip(self.group_rows, self.target.group_designs, self.interior, strict=True)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Over all groups and classes, group by group.

    `training_variance` is the part of the covariance's diagonal that more labelled rows would
    remove. `sources` names the errors that are counted, and `notes` any caveats. Sums and
    differences use `centres`, the bias-corrected estimates, and `target_covariance`, the part that
    is not due to training, where a strategy has them.
    """

    covariance: Covariance
    training_variance: Floats
    intervals: Intervals
    sources: tuple[str, ...]
    notes: tuple[str, ...] = ()
    centres: Floats | None = None
    target_covariance: Covariance | None = None
