"""A model's labels on every row and true labels on a few: `python benchmarks/audit.py [PART ...]`.

intervals   coverage and width beside the labels alone and ppi_py, on the real `gold_*` tables
groups      coverage in eight counties, for three ways to draw about 40 labels in each
choice      the labels that `choose_rows` saves
refusals    how often random draws, and runs of rows, are refused
speed       a million rows, as a ratio to reading them with pandas

It needs `pip install ppi-python`. `--repeats N` sets the number of draws.
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import cpu_times, read
from statsmodels.stats.proportion import proportion_confint

import pyquant as pq
from pyquant.audit.build import Setup, build_audit
from pyquant.design.target import Target


def tables() -> Iterator[tuple[str, pd.DataFrame, list[str], str]]:
    """Each with its models' columns, and a column of groups."""
    deaths, maps, framing = map(read, ("gold_sierra_leone", "gold_forest_maps", "gold_llm_framing"))
    children = deaths[deaths.age_group == "child"].reset_index(drop=True)
    yield "Child deaths", children, list(deaths.filter(like="predicted")), "age_range"
    yield "Forest maps", maps, ["predicted", "predicted_worldcover", "score"], "site"
    yield "Framing", framing, list(framing.filter(like="predicted")), "n_humans"
    complaints = read("gold_complaints").dropna().reset_index(drop=True).astype(int)
    yield "Complaints", complaints, ["predicted"], "SendOrNot"


def indicators(column: pd.Series, classes: np.ndarray) -> np.ndarray:
    if column.name == "score":
        return np.column_stack([1 - column, column])
    return (column.to_numpy()[:, None] == classes) * 1.0


def ppi_bounds(truth: np.ndarray, said: np.ndarray, n: int) -> np.ndarray:
    """ppi_py's PPI++ for each class, where the first `n` rows have labels."""
    from ppi_py import ppi_mean_ci

    pairs = zip(truth.T, said.T, strict=True)
    ends = [
        ppi_mean_ci(y[:n], f[:n], f[n:], alpha=0.05, lam=None if f.any() else 0) for y, f in pairs
    ]
    return np.reshape(ends, (-1, 2)).T


def intervals(repeats: int) -> None:
    """Tables are resampled, so that the real one is the population, as ppi_py assumes."""
    print("| Table | Labels | pyquant | Labels alone | ppi_py |\n|---|---:|---|---|---|")
    for name, table, scores, _ in tables():
        classes = np.sort(table.label.unique())
        truth, *outputs = (indicators(table[column], classes) for column in ("label", *scores))
        # It takes one model, and is given the one that does best on the whole table.
        best = min(outputs, key=partial(_unexplained, truth))
        shares = truth.mean(axis=0)
        for n in (50, 200):
            found = []
            for seed in range(repeats):
                rows = np.random.default_rng([n, seed]).integers(
                    len(table), size=min(len(table), 3000)
                )
                drawn = table.iloc[rows].reset_index(drop=True)
                drawn["label"] = pd.Categorical(drawn.label.where(drawn.index < n), classes)
                result = pq.estimate(drawn, label="label", scores=scores)
                own = result.conf_int().loc[classes].to_numpy().T
                alone = proportion_confint(truth[rows[:n]].sum(axis=0), n, method="wilson")
                found.append([own, alone, ppi_bounds(truth[rows], best[rows], n)])
            low, high = np.array(found)[..., shares >= 0.01].transpose(2, 1, 0, 3)
            held = (low <= shares[shares >= 0.01]) & (shares[shares >= 0.01] <= high)
            cells = (
                f"{c.mean():.3f}, {w.mean():.3f}" for c, w in zip(held, high - low, strict=True)
            )
            print(f"| {name} | {n} | {' | '.join(cells)} |", flush=True)


def groups(repeats: int) -> None:
    """The eight counties with most plots, one of which has no forest."""
    plots = read("gold_forest_maps")
    plots = plots[plots.county.isin(plots.county.value_counts().index[:8])].reset_index(drop=True)
    truth, plan = (plots.label == "Yes").groupby(plots.county).mean(), {"by": "county"}
    plan["scores"], X = "predicted", plots.drop(columns="label")
    even = 40 / plots.groupby("county").label.transform("size")

    def drawn_with(chance: pd.Series, seed: int) -> pd.DataFrame:
        return X.assign(chance=chance, chosen=np.random.default_rng(seed).random(len(X)) < chance)

    draws = {
        "At random": partial(drawn_with, even),
        "By `choose_rows`": lambda seed: pq.choose_rows(X, 320, **plan, random_state=seed),
        "Forest 2.4 times as likely": partial(
            drawn_with, even * np.where(X.predicted == "No", 0.5, 1.2)
        ),
    }
    print("| Draw | Coverage | In the worst county | Width |\n|---|---:|---:|---:|")
    for name, draw in draws.items():
        ends = []
        for sheet in map(draw, range(repeats)):
            sheet = sheet.assign(label=plots.label.where(sheet.chosen))
            design = {"label_probability": "chance", "estimand": "sample"}
            result = pq.estimate(sheet, label="label", **plan, **design)
            ends.append(result.conf_int().xs("Yes", level=-1).loc[truth.index])
        low, high = np.transpose(ends, (2, 0, 1))
        held = ((low <= truth.to_numpy()) & (truth.to_numpy() <= high)).mean(axis=0)
        print(f"| {name} | {held.mean():.3f} | {held.min():.2f} | {(high - low).mean():.2f} |")


def _unexplained(truth: np.ndarray, said: np.ndarray) -> float:
    products = ((truth - truth.mean(axis=0)) * said).mean(axis=0)
    weights = np.clip(products / np.maximum(said.var(axis=0), 1e-12), 0, 1)
    return float((truth - weights * said).var(axis=0).sum())


def _plain(table: pd.DataFrame) -> tuple[Target, Setup]:
    return Target.build(table), Setup()


def choice(repeats: int, budget: int = 300) -> None:
    """Every true label is known here, so a draw's variance is a sum and needs no simulation."""
    print("| Table | At once | After 100 at random | Doubt from all labels | With groups |")
    print("|---|---:|---:|---:|---:|")
    for name, table, scores, by in tables():
        n, found = len(table), []
        # About the best that a pilot could teach.
        taught = build_audit(table[scores], table.label[1:].reindex(table.index), *_plain(table))
        doubts = np.sqrt((taught.predictions * (1 - taught.predictions)).sum(axis=1))
        best = table.assign(chance=budget * doubts / doubts.sum())
        for seed in range(max(repeats // 40, 1)):
            order = np.random.default_rng(seed).permutation(n)
            labels, X = table.label.where(order < budget), table[scores]
            audit = build_audit(X, labels, *_plain(table))
            errors = ((indicators(table.label, audit.classes) - audit.predictions) ** 2).sum(axis=1)
            pilot = table.assign(label=table.label.where(order < 100))
            sizes = table.groupby(by).label.transform("size").to_numpy()
            draws = [
                (pq.choose_rows(X, budget, scores=scores), errors),
                (pq.choose_rows(pilot, budget - 100, scores=scores, label="label"), errors),
                (best, errors),
                (pq.choose_rows(table, budget, scores=scores, by=by), errors / sizes**2),
            ]
            found.append([n * own.sum() / (own / sheet.chance).sum() for sheet, own in draws])
        print(f"| {name} | {' | '.join(f'{n:.0f}' for n in np.mean(found, axis=0))} |", flush=True)


def refusals(repeats: int, n: int = 200) -> None:
    """The tables are in the order in which they were published."""
    kinds = ["At random", "First rows, shuffled", "Moved to the top", "Moved, no other column"]
    print(f"| Table | {' | '.join(kinds)} | A run of rows |\n|---|{'---:|' * 5}")
    for name, table, scores, _ in tables():
        found, size = [], len(table)
        for seed in range(repeats):
            rng, top = np.random.default_rng(seed), np.arange(size) < n
            drawn, run = rng.permutation(top), np.roll(top, rng.integers(size - n))
            moved = pd.concat([table[drawn], table[~drawn]])
            draws = [
                (table, drawn),
                (table.sample(frac=1, random_state=rng), top),
                (moved, top),
                (moved[["label", *scores]], top),
                (table, run),
            ]
            found.append([_is_refused(rows, known, scores) for rows, known in draws])
        print(f"| {name} | {' | '.join(map(str, np.sum(found, axis=0)))} |", flush=True)


def _is_refused(table: pd.DataFrame, known: np.ndarray, scores: list[str]) -> bool:
    try:
        pq.estimate(table.assign(label=table.label.where(known)), label="label", scores=scores)
    except ValueError:
        return True
    return False


def speed(_: int) -> None:
    print("| Table | Columns | pandas reads (s) | From the file | From a frame |")
    print("|---|---:|---:|---:|---:|")
    for name, whole, scores, _by in list(tables())[:3]:
        table = whole.sample(1_000_000, replace=True, random_state=0, ignore_index=True)
        table["label"] = table.label.where(table.index % 1000 == 0)
        for columns in (list(table), ["label", *scores[:3]]):
            with tempfile.TemporaryDirectory() as folder:
                table[columns].to_csv(path := Path(folder, "coded.csv"), index=False)
                own = [
                    partial(pq.estimate, rows, label="label", scores=scores[:3])
                    for rows in (path, pd.read_csv(path))
                ]
                pandas, *ours = cpu_times([partial(pd.read_csv, path), *own], 5)
            ratios = " | ".join(f"{time / pandas:.1f}" for time in ours)
            print(f"| {name} | {len(columns)} | {pandas:.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["intervals", "groups", "choice", "refusals", "speed"]
    )
    parser.add_argument("--repeats", type=int, default=200)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parts = (intervals, groups, choice, refusals, speed)
    for part in options.parts:
        {own.__name__: own for own in parts}[part](options.repeats)
