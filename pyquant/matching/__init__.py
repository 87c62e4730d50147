"""Firat's regression: representations of the rows, losses, and solvers on the simplex."""

from pyquant.matching.expansions import BSplines, RandomFourier
from pyquant.matching.kernels import Energy, MeanDistance, MeanKernel
from pyquant.matching.losses import (
    L1,
    Blobel,
    Hellinger,
    LeastSquares,
    PPArea,
    ProbabilisticSymmetric,
    SquaredHellinger,
    Topsoe,
)
from pyquant.matching.objective import Loss, Penalty, Tikhonov, WeightedSum
from pyquant.matching.representations import (
    AboveShares,
    Histogram,
    Labels,
    Posteriors,
    RawMeans,
    Representation,
    ScoreRanks,
)

__all__ = [
    "L1",
    "AboveShares",
    "BSplines",
    "Blobel",
    "Energy",
    "Hellinger",
    "Histogram",
    "Labels",
    "LeastSquares",
    "Loss",
    "MeanDistance",
    "MeanKernel",
    "PPArea",
    "Penalty",
    "Posteriors",
    "ProbabilisticSymmetric",
    "RandomFourier",
    "RawMeans",
    "Representation",
    "ScoreRanks",
    "SquaredHellinger",
    "Tikhonov",
    "Topsoe",
    "WeightedSum",
]
