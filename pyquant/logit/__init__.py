"""Regression of the true class on covariates, when most rows have only a model's outputs."""

from typing import Any

from pyquant.design.survey_design import SurveyDesign
from pyquant.io.sources import Names
from pyquant.logit.result import LogitResult
from pyquant.logit.tables import regress_table
from pyquant.methods.base import Quantifier
from pyquant.wording import worded
from pyquant.workflow import PathWording
from pyquant.workflow.target import TargetColumns, TargetTable
from pyquant.workflow.training import TrainingColumns


def regress(
    formula: str,
    table: Any,
    *,
    model: Quantifier | None = None,
    scores: Names = None,
    features: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    text: str | None = None,
    weights: str | None = None,
    freq_weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    design: SurveyDesign | None = None,
    label_strata: str | None = None,
    label_clusters: str | None = None,
    label_probability: str | None = None,
    reference: Any = None,
    common_rates: bool = False,
    drop_missing: bool = False,
    estimand: str = "population",
    random_state: Any = 0,
) -> LogitResult:
    """A logit, or multinomial logit, of the true class on covariates.

    It estimates the coefficients that the table would give if every row had its true label.

    Parameters
    ----------
    formula : str
        As in statsmodels. "gold ~ year + region" names a column of true labels that is filled in
        for a drawn few rows. "gold == 'Malaria' ~ year" sets one class against the rest. "~ year +
        region" needs `model`, and assumes label shift. Terms may use arithmetic, C, I, Q, log, exp,
        sqrt, center, scale and bs.
    table : DataFrame or path
        The rows, with their covariates. A file is read by `read_table`, without options.
    model : Quantifier
        One that is fitted. Where its labelled rows have a covariate too, they show how its error
        rates change with it.
    scores : column names
        Models' predicted labels or scores. For a `model` fitted without names, its columns.
    features, exclude, text : column names
        In place of `scores`, learn from only these columns, all but these, or these words. By
        default, every column with no other role is a feature.
    categorical : column names
        Columns that are codes, though they look like numbers or dates.
    weights, freq_weights, strata, clusters : column names
        Sampling weights, counts of identical rows, and the survey design.
    design : SurveyDesign
        A full design, in their place.
    label_strata, label_clusters, label_probability : column names
        How the labelled rows were drawn, unless at random: at random within these strata, in these
        whole clusters, or with these chances.
    reference : class
        The one against which odds are taken. By default the first.
    common_rates : bool
        Under label shift, assume that a class scores alike whatever the covariates.
    drop_missing : bool
        Leave out, with a count, rows that lack a covariate, weight, stratum or cluster.
    estimand : "population" or "sample"
        The coefficients in the population that the rows came from, or among these very rows.
    random_state : int, Generator or None
        Seeds the folds.

    Returns
    -------
    LogitResult
        Indexed by class and term, with odds ratios, tests, predictions and marginal effects.

    References
    ----------
    Egami, Hinck, Stewart and Wei (2023), Using imperfect surrogates for downstream inference.
    Robins, Rotnitzky and Zhao (1994), Estimation of regression coefficients when some regressors
    are not always observed. JASA 89:846-866.
    Neuhaus (1999), Bias and efficiency loss due to misclassified responses in binary regression.
    Biometrika 86:843-855.

    Examples
    --------
    >>> import pyquant as pq
    >>> voters = pq.datasets.load_election()
    >>> voters["label"] = voters.label.where(voters.index % 4 == 0)
    >>> result = pq.regress("label ~ income", voters, features=["PID", "selfLR"])
    >>> bool(result.odds_ratios().conf_low["Dole", "income"] > 1)
    True
    """
    evidence = TrainingColumns(
        label="",
        features=features,
        exclude=exclude,
        categorical=categorical,
        text=text,
        scores=scores,
    )
    roles = TargetColumns(
        weights=weights,
        freq_weights=freq_weights,
        strata=strata,
        clusters=clusters,
        label_strata=label_strata,
        label_clusters=label_clusters,
        label_probability=label_probability,
    )
    with worded(PathWording(), by_default=True):
        return regress_table(
            formula,
            TargetTable(table, "table", roles, drop_missing, design=design),
            evidence,
            model,
            reference=reference,
            common_rates=common_rates,
            estimand=estimand,
            random_state=random_state,
        )
