"""How many labelled and unlabelled rows an interval of a wanted width needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.data.checks import check_count, check_number, listing
from pyquant.data.labels import class_vector, match_labels
from pyquant.design.covariance import Covariance
from pyquant.design.stratified import StratifiedDesign
from pyquant.inference import curves
from pyquant.inference.intervals import ScoreIntervals
from pyquant.inference.linearisation import Linearisation
from pyquant.inference.request import Uncertainty
from pyquant.inference.rogan_gladen import RoganGladen, check_better_than_chance
from pyquant.methods.base import Quantifier
from pyquant.results.result import Result

MAX_PLANNED_ROWS = 10**10
LEAST_LABELLED_SHARE = 0.05  # of an equal share, under the best allocation


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plan(Result):
    """The result to expect from a study of the planned size, if the shares are as guessed."""

    _labelled: Floats

    @property
    def labelled(self) -> pd.Series:
        """The labelled rows of each class: none if the error rates are known."""
        return self._series(self._labelled, "labelled").astype(int)

    @property
    def unlabelled(self) -> int:
        return int(self.nobs)


@dataclass(frozen=True, eq=False)
class _Study:
    """`spread[j, k]` is the variance, within class j, of what one row adds to the estimate of k."""

    method: str
    classes: Array
    shares: Floats
    spread: Floats
    expect: Callable[[Floats, float], Uncertainty]  # from labelled rows by class, and unlabelled


def plan(
    width: float,
    *,
    model: Quantifier | None = None,
    shares: Any = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
    labelled: float | None = None,
    unlabelled: int | None = None,
    labelled_shares: Any = None,
    cost_ratio: float = 1.0,
    classes: Any = None,
    alpha: float = 0.05,
) -> Plan:
    """The least study whose intervals are expected to be no wider than `width`, end to end.

    Rows are taken to be sampled at random, and label shift to hold. Multiply the numbers by the
    design effect of a survey.

    Parameters
    ----------
    width : float
        The greatest width of an interval: 0.1 is ±5 points.
    model, shares
        A fitted quantifier, whose classifier is taken to stay as good as it is, and a guess of the
        target's shares (by default the training shares).
    sensitivity, specificity, prevalence
        Instead of those: guesses for a screening test.
    labelled, unlabelled : int
        Fix one total to find the other. `labelled=math.inf` takes the error rates as known. With
        neither, the cheapest pair is found.
    labelled_shares : "best", dict or sequence
        How the labelled rows divide among the classes. By default as in the model's training
        rows, and for a test in the way that is best.
    cost_ratio : float
        What a labelled row costs, in unlabelled rows.
    classes : class or sequence
        Those whose intervals matter; by default all.
    alpha : float
        One less the level of the intervals: 0.05 gives 95%.

    Returns
    -------
    Plan
        The sizes of the study, with the estimates and intervals that it should give.

    Examples
    --------
    >>> import pyquant as pq
    >>> study = pq.plan(0.1, sensitivity=0.9, specificity=0.95, prevalence=0.2)
    >>> study.labelled.to_dict(), study.unlabelled
    ({'negative': 252, 'positive': 87}, 602)
    """
    width = check_number("width", width, 0, 1, strict=True)
    alpha = check_number("alpha", alpha, 0, 1, strict=True)
    cost_ratio = check_number("cost_ratio", cost_ratio, 0, np.inf, strict=True)
    guesses = (sensitivity, specificity, prevalence)
    if model is not None and all(guess is None for guess in guesses):
        study = _from_model(model, shares)
        labelled_shares = model.training_shares_ if labelled_shares is None else labelled_shares
    elif model is None and shares is None and all(guess is not None for guess in guesses):
        study = _from_test(*guesses)
    else:
        raise ValueError("Give a model (and shares), or sensitivity, specificity and prevalence.")
    wanted = np.arange(len(study.classes))
    if classes is not None:
        wanted = match_labels(np.atleast_1d(classes), study.classes, "classes")
    division = _divide_labelled(study, labelled_shares, wanted)

    def widest(sizes: tuple[float, float]) -> float:
        low, high = study.expect(_by_class(sizes[0], division), sizes[1]).intervals.bounds(alpha)
        return float((high - low)[wanted].max())

    if labelled is not None and unlabelled is not None:
        raise ValueError("Fix labelled or unlabelled, not both: the plan finds the other.")
    if labelled is not None and labelled != np.inf:
        labelled = check_count("labelled", labelled, len(division), MAX_PLANNED_ROWS)
    if unlabelled is not None:
        unlabelled = check_count("unlabelled", unlabelled, 1, MAX_PLANNED_ROWS)
    ratios = [1.0]
    if labelled is None and unlabelled is None:
        ratios = (
            _cheapest_ratio(study, division, wanted, cost_ratio) * 2 ** np.arange(-1, 1.1, 0.5)
        ).tolist()
    options = [_least_sizes(widest, width, labelled, unlabelled, ratio) for ratio in ratios]
    total, rows = min(options, key=lambda sizes: cost_ratio * sizes[0] + sizes[1])
    return _report(study, _by_class(total, division), rows, width, alpha)


def _from_test(sensitivity: Any, specificity: Any, prevalence: Any) -> _Study:
    p = check_number("prevalence", prevalence, 0, 1)
    given = {"specificity": specificity, "sensitivity": sensitivity}
    accuracy = np.array([check_number(name, value, 0, 1) for name, value in given.items()])
    check_better_than_chance(accuracy)
    spread = np.outer(accuracy * (1 - accuracy), [1, 1]) / (accuracy.sum() - 1) ** 2

    def expect(labelled: Floats, unlabelled: float) -> Uncertainty:
        return RoganGladen.expected(p, unlabelled, accuracy, labelled).uncertainty()

    classes = np.array(["negative", "positive"])
    return _Study("Rogan-Gladen", classes, np.array([1 - p, p]), spread, expect)


def _from_model(model: Quantifier, shares: Any) -> _Study:
    if not isinstance(model, Quantifier):
        raise ValueError(f"model must be a fitted quantifier, not {type(model).__name__}.")
    model.check_fitted()
    data = model.fitted_.validation
    p = model.training_shares_ if shares is None else _read_shares("shares", shares, data.classes)
    linear = _linearise(model, 0.97 * p + 0.03 / len(p))  # likelihood ratios need positive shares
    residuals = linear.training_residuals

    def covariance(class_weights: Floats) -> Floats:
        weights = class_weights[data.labels] * data.within_class_weights
        return residuals.T @ (residuals * weights[:, None])

    one_row = covariance(p) + np.diag(p) - np.outer(p, p)

    def expect(labelled: Floats, unlabelled: float) -> Uncertainty:
        inner = 0.999 * p + 0.001 / len(p)
        spread = linear.spread + curves.unseen_spread(labelled)
        curve = curves.training_curve(spread, inner, labelled) + curves.BINOMIAL / unlabelled
        curve += curves.target_curve(linear.spread, inner, unlabelled)
        training, target = map(Covariance.of, (covariance(p**2 / labelled), one_row / unlabelled))
        df = np.full(len(p), max(labelled.sum() - len(p), 1))
        return Uncertainty(
            training + target,
            training.diagonal(),
            ScoreIntervals(p, p, curve, df, linear.slack),
            ("the sampling of the target rows", "the labelled rows"),
            target_covariance=target,
        )

    return _Study(type(model).__name__, data.classes, p, linear.spread, expect)


def _linearise(model: Quantifier, shares: Floats) -> Linearisation:
    """The validation rows, reweighted to `shares`, stand in for the target."""
    data, name = model.fitted_.validation, type(model).__name__
    if not model.traits.adjusted:
        raise ValueError(f"{name} has a bias that no sample size removes. Plan with ACC or PACC.")
    if not model.fitted_.validated:
        raise ValueError("Planning needs held-out outputs, so fit the model with a cv.")
    if model.fitted_.unrecognised.any():
        raise ValueError(
            f"The model cannot tell class {listing(data.classes[model.fitted_.unrecognised])} "
            "from the rest, so there is nothing to plan from."
        )
    design = StratifiedDesign(shares[data.labels] * data.within_class_weights)
    try:
        moments = model.moments(model.embed(data.X), design, shares)
    except NotImplementedError:
        raise ValueError(f"{name} has no variance formula to plan with. Use PACC.") from None
    return Linearisation.of(moments, design, data, adjusted=True)


def _read_shares(name: str, values: Any, classes: Array) -> Floats:
    shares = class_vector(name, values, classes)
    if shares.min() < 0 or abs(shares.sum() - 1) > 0.02:
        raise ValueError(f"{name} must be shares that sum to 1, not {listing(shares)}.")
    return shares / shares.sum()


def _divide_labelled(study: _Study, given: Any, wanted: Array) -> Floats:
    if given is None or (isinstance(given, str) and given == "best"):
        # Neyman's allocation. No guess of a perfect rate or an absent class is taken at its word.
        need = study.shares * np.sqrt(study.spread[:, wanted].mean(axis=1) + 0.002) + 1e-12
        need = np.maximum(need / need.sum(), LEAST_LABELLED_SHARE / len(need))
        return need / need.sum()
    if isinstance(given, str):
        raise ValueError(f"labelled_shares must be 'best' or shares, not {given!r}.")
    division = _read_shares("labelled_shares", given, study.classes)
    if division.min() == 0:
        raise ValueError("labelled_shares must be positive: every class needs labelled rows.")
    return division


def _by_class(total: float, division: Floats) -> Floats:
    """Whole numbers that add up to `total`, with at least one in each class."""
    if np.isinf(total):
        return np.full(len(division), np.inf)
    rest = max(total - len(division), 0)
    return 1 + np.diff(np.round(rest * np.cumsum([0, *division])))


def _cheapest_ratio(study: _Study, division: Floats, wanted: Array, cost_ratio: float) -> float:
    """Labelled rows for each unlabelled one, by the normal approximation."""
    p, spread = study.shares, study.spread + 0.002
    training, target = (p**2 / division) @ spread, p @ spread + p * (1 - p)
    ratios = np.logspace(-4, 4, 321)
    variances = (training[wanted] / ratios[:, None] + target[wanted]).max(axis=1)
    return float(ratios[np.argmin(variances * (1 + cost_ratio * ratios))])


def _least_sizes(
    widest: Callable[[tuple[float, float]], float],
    width: float,
    labelled: float | None,
    unlabelled: int | None,
    ratio: float,
) -> tuple[float, float]:
    def sizes(count: int) -> tuple[float, float]:
        return labelled or float(np.ceil(ratio * count)), unlabelled or count

    if (least := widest(sizes(MAX_PLANNED_ROWS))) > width:
        side, fixed = ("labelled", labelled) if labelled else ("unlabelled", unlabelled)
        cause = f"With {fixed:,.0f} {side} rows" if fixed else "With these error rates"
        raise ValueError(f"{cause}, no study gives a width under {least:.3g}; {width:g} is wanted.")
    low, high = 0, 1
    while high < MAX_PLANNED_ROWS and widest(sizes(high)) > width:
        low, high = high, 4 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if widest(sizes(middle)) > width else (low, middle)
    return sizes(high)


def _report(study: _Study, labelled: Floats, rows: float, width: float, alpha: float) -> Plan:
    known = np.isinf(labelled).all()
    counts = np.zeros_like(labelled) if known else labelled
    parts = ", ".join(f"{n:,.0f} {label}" for label, n in zip(study.classes, counts, strict=True))
    need = "known error rates" if known else f"{counts.sum():,.0f} labelled ({parts})"
    note = (
        f"For {100 * (1 - alpha):g}% intervals {width:g} wide, plan {rows:,.0f} unlabelled rows "
        f"and {need}. About half of such studies will give a wider interval than shown."
    )
    return Plan(
        pd.Index(study.classes, name="class"),
        study.shares,
        study.expect(labelled, rows),
        study.method,
        "delta",
        "population",
        rows,
        counts.sum(),
        (note,),
        quantity="Planned shares",
        _labelled=counts,
    )
