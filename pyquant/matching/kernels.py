"""Mean distances and mean kernels to each class, and the loss that makes distances of them."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix
from pyquant.data.checks import check_choice
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.matching.losses import LeastSquares
from pyquant.matching.pairwise import DISTANCES, KERNELS, Centres, check_bandwidth, median_distance
from pyquant.matching.problems import Problems, solve_least_squares
from pyquant.matching.representations import Representation


class PairwiseRepresentation(Representation):
    """One feature for each class: a mean over its training rows, which the model holds."""

    on: str
    n_jobs: int | None

    @property
    def source(self) -> str:
        check_choice("on", self.on, ("scores", "features"))
        return "probability" if self.on == "scores" else "features"

    def fit(self, data: Labelled) -> Self:
        self.centres_ = Centres.of(data, self.n_jobs)
        return self

    def transform(self, rows: Matrix) -> Matrix:
        return self._means(rows)

    def held_out(self, data: Labelled) -> Matrix:
        """The features of the rows given to `fit`, each without that row and its cluster."""
        return self._means(None)

    def _means(self, rows: Matrix | None) -> Floats:
        raise NotImplementedError


@with_options
class MeanDistance(PairwiseRepresentation):
    """The mean distance to each class's training rows. With `Energy` this is EDx or EDy.

    Parameters
    ----------
    distance : "euclidean" or "manhattan"
        Between two rows.
    on : "features" or "scores"
        The features, or the classifier's probabilities.
    n_jobs : int or None
        Threads. None uses all that threadpoolctl allows.

    References
    ----------
    Kawakubo, du Plessis and Sugiyama (2016). Computationally efficient class-prior estimation under
    class balance change using energy distance. IEICE Transactions on Information and Systems 99(1).
    """

    distance: str = "euclidean"
    _: KW_ONLY
    on: str = "features"
    n_jobs: int | None = None

    def fit(self, data: Labelled) -> Self:
        check_choice("distance", self.distance, DISTANCES)
        return super().fit(data)

    def _means(self, rows: Matrix | None) -> Floats:
        return self.centres_.mean_distances(rows, self.distance)


@with_options
class MeanKernel(PairwiseRepresentation):
    """The mean kernel with each class's training rows. With `Energy` this is MMD.

    Parameters
    ----------
    kernel : "gaussian", "laplacian" or "energy"
        exp(−‖x − y‖²/2h²), exp(−‖x − y‖₁/h), or ‖x‖ + ‖y‖ − ‖x − y‖.
    bandwidth : float or None
        h. None is the median distance between training rows, in the kernel's own norm. The energy
        kernel has none.
    on : "features" or "scores"
        The features, or the classifier's probabilities.
    n_jobs : int or None
        Threads. None uses all that threadpoolctl allows.

    References
    ----------
    Iyer, Nath and Sarawagi (2014). Maximum mean discrepancy for class ratio estimation: convergence
    bounds and kernel selection. International Conference on Machine Learning.
    """

    kernel: str = "gaussian"
    bandwidth: float | None = None
    _: KW_ONLY
    on: str = "features"
    n_jobs: int | None = None

    def fit(self, data: Labelled) -> Self:
        check_choice("kernel", self.kernel, (*KERNELS, "energy"))
        if self.kernel == "energy":
            if self.bandwidth is not None:
                raise ValueError("The energy kernel has no bandwidth.")
            self.norms_ = _norms(data.X)
            self.class_norms_ = data.class_means(self.norms_)[:, 0]
        elif self.bandwidth is None:
            norm = "euclidean" if self.kernel == "gaussian" else "manhattan"
            self.bandwidth_ = median_distance(data.X, norm)
        else:
            self.bandwidth_ = check_bandwidth(self.bandwidth)
        return super().fit(data)

    def _means(self, rows: Matrix | None) -> Floats:
        if self.kernel != "energy":
            return self.centres_.mean_kernels(rows, self.kernel, self.bandwidth_)
        if rows is None:
            norms = self.norms_ + self.centres_.held_out_means(self.norms_[:, 0])
        else:
            norms = _norms(rows) + self.class_norms_
        return norms - self.centres_.mean_distances(rows, "euclidean")


def _norms(rows: Matrix) -> Floats:
    squares = rows.power(2) if sparse.issparse(rows) else rows**2
    return np.sqrt(np.asarray(squares.sum(axis=1))).reshape(-1, 1)


class Energy(LeastSquares):
    """The energy distance, or the squared maximum mean discrepancy, up to a constant.

    For `MeanDistance` that is 2p'd − p'Ap, with A the mean distances between the classes and d
    those between the classes and the target. For `MeanKernel` it is p'Ap − 2p'd. Both are
    (Ap − d)'|A|⁻¹(Ap − d) along the simplex, which is the form used: it stays convex when
    resampling makes A neither symmetric nor definite.

    References
    ----------
    Kawakubo, du Plessis and Sugiyama (2016). Computationally efficient class-prior estimation under
    class balance change using energy distance. IEICE Transactions on Information and Systems 99(1).
    """

    def parameters(
        self, basis: Floats, observed: Floats, edges: Ints, size: float
    ) -> dict[str, Any]:
        whitening = inverse_root(basis)
        return super().parameters(basis @ whitening, observed @ whitening, edges, size)

    def solve_compiled(self, problems: Problems) -> Floats | None:
        whitening = inverse_root(problems.bases)
        observed = (problems.observed[:, None] @ whitening)[:, 0]
        return solve_least_squares(
            replace(problems, bases=problems.bases @ whitening, observed=observed)
        )

    def curvature(self, fitted: Floats, observed: Floats) -> Floats | None:
        return None  # its weights are a matrix, not a vector


def inverse_root(bases: Floats) -> Floats:
    """W with WW' = |A|⁻¹ in the directions along the simplex, for each square A in `bases`."""
    if bases.shape[-1] != bases.shape[-2]:
        raise ValueError(
            "The energy loss needs one feature for each class, as from MeanDistance or MeanKernel."
        )
    centred = bases - bases.mean(axis=-1, keepdims=True)
    centred -= centred.mean(axis=-2, keepdims=True)
    values, vectors = np.linalg.eigh((centred + centred.swapaxes(-1, -2)) / 2)
    values = abs(values)
    kept = values > 1e-13 * bases.shape[-1] * abs(bases).max(axis=(-1, -2))[..., None]
    vectors -= vectors.mean(axis=-2, keepdims=True)
    return vectors * (kept / np.sqrt(np.where(kept, values, 1)))[..., None, :]
