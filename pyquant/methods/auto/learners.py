"""The classifiers that `Auto` stacks when it is given none."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.labelled import Labelled
from pyquant.design.stratified import StratifiedDesign
from pyquant.scores.crossfit import Split, hold_out, make_splits, with_common_rows_in_sample
from pyquant.scores.forest import Forest, grow_forest
from pyquant.scores.kernel_ridge import KernelRidge
from pyquant.scores.linear import Logistic, choose_penalty


@dataclass(frozen=True, eq=False)
class Learners:
    """Their outputs are of shape (members, rows, classes): linear, forest, then kernel."""

    linear: Logistic
    forest: Forest
    kernel: KernelRidge | None = None

    def __call__(self, features: Matrix) -> Floats:
        outputs = [self.linear.probabilities(features), self.forest.probabilities(features)]
        return np.stack(outputs if self.kernel is None else [*outputs, self.kernel(features)])

    @classmethod
    def learn(
        cls,
        data: Labelled,
        held_out: Labelled | None,
        cv: Any,
        n_trees: int,
        seed: int,
        n_jobs: int | None,
    ) -> tuple[Self, Labelled, Floats]:
        """From encoded features. Also returns the validation rows, and the outputs for them."""
        if held_out is None and isinstance(cv, Real) and 0 < float(cv) < 1:
            fitting, scoring = hold_out(data, float(cv), seed)
            data, held_out = data.take(fitting, "training"), data.take(scoring, "held-out")
        rows = np.arange(len(data))
        if held_out is not None:
            apart = (rows, len(data) + np.arange(len(held_out)))
            both = _joined(data, held_out)
            penalty = choose_penalty(both, [apart])[0]
            kernel = KernelRidge.learn(both, rows, [apart], seed)[0]
            forest = grow_forest(data, n_trees, None, seed, n_jobs)[0]
            learners = cls(Logistic.learn(data, rows, penalty), forest, kernel)
            return learners, held_out, learners(held_out.X)
        cv = 5 if isinstance(cv, str) and cv == "oob" else cv
        folds = make_splits(cv, data, seed)
        penalty, linear = choose_penalty(data, folds)
        # A splitter keeps rows apart for reasons of its own, which the trees must respect too.
        forest, votes = grow_forest(
            data, n_trees, None if isinstance(cv, Real) else folds, seed, n_jobs
        )
        kernel, smooth = KernelRidge.learn(data, rows, folds, seed)
        scored = np.sort(np.concatenate([scoring for _, scoring in folds]))
        validation = data if len(scored) == len(data) else data.take(scored, "cross-validated")
        learners = cls(Logistic.learn(data, rows, penalty), forest, kernel)
        with_common_rows_in_sample(linear, data.X, learners.linear.probabilities)
        with_common_rows_in_sample(votes, data.X, forest.probabilities)
        with_common_rows_in_sample(smooth, data.X, kernel)
        return learners, validation, np.stack([linear, votes, smooth])[:, scored]

    def without(self, data: Labelled, fold: Split, seed: int, n_jobs: int | None) -> Floats:
        """The outputs, for the second part of `fold`, of such learners fitted on the first."""
        fitting, scoring = fold
        linear = Logistic.learn(data, fitting, self.linear.inverse_penalty)
        nothing: Ints = scoring[:0]
        n_trees = (len(self.forest.roots) + 2) // 3  # about as many as score a row out of bag
        forest = grow_forest(data, n_trees, [(fitting, nothing)], seed, n_jobs)[0]
        kernel = self.kernel and self.kernel.refitted(data, fitting)
        return type(self)(linear, forest, kernel)(data.X[scoring])


def _joined(first: Labelled, second: Labelled) -> Labelled:
    parts = [first.X, second.X]
    features = sparse.vstack(parts, format="csr") if sparse.issparse(first.X) else np.vstack(parts)
    design = StratifiedDesign(np.concatenate([first.weights, second.weights]))
    return Labelled(features, np.concatenate([first.labels, second.labels]), first.classes, design)
