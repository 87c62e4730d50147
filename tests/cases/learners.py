from sklearn.pipeline import make_pipeline

import pyquant as pq
from pyquant.data.features import TableEncoder
from pyquant.scores.stored_forest import ForestClassifier
from support.cases import Case

SVM = {"cv": 0.4, "tol": 0.01}
FEW_TREES = make_pipeline(TableEncoder(), ForestClassifier(5))
NETWORK = {"sample_size": 40, "hidden_size": 4, "layers": (32,), "learning_rate": 0.02}

CASES = {
    "OneVsAll": Case({"method": pq.PACC(cv=2)}),
    "Ensemble": Case({"method": pq.PACC(cv=2), "size": 2, "share_range": (0.2, 0.8)}),
    "MCMQ": Case({"classifiers": [None, FEW_TREES], "methods": ["ACC", "EMQ", "KDEyML"], "cv": 2}),
    "QuantificationTree": Case({"cv": 2}),
    "QuantificationForest": Case({"cv": 2, "n_estimators": 6}),
    "StructuralSVM": Case(SVM | {"adjust": True}),
    **dict.fromkeys(("SVMQ", "SVMKLD", "SVMNKLD", "SVMAE", "SVMRAE"), Case(SVM)),
    **dict.fromkeys(("NEMSIS", "SCAN"), Case({"cv": 0.4, "steps": 100})),
    "QuaNet": Case(NETWORK | {"bags": 192, "epochs": 4}, tolerance=0.08, requires="torch"),
}
