"""The shares at a new site, whose scores differ from the training rows' by a random effect.

The site's mean posterior is M'p + e, where M holds each class's mean posterior and p the shares.

    e ~ N(0, (noise + t) W),    W the covariance of a row's posterior within its class;
    p ~ N(c, (s + t) (diag c − cc')),    with c the training shares, or else equal shares.

The size t of the site's effect moves its shares as it does its scores, and is lognormal about a
value that the caller expects. Were t all there is, the estimate would be the mean posterior, which
is right under covariate shift. Were it zero, the estimate would be the full correction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, special

from pyquant._typing import Floats
from pyquant.design.labelled import Labelled

# docs/figures/auto.md says on which tables these were chosen, and on which they were judged.
NEAR = 0.015  # s about the training shares
ANYWHERE = 1 / 3  # s about equal shares, as a part of that of the uniform distribution
NEAR_ODDS = 0.06  # the log odds of the first, for each class beyond two
LOG_SPREAD = 0.65  # the standard deviation of log t
LEAST_DOUBT = 0.003  # an effect can mislead even a classifier that is sure of every row
DF = 5.0  # errors are Student's t
SCALES = (0.52, 0.6)  # their scale over the posterior's spread, about each of the two centres
ANYWHERE_IN_ERRORS = 2.0  # the estimate gains by holding back, but an interval must reach far
AMBIGUITY_POWER = 1.5
LEAST_AMBIGUITY = 0.02
LEAST_ERROR = 0.008  # times √t, in squared angles, shared among the classes

NODES = np.linspace(-3, 3, 7)


def multinomial(shares: Floats) -> Floats:
    return np.diag(shares) - np.outer(shares, shares)


def angles(shares: Floats) -> Floats:
    """The scale on which a share's error hardly depends on the share."""
    return np.arcsin(np.sqrt(np.clip(shares, 0, 1)))


def leans(shares: Floats, variances: Floats) -> Floats:
    """How far from a share's own angle a normal angle is centred, if the share is its mean.

    A small share is mostly smaller than its mean and now and then much larger, and E cos 2A is
    cos(2 E A) exp(−2 Var A).
    """
    return np.arccos(np.clip((1 - 2 * shares) * np.exp(2 * variances), -1, 1)) / 2 - angles(shares)


def within_covariance(residuals: Floats, weights: Floats, shares: Floats) -> Floats:
    """W, from posteriors less their class's mean, with `weights` that add up to one."""
    return (residuals.T * weights) @ residuals + LEAST_DOUBT * multinomial(shares)


@dataclass(frozen=True, eq=False)
class Prior:
    """Shares about `centre`, in the `axes` along which W is one and the signal is `signals`."""

    centre: Floats
    expected: Floats
    axes: Floats
    signals: Floats
    gains: Floats
    log_volume: float

    @classmethod
    def about(cls, centre: Floats, validation: Labelled, means: Floats) -> Self:
        weights = centre[validation.labels] * validation.within_class_weights
        within = within_covariance(validation.X - means[validation.labels], weights, centre)
        cross = multinomial(centre) @ means[:, :-1]  # the last posterior follows from the others
        signals, axes = linalg.eigh(means[:, :-1].T @ cross, within[:-1, :-1])
        volume = np.linalg.slogdet(within[:-1, :-1])[1]
        return cls(centre, centre @ means, axes, signals.clip(0), cross @ axes, volume)

    def update(self, counts: Floats, spreads: Floats, noises: Floats) -> tuple[Floats, ...]:
        """For each sample and node: the log-likelihood, the mean, and the variance explained."""
        offsets = ((counts - self.expected)[:, :-1] @ self.axes)[:, None]
        spreads = spreads[..., None]
        totals = spreads * self.signals + noises[..., None]
        fit = -(self.log_volume + (np.log(totals) + offsets**2 / totals).sum(axis=2)) / 2
        means = np.maximum(self.centre + spreads * offsets / totals @ self.gains.T, 0)
        return fit, means / means.sum(axis=2, keepdims=True), spreads**2 / totals


@dataclass(frozen=True, eq=False)
class SiteModel:
    """`ambiguities` are each class's mean of P(1 − P), and `near` is s about the training shares.

    Its methods take samples' mean posteriors `counts`, the `noise` of those in row variances, and
    the expected size of the site's `effect`.
    """

    priors: tuple[Prior, Prior]
    ambiguities: Floats
    near: float

    @classmethod
    def learn(cls, validation: Labelled, near: float = NEAR) -> Self:
        """From held-out posteriors."""
        k, means = validation.n_classes, validation.class_means(validation.X)
        usual, equal = (
            Prior.about(centre, validation, means) for centre in (validation.shares, np.ones(k) / k)
        )
        return cls((usual, equal), validation.class_means(validation.X * (1 - validation.X)), near)

    def shares(self, counts: Floats, noise: Floats, effect: Floats) -> tuple[Floats, Floats]:
        """Each sample's posterior mean, and its chance of being near the training shares."""
        weights, means, *_ = self._posterior(counts, noise, effect)
        return np.einsum("psn,psnk->sk", weights, means), weights[0].sum(axis=1)

    def error(
        self, count: Floats, ambiguity: Floats, noise: float, effect: float
    ) -> tuple[Floats, Floats]:
        """For one sample: the squared scale of each share's error in angles, and their correlation.

        An effect on the scores moves a count as far as its rows are in doubt, so the sample's own
        `ambiguity` scales the error.
        """
        k, sample = len(count), (count[None], np.array([noise]), np.array([effect]))
        weights, means = (part[:, 0] for part in self._posterior(*sample)[:2])
        explained, spreads = (
            part[:, 0] for part in self._posterior(*sample, ANYWHERE_IN_ERRORS)[2:]
        )
        shares = np.einsum("pn,pnk->k", weights, means)
        normal = special.ndtri(0.975) / special.stdtrit(DF, 0.975)  # sampling error is known
        scales = (np.square(SCALES) * effect + normal**2 * noise) / (effect + noise)
        floor = LEAST_AMBIGUITY / k
        doubt = ((ambiguity + floor) / (shares @ self.ambiguities + floor)) ** AMBIGUITY_POWER
        variances, covariance = np.zeros(k), np.zeros((k, k))
        for p, prior in enumerate(self.priors):
            within = weights[p] @ spreads[p] * multinomial(prior.centre)
            within -= (prior.gains * (weights[p] @ explained[p])) @ prior.gains.T
            between = ((means[p] - shares).T * weights[p]) @ (means[p] - shares)
            middle = (shares + prior.centre) / 2
            own = within.diagonal().clip(0) * doubt + between.diagonal()
            variances += scales[p] * own / (4 * middle * (1 - middle))
            covariance += within + between
        variances += LEAST_ERROR * np.sqrt(effect) / (k - 1)
        errors = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        return variances, covariance / np.outer(errors, errors)

    def _posterior(
        self, counts: Floats, noise: Floats, effect: Floats, anywhere: float = ANYWHERE
    ) -> tuple[Floats, ...]:
        """Weights, means, variances explained and prior spreads, by prior, sample and node."""
        effects = effect[:, None] * np.exp(LOG_SPREAD * NODES)
        spreads = np.array([self.near, anywhere / (counts.shape[1] + 1)])[:, None, None] + effects
        each = (
            prior.update(counts, own, noise[:, None] + effects)
            for prior, own in zip(self.priors, spreads, strict=True)
        )
        fits, means, explained = map(np.array, zip(*each, strict=True))
        fits[0] += NEAR_ODDS * (counts.shape[1] - 2)
        return special.softmax(fits - NODES**2 / 2, axis=(0, 2)), means, explained, spreads
