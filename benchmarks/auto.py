"""Error and coverage of Auto beside PCC, EMQ and the training shares, for docs/figures/auto.md.

python benchmarks/auto.py [tables | texts | resampled | sites | answers]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import DATA, read
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import pyquant as pq
from pyquant import epi


def shares(labels, k):
    return np.bincount(labels, minlength=k) / len(labels)


def shifted(rng, labels, size, count):
    """Samples whose shares are uniform on the simplex."""
    sizes = np.bincount(labels)
    chances = (rng.dirichlet(np.ones(len(sizes)), count) / sizes)[:, labels]
    return [rng.choice(len(labels), size, p=row) for row in chances]


def estimates(X, y, target, samples, classifier=None):
    models = pq.PCC(classifier, cv=None), pq.EMQ(classifier, cv=None), pq.Auto(classifier)
    found = {type(m).__name__: m.fit(X, y).predict_samples(target, samples) for m in models}
    return {"training shares": np.tile(shares(y, y.max() + 1), (len(samples), 1)), **found}


def truths(labels, samples, k):
    return np.array([shares(labels[rows], k) for rows in samples])


def csmf_accuracy(truth, estimate):
    return 1 - abs(truth - estimate).sum(axis=-1) / (2 * (1 - truth.min(axis=-1)))


def judge(result, truth):
    low, high = result.conf_int().to_numpy().T
    return {
        "accuracy": csmf_accuracy(truth, result.params.to_numpy()),
        "error": abs(result.params - truth).mean(),
        "coverage": ((low <= truth) & (truth <= high)).mean(),
        "width": (high - low).mean(),
    }


def show(title, table):
    print(title, table.round(4).to_string(), "", sep="\n", flush=True)


def tables():
    peers, rows = pd.read_csv(DATA / "peer_errors.csv", index_col=0), {}
    for name in peers.index:
        table = read(name).dropna()
        if "color" in table:  # a sixth of the wines are entered twice, and would be on both sides
            table = table.drop(columns="color").drop_duplicates()
        table = table[table.groupby("label")["label"].transform("size") >= 100]
        y = np.unique(table.pop("label"), return_inverse=True)[1]
        X, target, y, hidden = train_test_split(table, y, test_size=0.3, stratify=y, random_state=0)
        samples = shifted(np.random.default_rng(0), hidden, 500, 100)
        truth, found = truths(hidden, samples, y.max() + 1), estimates(X, y, target, samples)
        rows[name] = {method: abs(own - truth).mean() for method, own in found.items()}
    errors = pd.DataFrame(rows).T.assign(peer=peers.min(axis=1))
    show("Mean absolute error under label shift", errors)
    show("Over the best peer's", np.exp(np.log(errors.div(errors["peer"], axis=0)).mean()))


def texts():
    tweets = read("semeval_topics").assign(label=lambda table: np.sign(table["label"]) + 1)
    reviews = read("clothing_reviews").dropna(subset="text")
    reviews["label"] = np.unique(reviews["label"], return_inverse=True)[1]
    popular = reviews.groupby("product")["label"].transform("size") >= 60
    words = TfidfVectorizer(min_df=3, sublinear_tf=True)
    classifier, rows = make_pipeline(words, LogisticRegression(max_iter=500)), {}
    for group, table, new in (
        ("topic", tweets, tweets["split"] == "2017test"),
        ("product", reviews, popular & (reviews["product"] % 2 == 0)),
    ):
        known, target = table[~new], table[new]
        samples = list(target.groupby(group).indices.values())
        truth = truths(target["label"].to_numpy(), samples, table["label"].nunique())
        found = estimates(known["text"], known["label"], target["text"], samples, classifier)
        grouped = pq.Auto(classifier).fit(known["text"], known["label"], groups=known[group])
        found["with groups"] = grouped.predict_samples(target["text"], samples)
        rows[f"{len(samples)} {group}s"] = {m: abs(own - truth).mean() for m, own in found.items()}
    show("Mean absolute error in natural samples", pd.DataFrame(rows).T)


def phmrc():
    deaths = read("phmrc_adult")
    causes = np.unique(deaths["cause"], return_inverse=True)[1]
    symptoms = deaths.drop(columns=["site", "cause", "age_years", "sex"])
    return symptoms, causes, deaths["site"].to_numpy()


def resampled_accuracy(symptoms, causes, splits):
    rng, scores = np.random.default_rng(0), []
    for seed in range(splits):
        X, target, y, hidden = train_test_split(
            symptoms, causes, test_size=0.25, stratify=causes, random_state=seed
        )
        samples = shifted(rng, hidden, len(hidden), 40)
        truth, found = truths(hidden, samples, y.max() + 1), estimates(X, y, target, samples)
        scores.append(pd.DataFrame({m: csmf_accuracy(truth, own) for m, own in found.items()}))
    return pd.concat(scores).median()


def resampled():
    show("Median CSMF accuracy, 168 symptoms", resampled_accuracy(*phmrc()[:2], splits=5))


def answers():
    for health_care in (False, True):
        deaths = epi.read_deaths(read("phmrc_adult_answers"), "phmrc", health_care=health_care)
        causes = np.unique(deaths["cause"], return_inverse=True)[1]
        symptoms = deaths.drop(columns=["id", "site", "cause", "age_group"])
        title = f"Median CSMF accuracy, {symptoms.shape[1]} answers, {health_care=}"
        show(title, resampled_accuracy(symptoms, causes, splits=2))


def sites():
    (symptoms, causes, site), accuracies, rows = phmrc(), {}, []
    for name in np.unique(site):
        new = site == name
        X, y, target, hidden = symptoms[~new], causes[~new], symptoms[new], causes[new]
        truth, whole = shares(hidden, y.max() + 1), [np.arange(len(hidden))]
        found = estimates(X, y, target, whole)
        accuracies[name] = {m: csmf_accuracy(truth, own[0]) for m, own in found.items()}
        for given, groups in (("nothing", None), ("groups", site[~new])):
            model = pq.Auto().fit(X, y, groups=groups)
            result = model.quantify(target, estimand="sample", diagnose=False)
            rows.append({"given": given, **judge(result, truth)})
    table = pd.DataFrame(accuracies)
    show("CSMF accuracy at an unseen site", table.assign(mean=table.mean(axis=1)))
    show("Auto there, by what it is given", pd.DataFrame(rows).groupby("given", sort=False).mean())


if __name__ == "__main__":
    warnings.simplefilter("ignore", pq.PyquantWarning)
    parts = {part.__name__: part for part in (tables, texts, resampled, sites, answers)}
    for name in sys.argv[1:] or parts:
        parts[name]()
