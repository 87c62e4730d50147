"""Estimators state their options once, as annotated fields."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T", bound=type)


@dataclass_transform(eq_default=False)
def with_options(estimator: T) -> T:
    """Write the constructor that scikit-learn expects, which only stores its arguments."""
    return dataclass(eq=False, repr=False)(estimator)  # type: ignore[return-value]
