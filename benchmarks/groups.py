"""Groups, pooling and regression on real tables: `python benchmarks/groups.py [PART ...]`.

rates        shares by group, with and without the column in the labelled rows
pooling      many small groups, alone and pooled
regression   beside the labels alone and ppi_py's logistic interval (`pip install ppi-python`)
"""

import argparse
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from common import read
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import scale

import pyquant as pq


def scored(table: pd.DataFrame, label: pd.Series, group: pd.Series) -> pd.DataFrame:
    features = pd.get_dummies(table).astype(float)
    features, label = scale(features.fillna(features.mean())), label.astype(str)
    model, folds = LogisticRegression(max_iter=300), KFold(3, shuffle=True, random_state=0)
    scores = cross_val_predict(model, features, label, method="predict_proba", cv=folds)
    return pd.DataFrame(scores, columns=np.unique(label)).assign(label=label, group=group)


def judged(result: pq.Result, table: pd.DataFrame) -> list[float]:
    truth = pd.crosstab(table.group, table.label, normalize="index").stack()
    truth, (low, high) = truth.reindex(result.index).to_numpy(), result.conf_int().to_numpy().T
    held = (low <= truth + 1e-9) & (truth <= high + 1e-9)
    return [abs(result.estimates - truth).mean(), held.mean(), (high - low).mean()]


def show(name: str, found: list[list[list[float]]]) -> None:
    cells = ("{:.3f}, {:.2f}, {:.2f}".format(*row) for row in np.mean(found, axis=0))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def rates(repeats: int) -> None:
    students, people, plots = map(read, ("academic_success", "degree_years", "gold_forest_maps"))
    maps, degree = ["score", "predicted", "predicted_worldcover"], ["Bachelor", "Graduate"]
    cases = {
        "Students by scholarship": (students, students.label, students["Scholarship holder"]),
        "Students by course": (students, students.label, students["Course"]),
        "Degrees by gender": (people, people.label.isin(degree), people.gender),
        "Forest by state": (plots[[*maps, "label"]], plots.label, plots.site),
    }
    print("| Table | Common rates | Column lacking | Column known |")
    for name, (rows, label, group) in cases.items():
        table, found = scored(rows.drop(columns="label"), label, group), []
        for seed in range(repeats):
            train, target = (
                table.sample(2000, replace=True, random_state=2 * seed + i) for i in (0, 1)
            )
            results = (
                pq.PACC("precomputed")
                .fit(train.iloc[:, :-2], train.label, by=by)
                .quantify(target.iloc[:, :-2], by=target.group, common_rates=common, diagnose=False)
                for by, common in ((None, True), (None, False), (train.group, False))
            )
            found.append([judged(result, table) for result in results])
        show(name, found)


def pooling(repeats: int) -> None:
    people, plots = read("degree_years"), read("gold_forest_maps")
    degree = people.label.isin(["Bachelor", "Graduate"])
    years = scored(people.drop(columns=["label", "site"]), degree, people.site)
    plots = plots.assign(group=plots.site + plots.county.astype(str))
    print("| Table | Alone | Pooled |")
    trends, counties = [], []
    for seed in range(repeats):
        train, target = (
            years.sample(3000, replace=True, random_state=2 * seed + i) for i in (0, 1)
        )
        options = {"label": "label", "scores": ["False", "True"], "by": "group", "method": "PACC"}
        results = (pq.estimate(train, target, pool=on, **options) for on in (False, True))
        trends.append([judged(result, years) for result in results])
        drawn = np.random.default_rng(seed).permutation(len(plots)) < 600
        options = {"label": "label", "scores": ["predicted", "predicted_worldcover", "score"]}
        results = (
            pq.estimate(
                plots.assign(label=plots.label.where(drawn)),
                by="group",
                pool=on,
                estimand="sample",
                **options,
            )
            for on in (False, True)
        )
        counties.append([judged(result, plots) for result in results])
    show("Degrees in 30 survey years", trends)
    show("Forest in 192 counties", counties)


def regression(repeats: int) -> None:
    from ppi_py import ppi_logistic_ci, ppi_logistic_pointestimate

    complaints = read("gold_complaints").dropna().reset_index(drop=True).astype(int)
    terms = ["SendOrNot", "connect2b", "prevalence"]  # the others have under five rows in a cell

    def logit(rows: pd.DataFrame) -> sm.Logit:
        return sm.Logit(rows.label, sm.add_constant(rows[terms])).fit(disp=0, cov_type="HC0")

    truth, found = logit(complaints).params.to_numpy(), []
    for seed in range(repeats):
        table = complaints.sample(1412, replace=True, random_state=seed, ignore_index=True)
        few = table.assign(label=table.label.where(table.index < 500))
        own = pq.regress(f"label ~ {' + '.join(terms)}", few, scores="predicted")
        alone = logit(table[:500])
        X, y, said = (
            own.to_numpy(float)
            for own in (sm.add_constant(table[terms]), table.label, table.predicted)
        )
        arguments = X[:500], y[:500], said[:500], X[500:], said[500:]
        try:
            theirs = (
                ppi_logistic_pointestimate(*arguments),
                *ppi_logistic_ci(*arguments, alpha=0.05),
            )
        except np.linalg.LinAlgError:
            continue
        fits = [
            (alone.params.to_numpy(), *alone.conf_int().to_numpy().T),
            theirs,
            (own.estimates, *own.conf_int().to_numpy().T),
        ]
        found.append(
            [
                [
                    abs(fit - truth).mean(),
                    ((low <= truth) & (truth <= high)).mean(),
                    (high - low).mean(),
                ]
                for fit, low, high in fits
            ]
        )
    print("| Table | Labels alone | ppi_py | pyquant |")
    show(f"Complaints, the {len(found)} draws that ppi_py solves", found)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"rates": rates, "pooling": pooling, "regression": regression}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--repeats", type=int, default=30)
    options = parser.parse_args()
    print("Each cell: mean absolute error, coverage of 95% intervals, mean width.")
    for part in options.parts:
        parts[part](options.repeats)
