"""Coverage of a finite population's true shares and totals under each survey design.

    python benchmarks/surveys.py [repeats]

The rows are real, with a logistic regression's out-of-fold probabilities. Each repeat draws new
labelled rows and a new population from them, in villages whose shares differ, and then the survey.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import read
from scipy.linalg import hadamard
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import pyquant as pq

VILLAGES, RESIDENTS, LABELLED = 60, 30, 8_000
ENDLESS = "Fay's replicates"
EXPECTED = {"share": 0.31, "total of the old": 1800 * 0.4 * 0.55, "standardised": 0.35}


def population(rng: np.random.Generator, scores: list[np.ndarray]) -> pd.DataFrame:
    village = np.repeat(np.arange(VILLAGES), RESIDENTS)
    old = rng.random(len(village)) < rng.uniform(0.1, 0.7, VILLAGES)[village]
    case = rng.random(len(village)) < rng.uniform(0, 0.3, VILLAGES)[village] + 0.4 * old
    score = np.where(case, *(rng.choice(own, len(village)) for own in scores[::-1]))
    columns = {"village": village, "zone": village % 2, "old": old, "case": case, "score": score}
    return pd.DataFrame(columns).assign(villages=VILLAGES // 2, residents=RESIDENTS)


def designs(
    rng: np.random.Generator, people: pd.DataFrame
) -> Iterator[tuple[str, pq.SurveyDesign]]:
    people = people.assign(size=len(people) // 2)
    yield "census", pq.SurveyDesign(people, strata="zone", fpc="size")
    half = people.groupby("zone").sample(frac=0.5, random_state=rng)
    yield "half of each stratum", pq.SurveyDesign(half, strata="zone", fpc="size")
    chosen = [2 * rng.permutation(VILLAGES // 2)[:15] + zone for zone in (0, 1)]
    rows = people[people.village.isin(np.concatenate(chosen))]
    rows = rows.groupby("village").sample(20, random_state=rng)
    staged = pq.SurveyDesign(rows, strata="zone", clusters="village", fpc=["villages", "residents"])
    yield "two stages", staged
    yield "post-stratified", staged.post_stratify(people.value_counts("old"))
    # Replicates with no finite population are for the process that makes the villages.
    rows = people[people.village < 30]
    unit = np.repeat(np.arange(30), RESIDENTS)
    signs = hadamard(16)[1 + unit // 2] * (1 - 2 * (unit % 2))[:, None]
    replicates = pd.DataFrame(2 + signs).add_prefix("fay")
    rows = rows.reset_index(drop=True).assign(weight=2).join(replicates)
    fay = {"replicate_weights": "fay*", "replicate_type": "fay", "rho": 0.5}
    yield ENDLESS, pq.SurveyDesign(rows, weights="weight", **fay)


def main(repeats: int) -> None:
    table, rng = read("academic_success"), np.random.default_rng(0)
    y = (table.pop("label") == "Dropout").to_numpy()
    fitted = cross_val_predict(LogisticRegression(), scale(table), y, method="predict_proba")[:, 1]
    scores, found = [fitted[~y], fitted[y]], defaultdict(list)
    for _ in range(repeats):
        # So many labelled rows that their error hides no fault in the design's.
        known = np.concatenate([rng.choice(own, LABELLED // 2) for own in scores])
        known *= 1 - 1e-6 * rng.random(LABELLED)  # or equal rows would count as copies
        model = pq.PACC("precomputed").fit(known, np.repeat([False, True], LABELLED // 2))
        people = population(rng, scores)
        truths = {
            "share": people.case.mean(),
            "total of the old": people.case[people.old].sum(),
            "standardised": people.groupby("old").case.mean().mean(),
        }
        for name, design in designs(rng, people):
            rows, options = design.data, {"design": design, "diagnose": False}
            wanted = EXPECTED if name == ENDLESS else truths
            by_age = model.quantify(rows.score, by=rows.old, **options)
            results = (
                model.quantify(rows.score, **options),
                by_age.totals(),
                by_age.standardise({False: 1, True: 1}),
            )
            for (what, truth), result in zip(wanted.items(), results, strict=True):
                own = result.summary_frame().iloc[-1]
                covered = own.conf_low <= truth <= own.conf_high
                found[name, what].append((covered, (own.estimate - truth) ** 2, own.std_error**2))
    print("| Design | Estimate | Coverage | Standard error / actual error |\n|---|---|---:|---:|")
    for (name, what), rows in found.items():
        covered, squares, variance = np.mean(rows, axis=0)
        print(f"| {name} | {what} | {covered:.1%} | {np.sqrt(variance / squares):.2f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", pq.PyquantWarning)
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
