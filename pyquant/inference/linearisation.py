"""A method's moments, rescaled so that their mean over any sample estimates its shares."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyquant._typing import Floats, Matrix
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.lazy import blocks, by_rows, weighted_sums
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

    @classmethod
    def of(cls, moments: Moments, design: Design, training: Labelled, adjusted: bool) -> Self:
        k, labels, weights = training.n_classes, training.labels, training.within_class_weights
        class_means = weighted_sums(moments.training, labels, weights, k)
        totals = [design.weights[rows] @ own for rows, own in blocks(moments.target)]
        centre = mean = np.sum(totals, axis=0) / design.weights.sum()
        slack, inverse = np.zeros(k), None
        if adjusted:
            origin = class_means.mean(axis=0)
            inverse = _invert_on_simplex(class_means)
            centre = 1 / k + (mean - origin) @ inverse
            bias = np.ptp((class_means - origin) @ inverse - np.eye(k), axis=0)
            slack = np.where(bias > 1e-6, bias, 0)

        def rescaled(residuals: Floats) -> Floats:
            return residuals if inverse is None else residuals @ inverse

        of_target = by_rows(lambda rows: rescaled(moments.target[rows] - mean), (len(design), k))
        of_training = by_rows(
            lambda rows: rescaled(moments.training[rows] - class_means[labels[rows]]),
            (len(labels), k),
        )
        squares = by_rows(lambda rows: of_training[rows] ** 2, of_training.shape)
        sizes = training.class_sizes
        spread = weighted_sums(squares, labels, weights, k)
        spread *= (sizes / np.maximum(sizes - 1, 0.5))[:, None]
        return cls(centre, of_target, of_training, spread, slack)


def can_linearise(request: Request) -> bool:
    """Whether there are held-out outputs, and `moments` to read them."""
    equation = request.equation
    linear = "delta" in equation.cov_types() or not equation.resamples_training()
    return linear and request.training.X is not None


def linearise(request: Request) -> list[Linearisation]:
    """One for each group."""
    return [
        Linearisation.of(
            request.equation.moments(rows, design, shares),
            design,
            request.training,
            request.adjusted,
        )
        for rows, design, shares in request.groups()
    ]


def _invert_on_simplex(class_means: Floats) -> Floats:
    centred = class_means - class_means.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    left, values, right = np.linalg.svd(centred)
    kept = values > 1e-10 * abs(class_means).max()
    return (right[kept].T / values[kept]) @ left[:, kept].T
