"""Classify and count with a posterior for the shares and the error rates."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Matrix
from pyquant.data.labels import one_hot
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples, indicator_rows
from pyquant.design.target import Target
from pyquant.equation import Moments, Traits
from pyquant.inference.confusion import ConfusionModel, Sampler, read_error_prior, read_prior
from pyquant.inference.effective_counts import effective_counts
from pyquant.methods.base import ClassifierQuantifier


def as_frame_of_draws(chains: Floats, classes: Array) -> pd.DataFrame:
    index = pd.MultiIndex.from_product(list(map(range, chains.shape[:2])), names=["chain", "draw"])
    return pd.DataFrame(chains.reshape(-1, len(classes)), index, classes, copy=True)


@with_options
class BayesianCC(ClassifierQuantifier):
    """Bayesian adjusted count (Ziegler and Czyż 2023): the posterior mean of the shares.

    The shares p, and each class's chances M_j of being predicted as each class, have Dirichlet
    priors. The held-out predictions are multinomial given M, and the target's given q = pM.
    Intervals are the shortest posterior ones, and can end at 0 or 1.

    A compiled slice sampler also moves p and M together at a fixed q, so it mixes however large
    the target is. Chains that mix poorly run up to 125 times longer, which can take minutes, and
    then raise a `ConvergenceWarning`; chains that stay in different modes raise a `SolverError`.
    Weighted or clustered rows count as their effective number.

    Parameters
    ----------
    prior : number, dict or sequence
        The Dirichlet prior of the shares, in rows: one number, or one for each class. 1 is flat.
    error_prior : number, or (right, wrong)
        Rows added to each cell of the confusion matrix, or to its diagonal and to the rest. The
        flat prior adds as many rows to a class as there are classes, which overstates the errors
        if that is not small beside its labelled rows; `(1, 1 / classes)` adds two.
    draws, warmup, chains : int
        Sweeps that each chain keeps and first discards, and the number of chains. `replicates` in
        `quantify` plays no part.

    References
    ----------
    Ziegler and Czyż (2023). Bayesian quantification with black-box estimators.
    """

    traits = Traits("counting", "label", resamples_training=False, cov_types=("posterior",))
    reduction = "counts"

    _: KW_ONLY
    prior: Any = 1.0
    error_prior: Any = 1.0
    draws: int = 1000
    warmup: int = 200
    chains: int = 4

    def posterior_draws(
        self, X: Any, *, weights: Any = None, freq_weights: Any = None
    ) -> pd.DataFrame:
        """Draws of the shares of `X` from their posterior.

        Parameters
        ----------
        X : table
            The target's rows.
        weights, freq_weights : sequence or column name
            Sampling weights, and counts of identical rows.

        Returns
        -------
        DataFrame
            A column for each class, indexed by chain and draw.
        """
        model, rows, target = self.embedded(X, weights, freq_weights)
        shares = model.model_.posterior(model.counts(rows, target)[0]).shares
        chains = shares.reshape(self.model_.sampler.chains, -1, len(self.classes_))
        return as_frame_of_draws(chains, self.classes_)

    def check_options(self) -> None:
        k = len(self.classes_)
        self.model_ = ConfusionModel(
            read_error_prior(self.error_prior, k, k),
            read_prior(self.prior, self.classes_),
            Sampler.build(self.draws, self.warmup, self.chains, self.seed_, self.n_jobs),
        )

    def learn(self, validation: Labelled) -> None:
        k = validation.n_classes
        self.labelled_counts_ = effective_counts(
            validation.design, validation.labels, validation.X, k
        )
        confusion = self.labelled_counts_ + read_error_prior(self.error_prior, k, k)
        self.model_ = ConfusionModel(confusion, self.model_.prior, self.model_.sampler)

    def _means(self, counts: Floats) -> Floats:
        return np.array([self.model_.posterior(own).shares.mean(axis=0) for own in counts])

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        shares = samples.means(indicator_rows(rows, len(self.classes_)))
        return self._means(shares * samples.sizes[:, None])

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        """ACC's, which the posterior approaches in large samples."""
        k = len(self.classes_)
        return Moments(one_hot(self.fitted_.validation.X, k), one_hot(rows, k))

    def counts(self, rows: Matrix, target: Target) -> Floats:
        return effective_counts(target.design, target.codes, rows, len(self.classes_))

    def estimate_groups(self, rows: Matrix, target: Target) -> Floats:
        return self._means(self.counts(rows, target))
