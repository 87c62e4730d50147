"""Matching a target to simulated scores, for a classifier whose quality has drifted."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy.special import rel_entr

from pyquant._typing import Floats, Matrix, Table
from pyquant.data.checks import check_choice, check_count, check_number
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples, indicator_rows
from pyquant.design.stratified import StratifiedDesign
from pyquant.equation import Moments, Traits, solve_in_batches
from pyquant.errors import mute_warnings
from pyquant.inference.delta import allow_for_bias
from pyquant.inference.strategies import Allowance
from pyquant.matching.constraints import Constraints
from pyquant.methods.base import ClassifierQuantifier, Quantifier
from pyquant.methods.ensemble.members import method_on_scores

SIMULATED = 500  # scores of each class
MAX_FACTORS = 100
TRIED_SHARES = np.linspace(0, 1, 101)[:, None]
# The number of bins, and each bin's part of the distance between two histograms.
MEASURES: dict[str, tuple[int, Callable[[Floats, Floats], Floats]]] = {
    "topsoe": (10, lambda a, b: rel_entr(a, (a + b) / 2) + rel_entr(b, (a + b) / 2)),
    "hellinger": (10, lambda a, b: (np.sqrt(a) - np.sqrt(b)) ** 2),
    "probsymm": (10, lambda a, b: (a - b) ** 2 / np.maximum(a + b, 1e-300)),
    "sord": (200, lambda a, b: abs(np.cumsum(a - b, axis=-1))),
}


@with_options
class QuaDapt(ClassifierQuantifier):
    """A method run on simulated scores that resemble the target's, in place of the held-out ones.

    With U uniform on 0 to 1, the second class's scores are taken to be U^m and the first's
    1 − U^m. The merging factor m is 0 for a perfect classifier and 1 for a useless one. For each
    sample, the m is chosen at which a mixture of the two comes nearest the sample's scores, and
    `base` learns from those. So the estimate can follow a classifier that has become better or
    worse, but it is biased as far as the scores have another shape.

    The simulated scores are quantiles and not random draws. The intervals also hold those of
    `PACC`, so they are right under label shift; no data here can bound the error under drift.

    Parameters
    ----------
    base : Quantifier or str
        A method that reads a classifier's outputs, without a classifier of its own.
    measure : "topsoe", "hellinger", "probsymm" or "sord"
        The distance by which m is chosen: between histograms of 10 bins, or for "sord" the area
        between the distribution functions.
    merging_factors : sequence of float
        The values of m to choose from, between 0 and 1.

    References
    ----------
    Ortega, Luth Junior, Zalewski and Maletzke (2025). QuaDapt: drift-resilient quantification via
    parameters adaptation. International Workshop on Learning to Quantify.

    Maletzke, dos Reis, Hassan and Batista (2021). Accurately quantifying under score variability.
    IEEE International Conference on Data Mining.

    Examples
    --------
    >>> import pyquant as pq
    >>> cancer = pq.datasets.load_breast_cancer()
    >>> pq.QuaDapt().fit(cancer[::2], "label").predict(cancer[1::2]).round(1)
    array([0.6, 0.4])
    """

    traits = Traits(
        "matching",
        "probability",
        multiclass=False,
        resamples_training=False,
        cov_types=("bootstrap", "refit"),
    )

    _: KW_ONLY
    base: Any = "DyS"
    measure: str = "topsoe"
    merging_factors: Any = (0.1, 0.3, 0.5, 0.7, 0.9)

    def check_options(self) -> None:
        if isinstance(self.classifier, Quantifier):
            raise ValueError("QuaDapt takes a classifier first, and the method as base=.")
        check_choice("measure", self.measure, MEASURES)
        factors = np.ravel(self.merging_factors).tolist()
        check_count("The number of merging_factors", len(factors), 1, MAX_FACTORS)
        self._factors = [check_number("A merging factor", m, 0, 1, strict=True) for m in factors]
        method_on_scores("base", self.base).begin(self.classes_, self.training_shares_, self.seed_)

    def learn(self, validation: Labelled) -> None:
        labels, design = np.repeat([0, 1], SIMULATED), StratifiedDesign(np.ones(2 * SIMULATED))
        uniform = (np.arange(SIMULATED) + 0.5) / SIMULATED
        edges = np.linspace(0, 1, MEASURES[self.measure][0] + 1)
        self._models, self._mixtures = [], []
        for m in self._factors:
            scores = np.r_[1 - uniform**m, uniform**m]
            rows = Labelled(np.column_stack([1 - scores, scores]), labels, self.classes_, design)
            model = method_on_scores("base", self.base)
            model.set_params(classifier="precomputed", score_type="probability")
            with mute_warnings():  # that simulated classes overlap is no news
                self._models.append(model.fit_labelled(rows))
            second = np.diff(edges ** (1 / m))
            self._mixtures.append((1 - TRIED_SHARES) * second[::-1] + TRIED_SHARES * second)

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        bins, distance = MEASURES[self.measure]
        codes = np.minimum(rows[:, 1] * bins, bins - 1).astype(np.int32)
        observed = samples.means(indicator_rows(codes, bins))[:, None]
        fits = [distance(own, observed).sum(axis=2).min(axis=1) for own in self._mixtures]
        chosen, shares = np.argmin(fits, axis=0), np.empty((len(samples), 2))
        for number in np.unique(chosen):
            model = self._models[number]
            found = solve_in_batches(model, model.fitted_.rows(rows), samples)
            shares[chosen == number] = found[chosen == number]
        return shares

    def values_per_sample(self, rows: Matrix) -> int:
        return self._mixtures[0].size

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        return Moments(self.fitted_.validation.X, rows)

    def share_constraints(self) -> Constraints:
        return self._models[0].share_constraints()

    def allowances(self, X: Table) -> Iterator[Allowance]:
        yield allow_for_bias

    def notes(self) -> tuple[str, ...]:
        return (
            "QuaDapt assumes a shape for the scores. Its standard errors leave out that bias; its "
            "intervals allow for it under label shift, by holding those of PACC.",
        )
