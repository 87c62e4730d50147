"""LEIP, QuaDapt, the Bayesian mixtures and MCMQ beside their peers, on the same scores.

    python benchmarks/peer_methods.py [METHOD ...]

Each line is the mean, over samples, of the largest difference in any class. QuaPy's Bayesian
methods need `pip install "quapy[bayes]"`.
"""

import sys
import warnings

import numpy as np
from methods import Problem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

import pyquant as pq

FOLDS = StratifiedKFold(5)  # QuaPy's


def logistic(C=1.0):
    return LogisticRegression(C=C, max_iter=3000)


def leip(X, y):
    from quapy.method.aggregative import LEIP

    yield "", pq.LEIP(logistic(), cv=FOLDS), LEIP(logistic()).fit(X, y).predict


def bayesian_emq(X, y):
    from quapy.method._bayesian import BayesianMAPLS

    yield "", pq.BayesianEMQ(logistic(), cv=None), BayesianMAPLS(logistic()).fit(X, y).predict


def bayesian_kdey(X, y):
    from quapy.method._bayesian import BayesianKDEy

    yield "", pq.BayesianKDEy(logistic(), cv=FOLDS), BayesianKDEy(logistic()).fit(X, y).predict


def quadapt(X, y):
    from mlquantify.matching import SORD
    from mlquantify.meta import QuaDapt

    for measure in ("sord", "topsoe") if y.max() == 1 else ():
        peer = QuaDapt(SORD(logistic()), measure).fit(X, y)

        def mean_of_runs(rows, peer=peer):  # it draws new scores at each call
            runs = [peer.predict(rows) for _ in range(3)]
            return np.mean([list(r.values()) if isinstance(r, dict) else r for r in runs], axis=0)

        yield measure, pq.QuaDapt(logistic(), base="SORD", measure=measure), mean_of_runs


def mcmq(X, y):
    from quapy.method import aggregative, meta

    # QuaPy's own MCMQ cannot be fitted in 0.2.3, so its members are fitted here.
    names, penalties = ("PACC", "EMQ", "ACC"), (1, 0.01)
    members = [getattr(aggregative, n)(logistic(C)).fit(X, y) for C in penalties for n in names]
    own = pq.MCMQ([logistic(C) for C in penalties], names, cv=FOLDS)
    yield "", own, lambda rows: meta.merge([m.predict(rows) for m in members], "median")


PAIRS = {
    "LEIP": (leip, 20),
    "BayesianEMQ": (bayesian_emq, 3),
    "BayesianKDEy": (bayesian_kdey, 3),
    "QuaDapt": (quadapt, 10),
    "MCMQ": (mcmq, 10),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in ("spambase", "satellite"):
        problem = Problem.of(table)
        (X, y), scaler = problem.training, StandardScaler().fit(problem.training[0])
        X, pool = scaler.transform(X), scaler.transform(problem.pool)
        for name in sys.argv[1:] or PAIRS:
            pairs, count = PAIRS[name]
            for variant, model, peer in pairs(X, y):
                own = model.fit(X, y).predict_samples(pool, problem.samples[:count])
                other = np.array([peer(pool[rows]) for rows in problem.samples[:count]])
                errors = [abs(each - problem.truth[:count]).mean() for each in (own, other)]
                print(
                    f"{name} {variant} on {table}: {abs(own - other).max(axis=1).mean():.1e}; "
                    "absolute errors {:.4f} and the peer's {:.4f}".format(*errors),
                    flush=True,
                )
