"""Leaving each training group out, to see how a classifier scores a group that is new to it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import GroupKFold

from pyquant._typing import Floats, Ints, Table
from pyquant.data.tables import take_rows
from pyquant.design.labelled import Labelled
from pyquant.design.samples import indicator_rows
from pyquant.errors import DataWarning, mute_warnings, warn
from pyquant.inference.diagnostics import WARNING_LEVEL
from pyquant.inference.shift import MAX_ROWS
from pyquant.methods.auto.learners import Learners
from pyquant.methods.auto.misfit import Misfit
from pyquant.methods.auto.scorer import AutoScorer
from pyquant.methods.auto.spread import GroupSpread, largest_groups
from pyquant.scores.classifiers import ClassifierOutput, fit_classifier
from pyquant.scores.crossfit import Split

MAX_FOLDS = 6


@dataclass(frozen=True, eq=False)
class GroupValidation:
    """The training rows `data`, as the scorer's classifier reads them."""

    scorer: AutoScorer
    data: Labelled
    seed: int
    n_jobs: int | None

    def spread(self, validation: Labelled, X: Table) -> GroupSpread | None:
        """`X` holds the rows as the user gave them."""
        data, codes = self.data, pd.factorize(self.data.groups)[0]
        if codes.max() == 0:
            warn("groups has one value, so it cannot show how groups differ.", DataWarning)
            return None
        posteriors = np.zeros((len(data), data.n_classes))
        for fold in GroupKFold(min(codes.max() + 1, MAX_FOLDS)).split(codes, None, codes):
            totals = np.bincount(data.labels[fold[0]], data.weights[fold[0]], data.n_classes)
            if np.count_nonzero(totals) > 1:
                # How each class's share changes without these groups; one row keeps it above zero.
                ratios = (totals / data.shares + 1) / (totals.sum() + 1)
                with mute_warnings():  # a category missing from one fold is no fault of the data
                    posteriors[fold[1]] = self.scorer.posteriors(self._outputs(fold, ratios))
        scored = np.flatnonzero(posteriors.any(axis=1))
        if len(np.unique(data.labels[scored])) < 2:
            warn("Each of groups is one class, so none can be left out to test it.", DataWarning)
            return None
        rows = posteriors[scored], data.labels[scored], data.design.take(scored), codes[scored]
        return GroupSpread.measure(*rows, validation, self._features_differ(X, codes), self.seed)

    def _features_differ(self, X: Table, codes: Ints) -> bool:
        """Whether the groups fail the test of label shift, by Fisher's combination."""
        data, check, pvalues = self.data, self.scorer.check, []
        if check is None or not (misfit := Misfit.of(check.profiles, 0, data.shares)).df:
            return False
        for rows in largest_groups(codes, data.design):
            design = data.design.take(rows := rows[:: len(rows) // MAX_ROWS + 1])
            weights = design.weights / design.weights.sum()
            means = weights @ self.scorer.residuals(take_rows(X, rows))
            shares = weights @ indicator_rows(data.labels[rows], data.n_classes)
            noise = np.array([1 / design.effective_size])
            pvalues.append(misfit.test(means[None], shares[None], noise)[1][0] + 1e-300)
        return bool(stats.combine_pvalues(pvalues).pvalue < WARNING_LEVEL)

    def _outputs(self, fold: Split, ratios: Floats) -> Floats:
        """For the fold's second part, and at the whole's shares, which the stack expects."""
        model, data = self.scorer.classifier, self.data
        if isinstance(model, Learners):
            outputs = model.without(data, fold, self.seed, self.n_jobs)
            return _rescaled(outputs, 1 / ratios)
        output, X = model.output, take_rows(data.X, fold[1])
        if self.scorer.is_fixed:
            return model(X)
        assert isinstance(output, ClassifierOutput)
        output = replace(output, classifier=fit_classifier(output.classifier, data, fold[0]))
        return _rescaled(replace(model, output=output)(X), 1 / ratios)


def _rescaled(probabilities: Floats, ratios: Floats) -> Floats:
    """A kernel's outputs can be negative, so only their positive part is scaled."""
    positive = np.maximum(probabilities, 0)
    scaled = positive * ratios
    scaled *= positive.sum(axis=-1, keepdims=True) / scaled.sum(axis=-1, keepdims=True)
    return probabilities - positive + scaled
