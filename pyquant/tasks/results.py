"""Results that add what a task needs to `Result`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Floats, Ints
from pyquant.data.checks import check_number
from pyquant.results.result import Result
from pyquant.results.selections import for_each_group
from pyquant.tasks.base import as_numbers
from pyquant.tasks.distributions import Mixtures


def as_points(name: str, values: Any) -> Floats:
    """No, one or several finite numbers."""
    return as_numbers(name, [] if values is None else np.atleast_1d(values), None)


def as_levels(name: str, values: Any) -> Floats:
    levels = as_points(name, values)
    for level in levels.tolist():
        check_number(f"Each of {name}", level, 0, 1, strict=True)
    return levels


@dataclass(frozen=True, eq=False, repr=False)
class RegressionResult(Result):
    """The mean, quantiles and tail shares that were asked for, and the distribution behind them."""

    # Group g has `_values` and `_masses` from `_offsets[g]` to the next, spread by `_jitters[g]`.
    _values: Floats = field(kw_only=True)
    _masses: Floats = field(kw_only=True)
    _offsets: Ints = field(kw_only=True)
    _jitters: Floats = field(kw_only=True)

    @property
    def mean(self) -> float | pd.Series:
        """The mean, or with `by` that of each group."""
        if self.index.nlevels == 1:
            return float(self.params["mean"])
        return self.params.xs("mean", level=-1)

    def quantile(self, levels: Any) -> pd.Series:
        """Any quantiles. For standard errors, pass them to `quantify` as `quantiles`.

        Parameters
        ----------
        levels : float or sequence
            Between 0 and 1.

        Returns
        -------
        Series
            The outcome at each level, in each group.
        """
        return self._evaluate(Mixtures.quantiles, as_levels("levels", levels), "level")

    def cdf(self, values: Any) -> pd.Series:
        """P(y < value). For standard errors, pass the values to `quantify` as `below`.

        Parameters
        ----------
        values : float or sequence
            Outcomes.

        Returns
        -------
        Series
            The share below each, in each group.
        """
        return self._evaluate(Mixtures.below, as_points("values", values), "value")

    def _evaluate(
        self, function: Callable[[Mixtures, Floats], Floats], points: Floats, name: str
    ) -> pd.Series:
        parts = map(slice, self._offsets[:-1], self._offsets[1:])
        found = [
            function(Mixtures(self._values[None, own], self._masses[None, own], jitter), points)[0]
            for own, jitter in zip(parts, self._jitters[:, None], strict=True)
        ]
        index = pd.Index(points, name=name)
        if self.index.nlevels == 1:
            return pd.Series(found[0], index, name="estimate")
        groups = self.index.droplevel(-1).unique()
        return pd.DataFrame(found, groups, index).stack().rename("estimate")


@dataclass(frozen=True, eq=False, repr=False)
class OrdinalResult(Result):
    """Shares of ordered classes, which also give cumulative shares and the mean rating."""

    _ratings: Floats = field(kw_only=True)  # what each class counts for in the mean rating

    def cumulative_shares(self) -> Result:
        """The share at or below each class but the highest, with errors and intervals.

        Returns
        -------
        Result
            Indexed by any grouping columns, and then by "up_to".
        """
        k = len(self._ratings)
        index = self.index[np.arange(len(self.index)) % k < k - 1]
        return self._sums(
            "Cumulative shares", index.set_names(self._names("up_to")), np.tri(k)[:-1]
        )

    def mean_rating(self) -> Result:
        """The mean rating, of each group if there are any, with its error and interval.

        Returns
        -------
        Result
            One estimate for each group.
        """
        frame = self.index[:: len(self._ratings)].to_frame(index=False)
        frame = frame.assign(**{"class": "mean rating"}).set_axis(self._names("statistic"), axis=1)
        return self._sums("Mean rating", frame.set_index(list(frame)).index, self._ratings[None])

    def _names(self, last: str) -> list[Any]:
        if last in self.index.names:
            raise ValueError(f"A grouping column is called {last!r}, as the result's own is.")
        return [*self.index.names[:-1], last]

    def _sums(self, quantity: str, index: pd.Index, coefficients: Floats) -> Result:
        matrix = for_each_group(coefficients, len(index) // len(coefficients))
        estimates, uncertainty = matrix @ self.estimates, self._transform(matrix)
        return Result(index, estimates, uncertainty, **self._description(), quantity=quantity)

    def _summary_notes(self) -> list[str]:
        ratings = ", ".join(f"{rating:g}" for rating in self._ratings)
        line = f"The classes are rated {ratings}."
        if self.index.nlevels == 1:
            mean = self.mean_rating()
            line += f" Mean rating: {mean.params.item():.4f} (std_error {mean.bse.item():.4f})."
        return [line, *super()._summary_notes()]
