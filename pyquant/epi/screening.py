"""Prevalence from the counts of an imperfect test."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Floats
from pyquant.data.checks import as_seed, check_choice, check_count, check_number, listing
from pyquant.epi.counts import KNOWN_ROWS, MAX_TESTED, as_series, group_columns, quantify_counts
from pyquant.errors import AssumptionWarning, IdentificationWarning, keep_warnings, warn
from pyquant.inference.rogan_gladen import RoganGladen, accuracy_sources, check_better_than_chance
from pyquant.methods.bayesian import BayesianCC
from pyquant.results.result import Result

OUTCOMES = pd.Index(["negative", "positive"], name="class")
BINARY_DRAWS = 10_000  # a chain; enough to settle the third decimal of an interval


def prevalence(
    positives: Any,
    tested: Any,
    *,
    sensitivity: Any,
    specificity: Any,
    method: str = "rogan-gladen",
    prior: Any = None,
    by: Any = None,
    random_state: Any = 0,
) -> Result:
    """The true prevalence, from how many of those tested were positive (review eq. 33).

    Parameters
    ----------
    positives, tested : count, or one for each group
    sensitivity, specificity : number, or (correct, tested)
        A known rate from 0 to 1, or the counts of the study that estimated it.
    method : "rogan-gladen" or "bayes"
        (apparent + specificity − 1)/(sensitivity + specificity − 1) with Lang and Reiczigel's
        interval, or the posterior mean with the shortest posterior interval.
    prior : (a, b)
        For "bayes", the beta prior of the prevalence. It is flat by default, as are those of an
        estimated sensitivity and specificity.
    by : sequence
        The groups' names. By default, the index of `positives`.

    Returns the shares "negative" and "positive". Groups share the test's errors.
    """
    check_choice("method", method, ("rogan-gladen", "bayes"))
    groups, counts = _tested_groups(positives, tested, by)
    accuracy, labelled = np.transpose(
        [_read_rate("specificity", specificity), _read_rate("sensitivity", sensitivity)]
    )
    check_better_than_chance(accuracy)
    test = RoganGladen(counts[:, 1] / counts.sum(axis=1), counts.sum(axis=1), accuracy, labelled)
    with keep_warnings() as raised:
        _report_contradiction(test)
        if method == "bayes":
            result = _posterior(test, counts, groups, prior, as_seed(random_state))
        elif prior is not None:
            raise ValueError("prior applies only with method='bayes'.")
        else:
            result = _rogan_gladen(test, groups)
    rates = [
        f"{rate:.4g} ({'taken as known' if np.isinf(size) else f'from {size:,.0f} people'})"
        for rate, size in zip(accuracy, labelled, strict=True)
    ]
    return replace(
        result,
        uncertainty=replace(result.uncertainty, sources=accuracy_sources(labelled)),
        n_training=labelled[np.isfinite(labelled)].sum(),
        notes=(f"Sensitivity {rates[1]}, specificity {rates[0]}.",),
        warnings=tuple(raised),
        quantity="Prevalence",
    )


def _read_rate(name: str, value: Any) -> tuple[float, float]:
    if np.ndim(value) == 0:
        return check_number(name, value, 0, 1), np.inf
    if np.shape(value) != (2,):
        raise ValueError(f"{name} must be a rate from 0 to 1, or (correct, tested), not {value!r}.")
    correct, size = np.asarray(value).tolist()
    size = check_count(f"The number tested for {name}", size, 1, int(KNOWN_ROWS))
    return check_count(f"The number correct for {name}", correct, 0, size) / size, size


def _tested_groups(positives: Any, tested: Any, by: Any) -> tuple[pd.Index | None, Floats]:
    """The groups' names, and their numbers of negatives and positives."""
    found, sizes = as_series("positives", positives), as_series("tested", tested)
    if isinstance(positives, pd.Series | dict) and isinstance(tested, pd.Series | dict):
        if len(odd := found.index.symmetric_difference(sizes.index)):
            raise ValueError(f"positives and tested differ in their groups: {listing(odd)}.")
        sizes = sizes[found.index]
    if len(sizes) != len(found):
        raise ValueError(f"positives has {len(found)} values, and tested has {len(sizes)}.")
    totals = [check_count("tested", size, 1, int(MAX_TESTED)) for size in sizes.tolist()]
    hits = [check_count("positives", x, 0, n) for x, n in zip(found.tolist(), totals, strict=True)]
    counts = np.column_stack([np.subtract(totals, hits), hits]).astype(float)
    if by is None and np.ndim(positives) == 0 and not isinstance(positives, dict):
        return None, counts
    names = found.index if by is None else pd.Index(np.atleast_1d(by) if np.ndim(by) == 0 else by)
    if len(names) != len(found) or not names.is_unique:
        raise ValueError(f"by must give each of the {len(found)} groups a name of its own.")
    for name, values in (("positives", found), ("tested", sizes)):
        _refuse_other_order(name, values.index, by, names)
    return names, counts


def _refuse_other_order(name: str, own: pd.Index, by: Any, names: pd.Index) -> None:
    """Names are given by position, which would put a group's counts under another's name."""
    if isinstance(by, pd.Series) and by.index.equals(own):
        return
    lists = [] if isinstance(own, pd.RangeIndex) else [names]
    lists += [by.index] if isinstance(by, pd.Series) else []
    if any(set(other) == set(own) and list(other) != list(own) for other in lists):
        raise ValueError(
            f"by has the groups of {name} ({listing(own)}) in another order. Put them in one "
            "order, or leave by out."
        )


def _report_contradiction(test: RoganGladen) -> None:
    if test.is_informative:
        low, high = test.limits(0.05)
        for side, beyond in (("few", high <= 0), ("many", low >= 1)):
            if beyond.any():
                warn(
                    f"Too {side} tested positive for any prevalence: the sensitivity or "
                    "specificity given does not hold in this population.",
                    AssumptionWarning,
                )


def _rogan_gladen(test: RoganGladen, groups: pd.Index | None) -> Result:
    if not test.is_informative:
        warn(
            "So few people of known status leave open whether the test is better than chance, "
            "so the interval is 0 to 1.",
            IdentificationWarning,
        )
    index = OUTCOMES
    if groups is not None:
        frame = group_columns(groups, 1).merge(OUTCOMES.to_frame(index=False), how="cross")
        index = pd.MultiIndex.from_frame(frame)
    return Result(
        index, test.estimates, test.uncertainty(), "Rogan-Gladen", "delta", "population",
        test.tested.sum(), 0,
    )  # fmt: skip


def _posterior(
    test: RoganGladen, counts: Floats, groups: pd.Index | None, prior: Any, seed: int
) -> Result:
    if prior is not None and np.shape(prior) != (2,):
        raise ValueError(f"prior must be the (a, b) of a beta distribution, not {prior!r}.")
    specificity, sensitivity = test.accuracy
    rates = np.array([[specificity, 1 - specificity], [1 - sensitivity, sensitivity]])
    prior = 1.0 if prior is None else list(prior)[::-1]
    model = BayesianCC("precomputed", prior=prior, draws=BINARY_DRAWS, random_state=seed)
    confusion = rates * np.minimum(test.labelled, KNOWN_ROWS)[:, None]
    return quantify_counts(model, OUTCOMES, confusion, counts, groups)
