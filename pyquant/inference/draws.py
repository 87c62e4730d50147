"""Credible intervals for any method that can draw shares from a posterior."""

from typing import Protocol, cast, runtime_checkable

import numpy as np

from pyquant._typing import Floats, Matrix
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.inference.chains import Mixing
from pyquant.inference.delta import target_source
from pyquant.inference.intervals import PosteriorIntervals
from pyquant.inference.linearisation import linearise
from pyquant.inference.posterior import CredibleIntervals
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.training_error import training_covariance
from pyquant.matching.simplex import project
from pyquant.wording import option


@runtime_checkable
class DrawsShares(Protocol):
    """An equation with a posterior that takes what it learnt in training as known."""

    def draw(self, rows: Matrix, design: Design) -> Floats:
        """Shares of shape (chains, draws, classes)."""


def posterior_of_draws(request: Request) -> Uncertainty:
    """Each draw also gets an error of the training rows, from the method's linearisation."""
    if request.estimand == "sample" or request.target.design.clusters is not None:
        raise ValueError(
            "This posterior is of a population's shares, from independent rows. With clusters or "
            f"{option('estimand', 'sample')}, use {option('cov_type', 'delta')}."
        )
    method, k = cast(DrawsShares, request.equation), request.training.n_classes
    chains = [method.draw(rows, design) for rows, design, _ in request.groups()]
    groups = [own.reshape(-1, k) for own in chains]
    from_target = Covariance.of_blocks(np.cov(own, rowvar=False) for own in groups)
    training = training_covariance(request.training, linearise(request), request.estimates)
    rng = np.random.default_rng([request.equation.seed_, 1])  # a stream apart from the chains'
    draws = [
        project(own + rng.multivariate_normal(np.zeros(k), block, len(own), check_valid="ignore"))
        for own, block in zip(groups, training.blocks(k), strict=True)
    ]
    return Uncertainty(
        training + from_target,
        training.diagonal(),
        CredibleIntervals(PosteriorIntervals(np.hstack(draws)), request.estimates.ravel()),
        (target_source(request), "the training rows, through held-out outputs"),
        (
            "Intervals are the shortest posterior ones, and leave out any bias of the likelihood. "
            f"{len(chains[0])} chains: {Mixing.joined(list(map(Mixing.of, chains)))}.",
        ),
        target_covariance=from_target,
    )
