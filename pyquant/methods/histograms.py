"""Matching distributions of scores or of features."""

from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from scipy import sparse

from pyquant._ext.affinity import median_hellinger_share
from pyquant._typing import Floats, Matrix
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Traits
from pyquant.matching import simplex
from pyquant.matching.losses import Hellinger, PPArea, SquaredHellinger
from pyquant.matching.objective import Loss
from pyquant.matching.representations import Histogram, Representation, ScoreRanks
from pyquant.matching.solver import Solver
from pyquant.methods.base import ClassifierQuantifier
from pyquant.methods.matching import MatchingQuantifier, as_loss
from pyquant.scores.identification import discriminant_scores

SWEPT_BINS = tuple(range(10, 111, 10))
RESAMPLED = ("bootstrap", "refit")


class HistogramMatching(MatchingQuantifier):
    """With several bin counts, the estimate is the median over them, rescaled to sum to 1."""

    representation_: Histogram

    def learn(self, validation: Labelled) -> None:
        super().learn(validation)
        # cvxpy, which takes over where a kernel stalls, compiles a problem of one size.
        loss, known = self._solver.loss, self.share_constraints()
        self._solvers = [Solver(loss, known) for _ in self.representation_.bin_counts_]

    def evidence(self, validation: Labelled) -> Matrix:
        if self.representation_.on == "scores" or len(self.representation_.bin_counts_) == 1:
            return super().evidence(validation)
        # The cells between all the cuts hold too few rows to show what the features can tell.
        coarse = Histogram(min(self.representation_.bin_counts_), on="features").fit(validation)
        return discriminant_scores(validation, coarse.transform(validation.X))

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        histogram = self.representation_
        one_score = len(self.classes_) == 2 and histogram.on == "scores"
        hellinger = type(self._solver.loss) in (Hellinger, SquaredHellinger)
        one_cell_each = sparse.issparse(rows)  # chunks arrive as dense means
        if one_score and hellinger and one_cell_each and not histogram.cumulative:
            return self._search_line(rows, samples, training)
        return self._solve_each_count(rows, samples, training)

    def _search_line(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        histogram = self.representation_
        second = median_hellinger_share(
            rows.indices.astype(np.int32, copy=False),
            samples,
            np.ascontiguousarray(self._bases(training)),
            histogram.edges_,
            np.concatenate(histogram.first_cells_),
            histogram.n_cells_,
            samples.threads(samples.entries + 10 * len(samples) * self.basis_.shape[1]),
        )
        return np.column_stack([1 - second, second])

    def _solve_each_count(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        problems, counts = self._problems(rows, samples, training), self.representation_.bin_counts_
        blocks, estimates = problems.n_blocks // len(counts), []
        for solver, first in zip(self._solvers, range(0, problems.n_blocks, blocks), strict=True):
            edges = problems.edges[first : first + blocks + 1]
            own = slice(edges[0], edges[-1])
            part = replace(
                problems,
                bases=problems.bases[..., own],
                observed=problems.observed[:, own],
                edges=edges - edges[0],
            )
            estimates.append(solver.solve(part))
        return estimates[0] if len(counts) == 1 else simplex.clip(np.median(estimates, axis=0))


@with_options
class HDy(HistogramMatching, ClassifierQuantifier):
    """Least Hellinger distance between histograms of posteriors (González-Castro et al. 2013).

    The search finds the minimiser itself, not the nearest point of a grid. With more than two
    classes, the distances of the posteriors' histograms are averaged. That mean is not convex, so
    in nearly empty histograms the minimum found can be a local one.

    Parameters
    ----------
    bins : int or sequence of int
        Equal-width bins on [0, 1]. By default, the median over 10, 20, ..., 110 bins.

    References
    ----------
    González-Castro, Alaiz-Rodríguez and Alegre (2013). Class distribution estimation based on the
    Hellinger distance. Information Sciences 218.
    """

    traits = Traits("matching", "probability")

    _: KW_ONLY
    bins: Any = SWEPT_BINS

    def _representation(self) -> Representation:
        return Histogram(self.bins)

    def _loss(self) -> Loss:
        return Hellinger()


@with_options
class HDx(HistogramMatching):
    """Least mean Hellinger distance between histograms of the features, with no classifier.

    Each feature is binned over its training range, with open-ended outer bins and a bin for
    missing values.

    Parameters
    ----------
    bins : int or sequence of int
        By default, the median over 10, 20, ..., 110 bins.

    References
    ----------
    González-Castro, Alaiz-Rodríguez and Alegre (2013). Class distribution estimation based on the
    Hellinger distance. Information Sciences 218.
    """

    traits = Traits("matching", "raw-features")

    _: KW_ONLY
    bins: Any = SWEPT_BINS

    def _representation(self) -> Representation:
        return Histogram(self.bins, on="features")

    def _loss(self) -> Loss:
        return Hellinger()


@with_options
class DMy(HistogramMatching, ClassifierQuantifier):
    """Distribution matching on posteriors: the least mean divergence of their histograms.

    Parameters
    ----------
    bins : int or sequence of int
        Equal-width bins on [0, 1] for each posterior; several counts give the median estimate.
    divergence : str or Loss
        "hellinger", "squared-hellinger", "topsoe", "probsymm", "l1" or "l2".
    cumulative : bool
        Compare cumulative histograms.

    References
    ----------
    Firat (2016). Unified framework for quantification. arXiv:1606.00868.
    """

    traits = Traits("matching", "probability")

    _: KW_ONLY
    bins: Any = 8
    divergence: Loss | str = "hellinger"
    cumulative: bool = False

    def _representation(self) -> Representation:
        return Histogram(self.bins, cumulative=self.cumulative)

    def _loss(self) -> Loss:
        return as_loss("divergence", self.divergence)


@with_options
class DyS(HistogramMatching, ClassifierQuantifier):
    """The share of two classes whose mixture of score histograms is nearest the target's.

    Maletzke et al. 2019: `HDy` with a choice of divergence. The search finds the minimiser itself.

    Parameters
    ----------
    bins : int or sequence of int
        Equal-width bins on [0, 1]. Several counts, such as `range(2, 21, 2)`, give the median
        estimate.
    divergence : str or Loss
        "hellinger", "topsoe", "l1", "l2" or "probsymm" (probabilistic symmetric).

    References
    ----------
    Maletzke, dos Reis, Cherman and Batista (2019). DyS: a framework for mixture models in
    quantification. AAAI Conference on Artificial Intelligence.
    """

    traits = Traits("matching", "probability", multiclass=False)

    _: KW_ONLY
    bins: Any = 8
    divergence: Loss | str = "hellinger"

    def _representation(self) -> Representation:
        return Histogram(self.bins)

    def _loss(self) -> Loss:
        return as_loss("divergence", self.divergence)


@with_options
class DMx(HistogramMatching):
    """Distribution matching on the features, binned as in `HDx`.

    Parameters
    ----------
    bins : int or sequence of int
        Equal-width bins for each feature; several counts give the median estimate.
    divergence : str or Loss
        "hellinger", "squared-hellinger", "topsoe", "probsymm", "l1" or "l2".
    cumulative : bool
        Compare cumulative histograms.

    References
    ----------
    Firat (2016). Unified framework for quantification. arXiv:1606.00868.
    """

    traits = Traits("matching", "raw-features")

    _: KW_ONLY
    bins: Any = 8
    divergence: Loss | str = "hellinger"
    cumulative: bool = False

    def _representation(self) -> Representation:
        return Histogram(self.bins, on="features", cumulative=self.cumulative)

    def _loss(self) -> Loss:
        return as_loss("divergence", self.divergence)


class MixtureModel(MatchingQuantifier, ClassifierQuantifier):
    """Forman's (2005) mixture model, for two classes.

    Minimises the area between the diagonal and the P-P curve of the target's scores against a
    mixture of the two classes' held-out scores. The empirical distributions are used exactly,
    without bins. Forman used `cv=50`.

    References
    ----------
    Forman (2005). Counting positives accurately despite inaccurate classification. European
    Conference on Machine Learning.
    """

    traits = Traits("matching", "decision", multiclass=False, cov_types=RESAMPLED)

    def _representation(self) -> Representation:
        return ScoreRanks()

    def _loss(self) -> Loss:
        return PPArea()
