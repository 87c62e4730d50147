"""The ordinal methods: earth mover's distance on real ratings, and coverage.

python benchmarks/ordinal.py [accuracy | coverage]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import read
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import pyquant as pq
from pyquant.evaluation import Groups
from pyquant.evaluation.metrics import emd
from pyquant.scores.classifiers import default_classifier
from pyquant.tasks import OQT, FrankHall, OrdinalACC, OrdinalEMQ, OrdinalPACC

SMOOTHINGS = (0, 0.001, 0.01, 0.1)


def semeval():
    """Trained on the training topics of 2016; each test topic is a sample."""
    table = read("semeval_topics")
    train, test = (
        table[table.split == "2016train"],
        table[table.split.isin(["2016test", "2017test"])],
    )
    samples = Groups().samples(test.label, groups=test.split + test.topic)
    return train.text, train.label, test.text, test.label, list(samples)


def clothing():
    """Trained on the products with under 100 reviews; each other product is a sample."""
    table = read("clothing_reviews")
    large = table.groupby("product").label.transform("size") >= 100
    train, test = table[~large], table[large]
    samples = Groups().samples(test.label, groups=test["product"])
    return train.text, train.label, test.text, test.label, list(samples)


def wine():
    """Grades 4 to 8. Samples of 500 from one half, with chances exp(t × grade), |t| < 1.5."""
    table, rng = read("wine_quality").drop(columns="color"), np.random.default_rng(0)
    table = table.drop_duplicates()  # a wine that is entered twice could be in both halves
    table = table[table.label.between(4, 8)].sample(frac=1, random_state=0)
    train, test = table.iloc[::2], table.iloc[1::2]
    chances = np.exp(np.outer(rng.uniform(-1.5, 1.5, 200), test.label))
    samples = [rng.choice(len(test), 500, p=chance / chance.sum()) for chance in chances]
    return train.iloc[:, :-1], train.label, test.iloc[:, :-1], test.label, samples


def accuracy():
    errors = {}
    for load in (semeval, clothing, wine):
        X, y, X_new, y_new, samples = load()
        classes = np.unique(y)
        truth = np.array([(y_new.to_numpy()[s, None] == classes).mean(axis=0) for s in samples])
        training = (y.to_numpy()[:, None] == classes).mean(axis=0)
        found = {"training shares": np.tile(training, (len(samples), 1))}
        classifier, folds = default_classifier(), StratifiedKFold(5, shuffle=True, random_state=0)
        held_out = cross_val_predict(classifier, X, y, cv=folds, method="predict_proba")
        scores = classifier.fit(X, y).predict_proba(X_new)
        for method in (pq.CC, pq.PCC):
            model = method("precomputed").fit(held_out, y)
            found[method.__name__] = model.predict_samples(scores, samples)
        for method in (OQT, FrankHall):
            found[method.__name__] = method(cv=None).fit(X, y).predict_samples(X_new, samples)
        for method in (OrdinalACC, OrdinalPACC, OrdinalEMQ):
            for smoothing in SMOOTHINGS:
                model = method("precomputed", smoothing=smoothing).fit(held_out, y)
                found[f"{method.__name__}, {smoothing}"] = model.predict_samples(scores, samples)
        column = f"{load.__name__} ({len(samples)} samples)"
        errors[column] = {name: emd(truth, shares).mean() for name, shares in found.items()}
    print(pd.DataFrame(errors).round(3).to_string())


def coverage(repeats=150):
    """Five classes 1.5 standard deviations apart, with 1,000 rows on each side."""
    training = np.array([0.15, 0.2, 0.3, 0.2, 0.15])
    targets = {
        "unshifted": training,
        "smooth": np.array([0.05, 0.1, 0.2, 0.3, 0.35]),
        "jagged": np.array([0.4, 0.05, 0.1, 0.05, 0.4]),
    }
    rng, records = np.random.default_rng(0), []
    for _ in range(repeats):
        y = rng.choice(5, 1000, p=training)
        X = rng.normal(1.5 * y)[:, None]
        new = {name: rng.normal(1.5 * rng.choice(5, 1000, p=p)) for name, p in targets.items()}
        for method in (OQT, FrankHall, OrdinalACC, OrdinalPACC, OrdinalEMQ):
            model = method(cv=3).fit(X, y)
            for name, shares in targets.items():
                result = model.quantify(new[name][:, None], diagnose=False)
                record = {"target": name, "method": method.__name__}
                for label, part, truth in (
                    ("shares", result, shares),
                    ("cumulative", result.cumulative_shares(), shares.cumsum()[:-1]),
                    ("mean", result.mean_rating(), shares @ np.arange(5)),
                ):
                    low, high = part.conf_int().to_numpy().T
                    record[label] = np.mean((low <= truth) & (truth <= high))
                records.append(record)
    print(pd.DataFrame(records).groupby(["target", "method"]).mean().round(2))


if __name__ == "__main__":
    warnings.simplefilter("ignore", pq.PyquantWarning)
    for part in sys.argv[1:] or ["accuracy", "coverage"]:
        {"accuracy": accuracy, "coverage": coverage}[part]()
