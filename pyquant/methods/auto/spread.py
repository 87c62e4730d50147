"""How much training groups differ, in their scores and in their shares."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg, special

from pyquant._typing import Floats, Ints
from pyquant.data.checks import generator
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import indicator_rows
from pyquant.methods.auto.sites import DF, NEAR, SiteModel, angles, leans, within_covariance

MAX_GROUPS = 100  # the largest are judged
TRIALS = 100  # about as many thinned groups, in all
EFFECT_FACTOR = 3.2  # from the groups' mean squared effect to the t of `SiteModel`
TYPICAL_EFFECT = 0.02  # a group whose sampling variance is above this says little
USUAL_SCALE, PRIOR_GROUPS = 0.88, 6  # of errors whose effect was measured; what that is worth
RARE = 5  # rows, below which a class is not weighted up in full


@dataclass(frozen=True)
class GroupSpread:
    """What training groups showed when each was left out.

    Attributes
    ----------
    n_groups, count : int and float
        How many were judged, and how many large ones they are worth.
    effect, near : float
        The t and the s of `SiteModel`: how much their scores differ, and their shares.
    scale : float
        The factor on the intervals that their errors called for.
    mean_error : float
        The mean absolute error of a share, in the groups as they are.
    """

    n_groups: int
    count: float
    effect: float
    mean_error: float
    near: float = NEAR
    scale: float = 1.0

    @classmethod
    def measure(
        cls,
        posteriors: Floats,
        labels: Ints,
        design: Design,
        codes: Ints,
        validation: Labelled,
        features_differ: bool,
        seed: int,
    ) -> Self:
        """From each row's posterior by a classifier that has not seen its group, in `codes`."""
        reference, weights = validation.shares, design.weights / design.weights.sum()
        means = _class_means(posteriors, labels, weights, len(reference))
        residuals = posteriors - means[labels]
        within = within_covariance(residuals, weights, reference)[:-1, :-1]
        whitened = linalg.solve_triangular(linalg.cholesky(within), residuals[:, :-1].T, "T").T
        groups = [
            LeftOutGroup(posteriors[rows], whitened[rows], labels[rows], design.take(rows))
            for rows in largest_groups(codes, design)
        ]
        sizes = np.array([group.design.effective_size for group in groups])
        trust = 1 / (1 / sizes + TYPICAL_EFFECT) ** 2
        trust /= trust.sum()
        df = len(reference) - 1
        effects, noises = np.array([group.effect() for group in groups]).T
        # A small effect is lost in the scores' noise, but counts if the features show there is one.
        least = 0 if features_differ else 2 * np.sqrt(2 / df * trust**2 @ noises**2)
        effect = EFFECT_FACTOR * trust @ effects if trust @ effects > least else 0
        gaps = (np.array([group.shares for group in groups]) - reference) ** 2 @ (1 / reference)
        near = (NEAR + max(trust @ (gaps / df - 1 / sizes), 0)) / 2
        spread = cls(len(groups), float(1 / (trust @ trust)), float(effect), 0.0, float(near))
        return spread._calibrated(groups, trust, SiteModel.learn(validation, near), seed)

    def _calibrated(
        self, groups: list["LeftOutGroup"], trust: Floats, model: SiteModel, seed: int
    ) -> Self:
        """Estimate each group as it is and thinned, and scale the errors to cover both."""
        rng, draws = generator(seed), min(max(TRIALS // len(groups), 1), 8)
        errors, ratios = np.zeros((2, len(groups), 1 + draws, len(model.ambiguities)))
        for g, group in enumerate(groups):
            for trial, truth in enumerate([group.shares, *group.thinned(rng, draws)]):
                count, ambiguity, noise = group.at(truth)
                found = model.shares(count[None], np.array([noise]), np.array([self.effect]))[0][0]
                variances = model.error(count, ambiguity, noise, self.effect)[0]
                errors[g, trial] = abs(found - truth)
                centres = angles(found) + leans(found, variances)
                ratios[g, trial] = abs(centres - angles(truth)) / np.sqrt(variances + 1e-12)
        weights = np.broadcast_to(np.outer(trust, [draws] + [1] * draws)[..., None], ratios.shape)
        needed = np.quantile(ratios, 0.95, weights=weights, method="inverted_cdf")
        needed = np.clip(needed / special.stdtrit(DF, 0.975), 1 / 4, 4)
        # It gets half the say at most, since the target's misfit sets part of its effect.
        scale = USUAL_SCALE * (needed / USUAL_SCALE) ** (
            self.count / (self.count + PRIOR_GROUPS) / 2
        )
        return replace(
            self, scale=float(scale), mean_error=float(trust @ errors[:, 0].mean(axis=1))
        )


@dataclass(frozen=True, eq=False)
class LeftOutGroup:
    """`whitened` are its posteriors less their class's mean, in units of W."""

    posteriors: Floats
    whitened: Floats
    labels: Ints
    design: Design

    @property
    def shares(self) -> Floats:
        totals = np.bincount(self.labels, self.design.weights, self.posteriors.shape[1])
        return totals / totals.sum()

    def effect(self) -> Floats:
        """Its squared effect beyond chance, and that chance: as it is, and with classes even."""
        design, parts = self.design, []
        rows = self.shares[self.labels] * design.effective_size
        for scales in (np.ones(len(rows)), 1 / (rows + RARE)):
            total = scales @ design.weights
            chance = (
                (scales / total) ** 2 * design.squared_weights @ (self.whitened**2).mean(axis=1)
            )
            seen = (((scales * design.weights / total) @ self.whitened) ** 2).mean()
            parts.append((seen - chance, chance))
        return np.mean(parts, axis=0)

    def thinned(self, rng: np.random.Generator, count: int) -> Floats:
        """Shares drawn uniformly, as far as half of its rows can have them."""
        shares = np.minimum(rng.dirichlet(np.ones(len(self.shares)), count) / 2, self.shares)
        return shares / shares.sum(axis=1, keepdims=True)

    def at(self, shares: Floats) -> tuple[Floats, Floats, float]:
        """Its mean posterior, ambiguity and noise, with its classes weighted to `shares`."""
        scales = (shares / np.maximum(self.shares, 1e-300))[self.labels] / self.design.weights.sum()
        weights, rows = scales * self.design.weights, self.posteriors
        return (
            weights @ rows,
            weights @ (rows * (1 - rows)),
            scales**2 @ self.design.squared_weights,
        )


def largest_groups(codes: Ints, design: Design) -> list[Ints]:
    """The rows of each that have any weight."""
    rows = np.flatnonzero(design.weights)
    members = pd.Series(rows).groupby(codes[rows]).indices.values()
    return [rows[own] for own in sorted(members, key=len, reverse=True)[:MAX_GROUPS]]


def _class_means(values: Floats, labels: Ints, weights: Floats, k: int) -> Floats:
    """Zero for a class that no left-out group has."""
    totals = np.maximum(np.bincount(labels, weights, k), 1e-300)
    return indicator_rows(labels, k).T @ (values * weights[:, None]) / totals[:, None]
