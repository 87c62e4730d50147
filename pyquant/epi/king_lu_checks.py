"""King and Lu's choice of the subset size, and their search for symptoms reported with bias."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyquant.data.checks import check_count, check_number
from pyquant.epi.accuracy import csmf_accuracy
from pyquant.epi.symptom_tables import LOGGED, as_deaths, excluded, shared_symptoms
from pyquant.epi.validation import gold_features, in_order, resampled_splits
from pyquant.errors import AssumptionWarning, mute_warnings, warn
from pyquant.methods.king_lu import MAX_SUBSET_SIZE, KingLu

USUAL_SIZES = (4, 6, 8, 12, 16, 20, 24)
NORMAL_MEDIAN_DEVIATION = 0.6745


def choose_subset_size(
    gold: Any,
    *,
    sizes: Any = None,
    splits: int = 3,
    draws: int = 20,
    test_size: float = 0.25,
    cause: str = "cause",
    exclude: Any = (),
    random_state: Any = 0,
    **options: Any,
) -> pd.DataFrame:
    """Cross-validate `KingLu`'s `subset_size`, by the protocol of `validate_resampled`.

    Every size meets the same test sets, whose fractions are redrawn: on test sets with the
    training fractions, a size that learns nothing could win. `options` go to `KingLu`.

    Returns subset_size, mean_squared_error and median csmf_accuracy, the least error first.

    Parameters
    ----------
    gold : DataFrame
        Deaths of known cause, as `read_deaths` gives them.
    sizes : sequence of int
        The numbers of symptoms in a subset to try.
    splits : int
        How many times the deaths are split.
    draws : int
        How many sets of cause fractions each test part is redrawn to.
    test_size : float
        The fraction of the deaths in the test part.
    cause : str
        The column of `gold` that holds the cause.
    exclude : column names
        Columns that are no symptoms.
    random_state : int, Generator or None
        Seeds the random draws.
    **options
        Passed to `KingLu`.

    Returns
    -------
    DataFrame
        The accuracy at each size.

    References
    ----------
    King and Lu (2008). Verbal autopsy methods with multiple causes of death. Statistical Science
    23, 78-91.
    """
    features, causes, labels = gold_features(gold, cause, exclude)
    most = min(int((features.nunique() > 1).sum()), MAX_SUBSET_SIZE)
    sizes = (
        {min(size, most) for size in USUAL_SIZES}
        if sizes is None
        else np.atleast_1d(sizes).tolist()
    )
    sizes = sorted({check_count("Each of sizes", size, 1, most) for size in sizes})
    if not sizes:
        raise ValueError("sizes is empty.")
    scores: list[tuple[int, float, float]] = []
    for train, test, samples, true in resampled_splits(
        causes, labels, splits, draws, test_size, random_state
    ):
        for size in sizes:
            model = KingLu(subset_size=size, random_state=random_state).set_params(**options)
            with mute_warnings():
                model.fit(features.iloc[train], causes[labels[train]])
            estimates = in_order(causes, model, model.predict_samples(features.iloc[test], samples))
            errors = ((estimates - true) ** 2).mean(axis=1)
            scores += zip([size] * len(true), errors, csmf_accuracy(true, estimates), strict=True)
    table = pd.DataFrame(scores, columns=["subset_size", "mean_squared_error", "csmf_accuracy"])
    table = table.groupby("subset_size").agg(
        {"mean_squared_error": "mean", "csmf_accuracy": "median"}
    )
    return table.sort_values("mean_squared_error").reset_index()


def biased_symptoms(
    gold: Any,
    deaths: Any,
    *,
    alpha: float = 0.05,
    most: int = 10,
    cause: str = "cause",
    exclude: Any = (),
    **options: Any,
) -> pd.DataFrame:
    """Symptoms that, given the cause, are reported differently in `deaths` and in `gold`.

    King and Lu's check: estimate the fractions, compare each symptom's frequency with the one that
    they imply, remove the worst symptom if it is off by more than chance, and repeat. Here each gap
    is divided by its sampling error, and then by the typical such ratio if that is above one, so
    that a symptom must stand out from the method's general misfit. The t test is Bonferroni's
    over the symptoms. At most `most` are removed. `options` go to `KingLu`.

    Returns symptom, observed, expected, t and p_value, in the order of removal. Pass the symptoms
    as `exclude` to `cause_fractions`.

    Parameters
    ----------
    gold : DataFrame
        Deaths of known cause, as `read_deaths` gives them.
    deaths : DataFrame
        The deaths to estimate.
    alpha : float
        The level of the test.
    most : int
        The most symptoms to report.
    cause : str
        The column of `gold` that holds the cause.
    exclude : column names
        Columns that are no symptoms.
    **options
        Passed to `KingLu`.

    Returns
    -------
    DataFrame
        A row for each such symptom.

    References
    ----------
    King, Lu and Shibuya (2010). Designing verbal autopsy studies. Population Health Metrics 8:19.
    """
    alpha, most = check_number("alpha", alpha, 0, 1, strict=True), check_count("most", most)
    gold, deaths = as_deaths("gold", gold, [cause]), as_deaths("deaths", deaths)
    known, new = shared_symptoms(gold, deaths, excluded(exclude, gold, deaths), cause)
    found: list[pd.Series] = []
    while known.shape[1] > 2:
        worst = _worst_symptom(KingLu().set_params(**options), known, gold[cause], new)
        if worst["p_value"] >= alpha:
            break
        if len(found) == most:
            warn(
                f"More than {most} symptoms are reported differently, so the gold standard may not "
                "suit these deaths at all.",
                AssumptionWarning,
            )
            break
        known = known.drop(columns=worst["symptom"])
        worst["symptom"] = worst["symptom"].removeprefix(LOGGED)
        found.append(worst)
    columns = ["symptom", "observed", "expected", "t", "p_value"]
    return pd.DataFrame(found, columns=columns).reset_index(drop=True).infer_objects()


def _worst_symptom(
    model: KingLu, known: pd.DataFrame, causes: pd.Series, new: pd.DataFrame
) -> pd.Series:
    with mute_warnings():
        fractions = model.fit(known, causes).predict(new)
    data = model.fitted_.validation
    rates = data.class_means((model.embed(data.X) == 1).astype(float))
    observed, expected = (model.fitted_.rows(new) == 1).mean(axis=0), fractions @ rates
    sizes = data.class_sizes[:, None]
    smoothed = (rates * sizes + 1) / (sizes + 2)
    pooled = ((observed + expected) / 2 * len(new) + 1) / (len(new) + 2)
    variance = pooled * (1 - pooled) / len(new) + fractions**2 @ (smoothed * (1 - smoothed) / sizes)
    ratios = (observed - expected) / np.sqrt(variance)
    t = ratios / max(np.median(abs(ratios)) / NORMAL_MEDIAN_DEVIATION, 1)
    j = int(abs(t).argmax())
    pvalue = min(2 * len(t) * special.stdtr(len(t) - 1, -abs(t[j])), 1)
    values = [model.symptoms_[j], observed[j], expected[j], t[j], pvalue]
    return pd.Series(values, ["symptom", "observed", "expected", "t", "p_value"])
