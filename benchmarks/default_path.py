"""What a user waits for with default settings, in CPU time on one thread, beside a yardstick."""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import blobs, cpu_times, read
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

import pyquant as pq

Work = Callable[[], object]


def table(seed: int, n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Five classes, and 20 columns of which 15 are noise."""
    rng = np.random.default_rng(seed)
    X, y = blobs(rng, n_rows, np.full(5, 0.2), 1.5)
    return pd.DataFrame(np.hstack([X, rng.normal(size=(n_rows, 15))]).round(5)).add_prefix("x"), y


def works(folder: str) -> Iterator[tuple[str, Work, str, Work, float]]:
    """The work and its yardstick, each with a title, and the greatest ratio that is aimed at."""
    (X, y), rows, path = table(1, 5000), table(2, 200_000)[0], Path(folder, "rows.csv")
    rows.to_csv(path, index=False)
    yield (
        "`read_table`, 200,000 × 20", lambda: pq.read_table(path),
        "`pandas.read_csv`", lambda: pd.read_csv(path), 2,
    )  # fmt: skip
    model, forest = pq.Auto().fit(X, y), RandomForestClassifier(200, random_state=0).fit(X, y)
    yield (
        "`Auto.quantify` of those rows", lambda: model.quantify(rows),
        "scikit-learn's forest predicts them", lambda: forest.predict_proba(rows), 0.4,
    )  # fmt: skip
    deaths = read("phmrc_adult")
    symptoms = deaths.drop(columns=["site", "cause", "age_years", "sex"])
    yield (
        "`Auto.fit`, 7,841 PHMRC deaths", lambda: pq.Auto().fit(symptoms, deaths.cause),
        "That forest's fit", lambda: forest.fit(symptoms.fillna(0.5), deaths.cause), 2.5,
    )  # fmt: skip
    tweets = read("stance_targets")
    topics = tweets.site + tweets.label

    def five_fits() -> None:
        words = TfidfVectorizer(min_df=2).fit_transform(tweets.text)
        cross_val_predict(LogisticRegression(C=10, max_iter=200), words, topics, cv=5)

    yield (
        "`Auto.fit`, 4,163 tweets", lambda: pq.Auto().fit(tweets.text, topics),
        "Five logistic fits", five_fits, 3,
    )  # fmt: skip
    (plain, labels), small = table(3, 10_000), pq.Auto(n_estimators=50)
    coded = plain.assign(place=pd.Categorical(np.arange(len(plain)) % 2000))
    yield (
        "`Auto.fit`, 50 trees, a category of 2,000 levels", lambda: small.fit(coded, labels),
        "The 10,000 rows without it", lambda: small.fit(plain, labels), 3,
    )  # fmt: skip
    quick, some = pq.PACC().fit(X, y), rows[:100_000]
    yield (
        "`PACC`, 1,000 groups, to JSON",
        lambda: quick.quantify(some, by=some.index % 1000).to_json(),
        "100 groups", lambda: quick.quantify(some, by=some.index % 100).to_json(), 10,
    )  # fmt: skip


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Work | Seconds | Yardstick | Ratio | Aim |\n|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for title, work, beside, yardstick, aim in works(folder):
            own, other = cpu_times([work, yardstick], 1)
            print(f"| {title} | {own:.1f} | {beside} | {own / other:.2f} | {aim} |", flush=True)
            missed |= own > aim * other
    sys.exit(int(missed))
