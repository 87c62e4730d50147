"""A sample whose weights reproduce known totals (Deville and Särndal 1992)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance

TOLERANCE = 1e-9  # of each total, relative to the sum of its absolute values
MOST_STEPS = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedDesign(Design):
    """A total varies as that of the residuals from a regression on the auxiliaries.

    Attributes
    ----------
    drawn : Design
        The whole sample before this calibration, with weights of one.
    auxiliaries : (whole sample, totals), CSR
    before, after : (whole sample,)
        The weights on either side of it.
    rows : (rows,)
        Positions in the whole sample, all of whose residuals count in a domain's variance.
    """

    drawn: Design
    auxiliaries: Matrix
    before: Floats
    after: Floats
    rows: Ints

    @classmethod
    def of(cls, design: Design, auxiliaries: Matrix, before: Floats, after: Floats) -> Self:
        return cls(
            after,
            None,
            design.strata,
            design.clusters,
            empty=design.empty,
            drawn=replace(design, weights=np.ones(len(design))),
            auxiliaries=_standardised(auxiliaries, before)[0],
            before=before,
            after=after,
            rows=np.arange(len(design)),
        )

    @cached_property
    def _regression(self) -> tuple[Matrix, Floats, Matrix]:
        """L, G and R such that the residuals of weighted values t are t − L G R't."""
        x, after = self.auxiliaries, self.after
        ratios = np.divide(self.before, after, out=np.zeros(len(after)), where=after != 0)
        return _scaled(x, after), _inverse_gram(x, self.before), _scaled(x, ratios)

    def covariance(self, values: Matrix, block: int | None = None) -> Covariance:
        left, inverse, right = self._regression
        shape = (len(self.after), len(self))
        placed = sparse.csr_array((self.weights, (self.rows, np.arange(len(self)))), shape)
        if not sparse.issparse(values):
            totals = placed @ np.asarray(values)
            return self.drawn.covariance(totals - left @ (inverse @ (right.T @ totals)), block)
        # The residuals of many groups would fill a matrix of rows × groups.
        totals = placed @ values
        slopes = inverse @ (right.T @ totals).toarray()
        joint = self.drawn.covariance(sparse.hstack([totals, left], "csr")).dense()
        k = values.shape[1]
        cross = (joint[:k, k:] - slopes.T @ joint[k:, k:] / 2) @ slopes
        return Covariance.of(joint[:k, :k] - cross - cross.T)

    def replicates(self, seeds: Array, n_jobs: int | None = None) -> Floats:
        """Those of the draw, each moved back to the totals by a linear step."""
        left, inverse, right = self._regression
        multipliers = self.drawn.replicates(seeds, n_jobs)
        multipliers -= (multipliers - 1) @ left @ inverse @ right.T
        return np.ascontiguousarray(multipliers[:, self.rows] * self.weights)

    @property
    def fractions(self) -> Floats | None:
        return None if self.drawn.fractions is None else self.drawn.fractions[self.rows]

    @property
    def degrees_of_freedom(self) -> float:
        return self.take(np.arange(len(self))).degrees_of_freedom

    def take(self, positions: Array) -> Design:
        return replace(self.drawn.take(self.rows[positions]), weights=self.weights[positions])

    def domain(self, positions: Array) -> Self:
        return replace(super().domain(positions), rows=self.rows[positions])


def calibrated_weights(
    weights: Floats,
    auxiliaries: Matrix,
    totals: Floats,
    method: str,
    bounds: tuple[float, float] | None = None,
) -> Floats | None:
    """The weights × F(auxiliaries λ) that have these totals, or None if there are none."""
    x, scales = _standardised(auxiliaries, weights)
    totals = totals * scales
    allowed = TOLERANCE * np.maximum(abs(weights) @ abs(x), abs(totals))

    def at(multipliers: Floats) -> tuple[Floats, Floats, Floats]:
        ratios, slopes = _ratios(x @ multipliers, method, bounds)
        return ratios, slopes, totals - (weights * ratios) @ x

    multipliers = np.zeros(len(totals))
    ratios, slopes, gaps = at(multipliers)
    for _ in range(MOST_STEPS):
        if (abs(gaps) <= allowed).all():
            return weights * ratios
        step, worst = _inverse_gram(x, weights * slopes) @ gaps, gaps @ gaps
        for _ in range(40):
            ratios, slopes, gaps = at(multipliers + step)
            if gaps @ gaps < worst:
                break
            step /= 2
        else:
            break
        multipliers += step
    return None


def _ratios(u: Floats, method: str, bounds: tuple[float, float] | None) -> tuple[Floats, Floats]:
    """F(u) and its derivative."""
    if method == "linear":
        return 1 + u, np.ones(len(u))
    if bounds is None:
        ratios = np.exp(np.minimum(u, 100))
        return ratios, ratios
    low, high = bounds
    rate = (high - low) / ((1 - low) * (high - 1))
    parts = (1 + np.tanh((rate * u + np.log((1 - low) / (high - 1))) / 2)) / 2
    return low + (high - low) * parts, (high - low) * rate * parts * (1 - parts)


def _scaled(matrix: Matrix, by_row: Floats) -> Matrix:
    return sparse.csr_array(sparse.diags_array(by_row) @ matrix)


def _standardised(auxiliaries: Matrix, weights: Floats) -> tuple[Matrix, Floats]:
    """With columns of one size, so that a column's unit does not decide the rank."""
    x = sparse.csr_array(auxiliaries)
    norms = np.sqrt(abs(weights) @ x.power(2))
    scales = 1 / np.where(norms > 0, norms, 1)
    return sparse.csr_array(x @ sparse.diags_array(scales)), scales


def _inverse_gram(x: Matrix, weights: Floats) -> Floats:
    """Margins repeat the population's size, so the columns may be dependent."""
    return np.linalg.pinv((x.T @ _scaled(x, weights)).toarray(), 1e-12, hermitian=True)
