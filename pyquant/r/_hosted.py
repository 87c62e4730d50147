"""An R model as a classifier, within the R session that has started this Python.

The folds are thus those of any other classifier. `R/classifiers.R` is the other half.
"""

import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from pyquant._typing import Array, Floats, Seed
from pyquant.data.checks import as_seed
from pyquant.errors import DataWarning, warn
from pyquant.r._from_r import from_node
from pyquant.r._model_code import CODE, class_probabilities, model_frame
from pyquant.r._nodes import Node, read_texts, vector
from pyquant.r._objects import to_node
from pyquant.r._to_r import spell

_hosts: list[Callable[[str, Node], Node]] = []


def connect(host: Callable[[str, Node], Node]) -> str:
    """`host` runs a step in R. It needs the code that is returned."""
    _hosts[:] = [host]
    return CODE


class HostedClassifier(ClassifierMixin, BaseEstimator):
    """`recipe` and `model_` are what R's `serialize` gave, so they can be cloned and stored.

    Models that users keep with saveRDS name this class and its attributes, so none may change.
    """

    is_foreign = True  # stored as a user's classifier is: it lasts as long as R can read its parts

    def __init__(self, name: str, recipe: bytes, random_state: Seed = None) -> None:
        self.name = name
        self.recipe = recipe
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if X.ndim == 1:
            raise ValueError(f"{self.name} needs columns of features, and cannot read free text.")
        classes, codes = np.unique(y, return_inverse=True)
        self.classes_: Array = classes
        labels = pd.Categorical.from_codes(codes, self._levels())
        seed = as_seed(self.random_state) % (2**31 - 1)
        self.model_ = self._in_r("fit", rows=model_frame(X), y=labels, w=sample_weight, seed=seed)
        return self

    def predict_proba(self, X: Any) -> Floats:
        scores = self._in_r("predict", fitted=self.model_, rows=model_frame(X))
        return class_probabilities(scores, X.shape[0], self._levels(), self.name)

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _levels(self) -> Array:
        return np.array(list(map(spell, self.classes_)))

    def _in_r(self, step: str, **arguments: Any) -> Any:
        if not _hosts:
            raise ValueError(f"{self.name} is a model of R's, so only the R package can run it.")
        # R would wait for its one thread, which is waiting for this one.
        if threading.current_thread() is not threading.main_thread():
            raise ValueError(f"R fits one model at a time, so with {self.name} leave n_jobs out.")
        given = to_node({"recipe": self.recipe, **arguments}, _raw)
        value, said, failure = _hosts[0](step, given)["values"]
        for message in read_texts(said):
            warn(f"{self.name}: {message}", DataWarning)
        for message in read_texts(failure):
            raise ValueError(f"{self.name} failed: {message}")
        return from_node(value)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return self.name


def _raw(content: bytes) -> Node:
    return vector("raw", np.frombuffer(content, np.uint8))


def needs_r(model: Any) -> bool:
    return any(isinstance(option, HostedClassifier) for option in model.get_params().values())
