"""Cause fractions from the causes that another tool assigned, corrected for its errors."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints
from pyquant.data.checks import as_column, as_seed, check_choice, listing
from pyquant.data.labels import encode_labels, match_labels
from pyquant.data.spelling import as_names
from pyquant.epi.answers import fold
from pyquant.epi.demography import Possible
from pyquant.epi.grouping import Grouping
from pyquant.epi.reading import report_ids
from pyquant.epi.symptom_tables import as_deaths
from pyquant.errors import DataWarning, keep_warnings, warn
from pyquant.inference.confusion import ConfusionModel, Sampler, read_error_prior, read_prior
from pyquant.inference.effective_counts import effective_counts
from pyquant.inference.posterior import from_draws
from pyquant.limits import MAX_ESTIMATES
from pyquant.results.result import Result

UNDETERMINED = ("Undetermined", "Indeterminate", "Unknown")


def correct_causes(
    gold: Any,
    deaths: Any,
    *,
    assigned: str,
    cause: str = "cause",
    undetermined: Any = UNDETERMINED,
    by: Any = None,
    restrict: Any = None,
    weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    estimand: str = "population",
    prior: Any = 1.0,
    error_prior: Any = None,
    draws: int = 1000,
    random_state: Any = 0,
) -> Result:
    """The fractions of the true causes, from those that InterVA or any other tool assigned.

    This is `BayesianCC`'s model, with "undetermined" as one more thing that the tool can say. The
    tool's error rates are taken to be the same in the gold standard and in every group of `by`.

    Parameters
    ----------
    gold, deaths : frames
        Both have the tool's cause in the column `assigned`; `gold` has the true one in `cause`.
        The tool must not have been trained on these gold-standard deaths.
    undetermined : str or sequence
        What the tool says, in any case, when it gives no cause. So does an empty cell.
    prior, error_prior, draws
        As in `BayesianCC`. By default each cause gets one imagined death that the tool got right,
        and about one more that is spread over the wrong answers.

    The other parameters are those of `cause_fractions`.
    """
    check_choice("estimand", estimand, ("population", "sample"))
    by = [] if by is None else list(as_names(by))
    gold = as_deaths("gold", gold, [assigned, cause])
    deaths = as_deaths("deaths", deaths, [assigned, *by, weights, strata, clusters])
    with keep_warnings() as raised:
        report_ids(gold, "The gold-standard deaths")
        report_ids(deaths, "The deaths")
        said = pd.concat([gold[assigned].astype(object), deaths[assigned].astype(object)])
        causes, outcomes = _outcomes(as_column(cause, gold[cause]), said, undetermined)
        known, new = np.split(outcomes, [len(gold)])
        k, width = len(causes), max(len(causes), int(outcomes.max()) + 1)
        labelled = np.zeros((k, width))
        np.add.at(labelled, (match_labels(gold[cause], causes, cause), known), 1)
        error_prior = (1, max(1 / width, 0.01)) if error_prior is None else error_prior
        model = ConfusionModel(
            labelled + read_error_prior(error_prior, k, width),
            read_prior(prior, causes),
            Sampler.build(draws, Sampler.warmup, Sampler.chains, as_seed(random_state), None),
        )
        grouping = Grouping.build(deaths, by, (), weights=weights, strata=strata, clusters=clusters)
        possible = Possible.of(deaths, causes, restrict)
        result = _estimate(model, grouping, causes, new, estimand, len(gold))
        if grouping.needs_sharing(possible):
            shared = grouping.share_out(model.rates.T[new], possible, result.estimates)
            result = grouping.divide(result, causes, shared, possible, labelled.sum(axis=1))
    note = (
        f"The tool was right for {labelled.trace():,.0f} of {len(gold):,} gold-standard deaths. It "
        f"left {(new == k).sum():,} of the other deaths undetermined; all of them are counted."
    )
    return replace(result, notes=(note, *result.notes), warnings=tuple(raised))


def _outcomes(true: pd.Series, said: pd.Series, undetermined: Any) -> tuple[Array, Ints]:
    """The causes, and the code of each thing said. Undetermined comes after the causes."""
    said, causes = said.reset_index(drop=True), encode_labels(true, name="cause")[0]
    blank = fold(said).isin(["", *fold(pd.Series(as_names(undetermined), dtype=object))])
    blank &= ~said.isin(causes)
    unseen = pd.Series(said[~blank & ~said.isin(causes)].unique()).sort_values(key=fold)
    if len(misspelt := unseen[fold(unseen).isin(fold(pd.Series(causes))).to_numpy()]):
        raise ValueError(
            f"The tool's {listing(misspelt)} and the gold standard's causes differ only in case, "
            "spaces or type. Spell them alike."
        )
    if not said.isin(causes).any():
        raise ValueError(
            f"The tool's causes ({listing(unseen)}) are none of the gold standard's "
            f"({listing(causes)}). Map both to one list first."
        )
    if len(unseen):
        warn(
            f"The tool assigns {listing(unseen)}, which no gold-standard death had. Only the prior "
            "says how often it finds those causes. If they are other names for listed causes or "
            "for undetermined, recode them.",
            DataWarning,
        )
        causes = np.array([*causes.tolist(), *unseen], dtype=object)
    codes = np.full(len(said), len(causes))
    codes[~blank] = match_labels(said[~blank], causes, "The assigned cause")
    return causes, codes


def _estimate(
    model: ConfusionModel, grouping: Grouping, causes: Array, said: Ints, estimand: str, n_gold: int
) -> Result:
    target = grouping.populations
    if target.n_groups * len(causes) > MAX_ESTIMATES:
        raise ValueError(f"The groups × causes are past the limit of {MAX_ESTIMATES:,} estimates.")
    counts = effective_counts(target.design, target.codes, said, model.confusion.shape[1])
    estimates: Floats = np.array([model.posterior(own).shares.mean(axis=0) for own in counts])
    sampling = "the sampling of the deaths" if estimand == "population" else "the tool's errors"
    sources = (sampling, "the gold standard, through the tool's error rates")
    note = f"Weights and designs enter through the deaths' effective number, {counts.sum():,.0f}."
    return Result(
        target.index(causes),
        estimates.ravel(),
        from_draws(model, counts, estimand, estimates, sources),
        "BayesianCC",
        "posterior",
        estimand,
        target.design.observations,
        n_gold,
        (note,) if grouping.design else (),
        quantity="Cause fractions",
    )
