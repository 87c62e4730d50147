"""The network methods: errors and coverage on real and planted graphs, and a million edges.

python benchmarks/network.py [accuracy [WORD] | scale]

A word chooses the methods whose labels contain it.
"""

import resource
import sys
import time
import warnings

import numpy as np
import pandas as pd
from common import read

from pyquant import PyquantWarning
from pyquant.evaluation.metrics import ae
from pyquant.tasks import LBQ, CommunityVote, EgoVote

METHODS = {
    "LBQ(count='plain')": LBQ(count="plain"),
    "LBQ()": LBQ(),
    "LBQ(hops=1)": LBQ(hops=1),
    "EgoVote(count='plain')": EgoVote(count="plain"),
    "EgoVote(count='adjusted')": EgoVote(count="adjusted"),
    "EgoVote()": EgoVote(),
    "EgoVote(hops=2)": EgoVote(hops=2),
    "CommunityVote(count='plain')": CommunityVote(count="plain"),
    "CommunityVote(count='adjusted')": CommunityVote(count="adjusted"),
    "CommunityVote()": CommunityVote(),
    "CommunityVote(overlap=0.3)": CommunityVote(overlap=0.3),
    "CommunityVote(overlap=0.3, assignment='density')": CommunityVote(
        overlap=0.3, assignment="density"
    ),
}
REPEATS = 30


def planted(rng, n_nodes, n_edges, hubs=False):
    """Classes of 30% and 70%, in communities of 100 that hold 70% of the edges."""
    labels = (np.arange(n_nodes) >= 0.3 * n_nodes).astype(int)
    pull = rng.pareto(1.5, n_nodes) + 1 if hubs else np.ones(n_nodes)
    first, far = rng.choice(n_nodes, (2, n_edges), p=pull / pull.sum())
    near = first // 100 * 100 + rng.integers(100, size=n_edges)
    edges = np.column_stack([first, np.where(rng.random(n_edges) < 0.7, near, far)])
    return edges, pd.Series(labels).rename_axis("node")


def label_some(rng, labels, shifted):
    """A fifth of the nodes: at random, or with each class's odds scaled by 1/3 to 3."""
    odds = 3 ** rng.uniform(-1, 1, labels.nunique()) if shifted else np.ones(labels.nunique())
    chance = odds[labels.to_numpy()]
    return rng.random(len(labels)) < 0.2 * chance / chance.mean()


def accuracy(word=""):
    graphs = {
        name: (read(f"{name}_edges"), read(f"{name}_nodes").set_index("node").label)
        for name in ("cora", "polblogs")
    }
    records = []
    for name in (*graphs, "planted"):
        for shifted in (False, True):
            rng = np.random.default_rng(0)
            for _ in range(REPEATS):
                edges, labels = graphs.get(name) or planted(rng, 2000, 6000)
                known = label_some(rng, labels, shifted)
                truth, training = (np.bincount(labels[k]) / k.sum() for k in (~known, known))
                case = f"{name}, {'shifted' if shifted else 'random'}"
                records.append((case, "training shares", ae(truth, training), np.nan))
                for method, model in (item for item in METHODS.items() if word in item[0]):
                    options = {"replicates": 50} if isinstance(model, LBQ) else {}
                    result = model.fit(edges, labels.where(known)).quantify(**options)
                    low, high = result.conf_int().to_numpy().T
                    covered = np.mean((low <= truth) & (truth <= high))
                    records.append((case, method, ae(truth, result.params.to_numpy()), covered))
    frame = pd.DataFrame(records, columns=["case", "method", "absolute error", "coverage"])
    for measure, digits in (("absolute error", 3), ("coverage", 2)):
        table = frame.pivot_table(measure, "method", "case", sort=False)
        print(f"\n{measure}\n{table.round(digits).to_string()}")


def scale():
    for n_nodes in (100_000, 500_000):
        rng = np.random.default_rng(0)
        edges, labels = planted(rng, n_nodes, 1_200_000, hubs=True)
        y = labels.where(label_some(rng, labels, True))
        for model in (LBQ(), EgoVote(hops=3), CommunityVote(overlap=0.3, assignment="density")):
            start = time.process_time()
            result = model.fit(edges, y).quantify()
            seconds = time.process_time() - start
            print(f"{model!r}: {seconds:.1f} CPU-seconds. {result.notes[0]}")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", PyquantWarning)
    part, *words = sys.argv[1:] or [None]
    if part != "scale":
        accuracy(*words)
    if part != "accuracy":
        scale()
