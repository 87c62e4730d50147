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
    how_to_empty,
    partial_labels,
    placeholders,
    shown_classes,
    with_named_classes,
    with_new_classes,
)
from pyquant.audit.learner import Learner
from pyquant.audit.order import (
    is_run,
    neighbours_are_alike,
    run_refusal,
    sorted_afterwards,
    stretches,
    were_moved,
)
from pyquant.audit.patterns import distinct_rows
from pyquant.audit.selection import check_draw, with_quota, without_audit_columns
from pyquant.data.checks import generator, listing
from pyquant.data.tables import take_rows
from pyquant.design.target import Target
from pyquant.errors import DataWarning, warn
from pyquant.wording import code, option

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
    column : that of the labels, if it could be declared categorical.
    declared : whether it was, so that every value in it is a class.
    """

    scores: bool = True
    classes: Array | None = None
    name: str = "labels"
    seed: int = 0
    column: Any = None
    declared: bool = False


@dataclass(frozen=True, eq=False)
class Predictor:
    """What the labelled rows teach about any other row."""

    classes: Array
    evidence: Evidence
    learner: Learner

    def __call__(self, X: Table, strata: Ints | None, groups: Ints) -> Floats:
        return self.learner(self.evidence.terms(X), strata, groups)

    def probabilities(self, X: Table) -> Floats:
        """By the evidence alone, however little it is trusted."""
        return self.learner.probabilities(self.evidence.terms(X), X.shape[0])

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
        if not setup.declared:
            votes = evidence.predicted(some).values()
            _refuse_placeholders(classes, codes, draw, list(votes), setup)
        check_draw(X, evidence, excerpt, target, draw)
        learner, held_out = Learner.fit(
            evidence, evidence.terms(labelled), codes, len(classes), draw, target, setup.seed
        )
        if setup.classes is None and not gaps:
            warn(
                f"{setup.name} is filled in for every row, so the shares are plain counts. If a "
                f"value marks the rows with no label, {how_to_empty('VALUE')}.",
                DataWarning,
            )
        predictor = Predictor(classes, evidence, learner)
        return cls(predictor, codes, held_out, evidence.predicted(labelled))

    def audit(self, target: Target, draw: Draw, predictions: Floats, votes: Floats) -> Audit:
        """`predictions` are those of all the rows, and `votes` are summed by group."""
        classes = self.predictor.classes
        predictions[draw.rows] = self.held_out
        votes = votes.reshape(target.n_groups, len(self.predicted), len(classes))
        counts = votes / np.bincount(target.codes, target.design.weights)[:, None, None]
        draw = with_quota(draw, target, self.predicted, votes)
        unseen = classes[np.bincount(self.codes, minlength=len(classes)) == 0]
        notes = (f"No label shows {listing(unseen)}.",) * bool(len(unseen))
        return Audit(classes, target, draw, self.codes, predictions, self.predicted, counts, notes)


def _refuse_placeholders(
    classes: Array, codes: Ints, draw: Draw, predicted: list[Ints], setup: Setup
) -> None:
    k, votes = len(classes), np.zeros(len(classes))
    for said in predicted:
        votes = np.maximum(votes, np.bincount(said + 1, minlength=k + 1)[1:] / len(said))
    counts = np.bincount(codes, draw.counts[draw.rows], k).astype(float)
    found = placeholders(classes.tolist(), counts, votes, draw.size < draw.counts.sum())
    if setup.classes is not None:
        found = [label for label in found if label not in setup.classes.tolist()]
    if found:
        declare = f", or pass {option('categorical', setup.column)}" * (setup.column is not None)
        raise ValueError(
            f"{setup.name} has {listing(found)}, which may be a class or may mean no label. If "
            f"nobody looked at those rows, {how_to_empty(found[0])}. If it is the labellers' "
            f"answer, give it a name such as 'undetermined'{code(declare, '')}."
        )


def check_order(X: Table, table: Table, rows: Ints, keys: list[Any], predictor: Predictor) -> None:
    """For labelled `rows` that follow each other. `keys` are the rows' groups and strata."""
    if X.shape[0] <= len(rows):
        return
    cells = distinct_rows(keys, X.shape[0])[0]
    some = stretches(len(cells), rows, EXCERPT)
    found = predictor.probabilities(take_rows(X, some))
    if not neighbours_are_alike(found, cells[some]):
        return
    if isinstance(table, pd.DataFrame):
        blocks = sorted_afterwards(table, rows, cells)
        shuffled = any(not neighbours_are_alike(found, own[some]) for own in blocks)
        if shuffled or were_moved(table, rows, cells):
            return
    raise run_refusal()


def build_audit(
    X: Table, labels: Any, target: Target, setup: Setup, table: Table = None, **drawn: Any
) -> Audit:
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
    table : DataFrame
        All the columns of the same rows, which can show how they were sorted. By default, `X`.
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
    predictions = fit.predictor(X, draw.strata, target.codes)
    if is_run(draw, draw.rows):
        keys = [own for own in (target.codes, draw.strata) if own is not None]
        check_order(X, X if table is None else table, draw.rows, keys, fit.predictor)
    return fit.audit(target, draw, predictions, votes)


def excerpt_of(counts: Floats) -> Ints:
    """Positions of rows, as they would be drawn if each were repeated by its count."""
    ends = np.cumsum(counts)
    total = int(ends[-1])
    places = np.arange(total) if total <= EXCERPT else generator(0).choice(total, EXCERPT, False)
    return np.searchsorted(ends, np.sort(places), side="right")
