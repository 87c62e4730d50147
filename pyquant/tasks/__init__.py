"""Quantification of ordered classes, costs, numeric outcomes and the nodes of a network."""

from pyquant.tasks.binned import LARS, BinnedRS
from pyquant.tasks.cost import CAQ, CT, GUT, ClassTotals
from pyquant.tasks.link_based import LBQ
from pyquant.tasks.network import CommunityVote, EgoVote
from pyquant.tasks.ordinal import OQT, FrankHall, OrdinalACC, OrdinalEMQ, OrdinalPACC
from pyquant.tasks.precision import MMAQ, MSPCAQ, PCAQ
from pyquant.tasks.regression import ARS, RS
from pyquant.tasks.results import OrdinalResult, RegressionResult

__all__ = [
    "ARS",
    "CAQ",
    "CT",
    "GUT",
    "LARS",
    "LBQ",
    "MMAQ",
    "MSPCAQ",
    "OQT",
    "PCAQ",
    "RS",
    "BinnedRS",
    "ClassTotals",
    "CommunityVote",
    "EgoVote",
    "FrankHall",
    "OrdinalACC",
    "OrdinalEMQ",
    "OrdinalPACC",
    "OrdinalResult",
    "RegressionResult",
]
