"""The uncertainty of an audit's shares, group by group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.audit.estimator import Audit
from pyquant.audit.intervals import AuditIntervals
from pyquant.data.labels import one_hot
from pyquant.design.covariance import Covariance
from pyquant.design.lazy import weighted_sums
from pyquant.inference.request import Uncertainty
from pyquant.inference.totals import Sizes
from pyquant.matching.simplex import project

TINY = 1e-300
LEAST_DF = 30
IMAGINED = 1.0  # labels that err as the model expects, beside those that a group has
FEW_LABELS = 40  # up to which a group's own variance cannot overrule that of all groups


def by_group(values: Floats, groups: Ints, count: int) -> Matrix:
    """Each row's values in the columns of its group."""
    if count == 1:
        return values
    n, k = values.shape
    columns = (groups[:, None] * k + np.arange(k)).ravel()
    return sparse.csr_array((values.ravel(), columns, np.arange(n + 1) * k), (n, count * k))


@dataclass(frozen=True, eq=False)
class ShareErrors:
    """Arrays have a row for each group, and a column for each class."""

    audit: Audit

    @cached_property
    def estimates(self) -> Floats:
        return project(self.audit.shares).clip(0, 1)

    @cached_property
    def units(self) -> Floats:
        """How many rows or clusters were drawn that speak for each group's other rows."""
        audit, count = self.audit, self.audit.target.n_groups
        draw, drawn = audit.draw, audit.expansions > 1
        if draw.clusters is None:
            return np.bincount(audit.label_groups, draw.counts[draw.rows] * drawn, count).astype(
                float
            )
        pairs = np.unique((draw.units * count + audit.label_groups)[drawn])
        return np.bincount(pairs % count, minlength=count).astype(float)

    @cached_property
    def unlabelled(self) -> Array:
        """Marks the groups whose estimate no label corrects."""
        return np.isnan(self.audit.odds_scales)

    @cached_property
    def _deviations(self) -> Floats:
        """The labels' influence, enlarged for the degree of freedom that a group's mean takes."""
        audit, groups = self.audit, self.audit.label_groups
        whole = max(audit.draw_design.stratum_sizes.sum(), 2)
        units = np.where(self.units > 1, self.units, whole) if len(self.units) > 1 else whole
        scales = np.sqrt((1 - 1 / whole) / (1 - 1 / units)) / audit.totals
        return (audit.residuals - audit.corrections[groups]) * scales[groups, None]

    @cached_property
    def _residuals(self) -> Matrix:
        return by_group(self._deviations, self.audit.label_groups, self.audit.target.n_groups)

    @cached_property
    def of_draw(self) -> Covariance:
        return self.audit.covariance(None, self._residuals, "sample", len(self.audit.classes))

    @cached_property
    def _row_steps(self) -> Floats:
        """How far an error in each row would move the estimate, if the row were labelled."""
        audit, groups = self.audit, self.audit.target.codes
        scales = np.nan_to_num(audit.odds_scales) / audit.totals
        each = audit.target.design.weights / np.maximum(audit.draw.counts, 1)
        return each * audit.draw.odds * scales[groups]

    def _sums(self, values: Floats, weights: Floats) -> Floats:
        target = self.audit.target
        return weighted_sums(values, target.codes, weights, target.n_groups)

    @cached_property
    def _expected(self) -> tuple[Floats, Floats]:
        """By the predictions: the residuals' moments 2 to 4, and the steps down and up."""
        audit, k = self.audit, len(self.audit.classes)
        doubt = 0.5 / (audit.draw.size + 1)  # no class is ruled out anywhere
        p = (1 - doubt) * audit.predictions + doubt / k
        second = p * (1 - p)
        stakes = audit.target.design.weights * self._row_steps
        total = np.maximum(np.bincount(audit.target.codes, stakes), TINY)[:, None]
        down = second * p
        sides = [self._sums(own, stakes) for own in (down, second - down)]
        steps = [
            self._sums(own, stakes * self._row_steps) / np.maximum(side, TINY)
            for own, side in zip((down, second - down), sides, strict=True)
        ]
        variance = (sides[0] + sides[1]) / total
        fourth = variance - 3 * self._sums(second**2, stakes) / total
        return np.array([variance, (sides[1] - sides[0]) / total, fourth]), np.array(steps)

    @cached_property
    def _moments(self) -> Floats:
        audit = self.audit
        stakes = audit.draw_design.squared_weights
        total = np.maximum(audit.label_sums(np.ones((len(stakes), 1)), stakes), TINY)
        seen = np.array([audit.label_sums(audit.residuals**p, stakes) / total for p in (1, 2, 3)])
        second, third, fourth = self._expected[0]
        part = IMAGINED / (self.units[:, None] + IMAGINED)
        mean, square, cube = (1 - part) * seen + part * np.array([0 * second, second, third])
        ratio = np.sqrt(np.maximum(fourth - second**2, 0) / np.maximum(second, TINY))
        slope = (cube - mean * square) / np.maximum(square - mean**2, TINY)
        ratio = np.maximum(ratio, np.minimum(abs(slope), 1))
        return np.array([seen[0], seen[1], slope.clip(-ratio, ratio), ratio])

    @cached_property
    def _overlooked(self) -> Floats:
        """Variance that a group's few labels miss, by the predictions for all its rows.

        Labels that lack the doubtful or heavy rows give a poor estimate and a small variance at
        once. The predictions' own variance is scaled to the residuals of all groups.
        """
        audit, totals = self.audit, self.audit.totals[:, None]
        stakes, doubt = (
            audit.draw_design.squared_weights,
            audit.predictions * (1 - audit.predictions),
        )
        of_all = self._sums(doubt, audit.target.design.weights * self._row_steps) / totals
        of_labels = audit.label_sums(doubt[audit.draw.rows], stakes) / totals**2
        seen = audit.label_sums(audit.residuals**2, stakes) / totals**2
        if not of_labels.any():
            return of_labels
        scale = seen.sum() / of_labels.sum()
        part = FEW_LABELS / np.maximum(self.units, FEW_LABELS)[:, None]
        missed = np.maximum(
            scale * (of_all - of_labels), part * (scale * of_all - self._independent)
        )
        return np.maximum(missed, 0) * self._clustering * (self.units[:, None] > 1)

    @cached_property
    def _possible_ends(self) -> Array:
        """Marks the shares that could be 0, and those that could be 1, for all the labels show."""
        audit = self.audit
        shown = one_hot(audit.codes, len(audit.classes))
        counts = audit.label_sums(shown, (audit.label_weights != 0).astype(float))
        ends = np.array([counts == 0, counts == counts.sum(axis=1, keepdims=True)])
        return ends & ~self.unlabelled[:, None]

    @cached_property
    def _independent(self) -> Floats:
        """The variances that the labels would give if each were drawn by itself."""
        return self.audit.label_sums(self._deviations**2, self.audit.draw_design.squared_weights)

    @cached_property
    def _clustering(self) -> Floats:
        """The design effect of labelling whole clusters, over all groups and classes."""
        audit = self.audit
        if audit.draw.clusters is None:
            return np.ones((len(self.units), 1))
        independent = self._independent
        found = self.of_draw.diagonal().reshape(independent.shape).sum(axis=1)
        effects = np.maximum(found / np.maximum(independent.sum(axis=1), TINY), 1)
        # With no error seen, or only one cluster, nothing shows that its rows differ at all.
        sizes = np.bincount(audit.label_groups, audit.draw.counts[audit.draw.rows], len(found))
        wrong = np.bincount(audit.label_groups, (audit.residuals**2).sum(axis=1), len(found))
        part = np.where(self.units > 1, 1 / (1 + wrong) ** 2, 1)
        return (effects + part * np.maximum(sizes / np.maximum(self.units, 1) - effects, 0))[
            :, None
        ]

    @cached_property
    def _unmeasured(self) -> Floats:
        """For groups with under two labels: the variance, as a multiple of the predictions' own."""
        audit, design = self.audit, self.audit.target.design
        rest = audit.unlabelled_totals / audit.totals
        squares = design.squared_weights * (audit.unlabelled_weights > 0)
        own = np.bincount(audit.target.codes, squares) / audit.totals**2
        return np.where(self.unlabelled, own + rest**2 * self._heterogeneity, own + rest**2) * (
            self.units < 2
        )

    @cached_property
    def _spreads(self) -> Floats:
        """The mean variance of a row's class about its prediction, with some doubt of those."""
        audit, k = self.audit, len(self.audit.classes)
        p = (audit.draw.size * audit.predictions + 1 / k) / (audit.draw.size + 1)
        return self._sums(p * (1 - p), audit.target.design.weights) / audit.totals[:, None]

    @cached_property
    def _heterogeneity(self) -> float:
        """The variance of a group's mean residual, over that of a row's, by the labelled groups.

        It is a moment estimate plus its standard error, and the error of the predictions' level.
        """
        used = self.units > 0
        if not self.unlabelled.any() or used.sum() < 2:
            return 1.0
        audit = self.audit
        stakes = audit.label_weights * (audit.expansions - 1)
        squares = audit.label_sums((stakes / audit.draw.counts[audit.draw.rows])[:, None], stakes)
        noise = (squares * self._clustering)[used, 0] / audit.unlabelled_totals[used] ** 2
        found = (audit.corrections[used] ** 2).sum(axis=1) / self._spreads[used].sum(axis=1)
        found *= used.sum() / (used.sum() - 1)
        between = max((found - noise).mean(), 0)
        for _ in range(20):
            weights = (noise + between) ** -2.0
            between = max(weights @ (found - noise) / weights.sum(), 0)
        level = 1 / (1 / (noise + between)).sum()
        return float(min(between + np.sqrt(2 / weights.sum()) + level, 1))

    def _of_few_labels(self) -> Covariance:
        """Multinomial in shape, and as large as the predictions' own spread."""
        k, count = len(self.audit.classes), len(self.units)
        if not (self.units < 2).any() or not self.audit.unlabelled_totals.any():
            return Covariance.of_variances(np.zeros(count * k))
        spreads = self._spreads
        shapes = [np.diag(own) - np.outer(own, own) / own.sum() for own in spreads]
        return Covariance.of_blocks(
            shape * scale * own.sum() / shape.trace()
            for shape, own, scale in zip(shapes, spreads, self._unmeasured, strict=True)
        )

    def _of_both_phases(self) -> Covariance:
        audit, groups = self.audit, self.audit.target.codes
        centres = audit.shares - audit.corrections
        predicted = (audit.predictions - centres[groups]) / audit.totals[groups, None]
        predicted = by_group(predicted, groups, audit.target.n_groups)
        return audit.covariance(predicted, self._residuals, "population", len(audit.classes))

    def sizes(self, estimand: str) -> Sizes:
        """The groups' estimated sizes, and what their error adds to the covariance of totals."""
        audit, groups, k = self.audit, self.audit.target.codes, len(self.audit.classes)
        if estimand == "sample":
            return audit.totals, Covariance.of_variances(np.zeros(self.estimates.size))
        scales = audit.totals.repeat(k)
        predicted = by_group(audit.predictions + audit.corrections[groups], groups, len(self.units))
        residuals = self._residuals @ sparse.diags_array(scales)
        of_totals = audit.covariance(predicted, residuals, estimand, k)
        return audit.totals, of_totals - self._of_both_phases().scaled(scales)

    def _residual_df(self) -> Floats:
        """Satterthwaite's, for the noise in the squared residuals that the share does not explain.

        Where errors are few the score test allows for that already, hence the floor.
        """
        _, square, slope, ratio = self._moments
        noise = np.maximum((ratio**2 - slope**2) * square, 1e-12)
        return LEAST_DF + 2 * self.units[:, None] * square**2 / noise

    def _df(self, estimand: str) -> Floats:
        audit, target = self.audit, self.audit.target
        df = np.full(target.n_groups, np.inf)
        if audit.draw.clusters is not None:
            own = np.minimum(self.units - 1, audit.draw_design.degrees_of_freedom)
            df = np.where(audit.unlabelled_totals > 0, own, np.inf)
        df[self.unlabelled] = (self.units > 0).sum() - 1
        design = audit.table_design
        if estimand == "population" and design.is_complex:
            df = np.minimum(df, [design.take(rows).degrees_of_freedom for rows in target.members])
        return df

    def uncertainty(self, estimand: str) -> Uncertainty:
        audit, (count, k) = self.audit, self.estimates.shape
        few = self._of_few_labels()
        covariance = of_labels = self.of_draw + few
        table_steps = np.zeros(count)
        sources = ["the draw of the rows that have labels"]
        if estimand == "population":
            covariance = self._of_both_phases() + few
            table_steps = 1 / audit.target.design.effective_sizes(audit.target.codes, count)
            # A group with too few labels has no residuals to show its own rows' sampling.
            covariance += self._of_few_labels().scaled(
                self._few_table_scales(table_steps).repeat(k)
            )
            sources.append("the sampling of the table's rows")
        variances = np.maximum(covariance.diagonal(), of_labels.diagonal())
        variances += self._overlooked.ravel()
        steps = self._expected[1] * self._clustering
        moments = self._moments.copy()
        if self.unlabelled.any():  # Wilson's, with the variance that was found for them
            own, shares = self.unlabelled, self.estimates[self.unlabelled]
            steps[:, own] = np.minimum(self._unmeasured[own, None], 1)
            moments[:, own] = [
                0 * shares,
                shares * (1 - shares),
                1 - 2 * shares,
                abs(1 - 2 * shares),
            ]
        own_df = np.where(self.units[:, None] > 1, self._residual_df(), np.inf)
        intervals = AuditIntervals(
            self.estimates.ravel(),
            variances,
            moments.reshape(4, -1),
            steps.reshape(2, -1),
            table_steps.repeat(k),
            np.minimum(self._df(estimand)[:, None], own_df).ravel(),
            self._possible_ends.reshape(2, -1),
        )
        rest = covariance - of_labels
        return Uncertainty(
            covariance, of_labels.diagonal(), intervals, tuple(sources), target_covariance=rest
        )

    def _few_table_scales(self, table_steps: Floats) -> Floats:
        return np.sqrt(table_steps / np.maximum(self._unmeasured, TINY)) * (self._unmeasured > 0)
