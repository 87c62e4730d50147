"""The posterior mean of the shares in a mixture of known class densities."""

from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import check_number
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.samples import Samples
from pyquant.errors import ConvergenceWarning, warn
from pyquant.inference.chains import Mixing
from pyquant.inference.confusion import Sampler, read_prior
from pyquant.inference.hamiltonian import draw_shares
from pyquant.methods.bayesian import as_frame_of_draws
from pyquant.methods.kde import KDEyML
from pyquant.methods.likelihood import EMQ, LikelihoodQuantifier, PosteriorRatios

COV_TYPES = ("delta", "posterior", "bootstrap", "refit")


@with_options
class BayesianMixture(LikelihoodQuantifier):
    """Puts a Dirichlet prior on the shares of any `LikelihoodQuantifier`.

    Parameters
    ----------
    prior : number, dict or sequence
        α, in rows: one number, or one for each class. 1 is flat, and the least allowed.
    temperature : float
        Divides the log-likelihood. Above one, the posterior is wider.
    draws, warmup, chains : int
        Steps of Hamiltonian Monte Carlo that each chain keeps and first discards, and the number of
        chains. If every share is 30 standard deviations above zero, the draws are normal.
    """

    _: KW_ONLY
    prior: Any = 1.0
    temperature: float = 1.0
    draws: int = 100
    warmup: int = 20
    chains: int = 16

    def check_options(self) -> None:
        super().check_options()
        check_number("temperature", self.temperature, 1e-6, 1e6)
        self._sampler = Sampler.build(self.draws, self.warmup, self.chains, self.seed_, None)
        self._prior = read_prior(self.prior, self.classes_)
        check_number("prior", self._prior.min(), 1)  # below one, the posterior has many modes

    def _draw(self, densities: Floats, weights: Floats, size: float) -> Floats:
        if weights.min() < 0:
            raise ValueError("A posterior cannot take negative weights. Calibrate by raking.")
        counts = weights / weights.sum() * size / self.temperature
        chains = draw_shares(densities, counts, self._prior, self._sampler)
        if not (mixing := Mixing.of(chains)).is_good:
            warn(
                f"The chains have not mixed ({mixing}), so the estimates are unreliable. Raise "
                "draws and warmup.",
                ConvergenceWarning,
            )
        return chains

    def draw(self, rows: Matrix, design: Design) -> Floats:
        return self._draw(rows, design.weights, design.effective_size)

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        return np.array(
            [
                self._draw(rows[positions], weights, size).mean(axis=(0, 1))
                for (positions, weights), size in zip(samples, samples.sizes, strict=True)
            ]
        )

    def posterior_draws(
        self, X: Any, *, weights: Any = None, freq_weights: Any = None
    ) -> pd.DataFrame:
        """Draws of the shares of `X`, with the classes' densities taken as known.

        They leave out the error of the training rows, which `quantify` counts.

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
        return as_frame_of_draws(model.draw(rows, target.design), self.classes_)


@with_options
class BayesianEMQ(BayesianMixture, PosteriorRatios):
    """The posterior mean of the shares under the likelihood of `EMQ` and a Dirichlet prior.

    The posterior is proportional to Π_i (Σ_k p_k P(k|x_i)/π_k) Π_k p_k^(α_k − 1), for the training
    shares π. Its mean never puts a class at exactly zero, and is steadier than the maximum in a
    small sample.

    The default intervals are the delta method's, which also cover any bias of the likelihood that
    held-out rows reveal. `cov_type="posterior"` gives credible ones, which trust the likelihood
    and gain from the prior. Weighted rows count as their effective number.

    Parameters
    ----------
    calibration : None, "ts", "bcts", "nbvs" or "vs"
        Recalibrate on held-out outputs, as in `EMQ`.
    exact_train_prev : bool
        If False, π is the mean held-out posterior.
    train_shares : dict or sequence
        π, for a frozen or precomputed classifier that was trained at other shares.

    References
    ----------
    Ye, Tsuchida, Petersson and Barnes (2024). Label shift estimation for class-imbalance problem:
    a Bayesian approach. Winter Conference on Applications of Computer Vision.

    Examples
    --------
    >>> import pyquant as pq
    >>> cancer = pq.datasets.load_breast_cancer()
    >>> model = pq.BayesianEMQ().fit(cancer[::2], "label")
    >>> model.posterior_draws(cancer[1::2]).std().round(2).tolist()
    [0.03, 0.03]
    """

    traits = replace(EMQ.traits, cov_types=COV_TYPES)


@with_options
class BayesianKDEy(BayesianMixture, KDEyML):
    """The posterior mean of the shares under the likelihood of `KDEyML` and a Dirichlet prior.

    The posterior is proportional to Π_i (Σ_k p_k f_k(s_i)) Π_k p_k^(α_k − 1), where f_k is the
    kernel density of class k's held-out probabilities, which need not be calibrated.

    The default intervals are the delta method's, which also cover any bias of the likelihood that
    held-out rows reveal. `cov_type="posterior"` gives credible ones, which trust the likelihood
    and gain from the prior. Weighted rows count as their effective number.

    References
    ----------
    Moreo, González and del Coz (2023). Kernel density estimation for multiclass quantification.
    The posterior is that of QuaPy's method of this name.
    """

    traits = replace(KDEyML.traits, cov_types=COV_TYPES)
    reduction = None  # type: ignore[assignment]
