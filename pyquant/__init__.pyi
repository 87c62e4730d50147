"""The public names. `lazy_loader` reads this file, and imports each on first use."""

from . import datasets, epi, evaluation, matching, neural, plots, r, tasks
from .audit.result import AuditResult
from .design.survey_design import SurveyDesign
from .equation import Equation, Moments, Traits
from .errors import (
    AssumptionWarning,
    ConvergenceWarning,
    DataWarning,
    IdentificationWarning,
    PyquantWarning,
    SolverError,
)
from .io.files import read_table
from .logit import regress
from .logit.result import LogitResult
from .methods.auto import Auto
from .methods.base import ClassifierQuantifier, Quantifier
from .methods.bayesian import BayesianCC
from .methods.bayesian_mixtures import BayesianEMQ, BayesianKDEy
from .methods.counting import ACC, CC, PACC, PCC
from .methods.direct import KLDR, LSDD, PEDR
from .methods.energy import MMD, EDx, EDy
from .methods.ensemble import Ensemble
from .methods.ensemble.classifiers import MCMQ
from .methods.ensemble.one_vs_all import OneVsAll
from .methods.histograms import DMx, DMy, DyS, HDx, HDy, MixtureModel
from .methods.importance import BBSE, RLLS
from .methods.incremental import LEIP
from .methods.iterative import CDEAC, CDEIterate, VuceticObradovic
from .methods.kde import KDEyCS, KDEyHD, KDEyML
from .methods.king_lu import KingLu
from .methods.likelihood import EMQ
from .methods.matching import Composite
from .methods.neighbors import PWK
from .methods.quadapt import QuaDapt
from .methods.quanet import QuaNet
from .methods.registry import list_methods
from .methods.score_matching import SMM, SORD, Friedman
from .methods.splines import HoferKrempl
from .methods.svm import SVMAE, SVMKLD, SVMNKLD, SVMQ, SVMRAE, StructuralSVM
from .methods.svm.stochastic import NEMSIS, SCAN
from .methods.thresholds import MAX, MS, MS2, T50, X
from .methods.trees import QuantificationForest, QuantificationTree
from .planning import plan
from .results.result import Comparison, Result
from .storage import StorageWarning
from .storage.models import load
from .workflow import estimate
from .workflow.choose import choose_rows

__all__ = [
    "ACC",
    "BBSE",
    "CC",
    "CDEAC",
    "EMQ",
    "KLDR",
    "LEIP",
    "LSDD",
    "MAX",
    "MCMQ",
    "MMD",
    "MS",
    "MS2",
    "NEMSIS",
    "PACC",
    "PCC",
    "PEDR",
    "PWK",
    "RLLS",
    "SCAN",
    "SMM",
    "SORD",
    "SVMAE",
    "SVMKLD",
    "SVMNKLD",
    "SVMQ",
    "SVMRAE",
    "T50",
    "AssumptionWarning",
    "AuditResult",
    "Auto",
    "BayesianCC",
    "BayesianEMQ",
    "BayesianKDEy",
    "CDEIterate",
    "ClassifierQuantifier",
    "Comparison",
    "Composite",
    "ConvergenceWarning",
    "DMx",
    "DMy",
    "DataWarning",
    "DyS",
    "EDx",
    "EDy",
    "Ensemble",
    "Equation",
    "Friedman",
    "HDx",
    "HDy",
    "HoferKrempl",
    "IdentificationWarning",
    "KDEyCS",
    "KDEyHD",
    "KDEyML",
    "KingLu",
    "LogitResult",
    "MixtureModel",
    "Moments",
    "OneVsAll",
    "PyquantWarning",
    "QuaDapt",
    "QuaNet",
    "QuantificationForest",
    "QuantificationTree",
    "Quantifier",
    "Result",
    "SolverError",
    "StorageWarning",
    "StructuralSVM",
    "SurveyDesign",
    "Traits",
    "VuceticObradovic",
    "X",
    "choose_rows",
    "datasets",
    "epi",
    "estimate",
    "evaluation",
    "list_methods",
    "load",
    "matching",
    "neural",
    "plan",
    "plots",
    "r",
    "read_table",
    "regress",
    "tasks",
]

__version__: str
