"""`Auto`'s estimate: the full correction, or a new site's, as far as the target is one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pyquant._typing import Floats
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.inference.shift import ScoreCheck
from pyquant.methods.auto.misfit import BUCKETS, Copies, Misfit, centred, with_lengths
from pyquant.methods.auto.scorer import AutoScorer, in_blocks
from pyquant.methods.auto.sites import NEAR, SiteModel
from pyquant.methods.auto.votes import Votes

# The p-values of the test of label shift between which the target comes to count as a new site.
SUSPECT, CERTAIN = 0.1, 0.001
# A site's effect is expected to be EFFECT × b / √(b + SLIGHT) for a squared misfit b.
EFFECT, SLIGHT = 1.4, 0.002
LIKELY_NEAR = 0.9  # a chance that the shares are near the training's, past which that is used
PRIOR_GROUPS = 3  # what that expectation is worth beside training groups
SMALL_EFFECT = 0.01  # at which the plain counts get half of their say
MAX_COPIES = 5  # of a row, as far as the prior counts them
NEGLIGIBLE = 0.3  # of the sampling variance: a groups' effect of this size counts by half

# From the rows of each class that a Dirichlet prior adds to each sample, to the likelihood's mode.
Maximise = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Judgement:
    """What the rule makes of samples' means, with a row for each sample.

    Attributes
    ----------
    counts, votes : (samples, classes)
        The mean posterior, and the mean of the `Votes`.
    copies : (samples,)
        The factor by which repeated rows raise the variance of a mean.
    noise : (samples,)
        The variance of a mean, from both sets of rows, over that of one row.
    effect : (samples,)
        The expected size of the site's effect on the scores, in the same units.
    weight : (samples,)
        How far the sample counts as a new site, from 0 to 1.
    pull : (samples,)
        How far its estimate is the site model's: as far, or more if its shares are the training's.
    """

    counts: Floats
    votes: Floats
    copies: Floats
    noise: Floats
    effect: Floats
    weight: Floats
    pull: Floats


@dataclass(frozen=True, eq=False)
class Rule:
    """Its rows are class densities, the scorer's readings, the scores' residuals, and a code."""

    validation: Labelled
    scorer: AutoScorer
    score_check: ScoreCheck | None
    copies: Copies
    misfits: list[tuple[Misfit, slice]]

    @classmethod
    def learn(cls, validation: Labelled, scorer: AutoScorer, check: ScoreCheck | None) -> Self:
        misfits, first = [], validation.n_classes + 1
        for own, margin in ((scorer.check, 0), (check, check.margin if check else 0)):
            if own is not None:
                misfit = Misfit.of(own.profiles, margin, validation.shares)
                misfits.append((misfit, slice(first, first := first + misfit.width)))
        return cls(validation, scorer, check, Copies.learn(validation), misfits)

    @property
    def is_blind(self) -> bool:
        """Whether every target is some mixture of the classes."""
        return not self._tests

    @cached_property
    def sites(self) -> SiteModel:
        groups = self.scorer.spread
        return SiteModel.learn(self.validation, NEAR if groups is None else groups.near)

    @cached_property
    def _votes(self) -> Votes:
        return Votes.learn(self.validation)

    @cached_property
    def _tests(self) -> list[tuple[Misfit, slice]]:
        return [(misfit, at) for misfit, at in self.misfits if misfit.df > 0]

    def embed(self, scores: Floats) -> Floats:
        return in_blocks(lambda rows: self._embed(scores[rows]), len(scores))

    def _embed(self, scores: Floats) -> list[Floats]:
        k = self.validation.n_classes
        posteriors = np.ascontiguousarray(scores[:, :k])
        parts = [posteriors / self.validation.shares, scores[:, k:]]
        for profiles, values, _ in self.score_check.columns(posteriors) if self.score_check else ():
            parts.append(with_lengths(profiles, centred(profiles, values)))
        return [*parts, self.copies.codes(posteriors, scores[:, -1])[:, None]]

    def means(self, rows: Floats, samples: Samples) -> Floats:
        """What `judge` needs of each sample."""
        votes = self._votes(rows[:, : self.validation.n_classes])
        parts = self.copies.sketches(rows[:, -1]), votes, rows
        return np.hstack([samples.means(part) for part in parts])

    def sums(self, rows: Floats, weights: Floats) -> Floats:
        """Those of `means`, then of the squared densities, then of the novel rows' densities."""
        k = self.validation.n_classes
        densities, sketch = rows[:, :k], weights @ self.copies.sketches(rows[:, -1])
        squares = np.einsum("i,ik,ik->k", weights, densities, densities)
        votes, novel = weights @ self._votes(densities), (weights * rows[:, k]) @ densities
        return np.concatenate([sketch, votes, weights @ rows, squares, novel])

    def details(self, means: Floats) -> tuple[Floats, Floats]:
        """From `sums` over the weights: the means of P(1 − P), and of P on novel rows alone."""
        k, reference = self.validation.n_classes, self.validation.shares
        counts = means[:, BUCKETS + k : BUCKETS + 2 * k] * reference
        ambiguity = counts - means[:, -2 * k : -k] * reference**2
        return ambiguity.clip(0), means[:, -k:] * reference

    def judge(self, means: Floats, sizes: Floats) -> Judgement:
        sketches, votes, means = np.hsplit(means, [BUCKETS, BUCKETS + self.validation.n_classes])
        counts = means[:, : self.validation.n_classes] * self.validation.shares
        # Rough shares, at which the sampling variances are taken.
        shares, near = self.sites.shares(counts, 1 / sizes + 1 / len(self.validation), 0 * sizes)
        from_target = self.copies.noise(sketches, sizes, shares)
        noise = from_target + shares**2 @ (1 / self.validation.class_sizes)
        misfit, pvalues = np.zeros(len(sizes)), np.ones(len(sizes))
        for test, columns in self._tests:
            excess, own = test.test(means[:, columns], shares, from_target)
            misfit, pvalues = (
                np.maximum(misfit, excess),
                np.minimum(pvalues, own * len(self._tests)),
            )
        weight = np.log(SUSPECT / pvalues.clip(CERTAIN, SUSPECT)) / np.log(SUSPECT / CERTAIN)
        effect = weight * EFFECT * misfit / np.sqrt(misfit + SLIGHT)
        if (groups := self.scorer.spread) is not None:
            trust = 1 if self.is_blind else groups.count / (groups.count + PRIOR_GROUPS)
            shown = trust * groups.effect
            effect = (1 - trust) * effect + shown
            weight += (1 - weight) * shown / (shown + NEGLIGIBLE * noise)
        pull = np.maximum(weight, (near - LIKELY_NEAR) / (1 - LIKELY_NEAR))
        return Judgement(counts, votes, from_target * sizes, noise, effect, weight, pull)

    def _corrected(self, found: Judgement, sizes: Floats, maximise: Maximise) -> Floats:
        """The full correction: the mean posterior at the mode of the label-shift likelihood.

        The prior is worth a row for each class at the count, times the factor by which repeated
        rows and the training rows' error raise a mean's variance.
        """
        counts, sizes = found.counts, sizes[:, None]
        inflation = (
            np.minimum(found.copies, MAX_COPIES)[:, None]
            + sizes * counts**2 @ (1 / self.validation.class_sizes)[:, None]
        )
        prior = counts.shape[1] * inflation * counts
        mode = maximise(prior)
        # At the mode, (n + m) p = Σ posteriors + the prior's rows.
        shares = np.maximum(mode + (mode * prior.sum(axis=1, keepdims=True) - prior) / sizes, 0)
        return shares / shares.sum(axis=1, keepdims=True)

    def solve(self, means: Floats, sizes: Floats, maximise: Maximise) -> Floats:
        found = self.judge(means, sizes)
        shares, new = found.counts.copy(), found.pull > 0
        if (found.pull < 1).any():
            shares = self._corrected(found, sizes, maximise)
        if new.any():
            at_site = self.sites.shares(found.counts[new], found.noise[new], found.effect[new])[0]
            # The more classes, the less the site model knows of their error rates.
            k, effect = shares.shape[1], found.effect[new, None]
            plain = (k - 2) / (k + 2) * effect / (effect + SMALL_EFFECT)
            at_site += plain * ((found.counts + found.votes)[new] / 2 - at_site)
            shares[new] += found.pull[new, None] * (at_site - shares[new])
        return shares
