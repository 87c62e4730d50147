"""The test of label shift, from sums over rows, so that any batch of samples can take it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.labelled import Labelled
from pyquant.design.samples import indicator_rows
from pyquant.inference.diagnostics import ClassProfiles

BUCKETS = 1024  # with these, the variance due to repeated rows is known to about 4%


def centred(profiles: ClassProfiles, columns: Floats) -> Floats:
    """In the units of the `profiles`, about the classes' average."""
    return profiles.standardised(columns) - profiles.means.mean(axis=0)


def with_lengths(profiles: ClassProfiles, values: Floats) -> Floats:
    """Each row's residual, whose mean is zero in every mixture, and its squared length."""
    residuals = values @ profiles.blind
    return np.column_stack([residuals, np.einsum("ij,ij->i", residuals, residuals)])


@dataclass(frozen=True, eq=False)
class Misfit:
    """The distance that the summary reports, for one set of columns. `margin` is its allowance."""

    profiles: ClassProfiles
    margin: float
    df: float

    @classmethod
    def of(cls, profiles: ClassProfiles, margin: float, shares: Floats) -> Self:
        """`df` is that of a mean residual's squared length, and zero if nothing can be tested."""
        # The whitening had a ridge r, so the residuals' covariance is I − r B'B. Its trace gives r.
        squares, trace = (
            np.linalg.svd(profiles.blind, compute_uv=False) ** 2,
            shares @ profiles.spread,
        )
        if not trace > 1e-9:
            return cls(profiles, margin, 0.0)
        variances = np.maximum(1 - (len(squares) - trace) * squares / squares.sum(), 1e-12)
        return cls(profiles, margin, variances.sum() ** 2 / (variances @ variances))

    @property
    def width(self) -> int:
        return self.profiles.blind.shape[1] + 1

    def test(self, means: Floats, shares: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """From samples' means of `with_lengths`, whose variance is `noise` times a row's.

        Gives the squared offset beyond chance, in row variances, and the chance of one as large.
        """
        profiles, lengths = self.profiles, means[:, -1]
        seen = (means[:, :-1] ** 2).sum(axis=1)
        from_training = ((shares @ profiles.mean_covariance) * shares).sum(axis=1)
        in_training = np.maximum(shares @ profiles.spread, 1e-12)
        spread = np.maximum(lengths, in_training)
        chance = spread * (noise + from_training / in_training)
        df, tested = self.df, lengths > 1e-12
        pvalues = special.chdtrc(df, df * seen / (chance + self.margin**2))
        return np.maximum(seen - chance, 0) / spread * tested, np.where(tested, pvalues, 1)


@dataclass(frozen=True, eq=False)
class Copies:
    """Repeated rows raise the variance of a mean, which must not be taken for misfit.

    They are counted by a sketch that adds up over chunks (Alon, Matias and Szegedy 1999).
    `coincidences` are each class's chance that two training rows get the same scores.
    """

    coincidences: Floats

    @classmethod
    def learn(cls, validation: Labelled) -> Self:
        weights, labels = validation.within_class_weights, validation.labels
        codes = pd.factorize(_fingerprints(validation.X, 0))[0]
        merged = sparse.csr_array((weights, (labels, codes)))
        own = np.bincount(labels, weights**2)
        return cls(np.maximum(merged.power(2).sum(axis=1) - own, 0) / np.maximum(1 - own, 1e-9))

    @staticmethod
    def codes(posteriors: Floats, lengths: Floats) -> Floats:
        """A bucket and a sign for each row, which its copies share."""
        hashes = pd.util.hash_array(_fingerprints(posteriors, lengths))
        return (hashes % np.uint64(2 * BUCKETS)).astype(float)

    @staticmethod
    def sketches(codes: Floats) -> Matrix:
        """Each row's sign, in the column of its bucket."""
        signs, buckets = np.divmod(codes.astype(np.int32), BUCKETS)
        rows = indicator_rows(buckets, BUCKETS)
        rows.data -= 2 * signs
        return rows

    def noise(self, sketches: Floats, sizes: Floats, shares: Floats) -> Floats:
        """The variance of each sample's mean over that of one row: 1/n, or more if rows repeat."""
        return np.maximum((sketches**2).sum(axis=1) - 2 * shares @ self.coincidences, 1 / sizes)


def _fingerprints(posteriors: Floats, lengths: Floats | float) -> Ints:
    """Single precision hides the noise in a classifier's last bits."""
    mixed = np.log(posteriors) @ np.sqrt(np.arange(2, posteriors.shape[1] + 2)) - lengths
    return mixed.astype(np.float32).view(np.uint32).astype(np.uint64)
