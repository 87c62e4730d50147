"""A fitted logit: coefficients, odds ratios, tests, predicted shares and marginal effects."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from pyquant._typing import Array, Floats
from pyquant.design.covariance import Covariance
from pyquant.inference.intervals import Intervals, WaldIntervals, critical_values
from pyquant.inference.request import Uncertainty
from pyquant.inference.stretch import StretchedIntervals
from pyquant.io.sources import Source
from pyquant.logit.equation import share_slopes, shares_at
from pyquant.logit.fit import Fit, Regressors, reference_first
from pyquant.logit.formula import Formula
from pyquant.logit.margins import MarginalEffects
from pyquant.results.hypotheses import JointTest
from pyquant.results.result import Comparison, Result


@dataclass(frozen=True, eq=False)
class LogitIntervals:
    """Wald's for the log odds of each share, whose standard errors are `errors`."""

    logits: Floats
    errors: Floats
    df: Floats

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        reach = critical_values(self.df, alpha) * self.errors
        return special.expit(self.logits - reach), special.expit(self.logits + reach)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LogitResult(Result):
    """The coefficients of `regress`, indexed by class and term. It holds no row of the table.

    Attributes
    ----------
    classes : array
        The reference class, then those that have coefficients.
    """

    classes: Array
    _formula: Formula
    _terms: dict[str, tuple[int, int]]
    _effects: MarginalEffects

    @classmethod
    def of(cls, fit: Fit, regressors: Regressors, estimand: str, reference: Any) -> Self:
        """The result of a fit, in the formula's own terms.

        Parameters
        ----------
        fit : Fit
        regressors : Regressors
        estimand : "population" or "sample"
        reference : class or None

        Returns
        -------
        LogitResult
        """
        order = reference_first(fit.classes, reference)
        classes, identity = fit.classes[order], np.eye(len(order))
        change = np.kron((identity[order[1:]] - identity[order[0]])[:, 1:], regressors.rotation)
        estimates = change @ fit.coefficients.ravel()
        shifts = 0 * estimates if fit.shifts is None else change @ fit.shifts.ravel()
        whole, training = (change @ own @ change.T for own in (fit.covariance, fit.training))
        errors = np.sqrt(np.maximum(whole.diagonal(), 0))
        intervals = WaldIntervals(estimates, errors, np.full(len(errors), float(fit.df)))
        uncertainty = Uncertainty(
            Covariance.of(whole),
            training.diagonal().copy(),
            _stretched(intervals, shifts, -np.inf, np.inf),
            fit.sources,
            target_covariance=Covariance.of(whole - training),
        )
        slices = regressors.formula.layout(regressors.table).term_name_slices
        by_class = (own.reshape(len(classes) - 1, -1) for own in (estimates, shifts))
        return cls(
            _index(classes[1:], regressors.names, ["class", "term"]),
            estimates,
            uncertainty,
            fit.method,
            "sandwich",
            estimand,
            fit.nobs,
            fit.n_labels,
            fit.notes,
            quantity="Coefficients",
            diagnostics=fit.diagnostics,
            classes=classes,
            _formula=regressors.formula,
            _terms={name: (own.start, own.stop) for name, own in slices.items()},
            _effects=MarginalEffects.of(regressors, fit.weights, *by_class),
        )

    @property
    def formula(self) -> str:
        """As it was given."""
        return self._formula.text

    @property
    def reference(self) -> Any:
        """The class against which the others' odds are taken."""
        return self.classes.tolist()[0]

    @property
    def tvalues(self) -> pd.Series:
        """The coefficients over their standard errors."""
        return (self.params / self.bse).rename("t_value")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided, of each coefficient being zero. They agree with the intervals."""
        tests = self.t_test(np.eye(len(self.estimates)))
        return self._series(tests.pvalues.to_numpy(), "p_value")

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficients as a tidy frame.

        Parameters
        ----------
        alpha : float
            The intervals are at level 1 − alpha.

        Returns
        -------
        DataFrame
            With the columns class, term, estimate, std_error, conf_low, conf_high and p_value.
        """
        return super().summary_frame(alpha).assign(p_value=self.pvalues.to_numpy())

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """The exponentials of the coefficients and of their intervals.

        Parameters
        ----------
        alpha : float
            The intervals are at level 1 − alpha.

        Returns
        -------
        DataFrame
            Indexed as `params` is, with the columns odds_ratio, conf_low, conf_high and p_value.
            With more than two classes, the odds are those of a class against the reference.
        """
        table = pd.concat([self.params.rename("odds_ratio"), self.conf_int(alpha)], axis=1)
        with np.errstate(over="ignore"):
            return np.exp(table).assign(p_value=self.pvalues)

    def wald_test(self, contrasts: Any = None, value: Any = 0) -> JointTest:
        """Test several linear hypotheses at once.

        Parameters
        ----------
        contrasts, value
            As in `t_test`, where a coefficient is called "class:term". By default, that every
            coefficient but the intercepts is zero.

        Returns
        -------
        JointTest
        """
        if contrasts is not None:
            return super().wald_test(contrasts, value)
        slopes = self.index.get_level_values("term") != "Intercept"
        if not slopes.any():
            raise ValueError("The formula has no covariate to test.")
        test = super().wald_test(np.eye(len(slopes))[slopes])
        return replace(test, hypothesis="no covariate matters")

    def wald_test_terms(self) -> pd.DataFrame:
        """Test each term of the formula, over all its categories and all classes.

        Returns
        -------
        DataFrame
            A row for each term, with the columns statistic (F), df, df_denominator and p_value.
        """
        count, tests = len(self.estimates), {}
        places = np.arange(count) % (count // (len(self.classes) - 1))
        for term, (first, last) in self._terms.items():
            test = self.wald_test(np.eye(count)[(places >= first) & (places < last)])
            tests[term] = test.statistic, test.df, test.df_denominator, test.pvalue
        columns = ["statistic", "df", "df_denominator", "p_value"]
        return pd.DataFrame(list(tests.values()), pd.Index(list(tests), name="term"), columns)

    def predict(self, new: Any) -> pd.DataFrame:
        """The class shares at given values of the covariates.

        Parameters
        ----------
        new : frame, dict of columns, or path
            The covariates, with a row for each prediction.

        Returns
        -------
        DataFrame
            A row for each of `new`, and a column for each class.
        """
        rows, X = self._rows(new)
        return pd.DataFrame(shares_at(X, self._by_class(self.estimates)), rows, self.classes)

    def get_prediction(self, new: Any) -> Result:
        """Those shares with their errors, which can be compared and plotted as groups' can.

        Parameters
        ----------
        new : frame, dict of columns, or path
            The covariates, with a row for each prediction.

        Returns
        -------
        Result
            Indexed by `row`, the position in `new`, and by class. The intervals are symmetric in
            each share's log odds.
        """
        X = self._rows(new)[1]
        shares, k = shares_at(X, self._by_class(self.estimates)), len(self.classes)
        slopes = np.stack([share_slopes(X, shares, j) for j in range(k)], axis=1)
        moved = shares_at(X, self._by_class(self.estimates + self._shifts)) - shares
        plain, safe = self._carried(shares.ravel(), slopes), shares.ravel().clip(1e-15, 1 - 1e-15)
        errors = np.sqrt(plain.covariance.diagonal()) / (safe * (1 - safe))
        intervals = LogitIntervals(special.logit(safe), errors, plain.intervals.df)
        return Result(
            _index(range(len(X)), self.classes, ["row", "class"]),
            shares.ravel(),
            replace(plain, intervals=_stretched(intervals, moved.ravel(), 0, 1)),
            **self._description(f"The shares are those of the logit {self.formula}."),
        )

    def get_margeff(self) -> Comparison:
        """Average marginal effects on each class's share, with the table's covariates held fixed.

        A number's effect is the mean derivative, through every term that uses it. A category's is
        the mean change if every row moved to it from the first.

        Returns
        -------
        Comparison
            Indexed by class and covariate, with p-values.
        """
        effects = self._effects
        if not effects.terms:
            raise ValueError("The formula has no covariate whose effect can be averaged.")
        plain = self._carried(effects.values.ravel(), effects.slopes)
        intervals = _stretched(plain.intervals, effects.shifts.ravel(), -np.inf, np.inf)
        index = _index(self.classes, effects.terms, ["class", "term"])
        found = Result(
            index,
            effects.values.ravel(),
            replace(plain, intervals=intervals),
            **self._description(),
        )
        tests = found.t_test(np.eye(len(index)))
        return replace(tests, index=index, quantity="Average marginal effects")

    def combine(self, sums: Any) -> Result:
        """Refused: the log odds of merged classes are no sum of theirs."""
        raise ValueError("Merge the classes before the regression, or combine its predictions.")

    @property
    def _shifts(self) -> Floats:
        intervals = self.uncertainty.intervals
        return intervals.shifts if isinstance(intervals, StretchedIntervals) else 0 * self.estimates

    def _by_class(self, values: Floats) -> Floats:
        return values.reshape(len(self.classes) - 1, -1)

    def _rows(self, new: Any) -> tuple[pd.Index, Floats]:
        if isinstance(new, dict):
            new = pd.DataFrame(new, None if any(map(np.ndim, new.values())) else [0])
        source = new if isinstance(new, Source) else Source.of(new, "new")
        names = self._formula.variables
        categorical = self._formula.categorical
        columns = {n: (source.codes if n in categorical else source.values)(n) for n in names}
        table = pd.DataFrame(columns, source.frame.index)
        return table.index, self._formula.matrix(table)

    def _carried(self, values: Floats, slopes: Floats) -> Uncertainty:
        """The delta method, for `values` that have these derivatives by the coefficients."""
        slopes, own = slopes.reshape(len(values), -1), self.uncertainty
        assert own.target_covariance is not None

        def carried(covariance: Covariance) -> Covariance:
            matrix = covariance.dense()
            # Terms such as a year and its square differ too much in scale for one decomposition.
            scales = np.sqrt(matrix.diagonal()) + 1e-150
            variances, axes = np.linalg.eigh(matrix / scales / scales[:, None])
            return Covariance.of_factor(slopes * scales @ (axes * np.sqrt(variances.clip(0))))

        whole, target = carried(own.covariance), carried(own.target_covariance)
        df = np.full(len(values), own.intervals.df.min())
        return Uncertainty(
            whole,
            np.maximum(whole.diagonal() - target.diagonal(), 0),
            WaldIntervals(values, np.sqrt(whole.diagonal()), df),
            own.sources,
            target_covariance=target,
        )

    def _summary_notes(self) -> list[str]:
        model = f"Logit: {self.formula}. The log odds are against {self.reference!r}."
        return [model, *(line for line in super()._summary_notes() if not line.startswith("Var"))]


def _index(outer: Any, inner: Any, names: list[str]) -> pd.Index:
    return pd.MultiIndex.from_product([pd.Index(list(outer)), pd.Index(list(inner))], names=names)


def _stretched(inner: Intervals, shifts: Floats, lower: float, upper: float) -> Intervals:
    zeros = np.zeros(len(shifts))
    if not shifts.any():
        return inner
    return StretchedIntervals(inner, shifts, zeros, zeros + lower, zeros + upper)
