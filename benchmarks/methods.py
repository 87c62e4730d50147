"""Every method's error on real tables, written into docs/figures/methods.md.

    python benchmarks/methods.py [METHOD ...]

Named methods replace their own rows of the table, and the other rows stay.
"""

import re
import sys
import warnings
from dataclasses import dataclass

import numpy as np
from common import ROOT, read
from sklearn.base import clone
from sklearn.model_selection import train_test_split

import pyquant as pq
from pyquant.neural import CNNClassifier, LSTMClassifier

PAGE = ROOT / "docs" / "figures" / "methods.md"
TABLE = re.compile(r"(?<=<!-- errors: start -->\n).*(?=<!-- errors: end -->)", re.DOTALL)
DATASETS = ("spambase", "satellite", "sentiment_sentences")
TRAINING_ROWS, SAMPLES, SAMPLE_SIZE = 1000, 50, 500
READS_TEXT = ("loss minimisation", "meta", "trees")  # besides all that have a classifier
NOT_RUN = "–"


@dataclass
class Problem:
    """Rows of a table to train on, and samples of the rest with shares uniform on the simplex."""

    training: tuple
    pool: object
    samples: list
    truth: np.ndarray
    is_text: bool

    @classmethod
    def of(cls, name):
        table = read(name)
        X = table.text if "text" in table else table.drop(columns="label")
        labels = np.unique(table.label, return_inverse=True)[1]
        X, pool, y, hidden = train_test_split(
            X, labels, train_size=TRAINING_ROWS, stratify=labels, random_state=0
        )
        rng, sizes = np.random.default_rng(0), np.bincount(hidden)
        samples = [
            rng.choice(len(hidden), SAMPLE_SIZE, p=(shares / sizes)[hidden])
            for shares in rng.dirichlet(np.ones(len(sizes)), SAMPLES)
        ]
        counts = np.array([np.bincount(hidden[rows], minlength=len(sizes)) for rows in samples])
        return cls((X, y), pool, samples, counts / SAMPLE_SIZE, "text" in table)

    def error(self, model):
        estimates = clone(model).fit(*self.training).predict_samples(self.pool, self.samples)
        return abs(estimates - self.truth).mean()


def variants(name):
    """Each row of a method: its label, the model, and whether that reads nothing but text."""
    method = getattr(pq, name)
    yield name, method(), False
    if "adjust" in method().get_params():
        yield f"{name}(adjust=True)", method(adjust=True), False
    if name == "QuaNet":
        for classifier in (CNNClassifier(), LSTMClassifier()):
            yield f"QuaNet({classifier})", method(classifier), True


def cell(model, only_text, traits, problem, baseline):
    reads_text = traits.classifier or traits.family in READS_TEXT
    if not (reads_text if problem.is_text else not only_text):
        return NOT_RUN
    wrapped = problem.truth.shape[1] > 2 and not traits.multiclass
    if model.get_params().get("adjust") is False:
        model = clone(model).set_params(cv=None)  # folds would serve only the standard errors
    error = problem.error(pq.OneVsAll(model) if wrapped else model)
    return f"{error:.4f} ({error / baseline:.2f}){' †' * wrapped}"


def write(row):
    """Merge a row into the page's table, with CC first and the rest by name."""
    page, known = PAGE.read_text(encoding="utf-8"), pq.list_methods().index
    lines = [*TABLE.search(page).group().splitlines()[2:], row]
    rows = {line.split("`")[1]: line for line in lines}
    labels = sorted(rows, key=lambda label: (label != "CC", label.casefold()))
    table = [
        f"| Method | {' | '.join(DATASETS)} |",
        "|---" * (len(DATASETS) + 1) + "|",
        *(rows[label] for label in labels if label.partition("(")[0] in known),
    ]
    PAGE.write_text(TABLE.sub("\n".join(table) + "\n", page), encoding="utf-8")


def main(names):
    methods = pq.list_methods()
    problems = [Problem.of(name) for name in DATASETS]
    baselines = [problem.error(pq.CC()) for problem in problems]
    for name, traits in methods.loc[names or methods.index].iterrows():
        for label, model, only_text in variants(name):
            pairs = zip(problems, baselines, strict=True)
            cells = [cell(model, only_text, traits, *pair) for pair in pairs]
            row = f"| `{label}` | {' | '.join(cells)} |"
            print(row, flush=True)
            write(row)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pq.PyquantWarning)
    main(sys.argv[1:])
