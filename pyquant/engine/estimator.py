"""The shell of every estimator: options, whether it is fitted, and saving."""

import os
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from pyquant.data.parameters import inherit_parameters
from pyquant.errors import PyquantWarning
from pyquant.storage.models import save


class Estimator(BaseEstimator):
    """It is fitted while it has `fitted_`. `stored_parts` and `restore` carry that to a file."""

    warnings_: tuple[PyquantWarning, ...]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        inherit_parameters(cls)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `pyquant.load` opens in every later release.

        Parameters
        ----------
        path : path
            The file to write.
        """
        self.check_fitted()
        save(self, path)

    def set_params(self, **params: Any) -> Self:
        """Change options. A fitted model must then be fitted again, unless only `n_jobs` is set."""
        super().set_params(**params)
        if set(params) - {"n_jobs"}:
            self._forget()
        return self

    def check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet, or its options have changed "
                "since: call fit first."
            )

    def stored_parts(self) -> dict[str, Any]:
        """What `restore` needs, beside the options."""
        raise NotImplementedError

    def restore(self, parts: dict[str, Any]) -> None:
        raise NotImplementedError

    def _forget(self) -> None:
        self.__dict__.pop("fitted_", None)

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in self.__dict__
