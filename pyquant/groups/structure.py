"""What groups have in common: the levels of each `by` column, and closeness along ordered ones."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from pyquant._typing import Floats
from pyquant.data.notation import read_dates, read_numbers

FEWEST_STEPS = 4  # of an ordered column, for a trend
MAX_WAVES = 60  # in one trend; finer detail is left to each group's own effect
MAX_TERMS = 240  # in the effects of one column, or in its trends


@dataclass(frozen=True, eq=False)
class Structure:
    """Terms with independent normal coefficients, whose variances are `scales² @ spectra`.

    Attributes
    ----------
    terms : (groups, terms)
    spectra : (unknown scales, terms)
    ordered : the columns that have a trend.
    """

    terms: Floats
    spectra: Floats
    ordered: tuple[Any, ...]

    @classmethod
    def of(cls, keys: pd.MultiIndex) -> Self:
        """A trend along each ordered column, and effects and trends for the others' levels."""
        columns = {name: keys.get_level_values(name) for name in keys.names}
        places = {name: at for name, own in columns.items() if (at := _places(own)) is not None}
        levels = {
            name: np.eye(own.nunique())[pd.factorize(own)[0]]
            for name, own in columns.items()
            if name not in places and 1 < own.nunique() <= min(MAX_TERMS, len(keys) - 1)
        }
        parts = [_trend(own, MAX_WAVES) for own in places.values()]
        parts += [(own, np.ones((1, own.shape[1]))) for own in levels.values()]
        for along, within in permutations(columns, 2):
            if along in places and within in levels:
                count = levels[within].shape[1]
                waves, spectra = _trend(places[along], min(MAX_WAVES, MAX_TERMS // count - 1))
                terms = levels[within][:, :, None] * waves[:, None]
                parts.append((terms.reshape(len(keys), -1), np.tile(spectra, count)))
        terms = np.hstack([np.empty((len(keys), 0)), *(own for own, _ in parts)])
        return cls(terms, block_diag(np.empty((0, 0)), *(own for _, own in parts)), tuple(places))

    def with_covariates(self, values: Floats) -> Self:
        """With a slope for each column of `values`, of shape (groups, covariates), that varies."""
        values = values[:, values.std(axis=0) > 1e-6]
        if not values.size:
            return self
        terms = (values - values.mean(axis=0)) / values.std(axis=0)
        spectra = block_diag(self.spectra, np.ones((1, terms.shape[1])))
        return type(self)(np.hstack([self.terms, terms]), spectra, self.ordered)


def trend_column(index: pd.Index) -> Any:
    """The last of a result's grouping columns that is ordered, if any is."""
    names = [name for name in index.names[:-1] if _places(index.get_level_values(name)) is not None]
    return names[-1] if names else None


def _trend(places: Floats, most: int) -> tuple[Floats, Floats]:
    """A line and cosines, with the spectra of a slope, a random walk and an integrated one.

    The walk follows jumps, and its integral is the prior of a cubic smoothing spline.
    """
    counts = np.arange(1, min(most, len(np.unique(places)) - 1) + 1)
    terms = np.column_stack([(places - 0.5) * 12**0.5, np.cos(np.pi * places[:, None] * counts)])
    spectra = np.zeros((3, terms.shape[1]))
    spectra[0, 0], spectra[1:, 1:] = 1, counts ** np.array([[-2.0], [-4.0]])
    return terms, spectra


def _places(values: pd.Index) -> Floats | None:
    """From 0 to 1, if the values are numbers, dates or ordered categories."""
    if values.nunique() < FEWEST_STEPS or (numbers := _as_numbers(values)) is None:
        return None
    spaced = np.isfinite(numbers).all() and np.ptp(numbers) > 0
    return (numbers - numbers.min()) / np.ptp(numbers) if spaced else None


def _as_numbers(values: pd.Index) -> Floats | None:
    if isinstance(values, pd.CategoricalIndex):
        if values.ordered:
            return values.codes.astype(float)
        if values.categories.inferred_type != "string":  # declared to be codes
            return None
    if values.dtype.kind in "iuf":
        return values.to_numpy(float)
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return values.asi8.astype(float)
    if isinstance(values, pd.IntervalIndex):
        return pd.factorize(values, sort=True)[0].astype(float)
    codes, texts = pd.factorize(values.astype(str))
    numbers = read_numbers(list(texts), ".")
    if not np.isfinite(numbers).all():
        if len(readings := read_dates(list(texts), None)) != 1:
            return None
        numbers = next(iter(readings.values())).asi8.astype(float)
    return numbers[codes]
