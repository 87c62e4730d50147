"""Cause fractions from the causes that other tools assigned, corrected for their errors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Matrix
from pyquant.data.checks import as_seed, check_choice, check_count, check_number, generator, listing
from pyquant.data.labels import encode_labels
from pyquant.data.spelling import as_names, positions_among
from pyquant.design.samples import indicator_rows
from pyquant.design.target import Target
from pyquant.epi import calibration
from pyquant.epi.calibration import ErrorModel
from pyquant.epi.coded import Coded, audited
from pyquant.epi.demography import Possible
from pyquant.epi.error_rates import published_parameters
from pyquant.epi.grouping import Grouping, Survey
from pyquant.epi.reading import report_ids
from pyquant.epi.symptom_tables import as_deaths, known_causes
from pyquant.epi.tools import (
    UNDETERMINED,
    CauseNames,
    Output,
    deaths_in,
    distinct,
    name_tools,
    pooled,
    read_output,
    tool_weights,
)
from pyquant.errors import AssumptionWarning, DataWarning, keep_warnings, warn
from pyquant.inference.confusion import MAX_SAMPLED_CLASSES, read_error_prior, read_prior
from pyquant.inference.effective_counts import effective_counts
from pyquant.results.result import Result

UNUSED = "Error rates from elsewhere are not used, as some of these deaths have a known cause."
MAX_DRAWN = 50_000_000  # draws × groups × causes


def correct_causes(
    gold: Any,
    deaths: Any,
    *,
    assigned: Any,
    error_rates: Any = None,
    cause_map: Any = None,
    cause: str = "cause",
    undetermined: Any = UNDETERMINED,
    by: Any = None,
    restrict: Any = None,
    weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    design: Any = None,
    labels: str | None = None,
    label_strata: str | None = None,
    label_clusters: str | None = None,
    label_probability: str | None = None,
    estimand: str = "population",
    drift: float | None = None,
    prior: Any = None,
    error_prior: Any = None,
    draws: int = 1000,
    random_state: Any = 0,
) -> Result:
    """The fractions of the true causes, from those that InterVA or any other tools assigned.

    The tools' errors are learnt from a gold standard, or taken from published `error_rates`. The
    rates are shrunk toward those of a tool that is right and the fractions toward the tools' own,
    so the correction goes only as far as the data bear it out.

    If a drawn part of `deaths` has its cause filled in, the estimate rests on that draw, as in
    `pq.estimate` of one table. It then needs neither `gold` nor `error_rates`, and uses neither.

    Parameters
    ----------
    gold : frame or None
        Other deaths, with their true cause. The tools must not have been trained on them.
    deaths : frame or None
        Those to estimate. None: all in the tables of `assigned` that are not in `gold`.
    assigned : str, frame, or a list or dict of those
        For each tool: a column of top causes; the `name` of columns such as `name=Stroke` that
        hold probabilities; or a table from `read_assignments`, which is matched by `id`. A list of
        columns of probabilities, named by cause, is one tool. What probabilities lack of 1 is
        undetermined.
    error_rates : frame, or a dict of frames by tool
        In place of `gold`, as from `read_error_rates`. Rows are true causes and columns assigned
        ones. Rows that sum to 1 are fixed rates; others are counts, or Dirichlet parameters.
    cause_map : dict, or a table or file of two columns
        The broad cause for each of the tools' or the gold standard's. Other names stay.
    cause : str
        The column of true causes.
    undetermined : str or sequence
        What a tool says, in any case, when it gives no cause. So does an empty cell.
    by : column names
        Estimate each group. Deaths with no value form the group "unknown".
    restrict : dict
        Who can have a cause: `{"Maternal": {"sex": "female", "age": (12, 49)}}`.
    weights, strata, clusters : str
        Columns of `deaths` that describe a survey.
    design : SurveyDesign
        Of `deaths`, in place of those three.
    labels : str
        The column of `deaths` that has the known causes, if it is not `cause`.
    label_strata, label_clusters, label_probability : str
        Columns that say how the deaths of known cause were drawn, if not simply at random.
    estimand : "population" or "sample"
        The fractions in the population that the deaths came from, or among these very deaths.
    drift : float
        How much the error rates differ between populations: the standard deviation of a rate of
        one half. By default 0.07 with `gold`, and 0 with `error_rates`.
    prior : number, or one for each cause
        A Dirichlet prior of the fractions, in place of the one that is centred on the tools'.
    error_prior : number or (right, wrong)
        Imagined gold-standard deaths in each cell, in place of three right ones for each cause.
    draws : int
        Of the Bayesian bootstrap that gives the intervals.
    random_state : int, Generator or None
        Seeds the random draws.

    Returns
    -------
    Result
        Indexed by the columns of `by`, and then by cause.

    References
    ----------
    Datta, Fiksel, Amouzou and Zeger (2021). Regularized Bayesian transfer learning for
    population-level etiological distributions. Biostatistics 22(4).

    Fiksel, Datta, Amouzou and Zeger (2022). Generalized Bayes quantification learning under
    dataset shift. Journal of the American Statistical Association 117(540).

    Examples
    --------
    >>> from pyquant import epi
    >>> gold, deaths = epi.simulate_deaths(300), epi.simulate_deaths(1000, "community")
    >>> result = epi.correct_causes(gold, deaths, assigned="assigned", draws=200)
    >>> bool(result.params["Pneumonia"] < (deaths["assigned"] == "Pneumonia").mean())
    True
    """
    check_choice("estimand", estimand, ("population", "sample"))
    draws, by = check_count("draws", draws, 20), as_names(by)
    drift = None if drift is None else check_number("drift", drift, 0, 0.3)
    gold = None if gold is None else as_deaths("gold", gold, [cause])
    if deaths is None:
        deaths = deaths_in(name_tools(assigned, None).values(), gold)
    survey = Survey.of(deaths, design, weights=weights, strata=strata, clusters=clusters)
    deaths = as_deaths("deaths", deaths, [*by, *survey.columns.values()])
    tools, names = name_tools(assigned, deaths), CauseNames.of(cause_map, undetermined)
    is_tools = cause in deaths and cause in [own for own in tools.values() if isinstance(own, str)]
    if is_tools and gold is not None:
        raise ValueError(f"{cause!r} cannot hold both the true causes and the assigned ones.")
    coded = Coded.find(
        deaths.assign(**{cause: None}) if is_tools else deaths,
        cause,
        labels,
        label_strata=label_strata,
        label_clusters=label_clusters,
        label_probability=label_probability,
    )
    with keep_warnings() as raised:
        report_ids(deaths, "The deaths")
        outputs = {
            tool: read_output(tool, own, deaths, "deaths", names) for tool, own in tools.items()
        }
        grouping = Grouping.build(deaths, by, (), survey)
        if coded is not None:
            coded = replace(coded, labels=names.rename(coded.labels))
            said = pd.concat([own.frame(tool, names) for tool, own in outputs.items()], axis=1)
            result = audited(coded.from_table(said, grouping, True), deaths, restrict, estimand)
            unused = gold is not None or error_rates is not None
            return replace(result, notes=result.notes + (UNUSED,) * unused, warnings=tuple(raised))
        if (gold is None) == (error_rates is None):
            raise ValueError(
                "The tools' errors must come from one source: a gold standard, error_rates, or "
                f"known causes for some of the deaths, in {cause!r}."
            )
        if gold is None:
            if error_prior is not None:
                raise ValueError("error_prior applies to a gold standard, and not to error_rates.")
            errors = _published(error_rates, outputs, names, drift or 0.0)
        else:
            drift = calibration.DRIFT if drift is None else drift
            errors = _learnt(gold, cause, tools, outputs, names, error_prior, drift)
        possible = Possible.of(deaths, errors.causes, restrict)
        answers = [own.on(errors.causes) for own in outputs.values()]
        prior = None if prior is None else read_prior(prior, errors.causes)
        result = _estimate(
            errors, answers, grouping.populations, prior, estimand, draws, random_state
        )
        if grouping.needs_sharing(possible):
            likelihoods = errors.mean(answers) @ errors.model.likelihoods()
            shared = grouping.share_out(likelihoods, possible, result.estimates)
            sizes = errors.model.observed.sum(axis=1)
            result = grouping.divide(result, errors.causes, shared, possible, sizes)
    return replace(result, warnings=tuple(raised))


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors of the tools' weighted mean, and what the summary says about them."""

    causes: Array
    model: ErrorModel
    weights: Floats
    n_gold: int
    notes: tuple[str, ...]

    def mean(self, answers: list[Matrix]) -> Matrix:
        return sum(weight * own for weight, own in zip(self.weights, answers, strict=True))


def _unlisted(causes: Array, outputs: list[Output], names: CauseNames) -> list[Any]:
    """What the tools name that is not among `causes`, in one spelling."""
    said = pd.Series([name for own in outputs for name in own.said(names)], dtype=object)
    listed = np.array(positions_among(causes.tolist(), said.tolist()), dtype=int) >= 0
    if not listed.any():
        raise ValueError(
            f"The tool's causes ({listing(said.unique())}) are none of those with known errors "
            f"({listing(causes)}). Map both to one list, with cause_map."
        )
    return distinct(said[~listed])


def _published(
    error_rates: Any, outputs: dict[str, Output], names: CauseNames, drift: float
) -> Errors:
    causes, parameters = published_parameters(error_rates, list(outputs), names)
    if unlisted := _unlisted(causes, list(outputs.values()), names):
        raise ValueError(
            f"error_rates has no cause {listing(unlisted, 12)}. Give each one of "
            f"{listing(causes, 12)} in cause_map."
        )
    sizes = parameters.sum(axis=1)
    note = (
        "The error rates are taken as known."
        if sizes.min() > calibration.FIXED / 2
        else f"Each cause's error rates count as {sizes.min():,.0f} to {sizes.max():,.0f} deaths."
    )
    equal = np.full(len(outputs), 1 / len(outputs))
    return Errors(causes, ErrorModel.of_published(parameters, drift), equal, 0, (note,))


def _learnt(
    gold: pd.DataFrame,
    cause: str,
    tools: dict[str, Any],
    outputs: dict[str, Output],
    names: CauseNames,
    error_prior: Any,
    drift: float,
) -> Errors:
    report_ids(gold, "The gold-standard deaths")
    causes, true = encode_labels(names.rename(known_causes(gold, cause)), name=cause)
    judged = [read_output(tool, source, gold, "gold", names) for tool, source in tools.items()]
    if unlisted := _unlisted(causes, [*judged, *outputs.values()], names):
        warn(
            f"No gold-standard death had {listing(unlisted)}, so the tool's share is kept. If "
            "those are other names for listed causes or for undetermined, say so in cause_map.",
            DataWarning,
        )
        causes = np.array([*causes.tolist(), *unlisted], dtype=object)
    if (k := len(causes)) > MAX_SAMPLED_CLASSES:
        raise ValueError(
            f"{k:,} causes are past the limit of {MAX_SAMPLED_CLASSES}. Merge some with cause_map."
        )
    answers = [own.on(causes) for own in judged]
    weights = tool_weights(answers, true)
    tables = np.array([(indicator_rows(true, k).T @ own).toarray() for own in answers])
    if len(
        mute := [tool for tool, own in zip(tools, tables, strict=True) if not own[:, :-1].any()]
    ):
        raise ValueError(f"{listing(mute)} gives no gold-standard death a cause.")
    everywhere = [*answers, *(own.on(causes) for own in outputs.values())]
    named = np.sum([own.sum(axis=0) for own in everywhere], axis=0)
    prior = None if error_prior is None else read_error_prior(error_prior, k, k)
    model = ErrorModel.of_gold(pooled(tables, weights), named[:-1] > 0, prior, drift)
    right = [f"{table.trace():,.0f} of {len(gold):,} gold-standard deaths" for table in tables]
    notes = [
        f"{tool} was right for {count}, and has the weight {weight:.2f}."
        for tool, count, weight in zip(tools, right, weights, strict=True)
    ]
    if len(tools) == 1:
        notes = [f"The tool was right for {right[0]}."]
    return Errors(causes, model, weights, len(gold), tuple(notes))


def _counts(errors: Errors, answers: list[Matrix], target: Target) -> Floats:
    """Each group's shares of the answers, times its effective number of deaths."""
    design, width = target.design, len(errors.causes) + 1
    top = np.asarray(errors.mean(answers).argmax(axis=1), dtype=np.int64)
    sizes = effective_counts(design, target.codes, top, width).sum(axis=1, keepdims=True)
    members = indicator_rows(target.codes, target.n_groups).T * design.weights
    tables = np.array([(members @ own).toarray() for own in answers]).clip(0)
    shares = np.array([pooled(own, errors.weights) for own in tables.swapaxes(0, 1)])
    return shares / shares.sum(axis=1, keepdims=True) * sizes


def _estimate(
    errors: Errors,
    answers: list[Matrix],
    target: Target,
    prior: Floats | None,
    estimand: str,
    draws: int,
    random_state: Any,
) -> Result:
    target.check_size(len(errors.causes))
    if draws * target.n_groups * len(errors.causes) > MAX_DRAWN:
        raise ValueError(f"draws × groups × causes is past the limit of {MAX_DRAWN:,}.")
    counts, model = _counts(errors, answers, target), errors.model
    if not counts[:, :-1].any():
        raise ValueError("Every death is undetermined.")
    if (blank := counts[:, -1] > counts.sum(axis=1) / 2).any():
        warn(
            f"Most deaths{f' of {blank.sum():,} groups' * (len(counts) > 1)} are undetermined, so "
            "their fractions rest on those being like the others.",
            AssumptionWarning,
        )
    estimates = np.array([calibration.estimate(model, own, prior) for own in counts])
    rng = generator(as_seed(random_state))
    notes = list(errors.notes)
    if left := round(errors.mean(answers)[:, [-1]].sum()):
        notes.append(f"{left:,} undetermined deaths are shared out among the causes.")
    if abs(counts.sum() - target.design.observations) > 0.5:
        notes.append(f"With their weights and design, the deaths count as {counts.sum():,.0f}.")
    return Result(
        target.index(errors.causes),
        estimates.ravel(),
        calibration.uncertainty(model, counts, estimates, prior, estimand, draws, rng),
        "calibration",
        "posterior",
        estimand,
        target.design.observations,
        errors.n_gold,
        tuple(notes),
        quantity="Cause fractions",
    )
