"""How often the 95% intervals of trees, SVMs and other slow methods hold the true share.

    python benchmarks/learners.py [WORD ...]

Words choose the rows whose labels contain them. The slow methods are made smaller.
"""

import sys
import warnings

import numpy as np
from common import blobs
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import pyquant as pq
from pyquant.methods.learners import adopted

REPEATS, ROWS, SEPARATION = 50, 500, 1.5
TWICE_AS_OFTEN = (pq.OneVsAll, pq.Ensemble, pq.QuaNet)
SHIFTED = {2: np.array([0.8, 0.2]), 3: np.array([0.6, 0.3, 0.1])}
NETWORK = {"sample_size": 50, "hidden_size": 8, "layers": (32,), "learning_rate": 0.01}
METHODS = {
    "QuantificationTree": (pq.QuantificationTree(), 2),
    "QuantificationForest": (pq.QuantificationForest(n_estimators=10), 3),
    **{n: (getattr(pq, n)(), 2) for n in ("SVMQ", "SVMKLD", "SVMNKLD", "SVMAE", "SVMRAE")},
    "NEMSIS": (pq.NEMSIS(steps=150), 2),
    "SCAN": (pq.SCAN(steps=150), 2),
    "OneVsAll": (pq.OneVsAll(), 3),
    "Ensemble": (pq.Ensemble(size=6), 2),
    "Ensemble ptr": (pq.Ensemble(size=6, policy="ptr"), 2),
    "MCMQ": (pq.MCMQ([None, GaussianNB()]), 3),
    **{n: (getattr(pq, n)(), 3) for n in ("LEIP", "BayesianEMQ", "BayesianKDEy")},
    "QuaDapt": (pq.QuaDapt(), 2),
    "QuaNet": (pq.QuaNet(**NETWORK, bags=128, epochs=10), 2),
}


def covers(model, rng, shares):
    target, _ = blobs(rng, ROWS, shares, SEPARATION)
    low, high = model.quantify(target, replicates=100, diagnose=False).conf_int().to_numpy().T
    return np.mean((low <= shares) & (shares <= high))


def trial(model, n_classes, rng):
    """Coverage at the training shares, at shifted ones, and at those with `adjust=True`."""
    equal, shifted = np.full(n_classes, 1 / n_classes), SHIFTED[n_classes]
    training = blobs(rng, ROWS, equal, SEPARATION)
    model.fit(*training)
    found = [covers(model, rng, equal), covers(model, rng, shifted)]
    if "adjust" in model.get_params():
        adjusted = clone(model).set_params(adjust=True)
        if isinstance(model, pq.QuantificationTree):
            adjusted.fit(*training)
        else:  # a linear rule is the same either way
            adopted(adjusted, model.fitted_.scorer, model.fitted_.validation)
        found.append(covers(adjusted, rng, shifted))
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", pq.PyquantWarning)
    for label, (model, n_classes) in METHODS.items():
        if any(word in label for word in sys.argv[1:] or [""]):
            rng = np.random.default_rng(0)
            repeats = REPEATS * (1 + isinstance(model, TWICE_AS_OFTEN))
            coverage = np.mean([trial(model, n_classes, rng) for _ in range(repeats)], axis=0)
            print(f"{label:22}", *(f"{value:5.0%}" for value in coverage), flush=True)
