"""Small fitted models and results of every kind, for the tests of saving."""

import inspect
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold

import pyquant as pq
from pyquant import epi, matching, neural, planning, tasks
from pyquant.evaluation import metrics
from pyquant.io.files import read_table
from pyquant.scores.linear import set_inverse_penalty
from support.cases import Case, all_cases
from support.tables import CAUSES, deaths

KEPT = Path(__file__).parents[1] / "storage" / "kept"
CASES = all_cases()
ORDINAL = ("FrankHall", "OQT", "OrdinalACC", "OrdinalEMQ", "OrdinalPACC")
ORDER = [*CAUSES.tolist(), "unseen"]
SMALL = {"size": 3, "n_subsets": 5, "n_estimators": 10, "cv": 2}
TINY = {"word_size": 4, "hidden_size": 3, "embedding_size": 2, "epochs": 2}


def _mixed(frame):
    return frame[["age", "temp", "fever", "cough", "seen"]].assign(
        age=frame["age"].mask(frame["w"] > 1.9)
    )


def _numbers(frame):
    return frame[["age", "temp"]].to_numpy() - [45, 38]


def _texts(frame):
    return (frame["fever"] + " fever, aged " + (frame["age"] // 10 * 10).astype(str)).rename(
        "story"
    )


def _scores(frame):
    return pd.DataFrame({"p_Stroke": 1 / (1 + np.exp((52 - frame["age"]) / 5))})


FORMS = {
    "mixed": _mixed,
    "numbers": _numbers,
    "sparse": lambda frame: sparse.csr_array(_numbers(frame)),
    "texts": _texts,
    "scores": _scores,
}


def _frozen(X, y):
    classifier = LogisticRegression()
    set_inverse_penalty(classifier, 0.5)  # scikit-learn has two names for it
    return pq.PACC(FrozenEstimator(classifier.fit(X, y)))


# name: (the form of X, a function of X and y that gives the unfitted model, arguments of fit)
SPECIAL = {
    "texts": ("texts", lambda *_: pq.PACC(), {}),
    "sparse": ("sparse", lambda *_: pq.PWK(), {}),
    "frozen": ("numbers", _frozen, {}),
    "precomputed": ("scores", lambda *_: pq.PACC("precomputed", score_type="decision"), {}),
    "no-folds": ("numbers", lambda *_: pq.EMQ(cv=None), {}),
    "retraining": ("mixed", lambda *_: pq.CDEIterate(retrain=True, iterations=1), {}),
    "calibrated": ("numbers", lambda *_: pq.EMQ(cv=2, calibration="bcts"), {}),
    "network": ("texts", lambda *_: pq.PCC(neural.CNNClassifier(**TINY), cv=0.3), {}),
    "sites": (
        "numbers",
        lambda *_: pq.Auto(cv=2, n_estimators=10),
        {"groups": np.arange(120) % 3},
    ),
    "new-site": (
        "mixed",
        lambda *_: pq.Auto(cv=2, n_estimators=10),
        {"groups": np.arange(120) % 3},
    ),
    "survey": (
        "mixed",
        lambda *_: pq.PACC(cv=GroupKFold(3)),
        {
            "sample_weight": np.arange(120) % 3 + 1,
            "groups": [f"patient {n // 4}" for n in range(120)],
            "strata": np.arange(120) // 60,
            "clusters": np.arange(120) // 4,
        },
    ),
    "by": ("numbers", lambda *_: pq.PACC(cv=2), {"by": {"ward": np.arange(120) % 2}}),
    "replicates": (
        "numbers",
        lambda *_: pq.PACC(cv=2),
        {
            "design": pq.SurveyDesign(
                pd.DataFrame(1 - np.eye(10, 11, 1)[np.arange(120) % 10]),
                weights=0,
                replicate_weights=range(1, 11),
                replicate_type="jk1",
            )
        },
    ),
    "parts": (
        "numbers",
        lambda *_: pq.Composite(
            matching.Histogram(4),
            matching.LeastSquares() + 0.01 * matching.Tikhonov(),
            bounds={"Stroke": (0.1, 0.9)},
            constraints=[({"Stroke": 1, "Malaria": -3}, "<=", 0)],
        ),
        {},
    ),
    "nested": (
        "mixed",
        lambda *_: pq.Ensemble(pq.OneVsAll(pq.HDy(bins=4, cv=2)), size=2, policy=metrics.ae),
        {},
    ),
    "search": (
        "numbers",
        lambda *_: pq.evaluation.GridSearch(pq.DMy(cv=2), {"bins": [2, 4]}, n_samples=5),
        {},
    ),
    **{
        name: ("mixed", lambda *_, name=name: getattr(tasks, name)(order=ORDER, cv=2), {})
        for name in ORDINAL
    },
}
MODELS = [*pq.list_methods().index, *SPECIAL]


def small(name):
    method = getattr(pq, name)
    defaults = {k: v.default for k, v in inspect.signature(method).parameters.items()}
    quick = {k: v for k, v in SMALL.items() if isinstance(defaults.get(k), int)}
    return method(**quick | CASES.get(name, Case()).options)


def assert_same_result(copy, result, tolerance=0):
    assert type(copy) is type(result)
    exactness = {"check_exact": not tolerance, **({"atol": tolerance} if tolerance else {})}
    for view in (lambda r: r.summary_frame(0.2), type(result).cov_params):
        pd.testing.assert_frame_equal(view(copy), view(result), **exactness)
    assert str(copy.summary()) == str(result.summary())
    assert list(map(repr, copy.warnings)) == list(map(repr, result.warnings))
    assert (copy.diagnostics is None) == (result.diagnostics is None)
    if result.diagnostics is not None:
        assert_allclose(copy.diagnostics.statistic, result.diagnostics.statistic, atol=tolerance)
        for table in ("features", "confusable"):
            ours, theirs = (getattr(r.diagnostics, table) for r in (copy, result))
            pd.testing.assert_frame_equal(ours, theirs, **exactness)


def requirement(name):
    return "torch" if name == "network" else CASES.get(name, Case()).requires


def target(name):
    """From a file, since NumPy's random streams may change."""
    return FORMS[SPECIAL[name][0] if name in SPECIAL else "mixed"](_target_table())


@cache
def _target_table():
    return read_table(KEPT / "target.csv")


@cache
def fitted(name):
    form, make, arguments = SPECIAL.get(name, ("mixed", lambda *_: small(name), {}))
    multiclass = name in ("nested", *ORDINAL) or (
        name not in SPECIAL and getattr(pq, name).traits.multiclass
    )
    train = deaths(0, 120, [0.3, 0.3, 0.4] if multiclass else [0, 0.5, 0.5])
    X, y = FORMS[form](train), train["cause"]
    return make(X, y).fit(X, y, **arguments)


def _grouped(name="PACC", **options):
    return fitted(name).quantify(target(name), by=_target_table()["region"], **options)


def _misfit():
    return fitted("Auto").quantify(target("Auto").assign(temp=45.0, age=90))


def _numeric(estimator, *arguments, **options):
    table = _target_table()
    outcome = table["income"] if isinstance(estimator, tasks.RS) else table["cough"]
    return estimator.fit(table[["age", "temp"]], outcome, **options).quantify(
        table, *arguments, by="region"
    )


def _logit():
    return pq.regress("cause ~ center(age) + fever", deaths(0, 120, [0, 0.5, 0.5]), features="temp")


def _network():
    ring = np.column_stack([np.arange(60), (np.arange(60) + 1) % 60])
    labels = {node: "ab"[node // 30] for node in range(0, 60, 2)}
    return tasks.LBQ().fit(ring, labels).quantify(replicates=20)


def _posterior():
    train = deaths(0, 120, [0, 0.5, 0.5])
    model = pq.BayesianCC(cv=2, draws=20, chains=2).fit(_numbers(train), train["cause"])
    return model.quantify(_numbers(_target_table()))


def _causes():
    gold, deaths = epi.simulate_deaths(240), epi.simulate_deaths(80, "community")
    return epi.cause_fractions(gold, deaths, method=pq.PACC(cv=2), by="sex")


def _task(estimator, outcome, **options):
    table = deaths(0, 120, [0, 0.5, 0.5])
    return estimator.fit(_numbers(table), table[outcome], **options)


def _votes():
    ring = np.column_stack([np.arange(60), (np.arange(60) + 1) % 60])
    return tasks.EgoVote(hops=2).fit(ring, {n: "ab"[n // 40] for n in range(0, 60, 2)})


# name: (a function that gives the fitted estimator, and one that gives its prediction)
TASKS = {
    "ClassTotals": (
        lambda: _task(tasks.ClassTotals(cv=2), "cause", costs=np.arange(120) % 7),
        lambda model: model.predict(_numbers(_target_table()), _target_table()["w"]),
    ),
    "RS": (
        lambda: _task(tasks.RS(LinearRegression()), "w"),
        lambda model: np.array(model.predict(_numbers(_target_table()))),
    ),
    "EgoVote": (_votes, lambda model: model.predict()),
}


def prediction(name, model):
    return TASKS[name][1](model) if name in TASKS else model.predict(target(name))


def _audited():
    rows = np.arange(300)
    said, truth = (np.where(rows % 3 == 0, "yes", "no") for rows in (rows, rows + (rows % 7 == 0)))
    table = pd.DataFrame({"model": said, "gold": pd.Series(truth).where(rows < 80)})
    return pq.estimate(table, label="gold", scores="model")


RESULTS = {
    "audit": _audited,
    "factored": lambda: fitted("PACC").quantify(target("PACC"), by=_target_table()["fever"]),
    "shares": lambda: fitted("PACC").quantify(target("PACC")),
    "groups": lambda: _grouped(cov_type="bootstrap", replicates=30),
    "difference": lambda: _grouped().difference(),
    "ratio": lambda: _grouped().ratio(),
    "sum": lambda: _grouped().combine({"either": ["Malaria", "Stroke"]}),
    "surveyed": lambda: _grouped(design=pq.SurveyDesign(_target_table(), weights="w")),
    "misfit": _misfit,
    "logit": _logit,
    "logit-shares": lambda: _logit().get_prediction({"age": [40, 50], "fever": "yes"}),
    "stretched": lambda: fitted("PACC").quantify(target("PACC"), by=_target_table()["age"] > 45),
    "profiles": lambda: _grouped("KingLu", replicates=20),
    "ordinal": lambda: _grouped("OrdinalPACC"),
    "rating": lambda: _grouped("OrdinalPACC").mean_rating(),
    "regression": lambda: _numeric(tasks.RS()),
    "cost": lambda: _numeric(tasks.CT(), "income", costs=_target_table()["income"]),
    "graph": _network,
    "posterior": _posterior,
    "screening": lambda: epi.prevalence(50, 3330, sensitivity=(130, 157), specificity=(368, 371)),
    "causes": _causes,
    "corrected": lambda: epi.correct_causes(
        epi.simulate_deaths(80), epi.simulate_deaths(80, "community"), assigned="assigned", draws=20
    ),
    "alike": lambda: epi.correct_counts(
        [[50, 40, 10], [40, 50, 10], [5, 5, 90]], [200, 200, 600], truth="rows"
    ),
    "plan": lambda: planning.plan(0.1, sensitivity=0.9, specificity=0.95, prevalence=0.2),
}
