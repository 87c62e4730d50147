"""Estimating the importance weights w = target share / training share of each class."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import check_choice, check_number
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples, indicator_rows
from pyquant.equation import Moments, Traits
from pyquant.matching.representations import dense
from pyquant.methods.base import ClassifierQuantifier

SMALLEST_SINGULAR_VALUE = 1e-12  # relative to the largest


class ImportanceQuantifier(ClassifierQuantifier):
    """Solves Cθ = q − C1 for θ = w − 1, with C the joint distribution of output and class."""

    soft: bool
    reduction = "means"

    def _shifts(self, joints: Floats, gaps: Floats) -> Floats:
        """θ for each row of `gaps`; `joints` is (1 or samples, outputs, classes)."""
        inverses = np.linalg.pinv(joints, rtol=SMALLEST_SINGULAR_VALUE)
        return (inverses @ gaps[..., None])[..., 0]

    def source(self) -> str:
        return "probability" if self.soft else "label"

    def check_options(self) -> None:
        check_choice("soft", self.soft, (True, False))

    def learn(self, validation: Labelled) -> None:
        self._features = self.embed(validation.X)
        self._class_outputs = validation.class_means(self._features)[None]

    def embed(self, scores: Matrix) -> Matrix:
        return scores if self.soft else indicator_rows(scores, len(self.classes_))

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        outputs, prior = self._class_outputs, self.training_shares_
        if training is not None:
            outputs = training.class_means(
                self._features, self.fitted_.validation.labels, len(prior)
            )
        joints = outputs.transpose(0, 2, 1) * prior
        shifts = self._shifts(joints, samples.means(rows) - joints.sum(axis=2))
        shares = np.maximum(1 + shifts, 0) * prior
        shares[~shares.any(axis=1)] = prior  # outputs that no held-out row had say nothing
        return shares / shares.sum(axis=1, keepdims=True)

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        return Moments(dense(self._features), dense(rows))

    def importance_weights(
        self, X: Any, *, weights: Any = None, freq_weights: Any = None
    ) -> pd.Series:
        """Each class's estimated share in `X` over its training share.

        `importance_weights(X_new).loc[y]` weights the training rows to resemble `X_new`. The
        weights average one over those rows.

        Parameters
        ----------
        X : table
            The target's rows.
        weights, freq_weights : sequence or column name
            As in `quantify`.

        Returns
        -------
        Series
            A weight for each class.
        """
        model, rows, target = self.embedded(X, weights, freq_weights)
        ratios = model.estimate_groups(rows, target)[0] / self.training_shares_
        return pd.Series(ratios, target.index(self.classes_), name="importance_weight")


@with_options
class BBSE(ImportanceQuantifier):
    """Black box shift estimation (Lipton et al. 2018): importance weights from Cw = q.

    C[i, j] is the held-out probability of prediction i and class j, and q is the target's share
    of each prediction. Negative weights become zero, and the shares are w times the training
    shares, rescaled to sum to 1. If C is singular, w is the best fit nearest to all ones.

    Parameters
    ----------
    soft : bool
        Use probabilities in place of predicted labels.

    References
    ----------
    Lipton, Wang and Smola (2018). Detecting and correcting for label shift with black box
    predictors. International Conference on Machine Learning.
    """

    traits = Traits("importance", "label")

    _: KW_ONLY
    soft: bool = False


@with_options
class RLLS(ImportanceQuantifier):
    """Regularised learning under label shift: `BBSE` with its weights shrunk toward one.

    Minimises ‖Cθ − (q − C1)‖ + ρ‖θ‖ over θ ≥ −1, and sets w = 1 + θ. With n held-out rows, K
    classes and L = log(2K/δ), ρ = 3α(2L/(3n) + √(2L/n)). The norms are not squared, so a small ρ
    changes nothing unless C is nearly singular or a weight would be negative.

    Parameters
    ----------
    alpha : float
        α, the strength of the penalty.
    delta : float
        δ, the probability with which the error of C may exceed the bound in ρ.
    soft : bool
        Use probabilities in place of predicted labels.

    References
    ----------
    Azizzadenesheli, Liu, Yang and Anandkumar (2019). Regularized learning for domain adaptation
    under label shifts. International Conference on Learning Representations.
    """

    traits = Traits("importance", "probability")

    _: KW_ONLY
    alpha: float = 0.01
    delta: float = 0.05
    soft: bool = True

    def check_options(self) -> None:
        super().check_options()
        check_number("alpha", self.alpha, 0)
        check_number("delta", self.delta, 0, 1, strict=True)

    def learn(self, validation: Labelled) -> None:
        super().learn(validation)
        term = 2 * np.log(2 * len(self.classes_) / self.delta) / validation.design.effective_size
        self.penalty_ = float(3 * self.alpha * (term / 3 + np.sqrt(term)))

    def _shifts(self, joints: Floats, gaps: Floats) -> Floats:
        shifts, rho = super()._shifts(joints, gaps), self.penalty_
        # An exact fit is optimal if some u with ‖u‖ ≤ 1 has C'u = ρθ/‖θ‖.
        pulls = super()._shifts(joints.transpose(0, 2, 1), shifts)
        exact = abs((joints @ shifts[..., None])[..., 0] - gaps).max(axis=1) < 1e-12
        held = rho * np.linalg.norm(pulls, axis=1) <= np.linalg.norm(shifts, axis=1)
        for s in np.flatnonzero(~(exact & held & (shifts.min(axis=1) >= -1))).tolist():
            shifts[s] = _shrunk_shift(joints[s % len(joints)], gaps[s], rho)
        return shifts


def _shrunk_shift(joint: Floats, gap: Floats, rho: float) -> Floats:
    """The optimum is the ridge solution whose own penalty μ has μ‖θ‖ = ρ‖residual‖."""
    identity = np.eye(len(gap))

    def ridge(log_penalty: float) -> Floats:
        stacked = np.vstack([joint, np.exp(log_penalty / 2) * identity])
        wanted = stacked.sum(axis=1) + np.pad(gap, (0, len(gap)))
        return optimize.nnls(stacked, wanted, maxiter=30 * len(gap))[0] - 1

    def excess(log_penalty: float) -> float:
        shift = ridge(log_penalty)
        residual = np.linalg.norm(joint @ shift - gap)
        return float(np.exp(log_penalty) * np.linalg.norm(shift) - rho * residual)

    least, most = np.log([1e-14, 1e8])
    if np.linalg.norm(gap @ joint) <= rho * np.linalg.norm(gap) or excess(most) <= 0:
        return np.zeros(len(gap))
    # Coming down from above keeps clear of penalties so small that the residual is all rounding.
    for low in np.linspace(most, least, 12)[1:]:
        if excess(low) < 0:
            return ridge(optimize.brentq(excess, low, most, xtol=1e-10))
        most = low
    return ridge(least)
