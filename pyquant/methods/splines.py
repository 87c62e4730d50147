"""Matching B-spline densities of the features."""

from dataclasses import KW_ONLY

from pyquant.data.parameters import with_options
from pyquant.equation import Traits
from pyquant.matching.expansions import BSplines
from pyquant.matching.losses import LeastSquares
from pyquant.matching.objective import Loss
from pyquant.matching.representations import Representation
from pyquant.methods.matching import MatchingQuantifier


@with_options
class HoferKrempl(MatchingQuantifier):
    """Least squares between B-spline densities of the features (Hofer and Krempl 2013).

    Each feature's density, in each class and in the target, is a mixture of normed B-splines. These
    choices are ours, and may differ from the paper's: knots are evenly spaced, a spline's
    coefficient is its mean over the rows, and the coefficients of all features enter one regression
    on the simplex. See `pyquant.matching.BSplines`.

    Parameters
    ----------
    n_splines, degree : int
        For each feature.
    weighted : bool
        Weight each coefficient by the inverse of its variance within the classes. If False, plain
        least squares.

    References
    ----------
    Hofer and Krempl (2013). Drift mining in data: a framework for addressing drift in
    classification. Computational Statistics & Data Analysis 57(1).
    """

    traits = Traits("matching", "raw-features")

    _: KW_ONLY
    n_splines: int = 8
    degree: int = 3
    weighted: bool = True

    def _representation(self) -> Representation:
        return BSplines(self.n_splines, degree=self.degree, weighted=self.weighted)

    def _loss(self) -> Loss:
        return LeastSquares()
