"""`Auto`'s estimate: the likelihood of label shift, held back by a prior that grows with misfit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyquant._typing import Floats
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.methods.auto.misfit import MisfitMeasure
from pyquant.methods.likelihood import solve_with_prior

SHARPNESS = 2  # the power of the probabilities in the count: 1 is PCC, and infinity CC
BALANCING_STEPS = 200


@dataclass(frozen=True, eq=False)
class Correction:
    """What the rule found, with a row for each sample.

    Attributes
    ----------
    shares, counted, corrected : (samples, classes)
        The estimate; the count that its prior is centred on; and the estimate if label shift held.
    inflation : (samples,)
        The factor by which repeated rows and the training rows' error raise a mean's variance.
    misfit : (samples,)
        The further factor that the sample's own mean shows. It is 1 if label shift fits.
    prior_rows : (samples,)
        How many rows the prior is worth.
    """

    shares: Floats
    counted: Floats
    corrected: Floats
    inflation: Floats
    misfit: Floats
    prior_rows: Floats


@dataclass(frozen=True, eq=False)
class Rule:
    """`reference` are the shares to which the posteriors refer; `balance` scales the count.

    `strength` multiplies the prior's rows. It is 1 unless training groups chose another.
    """

    reference: Floats
    balance: Floats
    class_sizes: Floats
    probe: MisfitMeasure
    strength: float = 1.0

    @classmethod
    def learn(cls, validation: Labelled, probe: MisfitMeasure, strength: float = 1.0) -> Self:
        """Scale the classes until the count of the held-out posteriors gives their true shares."""
        powers, balance = validation.X**SHARPNESS, np.ones(validation.n_classes)
        weights = validation.weights / len(validation)
        for _ in range(BALANCING_STEPS):
            counted = (weights / (powers @ balance)) @ powers * balance
            if np.allclose(counted, validation.shares, rtol=1e-6, atol=0):
                break
            balance *= validation.shares / counted
        return cls(validation.shares, balance, validation.class_sizes, probe, strength)

    def trained_on(self, shares: Floats, fraction: float, probe: MisfitMeasure) -> Self:
        """The rule that a `fraction` of the training rows, with other shares, would give."""
        ratios = shares / self.reference
        return replace(
            self,
            reference=shares,
            balance=self.balance / ratios ** (SHARPNESS - 1),
            class_sizes=np.maximum(self.class_sizes * ratios * fraction, 1),
            probe=probe,
        )

    def embed(self, scores: Floats) -> Floats:
        """From posteriors and readings, side by side, to densities, votes and readings."""
        posteriors, readings = np.hsplit(scores, [len(self.reference)])
        votes = posteriors**SHARPNESS * self.balance
        votes /= votes.sum(axis=1, keepdims=True)
        return np.hstack([posteriors / self.reference, votes, readings])

    def judge(self, rows: Floats, samples: Samples) -> Correction:
        k, sizes = len(self.reference), samples.sizes[:, None]
        densities, means = np.ascontiguousarray(rows[:, :k]), samples.means(rows)
        counted = (sizes * means[:, k : 2 * k] + self.reference) / (sizes + 1)
        corrected = solve_with_prior(densities, samples, counted, k / 2)
        noise = self.probe.row_variance(rows[:, 2 * k :], samples, corrected)
        noise += corrected**2 @ (1 / self.class_sizes)
        inflation, misfit = noise * samples.sizes, self.probe.misfit(means[:, 2 * k :], noise)
        prior_rows = self.strength * k * inflation * (misfit**2 - 1 / 2)
        shares = solve_with_prior(densities, samples, counted, prior_rows)
        return Correction(shares, counted, corrected, inflation, misfit, prior_rows)
