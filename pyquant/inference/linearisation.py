"""A method's moments, rescaled so that their mean over any sample estimates its shares."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from pyquant._typing import Floats, Matrix
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.lazy import LARGEST_KEPT, LazyRows, blocks, by_rows, weighted_sums
from pyquant.equation import Moments
from pyquant.inference.request import Request


@dataclass(frozen=True, eq=False)
class Linearisation:
    """Each row gets a vector z whose expectation, in class j, is the j-th unit vector.

    Attributes
    ----------
    centre : (classes,)
        The target's mean of z. It is consistent under label shift, and may leave the simplex.
    target_residuals : (target rows, classes)
        z less that mean.
    training_residuals : (validation rows, classes)
        z less the mean of the row's class. Both are `LazyRows` when large.
    spread : (classes, classes)
        Row j holds the variances of z within class j.
    slack : (classes,)
        The largest bias that remains where classes have the same moments.
    """

    centre: Floats
    target_residuals: Matrix
    training_residuals: Matrix
    spread: Floats
    slack: Floats

    @staticmethod
    def of(moments: Moments, design: Design, training: Labelled, adjusted: bool) -> "Linearisation":
        return _Rescaling.of(moments.training, training, adjusted).apply(moments.target, design)


@dataclass(frozen=True, eq=False)
class _Rescaling:
    """The part of a linearisation that rests on the validation rows' `moments` alone."""

    moments: Matrix
    class_means: Floats
    inverse: Floats | None
    residuals: Matrix
    spread: Floats
    slack: Floats

    @classmethod
    def of(cls, moments: Matrix, training: Labelled, adjusted: bool) -> Self:
        k, labels, weights = training.n_classes, training.labels, training.within_class_weights
        class_means = weighted_sums(moments, labels, weights, k)
        origin, slack, inverse = class_means.mean(axis=0), np.zeros(k), None
        if adjusted:
            inverse = _invert_on_simplex(class_means)
            bias = np.ptp((class_means - origin) @ inverse - np.eye(k), axis=0)
            slack = np.where(bias > 1e-6, bias, 0)
        residuals = by_rows(
            lambda rows: _times(moments[rows] - class_means[labels[rows]], inverse),
            (len(labels), k),
        )
        squares = by_rows(lambda rows: residuals[rows] ** 2, residuals.shape)
        sizes = training.class_sizes
        spread = weighted_sums(squares, labels, weights, k)
        spread *= (sizes / np.maximum(sizes - 1, 0.5))[:, None]
        return cls(moments, class_means, inverse, residuals, spread, slack)

    def apply(self, moments: Matrix, design: Design) -> Linearisation:
        k, inverse = len(self.slack), self.inverse
        totals = [design.weights[rows] @ own for rows, own in blocks(moments)]
        mean = np.sum(totals, axis=0) / design.weights.sum()
        origin = self.class_means.mean(axis=0)
        centre = mean if inverse is None else 1 / k + (mean - origin) @ inverse
        residuals = by_rows(lambda rows: _times(moments[rows] - mean, inverse), (len(design), k))
        return Linearisation(centre, residuals, self.residuals, self.spread, self.slack)


def _times(values: Floats, inverse: Floats | None) -> Floats:
    return values if inverse is None else values @ inverse


def can_linearise(request: Request) -> bool:
    """Whether there are held-out outputs, and `moments` to read them."""
    equation = request.equation
    linear = not equation.resamples_training() or "delta" in equation.cov_types()
    return linear and request.training.X is not None


def linearise(request: Request) -> list[Linearisation]:
    """One for each group. Where the moments do not depend on the shares, groups share a part."""
    groups: list[Linearisation] = []
    rescaling, training = None, request.training
    shape = (len(training), training.n_classes)

    def again(own: tuple[Any, ...], means: Floats, inverse: Floats | None, rows: slice) -> Floats:
        moments = request.equation.moments(*own).training
        return _times(moments[rows] - means[training.labels[rows]], inverse)

    for own in request.groups():
        moments = request.equation.moments(*own)
        if rescaling is None or not _same(moments.training, rescaling.moments):
            rescaling = _Rescaling.of(moments.training, training, request.adjusted)
            if len(groups) * shape[0] * shape[1] > LARGEST_KEPT:
                compute = partial(again, own, rescaling.class_means, rescaling.inverse)
                rescaling = replace(rescaling, residuals=LazyRows(compute, shape))
        groups.append(rescaling.apply(moments.target, own[1]))
    return groups


def _same(one: Matrix, other: Matrix) -> bool:
    held = isinstance(one, np.ndarray) and isinstance(other, np.ndarray)
    return one is other or (held and np.array_equal(one, other))


def _invert_on_simplex(class_means: Floats) -> Floats:
    centred = class_means - class_means.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    left, values, right = np.linalg.svd(centred)
    kept = values > 1e-10 * abs(class_means).max()
    return (right[kept].T / values[kept]) @ left[:, kept].T
