"""Leaving each training group out, to choose the prior's strength and measure the error left."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special
from sklearn.model_selection import GroupKFold

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.tables import take_rows
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.errors import DataWarning, mute_warnings, warn
from pyquant.methods.auto.errors import GroupSpread, ShiftError, angles
from pyquant.methods.auto.learners import Learners
from pyquant.methods.auto.misfit import MisfitMeasure
from pyquant.methods.auto.rule import Correction, Rule
from pyquant.methods.auto.scorer import AutoScorer
from pyquant.scores.classifiers import ClassifierOutput, fit_classifier
from pyquant.scores.crossfit import Split

MAX_FOLDS = 10
MAX_TRIALS = 100  # the largest groups
STRENGTHS = (1.0, 1 / 16, 1 / 4, 4.0, 16.0, 64.0, 256.0)
CONFIDENCE = 0.95  # that another strength is better than 1
LEAST_GAIN = 0.01  # of the error, for each doubling or halving of the strength


@dataclass(frozen=True, eq=False)
class LeftOutGroup:
    """One group's embedded rows and true shares, and a rule that has not seen them."""

    rule: Rule
    rows: Floats
    design: Design
    truth: Floats

    def correction(self, strength: float) -> Correction:
        return replace(self.rule, strength=strength).judge(self.rows, self.design.as_sample())

    def error(self, strength: float) -> float:
        return abs(self.correction(strength).shares[0] - self.truth).mean()

    def squared_errors(self, strength: float) -> tuple[float, float]:
        """In angles: the mean that was seen, and the one expected under label shift."""
        correction, size = self.correction(strength), self.design.effective_size
        shift_error = ShiftError.of(self.rows, self.design, correction.shares[0])
        expected = shift_error.under_label_shift(size, correction) + shift_error.covariance(0, size)
        seen = (angles(correction.shares[0]) - angles(self.truth)) ** 2
        return seen.mean(), shift_error.in_angles(expected).mean()


def choose_strength(errors: Floats, sizes: Floats) -> int:
    """From errors of shape (groups, strengths): the column with the surest gain on the first."""
    weights = np.sqrt(sizes) / np.sqrt(sizes).sum()
    count, gains = 1 / (weights @ weights), errors[:, :1] - errors
    if count < 2:
        return 0
    mean = weights @ gains
    error = np.sqrt(weights @ (gains - mean) ** 2 / (count - 1))
    price = LEAST_GAIN * (weights @ errors[:, 0]) * abs(np.log2(STRENGTHS))
    return int(np.argmax(mean - special.stdtrit(count - 1, CONFIDENCE) * error - price))


def measure_spread(trials: list[LeftOutGroup]) -> GroupSpread:
    errors = np.array([[trial.error(strength) for strength in STRENGTHS] for trial in trials])
    best = choose_strength(errors, np.array([trial.design.effective_size for trial in trials]))
    seen, expected = np.array([trial.squared_errors(STRENGTHS[best]) for trial in trials]).T
    weights = 1 / (expected + seen.mean() + 1e-12) ** 2  # small groups say little
    weights /= weights.sum()
    variance, count = max(weights @ (seen - expected), 0), 1 / (weights @ weights)
    df = count * (len(trials[0].truth) - 1)
    return GroupSpread(
        float(variance), float(df), len(trials), float(errors[:, best].mean()), STRENGTHS[best]
    )


@dataclass(frozen=True, eq=False)
class GroupValidation:
    """The training rows `data`, their encoded `features`, and posteriors for `validation`."""

    scorer: AutoScorer
    data: Labelled
    features: Matrix | None
    validation: Labelled
    seed: int
    n_jobs: int | None

    def spread(self) -> GroupSpread | None:
        codes = pd.factorize(self.data.groups)[0]
        if codes.max() == 0:
            warn("groups has one value, so it cannot show how groups differ.", DataWarning)
            return None
        tried = np.argsort(-np.bincount(codes), kind="stable")[:MAX_TRIALS]
        folds = GroupKFold(min(codes.max() + 1, MAX_FOLDS)).split(codes, None, codes)
        with mute_warnings():  # a category missing from one fold is no fault of the data
            trials = [trial for fold in folds for trial in self._trials(fold, codes, tried)]
        if not trials:
            warn("Each of groups is one class, so none can be left out to test it.", DataWarning)
            return None
        return measure_spread(trials)

    @cached_property
    def _rule(self) -> Rule:
        return Rule.learn(self.validation, self.scorer.probe)

    def _trials(self, fold: Split, codes: Ints, tried: Ints) -> Iterator[LeftOutGroup]:
        data, (fitting, scoring) = self.data, fold
        totals = np.bincount(data.labels[fitting], data.weights[fitting], data.n_classes)
        if np.count_nonzero(totals) < 2:
            return
        # How each class's share changes without these groups; one row keeps it above zero.
        ratios = (totals / data.shares + 1) / (totals.sum() + 1)
        posteriors = self.scorer.posteriors(self._outputs(fold, ratios))
        features = None if self.features is None else self.features[scoring]
        probe = self._probe(fitting)
        readings = probe(self.scorer.probed(posteriors, features))
        shares = _rescaled(self._rule.reference, ratios)
        rule = self._rule.trained_on(shares, len(fitting) / len(data), probe)
        rows = rule.embed(np.hstack([_rescaled(posteriors, ratios), readings]))
        for code in np.intersect1d(codes[scoring], tried):
            inside = codes[scoring] == code
            design, labels = data.design.take(scoring[inside]), data.labels[scoring[inside]]
            truth = np.bincount(labels, design.weights, data.n_classes) / design.weights.sum()
            yield LeftOutGroup(rule, rows[inside], design, truth)

    def _outputs(self, fold: Split, ratios: Floats) -> Floats:
        """For the fold's second part, and at the whole's shares, which the stack expects."""
        model, data = self.scorer.classifier, self.data
        if isinstance(model, Learners):
            outputs = model.without(data.with_rows(self.features), fold, self.seed, self.n_jobs)
            return _rescaled(outputs, 1 / ratios)
        output, X = model.output, take_rows(data.X, fold[1])
        if self.scorer.is_fixed:
            return model(X)
        assert isinstance(output, ClassifierOutput)
        output = replace(output, classifier=fit_classifier(output.classifier, data, fold[0]))
        return _rescaled(replace(model, output=output)(X), 1 / ratios)

    def _probe(self, fitting: Ints) -> MisfitMeasure:
        """One that has not seen the groups, which would otherwise seem to fit too well."""
        scorer = self.scorer
        source = self.data if scorer.probes_features else self.validation
        if source.groups is None:  # a validation set of its own
            return scorer.probe
        kept: Array = pd.Series(source.groups).isin(np.asarray(self.data.groups)[fitting])
        rows = np.flatnonzero(kept)
        classes, labels = np.unique(source.labels[rows], return_inverse=True)
        if len(classes) < 2:
            return scorer.probe
        columns = take_rows(scorer.probed(self.validation.X, self.features), rows)
        own = Labelled(columns, labels, classes, source.design.take(rows))
        probe = MisfitMeasure.learn(own, weigh_by_relevance=scorer.probes_features)
        return replace(probe, coincidences=scorer.probe.coincidences)


def _rescaled(probabilities: Floats, ratios: Floats) -> Floats:
    scaled = probabilities * ratios
    return scaled / scaled.sum(axis=-1, keepdims=True)
