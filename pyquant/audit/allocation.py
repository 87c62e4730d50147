"""Each row's chance of a label, by Neyman's rule, and a draw with those chances.

References
----------
Zrnic and Candès (2024), Active statistical inference.
Madow (1949), On the theory of systematic sampling, II.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from pyquant._typing import Array, Floats, Ints
from pyquant.audit.build import excerpt_of
from pyquant.audit.estimator import Audit
from pyquant.audit.evidence import Evidence, guessed_classes
from pyquant.design.lazy import weighted_sums
from pyquant.design.target import Target
from pyquant.errors import DataWarning, warn

# Votes for the overall shares, beside one for each model. They grow with the number of models,
# which often agree in their mistakes.
DISTRUST, EACH_MODEL = 0.4, 0.2
EVEN = 0.15  # the part of every row's variance that is taken to be the mean, lest doubt mislead


@dataclass(frozen=True, eq=False)
class Allocation:
    """Chances in proportion to weight × the expected size of a residual, over the group's weight.

    That gives the least sum of variances over all groups and classes.

    Attributes
    ----------
    doubts : (rows,)
        The expected squared length of each row's residual.
    spreads : (rows, classes)
        The variances by which a width is planned.
    shares : (groups, classes)
    earlier : (rows,)
        The chances of the labels that there are already.
    """

    target: Target
    doubts: Floats
    spreads: Floats
    shares: Floats
    earlier: Floats

    @classmethod
    def from_models(cls, scores: pd.DataFrame, target: Target) -> Self:
        """With no label, nothing shows how good the models are: a width does not count on them."""
        n, weights = len(scores), target.design.weights
        some = scores.iloc[excerpt_of(np.ones(n))]
        classes, votes = guessed_classes(some)
        evidence = Evidence.of_scores(some, some, votes, classes)
        found = {source.name: source.opinion(scores) for source in evidence.sources}
        for name in (name for name, own in found.items() if own is None):
            warn(
                f"{name!r} is no predicted class or probability of one, so it cannot show which "
                "rows are doubtful until some have labels.",
                DataWarning,
            )
        opinions = [own for own in found.values() if own is not None]
        sums = sum(opinions, np.zeros((n, len(classes))))
        overall = weights @ sums + 1e-9
        sums += (DISTRUST + EACH_MODEL * len(opinions)) * overall / overall.sum()
        p = sums / sums.sum(axis=1, keepdims=True)
        shares = weighted_sums(p, target.codes, weights, target.n_groups)
        shares /= shares.sum(axis=1, keepdims=True)
        spreads = (shares * (1 - shares))[target.codes]
        return cls(target, (p * (1 - p)).sum(axis=1), spreads, shares, np.zeros(n))

    @classmethod
    def from_pilot(cls, audit: Audit) -> Self:
        """Where the pilot's residuals are larger than its predictions expect, they count."""
        rows, spreads = audit.draw.rows, audit.predictions * (1 - audit.predictions)
        stakes = audit.label_weights * audit.expansions
        scales = (stakes @ audit.residuals**2) / np.maximum(stakes @ spreads[rows], 1e-300)
        spreads *= np.maximum(scales, 1)
        earlier = 1 / (1 + audit.draw.odds)
        earlier[np.isnan(audit.odds_scales)[audit.target.codes] & audit.draw.equal] = 0
        return cls(audit.target, spreads.sum(axis=1), spreads, audit.shares.clip(0, 1), earlier)

    @cached_property
    def _portions(self) -> Floats:
        """Each row's part of its group's weight."""
        weights, groups = self.target.design.weights, self.target.codes
        return weights / np.bincount(groups, weights)[groups]

    @cached_property
    def _priorities(self) -> Floats:
        doubts = (1 - EVEN) * self.doubts + EVEN * self.doubts.mean() + 1e-12
        priorities = self._portions * np.sqrt(doubts)
        return np.where(priorities > 0, priorities, priorities[priorities > 0].min())

    def _chances(self, logs: Floats) -> Floats:
        """For the logarithm of a multiplier, or of one for each group."""
        scales = np.exp(logs)[self.target.codes] if len(logs) > 1 else np.exp(logs)
        return np.clip(scales * self._priorities, self.earlier, 1)

    def _least(self, enough: Callable[[Floats], Array], count: int) -> Floats:
        """The least chances that are enough."""
        low, high = np.full(count, -10.0), np.full(count, 1 - np.log(self._priorities.min()))
        for _ in range(48):
            middle = (low + high) / 2
            met = enough(self._chances(middle))
            low, high = np.where(met, low, middle), np.where(met, middle, high)
        return self._chances(high)

    def further(self, chances: Floats, known: Array) -> Floats:
        """The chances in this round that give those over all rounds."""
        rest = np.divide(1 - chances, 1 - self.earlier, out=0 * chances, where=self.earlier < 1)
        return np.where(known, 0, 1 - rest)

    def for_budget(self, count: int, known: Array) -> Floats:
        """The chances over all rounds, if `count` more rows get a label."""
        return self._least(lambda own: self.further(own, known).sum(keepdims=True) >= count, 1)

    def for_width(self, width: float, alpha: float, estimand: str) -> Floats:
        """The chances at which no class's interval in any group is expected to be wider."""
        target, squares = self.target, self._portions**2
        wanted = (width / 2 / special.ndtri(1 - alpha / 2)) ** 2
        of_table = np.bincount(target.codes, squares)[:, None] * self.shares * (1 - self.shares)
        of_table *= estimand == "population"
        if of_table.max() > wanted:
            raise ValueError(
                f"Even with every row labelled, an interval for the population would be "
                f"{width * np.sqrt(of_table.max() / wanted):.3g} wide. Ask for more than that, or "
                "for the shares among these very rows (the estimand 'sample')."
            )

        def enough(chances: Floats) -> Array:
            stakes = squares * (1 / chances - 1)
            of_draw = weighted_sums(self.spreads, target.codes, stakes, target.n_groups)
            # A score interval also allows for errors that the labels happen not to show.
            unseen = np.bincount(target.codes, stakes) * width / 2
            return (np.hypot(of_draw, unseen[:, None]) + of_table).max(axis=1) <= wanted

        return self._least(enough, target.n_groups)


def systematic_draw(chances: Floats, groups: Ints, rng: np.random.Generator) -> Array:
    """Marks as many rows as the chances add up to, in each group too, give or take one."""
    order = np.lexsort((rng.random(len(chances)), groups))
    ends = np.floor(np.cumsum(chances[order]) + rng.random())
    chosen = np.zeros(len(chances), dtype=bool)
    chosen[order] = np.diff(ends, prepend=0) > 0
    return chosen | (chances >= 1)
