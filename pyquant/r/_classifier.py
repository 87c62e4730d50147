"""An R model as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pyquant._typing import Array, Floats, Seed
from pyquant.data.checks import as_column, as_seed, as_weights, listing
from pyquant.data.tables import Columns, as_table
from pyquant.errors import DataWarning, warn
from pyquant.r._model_code import class_probabilities, model_frame
from pyquant.r._session import attempt, from_r, in_r, one_at_a_time
from pyquant.r._to_r import spell


class RClassifier(ClassifierMixin, BaseEstimator):
    """An R model, fitted as `function(formula, data = ..., options)`, for any quantifier.

    Parameters
    ----------
    function : str
        R code for the fitting function, such as "glm" (binomial unless `options` give a family),
        "nnet::multinom" or "ranger::ranger".
    formula : str
        Its left side names the labels, which R gets as a factor. Its right side uses the columns
        of a frame, or x1, x2, ... of an array. Text columns become factors.
    options : dict
        Further arguments, converted by `to_r` unless they are R objects.
    probabilities : str
        R code for a `function(model, newdata)` that gives a column for each class, or the second
        class's probability. By default, `predict` with the type that the model's class needs.
    random_state : int, Generator or None
        Seeds R for the fit. R's own stream of random numbers is left as it was.

    Attributes
    ----------
    model_ : the fitted R object
    classes_ : array of shape (classes,)
    """

    def __init__(
        self,
        function: str = "glm",
        formula: str = "y ~ .",
        *,
        options: dict[str, Any] | None = None,
        probabilities: str | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.function = function
        self.formula = formula
        self.options = options
        self.probabilities = probabilities
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        for name in ("function", "formula"):
            if not isinstance(getattr(self, name), str):
                raise ValueError(f"{name} must be R code as text, not {getattr(self, name)!r}.")
        X = as_table(X)
        self._columns = Columns.of(X)
        classes, codes = np.unique(as_column("y", y, X.shape[0]).to_numpy(), return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y needs at least two classes, but has only {listing(classes)}.")
        data, self._levels = model_frame(X), np.array(list(map(spell, classes)))
        with one_at_a_time():
            response = attempt("response", self.formula)[0]
            if response in data.columns:
                raise ValueError(
                    f"The formula calls the labels {response!r}, and X has a column of that name. "
                    "Drop the column if it holds the labels, or else choose another name."
                )
            data[response] = pd.Categorical.from_codes(codes, self._levels)
            weights = self._weights(sample_weight, len(data))
            seed = as_seed(self.random_state) % (2**31 - 1)
            values = (data, dict(self.options or {}), weights, seed)
            self._model = attempt("fit_model", self.function, self.formula, *map(in_r, values))
        self.classes_: Array = classes
        return self

    def _weights(self, sample_weight: Any, n_rows: int) -> dict[str, Floats]:
        if sample_weight is None:
            return {}
        if not len(names := attempt("weights_argument", self.function)):
            warn(f"{self.function} takes no weights, so it is fitted without them.", DataWarning)
            return {}
        return {names[0]: as_weights("sample_weight", sample_weight, n_rows)}

    @property
    def model_(self) -> Any:
        check_is_fitted(self)
        from rpy2.robjects import default_converter

        return default_converter.rpy2py(self._model)

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        data = model_frame(self._columns.select(as_table(X)))
        with one_at_a_time():
            custom = in_r(self.probabilities)
            scores = from_r(
                attempt("probabilities", self.function, self._model, in_r(data), custom)
            )
        return class_probabilities(scores, len(data), self._levels, self.function)

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
