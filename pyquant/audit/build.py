"""From a table's columns to an `Audit`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints, Table
from pyquant.audit.draw import Draw
from pyquant.audit.estimator import Audit
from pyquant.audit.evidence import Evidence, named_classes
from pyquant.audit.labels import (
    class_positions,
    partial_labels,
    shown_classes,
    with_named_classes,
    with_new_classes,
)
from pyquant.audit.learner import Learner
from pyquant.audit.selection import check_draw, warn_of_first_rows, without_audit_columns
from pyquant.data.checks import generator, listing
from pyquant.data.tables import take_rows
from pyquant.design.target import Target
from pyquant.errors import DataWarning, warn
from pyquant.wording import option

EXCERPT = 20_000  # rows from which the models' answers are read, and the draw is checked


@dataclass(frozen=True, eq=False)
class Setup:
    """What is known before the table is read.

    Attributes
    ----------
    scores : whether the rows hold models' outputs, and not features or texts.
    classes : those of a model that was fitted elsewhere.
    name : of the labels, for messages.
    seed : of the folds.
    """

    scores: bool = True
    classes: Array | None = None
    name: str = "labels"
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Predictor:
    """What the labelled rows teach about any other row."""

    classes: Array
    evidence: Evidence
    learner: Learner

    def __call__(self, X: Table, strata: Ints | None) -> Floats:
        return self.learner(self.evidence.terms(X), strata, X.shape[0])

    def votes(self, X: Table, cells: Ints, weights: Floats, count: int) -> Floats:
        """The weight that each model gives each class, of shape (cells, models × classes)."""
        width = len(self.classes) + 1
        places = cells * width + 1
        sums = [
            np.bincount(places + said, weights, count * width).reshape(count, width)[:, 1:]
            for said in self.evidence.predicted(X).values()
        ]
        return np.hstack([np.zeros((count, 0)), *sums])


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The predictor, and the labelled rows' classes, held-out predictions and models' classes."""

    predictor: Predictor
    codes: Ints
    held_out: Floats
    predicted: dict[str, Ints]

    @classmethod
    def of(
        cls, X: Table, labels: pd.Series, excerpt: Ints, target: Target, draw: Draw, setup: Setup
    ) -> Self:
        """`labels` are those of `draw.rows`. The rows at `excerpt` were picked regardless."""
        shown, codes = shown_classes(labels, setup.name)
        gaps = draw.size < draw.counts.sum()
        labelled, some = take_rows(X, draw.rows), take_rows(X, excerpt)
        some = without_audit_columns(some, labelled, ~np.isin(excerpt, draw.rows), setup.scores)
        scores = setup.scores or some.shape[1:] == (0,)
        if setup.classes is None:
            named = named_classes(some, labelled, shown) if scores else []
            classes = with_named_classes(shown, named, setup.name)
        else:
            classes = with_new_classes(setup.classes, shown, codes, gaps, setup.name)
        target.check_size(len(classes))
        codes = class_positions(classes, shown)[codes]
        evidence = (
            Evidence.of_scores(some, labelled, codes, classes)
            if scores
            else Evidence.of_features(some)
        )
        check_draw(X, evidence, excerpt, target, draw)
        weights = target.design.weights[draw.rows]
        learner, held_out = Learner.fit(
            evidence, evidence.terms(labelled), codes, len(classes), draw, weights, setup.seed
        )
        if setup.classes is None and not gaps:
            warn(
                f"{setup.name} is filled in for every row, so the shares are plain counts. If a "
                f"value marks the rows with no label, empty those cells or pass "
                f"{option('missing', 'VALUE')}.",
                DataWarning,
            )
        predictor = Predictor(classes, evidence, learner)
        return cls(predictor, codes, held_out, evidence.predicted(labelled))

    def audit(self, target: Target, draw: Draw, predictions: Floats, votes: Floats) -> Audit:
        """`predictions` are those of all the rows, and `votes` are summed by group."""
        classes = self.predictor.classes
        predictions[draw.rows] = self.held_out
        counts = votes / np.bincount(target.codes, target.design.weights)[:, None]
        counts = counts.reshape(target.n_groups, len(self.predicted), len(classes))
        unseen = classes[np.bincount(self.codes, minlength=len(classes)) == 0]
        notes = (f"No label shows {listing(unseen)}.",) * bool(len(unseen))
        return Audit(classes, target, draw, self.codes, predictions, self.predicted, counts, notes)


def build_audit(X: Table, labels: Any, target: Target, setup: Setup, **drawn: Any) -> Audit:
    """Learn from the labelled rows, and predict every row.

    Parameters
    ----------
    X : table
        A frame of models' outputs, which may have no column; or features, or texts.
    labels : sequence
        The true classes, missing where they are not known.
    target : Target
        The table's design and groups.
    setup : Setup
    **drawn : sequences
        `label_strata`, `label_clusters` and `label_probability`.

    Returns
    -------
    Audit
    """
    labels = partial_labels(labels, X.shape[0], setup.name)
    draw = Draw.build(labels.notna().to_numpy(), target, setup.name, **drawn)
    fit = CrossFit.of(X, labels.iloc[draw.rows], excerpt_of(draw.counts), target, draw, setup)
    votes = fit.predictor.votes(X, target.codes, target.design.weights, target.n_groups)
    predictions = fit.predictor(X, draw.strata)
    warn_of_first_rows(draw, predictions)
    return fit.audit(target, draw, predictions, votes)


def excerpt_of(counts: Floats) -> Ints:
    """Positions of rows, as they would be drawn if each were repeated by its count."""
    ends = np.cumsum(counts)
    total = int(ends[-1])
    places = np.arange(total) if total <= EXCERPT else generator(0).choice(total, EXCERPT, False)
    return np.searchsorted(ends, np.sort(places), side="right")
