"""Does label shift hold? Which columns say that it does not, and which classes look alike?"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import linalg, special

from pyquant._typing import Array, Floats
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import indicator_rows
from pyquant.matching.simplex import project

CLIP = 5.0  # standard deviations; beyond it one outlier would carry the test
WARNING_LEVEL = 0.01
LISTED_PAIRS = 50


class Misfit(NamedTuple):
    statistic: float
    df: float
    pvalue: float
    effect_size: float


UNTESTED = Misfit(np.nan, np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """Whether some mixture of the training classes has the target's mean scores and features.

    Scores and features are tested apart; the figures are those of whichever fits worse.

    Attributes
    ----------
    statistic, df, pvalue : float
        The squared misfit over what sampling alone would give, its approximate degrees of
        freedom, and the chance of one as large under label shift, times the number of tests. NaN
        if nothing can be tested.
    effect_size : float
        The Mahalanobis distance that remains to the best mixture, less sampling noise, in
        within-class standard deviations. Unlike the p-value it does not depend on the sample size.
    features : frame
        For each column tested, worst first: the target's mean, the best mixture's, their
        `difference` in standard deviations, and its `z` value.
    confusable : frame
        The pairs of classes whose held-out scores differ least, with that `separation` in standard
        deviations, and its `z` value. Below a z of about 3, a pair cannot be told apart.
    groups : frame or None
        With `by`, the first four figures for each group, NaN if it has too few rows to test.
        Those above, and `features`, are then of the group that fits worst.
    """

    statistic: float
    df: float
    pvalue: float
    effect_size: float
    features: pd.DataFrame
    confusable: pd.DataFrame
    groups: pd.DataFrame | None = None

    @property
    def rejected(self) -> bool:
        """At the 1% level, which is when `quantify` warns."""
        return bool(self.pvalue < WARNING_LEVEL)

    @classmethod
    def of(cls, fits: list[tuple[Misfit, pd.DataFrame]], confusable: pd.DataFrame) -> Self:
        tested = [misfit for misfit, _ in fits if not np.isnan(misfit.pvalue)]
        worst = min(tested, key=lambda misfit: (misfit.pvalue, -misfit.statistic), default=UNTESTED)
        pvalue = float(np.minimum(worst.pvalue * len(tested), 1))
        features = pd.concat([table for _, table in fits])
        features = features.iloc[np.argsort(-features.z.abs().to_numpy(), kind="stable")]
        return cls(worst.statistic, worst.df, pvalue, worst.effect_size, features, confusable)

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        lines = ["Label shift cannot be tested on these outputs."]
        if not np.isnan(self.pvalue):
            chance = "p < 0.0001" if self.pvalue < 1e-4 else f"p = {self.pvalue:.2g}"
            where = "" if self.groups is None else " in the worst group"
            lines = [f"Fit of label shift{where}: {chance}, misfit {self.effect_size:.2f} SD."]
        if self.rejected:
            lines[0] += f" Worst: {', '.join(self.features.index[:3])}."
        alike = self.confusable[self.confusable.z < 3]
        if len(alike):
            pairs = [f"{first} and {second}" for first, second in alike.index[:3]]
            pairs += ["and other pairs"] * (len(alike) > 3)
            lines.append(f"Hard to tell apart: {'; '.join(pairs)}.")
        return lines


@dataclass(frozen=True, eq=False)
class ClassProfiles:
    """What the test needs of the training rows, none of which it keeps.

    Attributes
    ----------
    centre, scale : (columns,)
        Standardise the columns. Everything below is in those units.
    means, mean_variances : (classes, columns)
    unmixing : (columns, classes)
        Takes a mean, less the classes' average, to least-squares shares less 1/K.
    blind : (columns, directions)
        Whitened directions along which all class means agree, so no mixture can move.
    mean_covariance : (classes, classes)
        Traces of the covariances of the class means along those directions.
    spread : (classes,)
        Traces of the covariances of single rows along them.
    """

    names: tuple[str, ...]
    centre: Floats
    scale: Floats
    means: Floats
    mean_variances: Floats
    unmixing: Floats
    blind: Floats
    mean_covariance: Floats
    spread: Floats
    df: float

    @classmethod
    def learn(cls, data: Labelled, names: tuple[str, ...]) -> Self:
        """`data.X` is a dense matrix whose columns are `names`."""
        centre, scale = data.X.mean(axis=0), data.X.std(axis=0)
        scale = np.where(scale > 1e-12 * np.maximum(abs(centre), 1e-100), scale, 1.0)
        values = np.clip((data.X - centre) / scale, -CLIP, CLIP)
        means, sizes = data.class_means(values), data.class_sizes
        residuals = values - means[data.labels]
        residuals *= np.sqrt(sizes / np.maximum(sizes - 1, 0.5))[data.labels, None]
        within = residuals.T @ (residuals * data.weights[:, None]) / len(data)
        # The ridge keeps directions in which few rows happened to vary from being blown up.
        variances, axes = linalg.eigh(within + (0.05 + len(names) / len(data)) * np.eye(len(names)))
        whitening = axes / np.sqrt(variances)
        contrasts = (means - means.mean(axis=0)) @ whitening
        blind = whitening @ linalg.null_space(contrasts, 1e-9)
        unmixing = whitening @ np.linalg.pinv(contrasts, 1e-9)
        hidden = residuals @ blind
        spread = data.class_means((hidden**2).sum(axis=1, keepdims=True))[:, 0]
        covariance = np.diag(spread / sizes)
        if data.design.is_complex and blind.size:
            covariance = _design_covariance(data, hidden)
        mean_variances = data.class_means(residuals**2) / sizes[:, None]
        df = data.design.degrees_of_freedom
        return cls(
            names, centre, scale, means, mean_variances, unmixing, blind, covariance, spread, df
        )

    def standardised(self, columns: Floats) -> Floats:
        return np.clip((columns - self.centre) / self.scale, -CLIP, CLIP)

    def test(self, columns: Floats, design: Design, margin: float) -> tuple[Misfit, pd.DataFrame]:
        """A misfit of about `margin` standard deviations is expected even under label shift."""
        values = self.standardised(columns)
        weights = design.weights / design.weights.sum()
        mean, average = weights @ values, self.means.mean(axis=0)
        shares = project(1 / len(self.means) + (mean - average)[None] @ self.unmixing)[0]
        residuals = values - mean
        features = self._by_column(mean, shares, design.squared_weights @ residuals**2, design)
        hidden = residuals @ self.blind
        spread = weights @ (hidden**2).sum(axis=1)
        if not spread > 1e-12 or design.degrees_of_freedom < 2:
            return UNTESTED, features
        # Rows spread further in the target than in training, whose own rows set the whitening.
        optimism = max(spread / max(shares @ self.spread, 1e-12), 1)
        from_training = optimism * shares @ self.mean_covariance @ shares
        from_target = design.covariance(hidden / design.weights.sum()).dense()
        covariance = from_target + from_training / spread * (hidden.T * weights) @ hidden
        noise, misfit = covariance.trace(), (((mean - average) @ self.blind) ** 2).sum()
        df = noise**2 / (covariance**2).sum()
        parts = np.array([from_target.trace(), from_training]) / noise
        rows_df = 1 / (parts**2 / np.maximum([design.degrees_of_freedom, self.df], 1)).sum()
        statistic = float(misfit / (noise + margin**2))
        pvalue = special.fdtrc(df, df * rows_df, statistic)
        effect = np.sqrt(max(misfit - noise, 0))
        return Misfit(statistic, float(df), float(pvalue), float(effect)), features

    def _by_column(
        self, mean: Floats, shares: Floats, squares: Floats, design: Design
    ) -> pd.DataFrame:
        mixture = shares @ self.means
        variance = squares / design.weights.sum() ** 2 + shares**2 @ self.mean_variances
        table = {
            "target": self.centre + self.scale * mean,
            "mixture": self.centre + self.scale * mixture,
            "difference": mean - mixture,
            "z": (mean - mixture) / np.sqrt(variance + 1 / design.effective_size**2),
        }
        return pd.DataFrame(table, pd.Index(self.names, name="feature"))


def _design_covariance(data: Labelled, hidden: Floats) -> Floats:
    by_class = indicator_rows(data.labels, data.n_classes)
    totals = np.bincount(data.labels, data.design.weights)[data.labels]
    return sum(
        (data.design.covariance(by_class * (u / totals)[:, None]).dense() for u in hidden.T),
        np.zeros((data.n_classes, data.n_classes)),
    )


def confusable_pairs(data: Labelled, scores: Floats) -> pd.DataFrame:
    """How far apart two classes lie along the difference of their own two scores."""
    leads = scores[np.arange(len(data)), data.labels][:, None] - scores
    means = data.class_means(leads)
    variances = np.maximum(data.class_means(leads**2) - means**2, 0)
    first, second = np.triu_indices(data.n_classes, 1)
    gaps = (means + means.T)[first, second]

    def standardised(parts: Floats) -> Array:
        return gaps / np.sqrt((parts + parts.T)[first, second] + 1e-24)

    table = {
        "separation": standardised(variances / 2),
        "z": standardised(variances / np.maximum(data.class_sizes - 1, 0.5)[:, None]),
    }
    index = pd.MultiIndex.from_arrays(
        [data.classes[first], data.classes[second]], names=["first", "second"]
    )
    return pd.DataFrame(table, index).nsmallest(LISTED_PAIRS, "separation")
