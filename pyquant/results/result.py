"""Estimates with their covariance, from which errors, intervals and tests all derive."""

import os
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import check_choice, check_number
from pyquant.errors import PyquantWarning
from pyquant.inference import contrasts as linear
from pyquant.inference.diagnostics import Diagnostics
from pyquant.inference.request import Uncertainty
from pyquant.inference.totals import Sizes, totals
from pyquant.results import hypotheses, selections, standard
from pyquant.results.hypotheses import JointTest, Region
from pyquant.results.summary import Summary

CORRECTIONS = (None, "bonferroni", "holm", "sidak", "fdr_bh", "fdr_by")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """An immutable set of estimates: shares, costs or means. It holds numbers, not the model.

    Attributes
    ----------
    method, cov_type, estimand : str
        How the estimates and their errors were made, and of what.
    nobs, n_training : float
        Numbers of target rows and of labelled rows behind the error rates.
    notes : tuple of str
        What the summary says about the method's choices and limits.
    warnings : tuple of PyquantWarning
        Those raised while fitting and while quantifying.
    diagnostics : Diagnostics or None
        The fit of label shift, the worst features, and classes that look alike.
    params, bse : Series
        The estimates and their standard errors.

    Examples
    --------
    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted([0.8, 0.2], n_target=2000)
    >>> target["site"] = ["north", "south"] * 1000
    >>> result = pq.PACC().fit(training, "label").quantify(target, by="site", common_rates=True)
    >>> result.conf_int().round(2)
                 conf_low  conf_high
    site  class
    north 0          0.76       0.83
          1          0.17       0.24
    south 0          0.74       0.82
          1          0.18       0.26
    >>> result.difference().params.round(2).tolist()
    [-0.02, 0.02]
    """

    index: pd.Index
    estimates: Floats
    uncertainty: Uncertainty
    method: str
    cov_type: str
    estimand: str
    nobs: float
    n_training: float
    notes: tuple[str, ...] = ()
    warnings: tuple[PyquantWarning, ...] = ()
    quantity: str = field(default="Class shares", kw_only=True)
    diagnostics: Diagnostics | None = field(default=None, kw_only=True)
    training_shares: tuple[Floats, Floats] | None = field(default=None, kw_only=True)
    sizes: Sizes | None = field(default=None, kw_only=True)

    def _series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values, index=self.index.copy(), name=name, copy=True)

    @property
    def params(self) -> pd.Series:
        """The estimates, indexed by any grouping columns and then by class."""
        return self._series(self.estimates, "estimate")

    @property
    def bse(self) -> pd.Series:
        """Their standard errors."""
        return self._series(np.sqrt(self.uncertainty.covariance.diagonal()), "std_error")

    def cov_params(self) -> pd.DataFrame:
        """Their joint covariance.

        Returns
        -------
        DataFrame
            A row and a column for each estimate.
        """
        index = self.index.copy()
        return pd.DataFrame(self.uncertainty.covariance.dense(), index=index, columns=index)

    def conf_int(self, alpha: float = 0.05, *, simultaneous: bool = False) -> pd.DataFrame:
        """Intervals at level 1 − alpha: each on its own, or all at once (by Bonferroni).

        Parameters
        ----------
        alpha : float
            One less the level of the intervals: 0.05 gives 95%.
        simultaneous : bool
            Whether the level holds for all the intervals together.

        Returns
        -------
        DataFrame
            The lower and the upper end for each estimate.
        """
        alpha = check_number("alpha", alpha, 0, 1, strict=True)
        low, high = self.uncertainty.intervals.bounds(
            alpha / self._distinct_estimates() if simultaneous else alpha
        )
        return pd.DataFrame({"conf_low": low, "conf_high": high}, index=self.index.copy())

    def _distinct_estimates(self) -> int:
        return len(self.estimates) // (2 if self._n_classes() == 2 else 1)

    def _n_classes(self) -> int | None:
        """None unless each group's estimates are shares that sum to one."""
        count = self.index.get_level_values(-1).nunique()
        if self.index.names[-1] != "class" or len(self.estimates) % count:
            return None
        totals = self.estimates.reshape(-1, count).sum(axis=1)
        return count if np.allclose(totals, 1) and self.estimates.min() >= 0 else None

    def variance_parts(self) -> pd.DataFrame:
        """Each variance, split into what more training rows and more target rows would remove.

        Returns
        -------
        DataFrame
            The two parts for each estimate.
        """
        total = self.uncertainty.covariance.diagonal()
        training = np.minimum(self.uncertainty.training_variance, total)
        parts = {"training": training, "target": total - training}
        return pd.DataFrame(parts, index=self.index.copy())

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """A tidy frame: any grouping columns, class, estimate, std_error, conf_low, conf_high.

        Parameters
        ----------
        alpha : float
            One less the level of the intervals: 0.05 gives 95%.

        Returns
        -------
        DataFrame
            A row for each estimate.
        """
        return pd.concat([self.params, self.bse, self.conf_int(alpha)], axis=1).reset_index()

    def summary(self, alpha: float = 0.05) -> Summary:
        """The estimates as a printable table, with what their errors count and any warnings.

        Parameters
        ----------
        alpha : float
            One less the level of the intervals: 0.05 gives 95%.

        Returns
        -------
        Summary
            It prints as text, and has `as_html()` and `as_latex()`.
        """
        frame, n_labels = self.summary_frame(alpha), self.index.nlevels
        labels = frame.iloc[:, :n_labels].astype(object).map(str)
        table = pd.concat([labels, frame.iloc[:, n_labels:].map("{:.4f}".format)], axis=1)
        title = f"{self.quantity} by {self.method}, with {100 * (1 - alpha):g}% intervals"
        return Summary(title, table, n_labels, tuple(self._summary_notes()))

    def _summary_notes(self) -> list[str]:
        whose = "these very rows" if self.estimand == "sample" else "the rows' population"
        lines = [
            f"Estimand: {self.estimand} ({whose}). "
            f"Rows: {self.nobs:,.0f} target, {self.n_training:,.0f} labelled.",
            f"Errors ({self.cov_type}) count {'; and '.join(self.uncertainty.sources)}.",
        ]
        training, target = self.variance_parts().sum()
        if training + target > 0 and self.cov_type != "design":  # an audit has no training rows
            part = training / (training + target)
            lines.append(
                f"Variance: {part:.0%} from the training rows, {1 - part:.0%} from the target."
            )
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        lines += self.diagnostics.lines() if self.diagnostics else []
        return [*lines, *self.notes, *self.uncertainty.notes, *warnings]

    def to_json(self, path: str | os.PathLike[str] | None = None, alpha: float = 0.05) -> str:
        """The whole result as versioned JSON, with a table at level 1 − alpha for other programs.

        It is also written to `path`, if given.

        Parameters
        ----------
        path : path or None
            A file to write too.
        alpha : float
            One less the level of the intervals: 0.05 gives 95%.

        Returns
        -------
        str
            The JSON text, which `from_json` reads.
        """
        from pyquant.storage.results import to_json

        return to_json(self, path, alpha)

    @staticmethod
    def from_json(source: str | os.PathLike[str]) -> "Result":
        """The result in the text or the file that `to_json` gave, in this release or before.

        Parameters
        ----------
        source : str or path
            The JSON text, or its file.

        Returns
        -------
        Result
            Of the class that was written.
        """
        from pyquant.storage.results import from_json

        return from_json(source)

    def combine(self, sums: Any) -> "Result":
        """Add classes together, as `{"new class": ["a", "b"]}`. The others stay as they are.

        Parameters
        ----------
        sums : dict
            The classes that make up each new one.

        Returns
        -------
        Result
            The shares of the new classes and the others.
        """
        index, matrix = selections.sums_of_classes(self.index, sums)
        training = self.training_shares
        if training is not None:
            k = len(training[0])
            own = matrix[: len(index) * k // len(self.index), :k].toarray()
            training = own @ training[0], own @ training[1] @ own.T
        return Result(
            index,
            matrix @ self.estimates,
            self._transform(matrix),
            **self._description(),
            quantity=self.quantity,
            training_shares=training,
            sizes=self.sizes and (self.sizes[0], self.sizes[1].transformed(matrix)),
        )

    def totals(self, population: Any = None) -> "Result":
        """How many members of the population are in each class.

        Parameters
        ----------
        population : number, dict, Series or DataFrame
            Its known size, or with `by` that of each group: `{group: size}`, or a frame with the
            grouping columns and then the sizes. By default the weights of the `SurveyDesign`
            estimate the sizes, and their error is counted.

        Returns
        -------
        Result
            The numbers in each class, with their errors.
        """
        if (k := self._n_classes()) is None:
            raise ValueError("totals needs class shares.")
        if population is not None:
            sizes, added = standard.known_sizes(self.index, population), None
        elif self.sizes is not None:
            sizes, added = np.repeat(self.sizes[0], k), self.sizes[1]
        else:
            raise ValueError("Give totals the population's size, or estimate with a survey design.")
        whose = "given" if added is None else "that the weights of the rows add up to"
        note = f"Totals are for the {sizes.sum() / k:,.0f} members {whose}."
        uncertainty = totals(self.estimates, self.uncertainty, sizes, added)
        described = self._description(note)
        return Result(
            self.index, sizes * self.estimates, uncertainty, **described, quantity="Totals"
        )

    def standardise(self, population: Any) -> "Result":
        """Average over grouping columns by a standard population: direct standardisation.

        Parameters
        ----------
        population : dict, Series or DataFrame
            `{column: {level: count}}`, a series with a named index, or a frame with the columns
            and then the counts. Shares do as well as counts.

        Returns
        -------
        Result
            For the groups of the other grouping columns, if there are any.
        """
        index, matrix, note = standard.standard_means(self.index, population)
        return Result(
            index,
            matrix @ self.estimates,
            self._transform(matrix),
            **self._description(note),
            quantity=f"Standardised {self.quantity.lower()}",
        )

    def difference(
        self,
        reference: Any = None,
        *,
        along: str | None = None,
        consecutive: bool = False,
        correction: str | None = None,
    ) -> "Comparison":
        """Differences between groups, for each class.

        Parameters
        ----------
        reference
            The group that is subtracted from each other one. By default all pairs are compared.
        along : str
            With several grouping columns, the one to compare while the others are held fixed.
        consecutive : bool
            Compare each group with the one before it, as for periods.
        correction : None, "bonferroni", "holm", "sidak", "fdr_bh" or "fdr_by"
            Adjusts the p-values for their number.

        Returns
        -------
        Comparison
            The differences, with intervals and p-values.
        """
        pairs = selections.pairs_of_groups(self.index, along, reference, consecutive, "-")
        return self._compare("Differences", pairs[0], pairs[1] - pairs[2], 0, correction)

    def ratio(
        self,
        reference: Any = None,
        *,
        along: str | None = None,
        consecutive: bool = False,
        correction: str | None = None,
    ) -> "Comparison":
        """Ratios between groups, with Fieller's intervals.

        An interval has no upper end when the divisor could be zero.

        Parameters
        ----------
        reference, along, consecutive, correction
            As in `difference`.

        Returns
        -------
        Comparison
            The ratios, with intervals and p-values.
        """
        if self.estimates.min() < 0:
            raise ValueError("Ratios need estimates that are not negative.")
        index, top, bottom = selections.pairs_of_groups(
            self.index, along, reference, consecutive, "/"
        )
        pvalues = self._compare("", index, top - bottom, 0, correction)._pvalues
        ratios, uncertainty = linear.ratios(self.estimates, self.uncertainty, top, bottom)
        return self._comparison("Ratios", index, ratios, uncertainty, pvalues, correction)

    def t_test(
        self, contrasts: Any, value: Any = 0, *, correction: str | None = None
    ) -> "Comparison":
        """Linear combinations of the estimates, each tested against `value`.

        `contrasts` is a matrix with a column for each estimate, `{label: coefficient}` with labels
        from `params.index`, a dict of those by name, or statsmodels' strings: "a = 2 * b", with
        "group:class" for groups and brackets round a label that starts with no letter, as in
        "[1] = 0.3". `correction` is as in `difference`.

        Parameters
        ----------
        contrasts : str, dict, array or DataFrame
            The linear combinations.
        value : float or sequence
            What each equals under the hypothesis.
        correction : str or None
            The adjustment of the p-values for multiple tests, as in `difference`.

        Returns
        -------
        Comparison
            The combinations, with intervals and p-values.
        """
        index, matrix, value = selections.read_hypotheses(self.index, contrasts, value)
        return self._compare("Contrasts", index, matrix, value, correction)

    def wald_test(self, contrasts: Any = None, value: Any = 0) -> JointTest:
        """Test all of `t_test`'s contrasts at once; by default, that all groups are alike.

        Parameters
        ----------
        contrasts : str, dict, array or DataFrame
            The linear combinations, in any of the forms that `t_test` describes.
        value : float or sequence
            What each equals under the hypothesis.

        Returns
        -------
        JointTest
            Its `statistic`, `df` and `pvalue`.
        """
        if contrasts is None:
            hypothesis, matrix = "all groups are alike", selections.against_first(self.index)
            names = pd.Index(range(len(matrix)))
        else:
            hypothesis = "every contrast has its stated value"
            names, matrix, value = selections.read_hypotheses(self.index, contrasts, value)
        centres, covariance, moves = self._joint()
        return hypotheses.wald(
            hypothesis,
            matrix @ centres - selections.read_values(value, names),
            matrix @ covariance @ matrix.T,
            hypotheses.free_directions(matrix @ moves),
            self.uncertainty.intervals.df[matrix.any(axis=0)].min(),
        )

    def shift_test(self) -> JointTest:
        """Test that the shares, in every group, are those of the training rows' population.

        Returns
        -------
        JointTest
            Its `statistic`, `df` and `pvalue`.
        """
        if self.training_shares is None:
            raise ValueError(
                "shift_test needs class shares from a method that corrects its count, and not from "
                "a saved model that had a separate validation set."
            )
        shares, training_covariance = self.training_shares
        centres, covariance, moves = self._joint()
        repeats = len(centres) // len(shares)
        return hypotheses.wald(
            "the shares are the training shares",
            centres - np.tile(shares, repeats),
            covariance + np.tile(training_covariance, (repeats, repeats)),
            hypotheses.free_directions(moves),
            self.uncertainty.intervals.df.min(),
        )

    def joint_region(self, alpha: float = 0.05) -> Region:
        """An ellipsoid on the simplex that holds all the shares with probability 1 − alpha.

        Parameters
        ----------
        alpha : float
            One less the level of the intervals: 0.05 gives 95%.

        Returns
        -------
        Region
            Its `contains(shares)` says whether it holds given shares.
        """
        alpha = check_number("alpha", alpha, 0, 1, strict=True)
        if not (self._n_classes() or 0) > 1:
            raise ValueError("joint_region needs the shares of two or more classes.")
        centres, covariance, moves = self._joint()
        df, directions = self.uncertainty.intervals.df.min(), hypotheses.free_directions(moves)
        return Region.around(self._series(centres, "centre"), covariance, directions, df, alpha)

    def _joint(self) -> tuple[Floats, Floats, Floats]:
        """Centres, a covariance that is safe at boundaries, and the ways that they can vary."""
        count, k = len(self.estimates), self._n_classes()
        moves = np.eye(count)
        if k is not None:
            moves -= np.kron(np.eye(count // k), np.full((k, k), 1 / k))
        centres = linear.Margins.of(self.estimates, self.uncertainty).centres
        return centres, linear.guarded_covariance(self.estimates, self.uncertainty, moves), moves

    def _transform(self, matrix: Matrix) -> Uncertainty:
        matrix = sparse.csr_array(matrix)
        limits = np.full(matrix.shape[0], -np.inf), np.full(matrix.shape[0], np.inf)
        if (k := self._n_classes()) is not None:
            by_class = [matrix[:, j::k] for j in range(k)]
            limits = (
                reduce(sparse.csr_array.minimum, by_class).sum(axis=1),
                reduce(sparse.csr_array.maximum, by_class).sum(axis=1),
            )
        return linear.transform(self.estimates, self.uncertainty, matrix, limits)

    def _description(self, *notes: str) -> dict[str, Any]:
        names = ("method", "cov_type", "estimand", "nobs", "n_training", "warnings", "diagnostics")
        return {name: getattr(self, name) for name in names} | {"notes": (*self.notes, *notes)}

    def _compare(
        self, quantity: str, index: pd.Index, matrix: Matrix, value: Any, correction: str | None
    ) -> "Comparison":
        estimates, uncertainty = matrix @ self.estimates, self._transform(matrix)
        pvalues = linear.pvalues(uncertainty, selections.read_values(value, index))
        return self._comparison(quantity, index, estimates, uncertainty, pvalues, correction)

    def _comparison(
        self,
        quantity: str,
        index: pd.Index,
        estimates: Floats,
        uncertainty: Uncertainty,
        pvalues: Floats,
        correction: str | None,
    ) -> "Comparison":
        check_choice("correction", correction, CORRECTIONS)
        return Comparison(
            index,
            estimates,
            uncertainty,
            **self._description(),
            quantity=quantity,
            _pvalues=pvalues,
            correction=correction,
        )

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """Differences, ratios or contrasts: a result whose estimates also have p-values."""

    _pvalues: Floats
    correction: str | None = None

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided, and adjusted by `correction`. Unadjusted, they agree with 95% intervals."""
        if self.correction is None:
            return self._series(self._pvalues, "p_value")
        from statsmodels.stats.multitest import multipletests

        return self._series(multipletests(self._pvalues, method=self.correction)[1], "p_value")

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """A tidy frame, as for any result, with a last column, p_value.

        Parameters
        ----------
        alpha : float
            One less the level of the intervals: 0.05 gives 95%.

        Returns
        -------
        DataFrame
            A row for each comparison.
        """
        return super().summary_frame(alpha).assign(p_value=self.pvalues.to_numpy())

    def combine(self, sums: Any) -> Result:
        """Refused: a sum of ratios is not the ratio of the sums, and the tests would be lost."""
        raise ValueError("Combine the classes first, as in result.combine(...).difference().")

    def wald_test(self, contrasts: Any = None, value: Any = 0) -> JointTest:
        """Refused: comparisons repeat each other, so their degrees of freedom are not known."""
        raise ValueError("Call wald_test on the result that these comparisons were made from.")

    def _transform(self, matrix: Matrix) -> Uncertainty:
        if isinstance(self.uncertainty.intervals, linear.RatioIntervals):
            raise ValueError("Ratios cannot be compared further. Compare differences instead.")
        return super()._transform(matrix)

    def _n_classes(self) -> None:
        return None

    def _summary_notes(self) -> list[str]:
        adjusted = f"The p-values are adjusted ({self.correction}); the intervals are not."
        return [adjusted] * (self.correction is not None) + super()._summary_notes()
