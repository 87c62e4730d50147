"""How often the default 95% intervals hold the truth, when label shift is true.

    python benchmarks/intervals.py [--seconds 20] [methods | designs | twins | diagnostics | METHOD]

Each repeat draws new training rows, new shares and a new target. A cell runs 1,000 repeats, or as
many as fit in the given CPU time but at least 100. Its width is the intervals' mean width over 3.92
root mean squared errors, which is 1 for an exact normal interval. Trees, SVMs, committees and
QuaNet are slow to fit, and are left to learners.py.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from common import blobs
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

import pyquant as pq

FEWEST, MOST = 100, 1000
IN_LEARNERS = "Quantification|SVM|StructuralSVM|NEMSIS|SCAN|OneVsAll|Ensemble|QuaNet"
Trial = Callable[[str, np.random.Generator], tuple[pq.Result, np.ndarray]]


def fit(name, rng, n_rows, k, separation):
    method = getattr(pq, name)()
    if getattr(method, "classifier", 0) is None:
        method.set_params(classifier=LogisticRegression())
    return method.fit(*blobs(rng, n_rows, np.full(k, 1 / k), separation))


def independent(name, rng, k, n_training, n_target, separation, shares=None, **options):
    truth = rng.dirichlet(np.full(k, 3)) if shares is None else np.array(shares)
    model = fit(name, rng, n_training, k, separation)
    rows, hidden = blobs(rng, n_target, truth, separation)
    if options.get("estimand") == "sample":
        truth = np.bincount(hidden, minlength=k) / n_target
    return model.quantify(rows, **{"diagnose": False} | options), truth


def survey(name, rng):
    """30 villages in 3 strata, whose shares differ; rows of the first class are undersampled."""
    means, village = np.array([0.2, 0.3, 0.4]), np.repeat(np.arange(30), 80)
    stratum = np.arange(30) % 3
    hidden = rng.random(len(village)) < rng.beta(8 * means, 8 - 8 * means, (10, 3)).ravel()[village]
    chance = np.where(hidden, 1, 0.5) * np.array([1, 0.8, 0.5])[stratum[village]]
    kept = rng.random(len(village)) < chance
    rows = rng.standard_normal((len(village), 2)) + 1.5 * np.eye(2)[1 * hidden]
    result = fit(name, rng, 500, 2, 1.5).quantify(
        rows[kept],
        weights=1 / chance[kept],
        strata=stratum[village][kept],
        clusters=village[kept],
        diagnose=False,
    )
    return result, np.array([0.7, 0.3])


def difference(name, rng):
    shares = rng.dirichlet([3, 3], 2)
    rows = np.vstack([blobs(rng, 1000, own, 1.5)[0] for own in shares])
    result = fit(name, rng, 500, 2, 1.5).quantify(rows, by=np.repeat([1, 2], 1000), diagnose=False)
    return result.difference(1), shares[1] - shares[0]


BINARY = partial(independent, k=2, n_training=500, n_target=5000, separation=1.5)
FOUR = partial(independent, k=4, n_training=800, n_target=2000, separation=2.0)
DESIGNS = {
    "Strata, clusters and weights": survey,
    "Difference of two groups": difference,
    "Sample estimand, 200 rows": partial(BINARY, n_target=200, estimand="sample"),
    "Share of 1%": partial(BINARY, shares=[0.99, 0.01]),
    "40 training rows": partial(BINARY, n_training=40),
    "10 target rows": partial(BINARY, n_target=10),
    "20 classes, 25 training rows each": partial(FOUR, k=20, n_training=500, separation=3.0),
    "Bootstrap": partial(BINARY, n_target=1000, cov_type="bootstrap", replicates=200),
    "Refit": partial(BINARY, n_target=1000, cov_type="refit", replicates=30),
}


def cell(name: str, trial: Trial, seconds: float) -> str:
    warnings.simplefilter("ignore")
    start, runs = time.process_time(), []
    while len(runs) < FEWEST or (len(runs) < MOST and time.process_time() - start < seconds):
        result, truth = trial(name, np.random.default_rng(len(runs)))
        runs.append(np.column_stack([result.params, result.conf_int()]) - truth[:, None])
    errors, low, high = np.concatenate(runs).T
    width = np.mean(high - low) / (3.92 * np.sqrt(np.mean(errors**2)))
    return f"{100 * np.mean((low <= 0) & (high >= 0)):.1f}% ({width:.2f}; {len(runs)})"


def table(corner: str, rows: dict[str, list], columns: list[str], seconds: float) -> None:
    """`rows` holds, for each cell, a method's name and a trial, or None."""
    print(f"\n| {corner} | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}", flush=True)
    jobs = (delayed(cell)(*job, seconds) for row in rows.values() for job in row if job)
    cells = Parallel(-1, return_as="generator")(jobs)
    for title, row in rows.items():
        print(f"| {title} | {' | '.join(next(cells) if job else '' for job in row)} |", flush=True)


def rejections(k: int, n_training: int, n_target: int) -> float:
    warnings.simplefilter("ignore")
    trial = partial(independent, k=k, n_training=n_training, n_target=n_target, separation=2.0)
    results = (trial("PACC", np.random.default_rng(seed), diagnose=True)[0] for seed in range(400))
    return np.mean([result.diagnostics.pvalue < 0.05 for result in results])


def twins(name: str, shares: tuple[float, ...], gap: float) -> str:
    """The last class is absent, and its mean is `gap` from that of the class before it."""
    warnings.simplefilter("ignore")
    k, misses = len(shares), []
    means, y = 2.0 * np.eye(k), np.arange(900) % k
    means[-1, -2:] = 2, gap
    for seed in range(300):
        rng = np.random.default_rng(seed)
        hidden = rng.choice(k, 2000, p=shares)
        first, held, target = (
            means[own] + rng.normal(size=(len(own), k)) for own in (y, y, hidden)
        )
        score = LogisticRegression().fit(first, y).predict_proba
        model = getattr(pq, name)("precomputed").fit(score(held), y)
        low, high = model.quantify(score(target), diagnose=False).conf_int().to_numpy().T
        misses.append([low[-1] > 1e-9, high[-2] < shares[-2]])
    return " | ".join(
        [name, str(k), str(gap), *(f"{rate:.1%}" for rate in np.mean(misses, axis=0))]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["methods", "designs", "twins", "diagnostics"])
    parser.add_argument("--seconds", type=float, default=20)
    options, methods = parser.parse_args(), pq.list_methods()
    chosen = methods.index.isin(options.parts)
    if "methods" in options.parts:
        chosen |= ~methods.index.str.match(IN_LEARNERS)
    methods = methods[chosen]
    if len(methods):
        rows = {
            f"`{name}`": [(name, BINARY), (name, FOUR) if multiclass else None]
            for name, multiclass in methods.multiclass.items()
        }
        table("Method", rows, ["Two classes", "Four classes"], options.seconds)
    if "designs" in options.parts:
        names = ["PACC", "EMQ", "DMy"]
        rows = {title: [(name, trial) for name in names] for title, trial in DESIGNS.items()}
        table("Case", rows, names, options.seconds)
    if "twins" in options.parts:
        cases = [((0.5, 0.5, 0), 0), ((0.5, 0.5, 0), 0.15), ((0.2, 0.1, 0.1, 0.6, 0), 0.15)]
        print("\n| Method | Classes | Gap | Lower limit above 0 | Twin's upper limit too low |")
        print("|---|---|---|---|---|")
        for line in Parallel(-1)(delayed(twins)(m, *c) for m in ("PACC", "EMQ") for c in cases):
            print(f"| {line} |")
    if "diagnostics" in options.parts:
        sizes = [(2, 200, 200), (2, 500, 10_000), (5, 1000, 1000), (10, 500, 5000)]
        rates = Parallel(-1)(delayed(rejections)(*size) for size in sizes)
        print("\n| Classes | Training rows | Target rows | Rejected at 5% |\n|---|---|---|---|")
        for size, rate in zip(sizes, rates, strict=True):
            print(f"| {' | '.join(f'{number:,}' for number in size)} | {rate:.1%} |")


if __name__ == "__main__":
    main()
