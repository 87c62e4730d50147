"""What a method is: features of each row, and the shares that weighted rows imply."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from pyquant._typing import Array, Floats, Matrix
from pyquant.data.tables import take_rows
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.design.signed import extrapolated, is_signed
from pyquant.design.target import Target
from pyquant.matching.constraints import Constraints
from pyquant.matching.simplex import project

VALUES_PER_BATCH = 4_000_000  # bounds memory, and the time until Ctrl-C is noticed
FEATURE_SOURCES = ("features", "raw-features")


@dataclass(frozen=True)
class Traits:
    """What a method needs and supports. A class that declares its own is a registered method.

    Parameters
    ----------
    family : str
        The heading under which `list_methods()` shows it.
    multiclass : bool
        Whether it takes more than two classes.
    source : str
        What it works on: a classifier's "label", "probability" or "decision" outputs, the
        "features" standardised, or the "raw-features" with NaN where missing.
    adjusted : bool
        Whether it corrects for the classifier's errors, as CC and PCC do not.
    needs_validation : bool
        Whether the estimate itself, and not only its error, needs held-out outputs.
    resamples_training : bool
        Whether `solve` takes new training weights. If not, the bootstrap needs `moments`.
    cov_types : tuple of str
        The variance strategies that it supports, the default first.
    """

    family: str
    source: str
    multiclass: bool = True
    adjusted: bool = True
    needs_validation: bool = True
    resamples_training: bool = True
    cov_types: tuple[str, ...] = ("delta", "bootstrap", "refit")


@dataclass(frozen=True, eq=False)
class Moments:
    """K features of each validation row and each target row, whose means a method matches.

    At the true shares p, the target's mean of these features equals the p-weighted mean of the
    classes' means, whatever the classifier's calibration. A common offset does not matter.

    Parameters
    ----------
    training : array of shape (validation rows, classes)
        The features of the held-out labelled rows.
    target : array of shape (target rows, classes)
        Those of the target's rows.
    """

    training: Matrix  # arrays, or `LazyRows` where those would be large
    target: Matrix


class Equation:
    """The interface of a method. It writes `solve`, and `moments` for the delta method.

    `reduction` says what is enough to keep of a target that comes in chunks: "means" if `solve`
    reads only the weighted means of its rows, "counts" if those rows are integer codes,
    "likelihood" for a `LikelihoodEquation`, "tables" for a `TabulatedEquation`, and None if
    nothing is.
    """

    traits: ClassVar[Traits]
    reduction: ClassVar[str | None] = None
    classes_: Array
    training_shares_: Floats
    seed_: int
    n_jobs: int | None

    def check_options(self) -> None:
        """Refuse bad options before any classifier is fitted."""

    def learn(self, validation: Labelled) -> None:
        """Learn from held-out scores (or features), which are in `validation.X`.

        With `cv=None` and a method that does not need them, `validation.X` is None.
        """

    def embed(self, scores: Matrix) -> Matrix:
        """Whatever can be computed once for each row: an array or CSR matrix, row by row."""
        return scores

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        """Shares of shape (samples, classes).

        `training` is None, or holds new weights of the validation rows for each sample. No weight
        is negative: `solve_in_batches` takes those.
        """
        raise NotImplementedError

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        """For the delta method: the features whose means are matched, near `shares`."""
        raise NotImplementedError

    def notes(self) -> tuple[str, ...]:
        """Lines for the summary."""
        return ()

    # Traits that depend on the options.

    def source(self) -> str:
        return self.traits.source

    def cov_types(self) -> tuple[str, ...]:
        return self.traits.cov_types

    def needs_validation(self) -> bool:
        return self.traits.needs_validation

    def resamples_training(self) -> bool:
        return self.traits.resamples_training

    # What few methods replace.

    def share_constraints(self) -> Constraints:
        return Constraints.none(len(self.classes_))

    def plain_scores(self, scores: Matrix) -> Matrix:
        """The columns of a target's scores that the validation rows have too."""
        return scores

    def sums(self, rows: Matrix, weights: Floats) -> Floats:
        """What else to keep of one group's rows in a chunk: a vector that adds up over chunks."""
        return np.empty(0)

    def values_per_sample(self, rows: Matrix) -> int:
        """Roughly how many numbers `solve` holds for each sample, beyond its rows."""
        return len(self.classes_) * (rows.shape[1] if rows.ndim == 2 else len(self.classes_))

    def estimate_groups(self, rows: Matrix, target: Target) -> Floats:
        """Of shape (groups, classes)."""
        groups = zip(split_by_group(rows, target), target.group_designs, strict=True)
        return np.concatenate(
            [_solve(self, own, d.as_sample(self.n_jobs), None) for own, d in groups]
        )


def _solve(equation: Equation, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
    if not (is_signed(samples) or is_signed(training)):
        return equation.solve(rows, samples, training)
    near, shares = extrapolated(partial(equation.solve, rows), samples, training)
    return equation.share_constraints().toward(near, project(shares))


def solve_in_batches(
    equation: Equation, rows: Matrix, samples: Samples, training: Samples | None = None
) -> Floats:
    values = equation.values_per_sample(rows) + samples.entries // len(samples)
    size = max(2, VALUES_PER_BATCH // values)
    return np.concatenate(
        [
            _solve(
                equation,
                rows,
                samples.part(first, first + size),
                None if training is None else training.part(first, first + size),
            )
            for first in range(0, len(samples), size)
        ]
    )


def split_by_group(rows: Matrix, target: Target) -> list[Matrix]:
    if target.keys is None:
        return [rows]
    return [take_rows(rows, members) for members in target.members]
