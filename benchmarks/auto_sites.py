"""Auto at real sites that it has not seen, for docs/figures/auto.md.

python benchmarks/auto_sites.py [TABLE ...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import read

import pyquant as pq

TRAINING_ROWS, TARGET_ROWS, LEAST_ROWS = 3000, 1000, 100


def large(table, rows):
    return table[table.groupby("site")["label"].transform("size") >= rows]


def phmrc():
    return read("phmrc_adult").drop(columns=["age_years", "sex"]).rename(columns={"cause": "label"})


def courses():
    return large(read("academic_success").rename(columns={"Course": "site"}), 150)


def garments():
    reviews = read("clothing_reviews").dropna(subset=["text", "category"])
    reviews = reviews.assign(label=reviews["label"].clip(2, 5), site=reviews["category"])
    return large(reviews[["text", "label", "site"]], 150)


def ages():
    deaths = read("gold_sierra_leone")
    deaths = deaths[deaths["age_group"].str.lower().str.startswith("adult")]
    deaths = deaths[deaths.groupby("label")["label"].transform("size") >= 150]
    columns = ["label", "site", "sex", "predicted_interva5", "predicted_insilicova"]
    return large(deaths.assign(site=deaths["age_range"])[columns], 150)


def sources():
    return read("sentiment_sentences").rename(columns={"source": "site"})


PLAIN = "heart_hospitals forest_counties degree_years stroke_countries gas_batches stance_targets"
MADE = {make.__name__: make for make in (phmrc, courses, garments, ages, sources)}
JUDGED = ("courses", "garments", "ages", "sources")  # the rule was chosen on the others


def features(table):
    return table["text"] if "text" in table else table.drop(columns=["label", "site"])


def thin(site, k, rng):
    """Drop rows until the shares are uniform on the simplex, as far as enough rows are left."""
    sizes = np.bincount(site["label"], minlength=k)
    chances = np.where(sizes > 0, rng.dirichlet(np.ones(k)) / sizes.clip(1), 0)
    chances /= chances.max()
    chances *= max(LEAST_ROWS / (chances @ sizes), 1)
    return site[rng.random(len(site)) < chances[site["label"]]]


def trials(table):
    """A third of the sites is left out in turn, and up to five of those are estimated."""
    classes, labels = np.unique(table["label"], return_inverse=True)
    table, k = table.assign(label=labels).sample(frac=1, random_state=0), len(classes)
    for third in range(3):
        left_out, rng = np.unique(table["site"])[third::3], np.random.default_rng(third)
        known = table[~table["site"].isin(left_out)].head(TRAINING_ROWS)
        X, y = features(known), known["label"]
        rivals = [method(cv=None).fit(X, y) for method in (pq.PCC, pq.EMQ)]
        given = {"nothing": None, "groups": known["site"].to_numpy()}
        models = {name: pq.Auto().fit(X, y, groups=groups) for name, groups in given.items()}
        for name in left_out[:5]:
            whole = table[table["site"] == name].head(TARGET_ROWS)
            for site in (whole, *(thin(whole, k, rng) for _ in range(3))):
                truth, rows = np.bincount(site["label"], minlength=k) / len(site), features(site)
                others = [rivals[0].training_shares_, *(rival.predict(rows) for rival in rivals)]
                errors = dict(zip("abc", abs(np.array(others) - truth).mean(axis=1), strict=True))
                for given_name, model in models.items():
                    result = model.quantify(rows, estimand="sample", diagnose=False)
                    low, high = result.conf_int().to_numpy().T
                    yield errors | {
                        "given": given_name,
                        "target": "as it is" if site is whole else "thinned",
                        "error": abs(result.params - truth).mean(),
                        "coverage": np.mean((low <= truth) & (truth <= high)),
                        "width": np.mean(high - low),
                    }


def measure(name):
    """With the error over the best rival's, unless that is zero."""
    found = pd.DataFrame(trials(MADE[name]() if name in MADE else read(name)))
    means = found.groupby(["given", "target"]).mean()
    rival = means[list("abc")].min(axis=1)
    means = means.drop(columns=list("abc")).assign(ratio=means["error"] / rival[rival > 1e-9])
    print(name, means.round(3).to_string(), "", sep="\n", flush=True)
    return means.reset_index().assign(judged=name in JUDGED)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pq.PyquantWarning)
    cells = pd.concat(map(measure, sys.argv[1:] or [*PLAIN.split(), *MADE]))
    for keys in (["judged", "given"], ["judged", "given", "target"]):
        overall = cells.groupby(keys).agg(
            ratio=("ratio", lambda ratios: np.exp(np.log(ratios).mean())),
            coverage=("coverage", "mean"),
            least=("coverage", "min"),
        )
        print(overall.round(3).to_string())
