"""A sample that is known by its replicate weights (Wolter 2007, chapters 3 to 5)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import check_choice, check_number
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.lazy import blocks, weighted_sums
from pyquant.design.stratified import TRACE_WEIGHT, random_signs
from pyquant.errors import DataWarning, warn
from pyquant.wording import option

REPLICATE_TYPES = ("jk1", "jk2", "jkn", "brr", "fay", "bootstrap", "sdr")
LEAST_FRACTION = 0.05  # below this, a shortfall in the replicates' spread is taken for chance


@dataclass(frozen=True, eq=False, kw_only=True)
class ReplicateDesign(Design):
    """The covariance Σ scale × (replicate − centre)(replicate − centre)'.

    Attributes
    ----------
    changes : (rows, replicates)
        Each replicate weight over the weight, less one. Rows that change alike are a cluster.
    scales : (replicates,)
    mse : bool
        Whether the centre is the full sample's estimate, or else the replicates' mean.
    df : float or None
        The most degrees of freedom, where the survey's makers state them.
    """

    changes: Floats
    scales: Floats
    mse: bool = False
    df: float | None = None

    @classmethod
    def of(
        cls, weights: Floats, replicates: Floats, scales: Floats, mse: bool, df: float | None
    ) -> Self:
        """From whole replicate weights, of shape (rows, replicates)."""
        used = (weights != 0)[:, None]
        changes = np.divide(replicates, weights[:, None], out=np.ones(replicates.shape), where=used)
        changes -= 1
        patterns = pd.util.hash_pandas_object(pd.DataFrame(changes.round(8) + 0.0), index=False)
        clusters = pd.factorize(patterns)[0]
        if (fixed := ~changes.any(axis=1)).any():  # certainty rows do not vary, let alone together
            clusters = pd.factorize(np.where(fixed, -1 - np.arange(len(weights)), clusters))[0]
        return cls(weights, clusters=clusters, changes=changes, scales=scales, mse=mse, df=df)

    def covariance(self, values: Matrix, block: int | None = None) -> Covariance:
        return self._of_deviations(self._changes_in_totals(values))

    def mean_covariance(self, residuals: Matrix, codes: Ints, block: int) -> Covariance:
        """Each replicate's means divide by its own total weight. One with none is left out."""
        count = residuals.shape[1] // block
        whole = np.bincount(codes, self.weights, count)[:, None]
        sizes = whole + weighted_sums(self.changes, codes, self.weights, count)
        sizes[sizes <= 1e-9 * whole] = np.nan
        return self._of_deviations(self._changes_in_totals(residuals) / sizes.repeat(block, axis=0))

    def _changes_in_totals(self, values: Matrix) -> Floats:
        total = np.zeros((values.shape[1], len(self.scales)))
        for rows, own in blocks(values):
            total += (own.T * self.weights[rows]) @ self.changes[rows]
        return total

    def _of_deviations(self, deviations: Floats) -> Covariance:
        known = ~np.isnan(deviations) & (self.scales > 0)
        deviations = np.where(known, deviations, 0)
        if not self.mse:
            deviations -= (deviations.sum(axis=1) / np.maximum(known.sum(axis=1), 1))[:, None]
        return Covariance.of_factor(deviations * known * np.sqrt(self.scales))

    def replicates(self, seeds: Array, n_jobs: int | None = None) -> Floats:
        """One of the replicates, stretched to the full variance, where that keeps weights near or
        above zero. A jackknife's would not be, so those are all added with random signs.
        """
        total = self.scales.sum()
        if np.sqrt(total) * self.changes.min() > -1.5:
            chances = self.scales / total
            chosen = [np.random.default_rng(int(s)).choice(len(chances), p=chances) for s in seeds]
            changes = np.sqrt(total) * self.changes[:, chosen].T
        else:
            changes = (
                random_signs(seeds, len(self.scales)) * np.sqrt(self.scales)
            ) @ self.changes.T
        return np.ascontiguousarray((1 + TRACE_WEIGHT + changes) * self.weights)

    @cached_property
    def row_variances(self) -> Floats:
        """The part of each row's own variance that the replicates count: about 1, as a rule."""
        return np.einsum("ir,ir,r->i", self.changes, self.changes, self.scales)

    @cached_property
    def fractions(self) -> Floats | None:
        varies = self.row_variances > 0
        weights = self.squared_weights * varies
        common = 1 - weights @ self.row_variances / weights.sum() if weights.any() else 1
        fractions = np.where(varies, common * (common > LEAST_FRACTION), 1) * (self.weights != 0)
        return fractions if fractions.any() else None

    @cached_property
    def degrees_of_freedom(self) -> float:
        """The rank of the replicate weights, less one."""
        used = np.flatnonzero(self.weights)
        if not self.changes[used].any():
            return float(max(len(used) - 1, 0))
        assert self.clusters is not None
        factors = 1 + self.changes[used[np.unique(self.clusters[used], return_index=True)[1]]]
        gram = factors.T @ factors if len(factors) > len(self.scales) else factors @ factors.T
        rank = np.linalg.matrix_rank(gram, 1e-10 * gram.trace() / len(gram), hermitian=True)
        return float(min(max(rank - 1, 0), self.df or np.inf))

    def take(self, positions: Array) -> Self:
        return replace(self, **self._of_rows(positions), changes=self.changes[positions])

    domain = take


def replicate_scales(kind: str | None, count: int, rho: float | None, scale: Any) -> Floats:
    """What each replicate's squared deviation is multiplied by."""
    if kind is not None:
        kind = str(kind).lower()
        check_choice("replicate_type", kind, REPLICATE_TYPES)
    if (kind == "fay") != (rho is not None):
        raise ValueError(
            f"{option('replicate_type', 'fay')} and Fay's coefficient, such as "
            f"{option('rho', 0.5)}, go together."
        )
    if scale is None:
        if kind in (None, "jkn"):
            raise ValueError(
                "The survey's documentation says how its replicate weights give a variance. Pass "
                f"that as replicate_type, such as {option('replicate_type', 'brr')}, or as "
                "replicate_scale: for a stratified jackknife, (n − 1)/n for each replicate from a "
                "stratum of n clusters."
            )
        if (rho := check_number("rho", rho or 0, 0, 1)) == 1:
            raise ValueError("rho must be below 1.")
        scale = {
            "jk1": (count - 1) / count,
            "jk2": 1,
            "brr": 1 / count,
            "fay": 1 / (count * (1 - rho) ** 2),
            "bootstrap": 1 / (count - 1),
            "sdr": 4 / count,
        }[str(kind)]
    scales = np.asarray(pd.to_numeric(np.ravel(scale), errors="coerce"), dtype=float)
    if len(scales) not in (1, count) or not (scales.min() >= 0 and 0 < scales.max() < np.inf):
        raise ValueError(
            f"replicate_scale must be a positive number, or one for each of {count} replicates."
        )
    return scales * np.ones(count)


def check_replicates(design: ReplicateDesign, multipliers: bool) -> None:
    """A wrong type or form of replicate weights would give wrong errors, and no other sign."""
    ratio = 1 + np.median(design.weights @ design.changes) / design.weights.sum()
    if not 0.45 < ratio < 2:
        raise ValueError(
            f"A replicate's weights add up to {ratio:.3g} times the weights, and should about "
            f"equal them. If they {'are whole weights' if multipliers else 'multiply the weights'}"
            f", {'leave out' if multipliers else 'pass'} {option('multipliers', True)}."
        )
    weights = design.squared_weights * (design.row_variances > 0)
    if not weights.any():
        raise ValueError("Every replicate has the weights themselves, so they give no variance.")
    spread = weights @ design.row_variances / weights.sum()
    if not 0.6 < spread < 1.7:
        warn(
            f"For independent rows, these replicates would give {spread:.2g} times the usual "
            "variance. Unless most of the population was sampled, replicate_type, rho or "
            "replicate_scale is wrong, or some replicates are missing.",
            DataWarning,
        )
