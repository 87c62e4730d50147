"""Each row's class probabilities, adjusted to the shares that a method estimates."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import optimize

from pyquant._typing import Floats, Table
from pyquant.design.target import Target
from pyquant.engine.fitted import Fitted
from pyquant.scores.classifiers import ClassifierOutput
from pyquant.scores.scorers import OutputScorer, Scorer

LEAST_SHARE = 1e-12  # for a row that only a class of share zero can explain
GREATEST_TILT = 50.0  # of a log weight; probabilities of 0 and 1 may leave the shares out of reach


def probability_scorer(scorer: Scorer) -> OutputScorer | None:
    """The probabilities of the classifier whose outputs `scorer` reads, if it has any."""
    if not isinstance(scorer, OutputScorer):
        return None
    output = scorer.output
    if scorer.wanted == "probability" or output.kind == "probability":
        return replace(scorer, wanted="probability")
    if isinstance(output, ClassifierOutput) and hasattr(output.classifier, "predict_proba"):
        return replace(scorer, output=replace(output, kind="probability"), wanted="probability")
    return None


def rake(probabilities: Floats, weights: Floats, shares: Floats) -> Floats:
    """Reweight the classes, and rescale each row, so that the rows' weighted mean is `shares`.

    The log weights θ minimise the convex mean of log(Σ_k P_k e^θ_k) − p'θ. For the shares p that
    EM finds from densities P, they are log p, where the search starts.
    """
    weights, start = weights / weights.sum(), np.log(np.maximum(shares, LEAST_SHARE))

    def objective(tilts: Floats) -> tuple[float, Floats]:
        factors = np.exp(tilts)
        totals = probabilities @ factors
        means = factors * (weights / totals @ probabilities)
        return weights @ np.log(totals) - shares @ tilts, means - shares

    bounds = optimize.Bounds(start - GREATEST_TILT, start + GREATEST_TILT)
    tolerances = {"gtol": 1e-9, "ftol": 0}
    found = optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=tolerances
    )
    joint = probabilities * np.exp(found.x)
    return joint / joint.sum(axis=1, keepdims=True)


def adjust_rows(
    fitted: Fitted, probabilities: Callable[[Table], Floats], X: Table, whole: Target
) -> pd.DataFrame:
    """A blank row gets its group's shares, and NaN if the whole group is blank."""
    blank = fitted.blank(X)
    filled, target = whole.without(X, blank)
    shares = fitted.equation.estimate_groups(fitted.rows(filled), target)
    adjusted = np.array(probabilities(filled), dtype=float)
    for rows, design, own in zip(target.members, target.group_designs, shares, strict=True):
        adjusted[rows] = rake(adjusted[rows], design.weights, own)
    if blank is not None:
        adjusted[blank] = shares[target.codes[blank]]
        adjusted[(np.bincount(whole.codes, target.design.weights) == 0)[whole.codes]] = np.nan
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    return pd.DataFrame(adjusted, index, fitted.equation.classes_)
