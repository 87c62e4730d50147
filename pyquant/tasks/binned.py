"""Regress and sum after discretising the outcome."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from pyquant._typing import Floats, Ints
from pyquant.data.checks import check_choice, check_count, check_number
from pyquant.data.parameters import with_options
from pyquant.design.samples import indicator_rows
from pyquant.limits import MAX_BINS
from pyquant.tasks.regression import RS

BIN_RULES: dict[str, Any] = {"sqrt": np.sqrt, "log": lambda m: np.log2(m + 1)}


@with_options
class BinnedRS(RS):
    """Regress and sum after discretisation (Bella et al. 2014).

    The training outcomes are cut into bins, and each prediction is replaced by the mean outcome of
    the bin that it falls in. The outer bins are open, and an empty bin joins the one below.

    Parameters
    ----------
    binning : "frequency", "width" or "kmeans"
        Bins of equal weight, of equal width, or around the centres of k-means.
    bins : "log", "sqrt" or int
        For m training rows, log₂(m + 1) or √m rounded up, or a number.

    Attributes
    ----------
    edges_ : array of shape (bins - 1,)
        The lowest value of each bin but the first.

    References
    ----------
    Bella, Ferri, Hernández-Orallo and Ramírez-Quintana (2014). Aggregative quantification for
    regression. Data Mining and Knowledge Discovery 28(2).
    """

    _: KW_ONLY
    binning: str = "frequency"
    bins: str | int = "log"

    def check_options(self) -> None:
        super().check_options()
        check_choice("binning", self.binning, ("frequency", "width", "kmeans"))
        if isinstance(self.bins, str):
            check_choice("bins", self.bins, BIN_RULES)
        else:
            check_count("bins", self.bins, 2, MAX_BINS)

    def learn(self) -> None:
        y, weights = self._y, self._weights[0]
        count = BIN_RULES[self.bins](len(y)) if isinstance(self.bins, str) else self.bins
        count, distinct = int(np.ceil(count)), np.unique(y)
        steps = np.arange(1, count) / count
        if self.binning == "width":
            edges = y.min() + steps * np.ptp(y)
        elif self.binning == "frequency":
            # Halfway to the next outcome, so that tied outcomes lie inside their bin.
            last = np.quantile(y, steps - 1e-12, weights=weights, method="inverted_cdf")
            above = np.searchsorted(distinct, last, side="right").clip(max=len(distinct) - 1)
            edges = (distinct[above - 1] + distinct[above]) / 2
        else:
            search = KMeans(min(count, len(distinct)), n_init=3, random_state=self.seed_)
            centres = np.sort(search.fit(y[:, None], sample_weight=weights).cluster_centers_[:, 0])
            edges = (centres[:-1] + centres[1:]) / 2
        occupied = np.unique(np.searchsorted(edges, y, side="right"))
        self.edges_ = edges[occupied[1:] - 1]
        self._members = indicator_rows(self._bins_of(y), len(occupied))

    def _bins_of(self, values: Floats) -> Ints:
        return np.searchsorted(self.edges_, values, side="right")

    def _bin_means(self, values: Floats, weights: Floats) -> Floats:
        return ((weights * values) @ self._members) / (weights @ self._members)

    def _prototypes(self, held_out: Floats, weights: Floats) -> Floats:
        return self._bin_means(self._y, weights)

    def _correct(self, predictions: Floats, held_out: Floats, weights: Floats) -> Floats:
        prototypes = self._prototypes(held_out, weights)
        return np.take_along_axis(prototypes, self._bins_of(predictions), axis=1)


@with_options
class LARS(BinnedRS):
    """Locally adjusted regress and sum (Bella et al. 2014).

    As `BinnedRS`, but bin j's value is m_j + α × QE_j, where m_j is the mean of its outcomes and
    QE_j is the mean held-out residual of the rows with those outcomes. That undoes part of a
    regressor's pull toward the mean, which helps if the target was selected by its outcome and
    harms if P(y|x) is unchanged. It is for the mean: the distribution comes out too wide.

    Parameters
    ----------
    alpha : float
        α, the part of the adjustment that is made.

    References
    ----------
    Bella, Ferri, Hernández-Orallo and Ramírez-Quintana (2014). Aggregative quantification for
    regression. Data Mining and Knowledge Discovery 28(2).
    """

    _: KW_ONLY
    alpha: float = 1.0

    def check_options(self) -> None:
        super().check_options()
        check_number("alpha", self.alpha, 0, 100)

    def _jitter_note(self) -> str:
        return (
            f"{super()._jitter_note()} The local adjustment also widens the distribution, so outer "
            "quantiles lie too far out."
        )

    def _prototypes(self, held_out: Floats, weights: Floats) -> Floats:
        return self._bin_means(self._y + self.alpha * (self._y - held_out), weights)
