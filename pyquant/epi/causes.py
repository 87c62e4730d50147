"""Cause fractions and each death's likeliest causes, learnt from deaths of known cause."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from pyquant._typing import Floats
from pyquant.data.checks import check_count, listing
from pyquant.data.labels import match_labels
from pyquant.data.spelling import as_names
from pyquant.epi.demography import AGE_COLUMNS, Possible
from pyquant.epi.grouping import Grouping
from pyquant.epi.reading import report_ids
from pyquant.epi.symptom_tables import as_deaths, excluded, shared_symptoms
from pyquant.errors import DataWarning, keep_warnings, mute_warnings, warn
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
            return cls(method, known, gold[cause], new)
        if (blank := gold[cause].isna()).any():
            raise ValueError(
                f"{blank.sum():,} gold-standard deaths have no cause, the first in row "
                f"{blank.argmax() + 1}. Remove them, or give them one such as 'Undetermined'."
            )
        groups = None if sites is None else gold[sites]
        return cls(
            make_method(method).fit(known, gold[cause], groups=groups), known, gold[cause], new
        )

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

    The parameters are those of `cause_fractions`. List numeric `by` or design columns that both
    tables have in `exclude`.
    """
    gold, deaths = as_deaths("gold", gold, [cause, sites]), as_deaths("deaths", deaths)
    exclude = excluded(exclude, gold, deaths)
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
    estimand: str = "population",
) -> Result:
    """The cause-specific mortality fractions of `deaths`, with intervals.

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
    weights, strata, clusters, estimand
        Columns of `deaths`, and the estimand, as in `Quantifier.quantify`.
    """
    design = {"weights": weights, "strata": strata, "clusters": clusters}
    with keep_warnings() as raised:
        study, grouping, possible = _prepare(
            gold, deaths, method, by, restrict, cause, sites, exclude, design
        )
        result = study.model.quantify(
            study.new, by=grouping.population_columns, estimand=estimand, **grouping.design
        )
        if grouping.needs_sharing(possible):
            shared = grouping.share_out(study.probabilities(), possible, result.estimates)
            result = grouping.divide(
                result, study.model.classes_, shared, possible, study.gold_sizes()
            )
    warnings = {str(warning): warning for warning in (*raised, *result.warnings)}
    return replace(result, warnings=tuple(warnings.values()), quantity="Cause fractions")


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
    """
    top = check_count("top", top)
    study, grouping, possible = _prepare(
        gold, deaths, method, by, restrict, cause, sites, exclude, {"weights": weights}
    )
    fractions = study.model.estimate_groups(
        study.model.fitted_.rows(study.new), grouping.populations
    )
    shared = grouping.share_out(study.probabilities(), possible, fractions)
    order = np.argsort(np.where(possible.both, -shared, np.inf), axis=1, kind="stable")
    index = deaths.index if isinstance(deaths, pd.DataFrame) else pd.RangeIndex(len(shared))
    deaths, rows = as_deaths("deaths", deaths), np.arange(len(shared))
    table = {"id": deaths["id"] if "id" in deaths else pd.Series(rows + 1)}
    for rank, codes in enumerate(order.T[:top], 1):
        listed = possible.both[rows, codes]
        table[f"cause_{rank}"] = pd.Series(study.model.classes_[codes]).where(listed)
        table[f"probability_{rank}"] = pd.Series(shared[rows, codes])
    return pd.DataFrame(table).set_axis(index)


def _prepare(
    gold: Any,
    deaths: Any,
    method: Any,
    by: Any,
    restrict: Any,
    cause: str,
    sites: str | None,
    exclude: Any,
    design: dict[str, str | None],
) -> tuple[Study, Grouping, Possible]:
    """Every check that needs no model comes before the fit."""
    by = [] if by is None else list(as_names(by))
    gold = as_deaths("gold", gold, [cause, sites])
    deaths = as_deaths("deaths", deaths, [*by, *design.values()])
    report_ids(gold, "The gold-standard deaths")
    report_ids(deaths, "The deaths")
    grouping = Grouping.build(deaths, by, WITHIN, **design)
    check_gold(gold, cause, restrict)
    Possible.of(deaths, np.asarray(gold[cause].dropna().unique()), restrict)
    others = [name for name in (*by, *design.values()) if name not in WITHIN]
    study = Study.fit(
        gold, deaths, cause, method, sites, [*excluded(exclude, gold, deaths), *others]
    )
    return study, grouping, Possible.of(deaths, study.model.classes_, restrict)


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
