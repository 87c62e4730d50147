"""The difference estimator of a two-phase sample, and its covariance.

References
----------
Särndal, Swensson and Wretman (1992), *Model Assisted Survey Sampling*, chapter 9.
Angelopoulos, Duchi and Zrnic (2023), PPI++: efficient prediction-powered inference.
Egami, Hinck, Stewart and Wei (2023), Using imperfect surrogates for downstream inference.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.audit.draw import Draw
from pyquant.data.labels import one_hot
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.lazy import weighted_sums
from pyquant.design.target import Target


@dataclass(frozen=True, eq=False)
class Audit:
    """A table with a prediction for every row, and the true class of a drawn few.

    Attributes
    ----------
    classes : (classes,)
    target : Target
        The table's own design, and its groups.
    draw : Draw
        Which rows have a label, and how they came by it.
    codes : (labels,)
        The true classes of `draw.rows`.
    predictions : (rows, classes)
        Probabilities, none of which was learnt from its own row's label.
    predicted : dict of (labels,)
        Each model's own class for the labelled rows, or −1.
    counts : (groups, models, classes)
        The share of the rows that each model puts in each class.
    """

    classes: Array
    target: Target
    draw: Draw
    codes: Ints
    predictions: Floats
    predicted: dict[str, Ints]
    counts: Floats
    notes: tuple[str, ...] = ()

    @cached_property
    def residuals(self) -> Floats:
        """Class indicators less predictions, of shape (labels, classes)."""
        return one_hot(self.codes, len(self.classes)) - self.predictions[self.draw.rows]

    @cached_property
    def label_groups(self) -> Ints:
        return self.target.codes[self.draw.rows]

    @cached_property
    def label_weights(self) -> Floats:
        return self.target.design.weights[self.draw.rows]

    @cached_property
    def totals(self) -> Floats:
        """The weight of each group."""
        return np.bincount(self.target.codes, self.target.design.weights).astype(float)

    @cached_property
    def unlabelled_weights(self) -> Floats:
        weights = self.target.design.weights.copy()
        weights[self.draw.rows] = 0
        return weights

    @cached_property
    def unlabelled_totals(self) -> Floats:
        return np.bincount(self.target.codes, self.unlabelled_weights).astype(float)

    def label_sums(self, values: Floats, weights: Floats) -> Floats:
        """Over each group's labelled rows."""
        return weighted_sums(values, self.label_groups, weights, self.target.n_groups)

    @cached_property
    def odds_scales(self) -> Floats:
        """Make each group's labels stand for just its rows without one. NaN if none can."""
        odds = self.draw.odds[self.draw.rows, None]
        stood_for, rest = self.label_sums(odds, self.label_weights)[:, 0], self.unlabelled_totals
        return np.divide(rest, stood_for, out=np.where(rest > 0, np.nan, 0), where=stood_for > 0)

    @cached_property
    def expansions(self) -> Floats:
        """How many rows each labelled row stands for, itself included: about 1/chance."""
        scales = np.nan_to_num(self.odds_scales)[self.label_groups]
        return 1 + self.draw.odds[self.draw.rows] * scales

    def corrected(self) -> Floats:
        """Each row's prediction plus its weighted residual, of shape (rows, classes).

        Any weighted total of these is nearly unbiased for that of the true class indicators.
        """
        values = self.predictions.copy()
        values[self.draw.rows] += self.expansions[:, None] * self.residuals
        return values

    @cached_property
    def shares(self) -> Floats:
        """The mean of `corrected()` in each group. Rows sum to 1, but can have negative entries."""
        target = self.target
        sums = weighted_sums(self.predictions, target.codes, target.design.weights, target.n_groups)
        sums += self.label_sums(self.residuals, self.label_weights * self.expansions)
        return sums / self.totals[:, None]

    @cached_property
    def corrections(self) -> Floats:
        """The mean residual that each group's rows without a label are given."""
        sums = self.label_sums(self.residuals, self.label_weights * (self.expansions - 1))
        return sums / np.maximum(self.unlabelled_totals, 1e-300)[:, None]

    def without_model(self) -> Self:
        """The labels alone, weighted by their chances."""
        k = len(self.classes)
        return replace(self, predictions=np.broadcast_to(np.zeros(k), self.predictions.shape))

    @cached_property
    def draw_design(self) -> Design:
        """Of the labelled rows. Its weights hold the correction for a finite population."""
        return self.draw.design(
            self.label_weights * np.sqrt(self.expansions * (self.expansions - 1))
        )

    @cached_property
    def table_design(self) -> Design:
        """Where whole clusters were labelled, rows are not taken to be independent otherwise."""
        design = self.target.design
        if self.draw.clusters is None or design.is_complex or design.fractions is not None:
            return design
        return replace(design, clusters=self.draw.clusters)

    def df(self, estimand: str) -> float:
        """Degrees of freedom for `covariance`."""
        df = self.draw_design.degrees_of_freedom if self.unlabelled_totals.any() else np.inf
        return df if estimand == "sample" else min(df, self.table_design.degrees_of_freedom)

    def covariance(
        self, predicted: Matrix, residuals: Matrix, estimand: str, block: int | None = None
    ) -> Covariance:
        """Of Σ weight × predicted over all rows + Σ weight × expansion × residual over the labels.

        Parameters
        ----------
        predicted : (rows, quantities), dense or CSR
            Each row's influence on the quantities, if its prediction were its class.
        residuals : (labels, quantities), dense or CSR
            What each labelled row's true class adds to that.
        estimand : "sample" or "population"
            Whether only the draw of the labels varies, or the table too.
        block : int
            As in `Design.covariance`.

        Returns
        -------
        Covariance
        """
        of_draw = self.draw_design.covariance(residuals, block)
        if estimand == "sample":
            return of_draw
        rows, design, n = self.draw.rows, self.table_design, len(self.predictions)
        placing = sparse.csr_array((self.expansions, (rows, np.arange(len(rows)))), (n, len(rows)))
        whole = design.covariance(predicted + placing @ residuals, block)
        # That counts the draw as if it were independent between the table's sampling units. The
        # variance of the draw as it was takes the place of that part.
        own = counted = self.draw_design
        if design.strata is None:  # or they may be the draw's strata, and are allowed for already
            counted = replace(counted, strata=None)
        if design.fractions is not None:
            counted = replace(counted, weights=own.weights * np.sqrt(1 - design.fractions[rows]))
        if own.clusters is not None:
            within = rows if design.clusters is None else design.clusters[rows]
            counted = replace(counted, clusters=pd.factorize(own.clusters * n + within)[0])
        return whole + of_draw - counted.covariance(residuals, block)
