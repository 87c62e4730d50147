"""How well a method recovers known causes: on resampled test sets, and at sites it has not seen."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedShuffleSplit

from pyquant._typing import Array, Floats, Ints
from pyquant.data.checks import as_column, as_seed, check_count, check_number, generator, listing
from pyquant.data.labels import encode_labels
from pyquant.data.spelling import as_names
from pyquant.design.target import Target
from pyquant.epi.accuracy import concordance_by_cause, csmf_accuracy
from pyquant.epi.allocation import share_out
from pyquant.epi.causes import Study
from pyquant.epi.symptom_tables import as_deaths, shared_symptoms
from pyquant.errors import mute_warnings
from pyquant.methods.base import Quantifier
from pyquant.methods.registry import make_method

MAX_SPLITS = 10_000
MAX_DRAWS = 10_000


def validate_resampled(
    gold: Any,
    *,
    method: Any = None,
    splits: int = 5,
    draws: int = 40,
    test_size: float = 0.25,
    cause: str = "cause",
    exclude: Any = (),
    random_state: Any = 0,
) -> pd.DataFrame:
    """The field's protocol: split the deaths, and redraw the test part to random fractions.

    Each of `splits` fits is scored on `draws` test sets, whose fractions are uniform on the
    simplex. Label shift holds by construction, so this flatters methods that assume it.

    Returns a row for each test set, of which the median is reported: split, draw, csmf_accuracy,
    chance_corrected, baseline (the accuracy of repeating the training fractions) and concordance
    (the mean over causes, for the split's test part before it is redrawn).

    Parameters
    ----------
    gold : DataFrame
        Deaths of known cause, as `read_deaths` gives them.
    method : str, Quantifier or None
        A name from `list_methods()`, or an unfitted method. None is `Auto`.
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

    Returns
    -------
    DataFrame
        How near the estimates came to the true fractions.

    References
    ----------
    Murray, Lozano, Flaxman, Vahdatpour and Lopez (2011). Robust metrics for assessing the
    performance of different verbal autopsy cause assignment methods in validation studies.
    Population Health Metrics 9:28.
    """
    features, causes, labels = gold_features(gold, cause, exclude)
    tables = []
    for split, (train, test, samples, true) in enumerate(
        resampled_splits(causes, labels, splits, draws, test_size, random_state), 1
    ):
        study = _fit(method, features, causes[labels], train, test)
        estimates = study.model.predict_samples(study.new, samples)
        table = pd.DataFrame(_scores(study, causes, true, estimates, labels[test]))
        tables.append(table.assign(split=split, draw=table.index + 1))
    return pd.concat(tables).set_index(["split", "draw"]).reset_index()


def validate_sites(
    gold: Any, *, method: Any = None, sites: str = "site", cause: str = "cause", exclude: Any = ()
) -> pd.DataFrame:
    """Estimate each site as it is, from the other sites alone. This is the test of real use.

    Returns a row for each site: site, deaths, the scores of `validate_resampled`, and coverage (the
    share of causes whose 95% interval holds the site's fraction).

    Parameters
    ----------
    gold : DataFrame
        Deaths of known cause, as `read_deaths` gives them.
    method : str, Quantifier or None
        A name from `list_methods()`, or an unfitted method. None is `Auto`.
    sites : str
        The column that holds each death's site.
    cause : str
        The column of `gold` that holds the cause.
    exclude : column names
        Columns that are no symptoms.

    Returns
    -------
    DataFrame
        How near the estimates came at each site.

    References
    ----------
    McCormick, Li, Calvert, Crampin, Kahn and Clark (2016). Probabilistic cause-of-death assignment
    using verbal autopsies. Journal of the American Statistical Association 111, 1036-1049.
    """
    site = as_column(sites, as_deaths("gold", gold, [sites])[sites])
    if site.nunique() < 2:
        raise ValueError(f"Holding a site out needs at least two, but {sites!r} has one.")
    features, causes, labels = gold_features(gold, cause, [sites, *as_names(exclude)])
    rows = []
    for name, test in site.groupby(site, observed=True).indices.items():
        train = np.flatnonzero(site != name)
        groups = site.iloc[train] if site.nunique() > 2 else None
        study = _fit(method, features, causes[labels], train, test, groups)
        with mute_warnings():
            result = study.model.quantify(study.new, estimand="sample", diagnose=False)
        true = np.bincount(labels[test], minlength=len(causes)) / len(test)
        low, high = in_order(causes, study.model, result.conf_int().to_numpy().T)
        held = (low <= true) & (true <= high)
        scores = _scores(study, causes, true, result.params.to_numpy(), labels[test])
        rows.append({"site": name, "deaths": len(test), **scores, "coverage": held.mean()})
    return pd.DataFrame(rows)


def gold_features(gold: Any, cause: str, exclude: Any) -> tuple[pd.DataFrame, Array, Ints]:
    """The symptoms, the causes, and each death's position among those."""
    gold = as_deaths("gold", gold, [cause, *as_names(exclude)])
    features = shared_symptoms(gold, gold, as_names(exclude), cause)[0]
    return features, *encode_labels(gold[cause], name=cause)


def resampled_splits(
    causes: Array, labels: Ints, splits: Any, draws: Any, test_size: Any, random_state: Any
) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
    """Training rows, test rows, samples of positions in the test rows, and their fractions."""
    splits = check_count("splits", splits, 1, MAX_SPLITS)
    draws = check_count("draws", draws, 1, MAX_DRAWS)
    test_size = check_number("test_size", test_size, 0, 1, strict=True)
    if len(few := causes[np.bincount(labels) * min(test_size, 1 - test_size) < 1]):
        raise ValueError(f"There are too few deaths of {listing(few)} to split. Merge rare causes.")
    seed, k = as_seed(random_state), len(causes)
    rng = generator(seed)
    splitter = StratifiedShuffleSplit(splits, test_size=test_size, random_state=seed)
    for train, test in splitter.split(labels, labels):
        own = labels[test]
        chances = (rng.dirichlet(np.ones(k), draws) / np.bincount(own, minlength=k))[:, own]
        samples = np.array([rng.choice(len(own), len(own), p=row) for row in chances])
        counts = np.array([np.bincount(own[sample], minlength=k) for sample in samples])
        yield train, test, samples, counts / len(own)


def in_order(causes: Array, model: Quantifier, values: Floats) -> Floats:
    """Values for the model's classes as values for `causes`, zero for one that it never saw."""
    arranged = np.zeros((*values.shape[:-1], len(causes)))
    arranged[..., pd.Index(causes).get_indexer(model.classes_)] = values
    return arranged


def _fit(
    method: Any, features: pd.DataFrame, labels: Array, train: Ints, test: Ints, groups: Any = None
) -> Study:
    known, new = (features.iloc[rows].reset_index(drop=True) for rows in (train, test))
    groups = None if groups is None else groups.to_numpy()
    with mute_warnings():
        model = make_method(method).fit(known, labels[train], groups=groups)
    return Study(model, known, pd.Series(labels[train]), new)


def _scores(
    study: Study, causes: Array, true: Floats, estimates: Floats, labels: Ints
) -> dict[str, Any]:
    model = study.model
    estimates, baseline = (in_order(causes, model, v) for v in (estimates, model.training_shares_))
    with mute_warnings():
        probabilities, fractions = study.probabilities(), model.predict(study.new)[None]
    anything = np.ones(probabilities.shape, dtype=bool)
    shared = share_out(probabilities, anything, Target.build(study.new), fractions)
    is_right = pd.Series(in_order(causes, model, shared).argmax(axis=1) == labels)
    return {
        "csmf_accuracy": csmf_accuracy(true, estimates),
        "chance_corrected": csmf_accuracy(true, estimates, chance_corrected=True),
        "baseline": csmf_accuracy(true, baseline),
        "concordance": concordance_by_cause(pd.Series(labels), is_right, len(causes)).mean(),
    }
