"""How far a sample's mean lies from every mixture of the training classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples

MAX_COLUMNS = 128  # those of a wider table are added up, with random signs, into this many
CLIP = 10.0  # standard deviations; beyond it one outlier would be the whole misfit
LEVEL = 0.01  # misfit counts only past this upper tail of what chance gives
WHITENING_RIDGE = 0.01
RELEVANCE_RIDGE = 0.1


@dataclass(frozen=True, eq=False)
class MisfitMeasure:
    """Gives each row a residual whose mean is zero in every class, hence in every mixture.

    Attributes
    ----------
    buckets, signs : (features,)
        The column to which each feature is added, and its sign.
    centre, scale : (columns,)
        Standardise the columns.
    origin, projection : (columns,) and (columns, directions)
        Take standardised columns to residuals.
    unseen_variance : float
        The variance, on the residuals' scale, along directions in which mixtures differ.
    df : float
        The degrees of freedom of the squared length of a mean residual.
    coincidences : (classes,)
        The chance that two training rows of a class are identical.
    """

    buckets: Ints
    signs: Floats
    centre: Floats
    scale: Floats
    origin: Floats
    projection: Floats
    unseen_variance: float
    df: float
    coincidences: Floats

    @classmethod
    def learn(cls, data: Labelled, *, weigh_by_relevance: bool) -> Self:
        """From the columns `data.X`. Relevance is a column's slope in a regression of the class."""
        rng, width = np.random.default_rng(0), data.X.shape[1]
        buckets, signs = rng.permutation(width) % MAX_COLUMNS, rng.choice([-1.0, 1.0], width)
        columns, weights = _add_up(data.X, buckets, signs), data.weights / len(data)
        centre = weights @ columns
        scale = np.sqrt(weights @ (columns - centre) ** 2)
        scale = np.where(scale > 1e-9 * np.maximum(abs(centre), 1e-6), scale, np.inf)
        values = np.clip((columns - centre) / scale, -CLIP, CLIP)
        means = data.class_means(values)
        within, identity = _products(values - means[data.labels], weights), np.eye(len(centre))
        origin, ridged = means.mean(axis=0), within + WHITENING_RIDGE * identity
        variances, axes = linalg.eigh(ridged)
        whitening = axes / np.sqrt(variances)
        projection = whitening @ linalg.null_space((means - origin) @ whitening, 1e-8)
        unseen = 0.0
        if weigh_by_relevance:
            total = _products(values, weights) + RELEVANCE_RIDGE * identity
            cross = (means - data.shares @ means).T * data.shares
            relevance = np.linalg.norm(np.linalg.solve(total, cross), axis=1)
            # What generalised least squares leaves of each column, times the column's relevance.
            projection = projection @ projection.T @ ridged * relevance
            unseen = relevance**2 @ within.diagonal() - np.trace(projection.T @ within @ projection)
        covariance = projection.T @ within @ projection
        if not covariance.trace() > 1e-9 * ((projection**2).sum() + unseen):  # only rounding
            projection, covariance = projection[:, :0], np.ones((1, 1))
        df = covariance.trace() ** 2 / (covariance**2).sum()
        chances = _coincidences(_fingerprints(columns), data)
        return cls(
            buckets, signs, centre, scale, origin, projection, max(unseen, 0.0), float(df), chances
        )

    @property
    def is_blind(self) -> bool:
        """Whether every mean is that of some mixture."""
        return self.projection.shape[1] == 0

    @property
    def width(self) -> int:
        return self.projection.shape[1] + 2

    def __call__(self, features: Matrix) -> Floats:
        """For each row: a number that only its copies share, |residual|², and the residual."""
        columns = _add_up(features, self.buckets, self.signs)
        values = np.clip((columns - self.centre) / self.scale, -CLIP, CLIP)
        residuals = (values - self.origin) @ self.projection
        return np.column_stack([_fingerprints(columns), (residuals**2).sum(axis=1), residuals])

    def row_variance(self, readings: Floats, samples: Samples, shares: Floats) -> Floats:
        """The variance of each sample's mean over that of one row: 1/n, or more if rows repeat.

        Repeats count as copies only well beyond those that training shows by coincidence.
        """
        prints = readings[:, 0]
        entries = np.tile(prints, len(samples)) if samples.rows is None else prints[samples.rows]
        weights = np.ones(samples.entries) if samples.weights is None else samples.weights.copy()
        merged = sparse.csr_array((weights, pd.factorize(entries)[0], samples.offsets.copy()))
        merged.sum_duplicates()
        alike = merged.power(2).sum(axis=1) / merged.sum(axis=1) ** 2
        return np.maximum(alike - 2 * shares @ self.coincidences, 1 / samples.sizes)

    def misfit(self, means: Floats, noise: Floats) -> Floats:
        """From samples' mean readings: 1 + the squared offset that chance does not explain.

        It is in units of `noise`, the variance of a mean over that of one row. The offset seen in
        the residuals is taken to be typical of the directions in which none can be seen.
        """
        chance = means[:, 1] * special.chdtri(self.df, LEVEL) / self.df
        excess = np.maximum((means[:, 2:] ** 2).sum(axis=1) / noise - chance, 0)
        return 1 + excess / (means[:, 1] + self.unseen_variance + 1e-300)


def _add_up(features: Matrix, buckets: Ints, signs: Floats) -> Floats:
    columns = features @ sparse.csr_array((signs, buckets, np.arange(len(buckets) + 1)))
    return columns.toarray() if sparse.issparse(columns) else np.ascontiguousarray(columns)


def _products(values: Floats, weights: Floats) -> Floats:
    return (values.T * weights) @ values


def _fingerprints(columns: Floats) -> Floats:
    """Hashes that a float holds exactly. Rounding first hides noise in a classifier's last bits."""
    with np.errstate(over="ignore"):
        bits = (columns.astype(np.float32) + np.float32(0)).view(np.uint32)
    hashes = np.zeros(len(bits), dtype=np.uint64)
    for column in bits.T:
        hashes = pd.util.hash_array(hashes + column)
    return (hashes >> np.uint64(12)).astype(float)


def _coincidences(fingerprints: Floats, data: Labelled) -> Floats:
    weights, codes = data.within_class_weights, pd.factorize(fingerprints)[0]
    merged = sparse.csr_array((weights, (data.labels, codes)))
    own = np.bincount(data.labels, weights**2)
    return np.maximum(merged.power(2).sum(axis=1) - own, 0) / np.maximum(1 - own, 1e-9)
