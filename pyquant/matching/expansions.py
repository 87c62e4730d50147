"""Representations that expand each row in a basis of functions."""

from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix, Seed
from pyquant.data.checks import as_seed, check_choice, check_count, check_number
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.limits import MAX_BINS, MAX_DENSE_CELLS
from pyquant.matching.representations import Representation, check_width, dense, varying_columns

MAX_FREQUENCIES = 100_000
MAX_DEGREE = 5


@with_options
class RandomFourier(Representation):
    """Random Fourier features, whose inner products approximate exp(−‖x − x′‖²/(2h²)).

    With least squares this is Gaussian kernel mean matching, at a cost linear in the rows.

    Parameters
    ----------
    frequencies : int
        Each gives a cosine and a sine.
    bandwidth : float or None
        h. By default, the root mean square distance of the training rows from their mean.
    on : "features" or "scores"
        The standardised features, or the classifier's probabilities.
    random_state : int, Generator or None
        Seeds the frequencies.

    References
    ----------
    Rahimi and Recht (2007). Random features for large-scale kernel machines.
    """

    frequencies: int = 250
    _: KW_ONLY
    bandwidth: float | None = None
    on: str = "features"
    random_state: Seed = 0

    @property
    def source(self) -> str:
        check_choice("on", self.on, ("scores", "features"))
        return "probability" if self.on == "scores" else "features"

    def fit(self, data: Labelled) -> Self:
        count = check_count("frequencies", self.frequencies, 1, MAX_FREQUENCIES)
        _check_cells(max(data.X.shape), count)
        if self.bandwidth is None:
            whole = data.design.as_sample()
            squares = data.X.power(2) if sparse.issparse(data.X) else data.X**2
            variance = (whole.means(squares) - whole.means(data.X) ** 2).sum()
            self.bandwidth_ = float(np.sqrt(variance)) if variance > 1e-12 else 1.0
        else:
            self.bandwidth_ = check_number("bandwidth", self.bandwidth, 0, strict=True)
        rng = np.random.default_rng(as_seed(self.random_state))
        self.directions_ = rng.normal(size=(data.X.shape[1], count)) / self.bandwidth_
        return self

    def transform(self, rows: Matrix) -> Matrix:
        count = self.directions_.shape[1]
        _check_cells(rows.shape[0], count)
        angles, waves = rows @ self.directions_, np.empty((rows.shape[0], 2 * count))
        np.cos(angles, out=waves[:, :count])
        np.sin(angles, out=waves[:, count:])
        waves /= np.sqrt(count)
        return waves


def _check_cells(length: int, frequencies: int) -> None:
    if 2 * length * frequencies > MAX_DENSE_CELLS:
        raise ValueError(
            f"{length:,} × {2 * frequencies:,} Fourier features is past the limit of "
            f"{MAX_DENSE_CELLS:,} cells. Use fewer frequencies."
        )


@with_options
class BSplines(Representation):
    """The density of each feature in a basis of B-splines: a smooth histogram.

    The splines sum to one at every point, so their means are the mixing weights of a density
    made of the splines normed to unit area. Knots are evenly spaced over the training range, to
    which other values are clamped. Missing values get a column of their own, and features that
    are constant in training are left out.

    Parameters
    ----------
    n_splines, degree : int
        For each feature. Degree 0 is a histogram.
    weighted : bool
        Divide each mean by its spline's standard deviation within the classes, which turns least
        squares into weighted least squares. The variance gets 1/rows added, lest a spline that
        few training rows reach should outweigh the rest.

    References
    ----------
    Hofer and Krempl (2013). Drift mining in data: a framework for addressing drift in
    classification. Computational Statistics & Data Analysis 57(1).
    """

    n_splines: int = 8
    _: KW_ONLY
    degree: int = 3
    weighted: bool = False

    @property
    def source(self) -> str:
        return "raw-features"

    def fit(self, data: Labelled) -> Self:
        check_choice("weighted", self.weighted, (True, False))
        self.degree_ = check_count("degree", self.degree, 0, MAX_DEGREE)
        self.count_ = check_count("n_splines", self.n_splines, max(self.degree_ + 1, 2), MAX_BINS)
        self.columns_, self.low_, self.high_ = varying_columns(dense(data.X))
        check_width(data.n_classes, len(self.columns_), self.count_)
        inner = np.linspace(0, 1, self.count_ - self.degree_ + 1)
        self.knots_ = np.pad(inner, self.degree_, mode="edge")
        self.scales_ = np.ones(len(self.columns_) * (self.count_ + 1))
        if self.weighted:
            values = self.transform(data.X)
            variances = data.class_means(values.power(2)) - data.class_means(values) ** 2
            self.scales_ = 1 / np.sqrt(variances.mean(axis=0) + 1 / data.design.effective_size)
        return self

    def transform(self, rows: Matrix) -> Matrix:
        from scipy.interpolate import BSpline

        places = (dense(rows)[:, self.columns_] - self.low_) / (self.high_ - self.low_)
        missing = np.isnan(places)
        basis = BSpline.design_matrix(
            np.where(missing, 0, np.clip(places, 0, 1)).ravel(), self.knots_, self.degree_
        )
        values, splines = (part.reshape(*places.shape, -1) for part in (basis.data, basis.indices))
        splines[missing, 0] = self.count_  # at the low end, the first spline is 1 and the rest 0
        columns = splines + (self.count_ + 1) * np.arange(places.shape[1])[:, None]
        starts = np.arange(len(places) + 1) * values[0].size
        shape = (len(places), len(self.scales_))
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=shape)

    def edges(self, width: int) -> Ints:
        return np.arange(0, width + 1, self.count_ + 1)

    def summarise(self, means: Floats) -> Floats:
        return means * self.scales_

    def pull_back(self, coefficients: Floats) -> Floats:
        return coefficients * self.scales_
