"""Cause fractions and each death's likeliest causes, learnt from deaths of known cause."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from pyquant._typing import Floats, Ints
from pyquant.audit.estimator import Audit
from pyquant.data.checks import check_count, listing
from pyquant.data.labels import match_labels
from pyquant.data.spelling import as_names
from pyquant.epi.coded import Coded, audited
from pyquant.epi.demography import AGE_COLUMNS, Possible
from pyquant.epi.grouping import Grouping, Survey
from pyquant.epi.reading import report_ids
from pyquant.epi.symptom_tables import (
    as_deaths,
    excluded,
    in_own_names,
    known_causes,
    shared_symptoms,
    unanswered,
    under_own_names,
)
from pyquant.errors import DataWarning, mute_warnings, warn
from pyquant.methods.base import Quantifier
from pyquant.methods.counting import PCC
from pyquant.methods.registry import make_method
from pyquant.results.result import Result

WITHIN = ("sex", *AGE_COLUMNS)


@dataclass(frozen=True, eq=False)
class Study:
    """A model fitted on the gold standard, and the features of both tables."""

    model: Quantifier
    known: pd.DataFrame
    causes: pd.Series
    new: pd.DataFrame

    @classmethod
    def fit(
        cls,
        gold: pd.DataFrame,
        deaths: pd.DataFrame,
        cause: str,
        method: Any,
        sites: str | None,
        exclude: list[Any],
    ) -> Self:
        known, new = shared_symptoms(gold, deaths, [*filter(None, [sites, *exclude])], cause)
        if isinstance(method, Quantifier) and method.__sklearn_is_fitted__():
            if sites is not None:
                raise ValueError("With a fitted model, sites belongs in the call of fit_causes.")
            if set(gold[cause].dropna()) != set(method.classes_):
                raise ValueError("The model has other causes than gold. Call fit_causes again.")
            model = method
            if (inputs := model.fitted_.inputs) is not None:
                # It is fitted again without what is excluded, or what a shorter form lacks.
                with mute_warnings():
                    model = model.suited_to(known.reindex(columns=inputs.columns))
        else:
            groups = None if sites is None else gold[sites]
            model = make_method(method).fit(known, known_causes(gold, cause), groups=groups)
        model = model.suited_to(new)
        if (inputs := model.fitted_.inputs) is not None:
            known, new = (own.loc[:, own.columns.isin(inputs.columns)] for own in (known, new))
        return cls(model, known, gold[cause], new)

    def probabilities(self) -> Floats:
        """Each new death's, under any shares: `share_out` rescales the causes."""
        if hasattr(self.model, "adjusted_posteriors"):
            return np.asarray(self.model.adjusted_posteriors(self.new))
        classifier = getattr(self.model, "classifier", None)
        plain = PCC(clone(classifier) if hasattr(classifier, "predict_proba") else None, cv=None)
        with mute_warnings():
            return plain.fit(self.known, self.causes).fitted_.rows(self.new)

    def gold_sizes(self) -> Floats:
        codes = match_labels(self.causes, self.model.classes_, "The gold standard's cause")
        return np.bincount(codes, minlength=len(self.model.classes_)).astype(float)


def fit_causes(
    gold: Any,
    deaths: Any,
    *,
    method: Any = None,
    cause: str = "cause",
    sites: str | None = None,
    exclude: Any = (),
) -> Quantifier:
    """Fit once, to pass as `method` to several calls with the same gold standard and symptoms.

    Parameters
    ----------
    gold, deaths : frames from `read_deaths`
        Deaths of known cause, and those to estimate. The symptoms are the numeric columns that
        both have answers to, with `age` and `sex`.
    method : str or Quantifier
        A name from `list_methods()`, or an estimator. By default `Auto`.
    cause, sites : str
        The gold standard's columns of causes, and of sites if the method is to learn how much
        sites differ.
    exclude : column names
        Numeric columns that are no symptoms, such as those for `by` or a survey's design.

    Returns
    -------
    Quantifier

    References
    ----------
    King and Lu (2008). Verbal autopsy methods with multiple causes of death. Statistical Science
    23, 78-91.
    """
    gold, deaths = as_deaths("gold", gold, [cause, sites]), as_deaths("deaths", deaths)
    exclude = excluded(exclude, gold, deaths)
    with under_own_names():
        return Study.fit(gold, deaths, cause, make_method(method), sites, exclude).model


def cause_fractions(
    gold: Any,
    deaths: Any,
    *,
    method: Any = None,
    by: Any = None,
    restrict: Any = None,
    cause: str = "cause",
    sites: str | None = None,
    exclude: Any = (),
    weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    design: Any = None,
    labels: str | None = None,
    label_strata: str | None = None,
    label_clusters: str | None = None,
    label_probability: str | None = None,
    estimand: str = "population",
) -> Result:
    """The cause-specific mortality fractions of `deaths`, with intervals.

    If a drawn part of `deaths` has its cause filled in, the estimate rests on that draw, as in
    `pq.estimate` of one table, and `gold` may be None. Otherwise it rests on each cause showing
    the same symptoms in both tables.

    Parameters
    ----------
    gold, deaths : frames from `read_deaths`
        Deaths of known cause, and those to estimate. The symptoms are the numeric columns that
        both have answers to, with `age` and `sex`.
    method : str or Quantifier
        A name from `list_methods()`, an estimator, or the result of `fit_causes`. One that is
        fitted already is used as it is.
    by : column names
        `sex`, `age` and `age_group` divide the deaths of the groups that the other columns make.
        Deaths with no value form the group "unknown".
    restrict : dict
        Who can have a cause: `{"Maternal": {"sex": "female", "age": (12, 49)}}`. Ages are
        completed years, both ends included.
    cause, sites : str
        The gold standard's columns of causes, and of sites if the method is to learn how much
        sites differ (`groups` in `Quantifier.fit`).
    exclude : column names
        Numeric columns that are no symptoms.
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

    Returns
    -------
    Result
        Indexed by the columns of `by`, and then by cause.

    References
    ----------
    King and Lu (2008). Verbal autopsy methods with multiple causes of death. Statistical Science
    23, 78-91.

    Examples
    --------
    >>> from pyquant import epi
    >>> gold, deaths = epi.simulate_deaths(400), epi.simulate_deaths(400, "community")
    >>> epi.cause_fractions(gold, deaths, method="EMQ", by="site").params.shape
    (16,)
    """
    survey = Survey.of(deaths, design, weights=weights, strata=strata, clusters=clusters)
    coded = Coded.find(
        deaths,
        cause,
        labels,
        label_strata=label_strata,
        label_clusters=label_clusters,
        label_probability=label_probability,
    )
    if coded is not None:
        with under_own_names() as raised:
            audit = _audit(gold, deaths, method, by, cause, sites, exclude, survey, coded)
            result = audited(audit, as_deaths("deaths", deaths), restrict, estimand)
        return replace(result, warnings=tuple(raised))
    if gold is None:
        raise ValueError(f"With no gold standard, some of the deaths need a cause in {cause!r}.")
    with under_own_names() as raised:
        study, grouping, possible, _ = _prepare(
            gold, deaths, method, by, restrict, cause, sites, exclude, survey
        )
        result = study.model.quantify(
            study.new, by=grouping.population_columns, estimand=estimand, **grouping.design
        )
        if grouping.needs_sharing(possible):
            shared = grouping.share_out(study.probabilities(), possible, result.estimates)
            result = grouping.divide(
                result, study.model.classes_, shared, possible, study.gold_sizes()
            )
    warnings = in_own_names([*raised, *result.warnings])
    return replace(result, warnings=tuple(warnings), quantity="Cause fractions")


def likeliest_causes(
    gold: Any,
    deaths: Any,
    *,
    top: int = 3,
    method: Any = None,
    by: Any = None,
    restrict: Any = None,
    cause: str = "cause",
    sites: str | None = None,
    exclude: Any = (),
    weights: str | None = None,
) -> pd.DataFrame:
    """A row for each death, under its index: id, cause_1, probability_1, cause_2, ... up to `top`.

    The probabilities average to what `cause_fractions` gives for the same arguments. A cause that
    is ruled out is never listed. Methods that have no probabilities of their own take those of
    their classifier, or of a logistic regression.

    Parameters
    ----------
    gold, deaths : frames from `read_deaths`
        Deaths of known cause, and those to estimate. The symptoms are the numeric columns that
        both have answers to, with `age` and `sex`.
    top : int
        How many causes to list.
    method : str or Quantifier
        A name from `list_methods()`, an estimator, or the result of `fit_causes`.
    by : column names
        Groups whose fractions are estimated apart.
    restrict : dict
        Who can have a cause: `{"Maternal": {"sex": "female", "age": (12, 49)}}`.
    cause, sites : str
        The gold standard's columns of causes and of sites.
    exclude : column names
        Numeric columns that are no symptoms.
    weights : str
        The column of sampling weights.

    Returns
    -------
    DataFrame
        A death with no answers has only its id.

    References
    ----------
    Saerens, Latinne and Decaestecker (2002). Adjusting the outputs of a classifier to new a priori
    probabilities: a simple procedure. Neural Computation 14, 21-41.
    """
    top, survey = check_count("top", top), Survey.of(deaths, weights=weights)
    with under_own_names():
        study, grouping, possible, kept = _prepare(
            gold, deaths, method, by, restrict, cause, sites, exclude, survey
        )
        fractions = study.model.estimate_groups(
            study.model.fitted_.rows(study.new), grouping.populations
        )
        shared = grouping.share_out(study.probabilities(), possible, fractions)
    order = np.argsort(np.where(possible.both, -shared, np.inf), axis=1, kind="stable")
    index = deaths.index if isinstance(deaths, pd.DataFrame) else pd.RangeIndex(len(deaths))
    deaths, rows = as_deaths("deaths", deaths), np.arange(len(shared))
    table = {"id": deaths["id"] if "id" in deaths else pd.Series(deaths.index + 1)}
    for rank, codes in enumerate(order.T[:top], 1):
        listed = possible.both[rows, codes]
        table[f"cause_{rank}"] = pd.Series(study.model.classes_[codes], kept).where(listed)
        table[f"probability_{rank}"] = pd.Series(shared[rows, codes], kept)
    return pd.DataFrame(table, deaths.index).set_axis(index)


def _audit(
    gold: Any,
    deaths: Any,
    method: Any,
    by: Any,
    cause: str,
    sites: str | None,
    exclude: Any,
    survey: Survey,
    coded: Coded,
) -> Audit:
    """Every group is corrected by its own known causes, and deaths with no answers count."""
    roles = [*as_names(by), *survey.columns.values()]
    deaths = as_deaths("deaths", deaths, roles)
    report_ids(deaths, "The deaths")
    grouping = Grouping.build(deaths, by, (), survey)
    others = [name for name in (*roles, *coded.columns) if name not in WITHIN]
    if gold is None:
        if method is not None or sites is not None:
            raise ValueError("method and sites apply to a gold standard, and there is none.")
        exclude = [cause, *excluded(exclude, deaths, deaths), *others]
        unlabelled = deaths.drop(columns=cause, errors="ignore")
        return coded.from_table(
            shared_symptoms(unlabelled, unlabelled, exclude)[0], grouping, False
        )
    gold = as_deaths("gold", gold, [cause, sites])
    exclude = [*excluded(exclude, gold, deaths), *others]
    study = Study.fit(gold, deaths, cause, method, sites, exclude)
    return coded.from_model(study.model, study.new, grouping)


def _prepare(
    gold: Any,
    deaths: Any,
    method: Any,
    by: Any,
    restrict: Any,
    cause: str,
    sites: str | None,
    exclude: Any,
    survey: Survey,
) -> tuple[Study, Grouping, Possible, Ints]:
    """Also the positions of the deaths that count. Checks that need no model come first."""
    by = as_names(by)
    gold = as_deaths("gold", gold, [cause, sites])
    deaths = as_deaths("deaths", deaths, [*by, *survey.columns.values()])
    report_ids(gold, "The gold-standard deaths")
    report_ids(deaths, "The deaths")
    others = [name for name in (*by, *survey.columns.values()) if name not in WITHIN]
    exclude = [*excluded(exclude, gold, deaths), *others]
    blank = unanswered(gold, deaths, [cause, *exclude])
    kept = np.flatnonzero(~blank)
    if blank.any():
        warn(
            f"{blank.sum():,} deaths have no answer to the gold standard's questions, the first "
            f"in row {blank.argmax() + 1}. They say nothing about their cause, and are left out.",
            DataWarning,
        )
        deaths, survey = deaths.iloc[kept].reset_index(drop=True), survey.domain(kept)
    grouping = Grouping.build(deaths, by, WITHIN, survey)
    check_gold(gold, cause, restrict)
    Possible.of(deaths, np.asarray(gold[cause].dropna().unique()), restrict)
    study = Study.fit(gold, deaths, cause, method, sites, exclude)
    return study, grouping, Possible.of(deaths, study.model.classes_, restrict), kept


def check_gold(gold: pd.DataFrame, cause: str, restrict: Any) -> None:
    """Report gold-standard deaths that break the rules. A gold standard may lack sex or age."""
    known = gold[gold[cause].notna()].reset_index(drop=True)
    codes, causes = pd.factorize(known[cause])
    possible = Possible.of(known, np.asarray(causes), restrict, strict=False)
    if (broken := ~possible.both[np.arange(len(known)), codes]).any():
        warn(
            f"{broken.sum():,} gold-standard deaths have a cause that restrict rules out for them: "
            f"{listing(known[cause][broken].unique())}. Check the rules and those records.",
            DataWarning,
        )
