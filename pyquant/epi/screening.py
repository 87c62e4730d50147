"""Prevalence from the counts of an imperfect test."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Floats
from pyquant.data.checks import as_seed, check_choice, check_count, check_number, listing
from pyquant.epi.counts import MAX_TESTED, as_series, group_columns
from pyquant.epi.rates import Rate
from pyquant.errors import AssumptionWarning, IdentificationWarning, keep_warnings, warn
from pyquant.inference.chains import Mixing
from pyquant.inference.confusion import ConfusionModel, Sampler, read_prior
from pyquant.inference.intervals import PosteriorIntervals
from pyquant.inference.posterior import CredibleIntervals
from pyquant.inference.request import Uncertainty
from pyquant.inference.rogan_gladen import RoganGladen, check_better_than_chance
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
    population: Any = None,
    spread: float = 0.3,
    random_state: Any = 0,
) -> Result:
    """The true prevalence, from how many of those tested were positive.

    Parameters
    ----------
    positives, tested : count, or one for each group
        How many tested positive, and how many were tested.
    sensitivity, specificity
        A known rate from 0 to 1, or the `(correct, tested)` of the study that estimated it. For
        each group its own: a sequence of rates, or a dict of rates or pairs by group. For several
        studies to pool: a table with the columns `correct` and `tested`, or a list of pairs.
    method : "rogan-gladen" or "bayes"
        (apparent + specificity − 1)/(sensitivity + specificity − 1) with Lang and Reiczigel's
        interval, or the posterior mean with the shortest posterior interval.
    prior : (a, b)
        For "bayes", the beta prior of the prevalence. It is flat by default, as are those of a
        sensitivity and specificity that one study estimated.
    by : sequence
        The groups' names. By default, the index of `positives`.
    population : sequence or dict
        Each group's size or share in a population, whose prevalence is then given in place of
        theirs (post-stratification).
    spread : float
        For pooled studies, the scale of the half-normal prior on how much their logits differ.
    random_state : int, Generator or None
        Seeds the random draws.

    Returns
    -------
    Result
        The shares "negative" and "positive". Groups that share a rate share its error.

    References
    ----------
    Rogan and Gladen (1978). Estimating prevalence from the results of a screening test. American
    Journal of Epidemiology 107(1).

    Lang and Reiczigel (2014). Confidence limits for prevalence of disease adjusted for estimated
    sensitivity and specificity. Preventive Veterinary Medicine 113(1).

    Gelman and Carpenter (2020). Bayesian analysis of tests with unknown specificity and
    sensitivity. Journal of the Royal Statistical Society C 69(5).

    Examples
    --------
    >>> import pyquant as pq
    >>> result = pq.epi.prevalence(220, 1000, sensitivity=(90, 100), specificity=0.95)
    >>> float(result.params["positive"].round(3))
    0.2
    """
    check_choice("method", method, ("rogan-gladen", "bayes"))
    if prior is not None and method != "bayes":
        raise ValueError("prior applies only with method='bayes'.")
    spread = check_number("spread", spread, 0.01, 5)
    groups, counts = _tested_groups(positives, tested, by)
    rates = [
        Rate.read("specificity", specificity, groups, spread),
        Rate.read("sensitivity", sensitivity, groups, spread),
    ]
    accuracy, labelled = np.array([[rate.values, rate.sizes] for rate in rates]).swapaxes(0, 1)
    check_better_than_chance(accuracy)
    test = RoganGladen(counts[:, 1] / counts.sum(axis=1), counts.sum(axis=1), accuracy, labelled)
    shared = rates[0].shared, rates[1].shared
    notes = [f"Sensitivity {rates[1].description}, specificity {rates[0].description}."]
    with keep_warnings() as raised:
        _report_contradiction(test)
        if population is not None:
            test, groups = test.collapsed(_population_shares(population, groups), shared), None
            each = zip(rates, test.accuracy, test.labelled, strict=True)
            rates = [replace(rate, values=values, sizes=sizes) for rate, values, sizes in each]
            notes.append(
                f"Post-stratified over {len(counts):,} groups, those tested count as "
                f"{test.tested[0]:,.0f}."
            )
        estimates, uncertainty = test.estimates, test.uncertainty(shared)
        if method == "bayes":
            estimates, uncertainty = _posterior(test, rates, uncertainty, prior, random_state)
        elif not test.is_informative.all():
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
        index,
        estimates,
        uncertainty,
        "BayesianCC" if method == "bayes" else "Rogan-Gladen",
        "posterior" if method == "bayes" else "delta",
        "population",
        counts.sum(),
        sum(rate.people for rate in rates),
        tuple(notes),
        tuple(raised),
        quantity="Prevalence",
    )


def _population_shares(population: Any, groups: pd.Index | None) -> Floats:
    if groups is None:
        raise ValueError("population needs positives and tested for each of its groups.")
    sizes = as_series("population", population)
    if isinstance(population, dict | pd.Series):
        if len(odd := sizes.index.symmetric_difference(groups)):
            raise ValueError(
                f"population and positives differ in their groups: {listing(odd)}. Merge a group "
                "in which nobody was tested with another."
            )
        sizes = sizes.reindex(groups)
    if len(sizes) != len(groups):
        raise ValueError(f"population has {len(sizes)} values for {len(groups)} groups.")
    values = np.array([check_number("population", size, 0, 1e15) for size in sizes.tolist()])
    if not values.any():
        raise ValueError("population is zero in every group.")
    return values / values.sum()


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
    low, high = test.limits(0.05)
    for side, beyond in (("few", high <= 0), ("many", low >= 1)):
        if (beyond & test.is_informative).any():
            warn(
                f"Too {side} tested positive for any prevalence: the sensitivity or "
                "specificity given does not hold in this population.",
                AssumptionWarning,
            )


def _posterior(
    test: RoganGladen, rates: list[Rate], linear: Uncertainty, prior: Any, random_state: Any
) -> tuple[Floats, Uncertainty]:
    """Each group has its own posterior. Their correlations are those of the `linear` errors."""
    if prior is not None and np.shape(prior) != (2,):
        raise ValueError(f"prior must be the (a, b) of a beta distribution, not {prior!r}.")
    prior = read_prior(1.0 if prior is None else list(prior)[::-1], OUTCOMES.to_numpy())
    sampler = Sampler(BINARY_DRAWS, seed=as_seed(random_state))
    confusions = np.stack([rates[0].beta(), rates[1].beta()[:, ::-1]], axis=1)
    counts = np.column_stack([1 - test.apparent, test.apparent]) * test.tested[:, None]
    posteriors = [
        ConfusionModel(confusion, prior, sampler).posterior(own)
        for confusion, own in zip(confusions, counts, strict=True)
    ]
    draws = np.hstack([posterior.shares for posterior in posteriors])
    estimates, mixing = draws.mean(axis=0), Mixing.joined([own.mixing for own in posteriors])
    scales = draws.std(axis=0) / np.sqrt(linear.covariance.diagonal())
    return estimates, replace(
        linear,
        covariance=linear.covariance.scaled(scales),
        training_variance=linear.training_variance * scales**2,
        target_covariance=linear.target_covariance and linear.target_covariance.scaled(scales),
        intervals=CredibleIntervals(PosteriorIntervals(draws), estimates),
        notes=(f"Intervals are the shortest posterior ones. Of the chains: {mixing}.",),
    )
