"""The classes' probabilities given the evidence, cross-fitted on the labelled rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix
from pyquant.audit.draw import Draw
from pyquant.audit.evidence import Evidence
from pyquant.audit.vote_logit import VoteLogit
from pyquant.data.checks import generator
from pyquant.data.labels import one_hot
from pyquant.design.lazy import weighted_sums
from pyquant.design.target import Target

TINY = 1e-100
FOLDS = 10
MANY_LABELS = 500  # from which half as many folds learn as well
FEWEST_UNITS = 4  # rows or clusters; from fewer, nothing is learnt
SPREADS = (0.4, 1.2, 3.6, 10.0)  # of the coefficients for one class, tried in turn
LEAST_GAIN = 0.005  # in held-out squared error, and a standard error, for a wider spread
DOUBT = 1.5  # standard errors by which a slope must differ from 1, to be moved at all
GROUP_UNITS = 40  # rows or clusters with labels, from which a group can have its own slope


@dataclass(frozen=True, eq=False)
class Learner:
    """A multinomial logit in which each model's vote has one weight, whatever the class.

    Coefficients for single classes, such as what one answer says about another class, are shrunk
    as far as held-out rows advise. If those show that its probabilities vary too much, they are
    moved towards their mean in the row's stratum, keeping the part `trust`. Groups in which the
    models plainly do better or worse than in others then stretch them about their own mean.

    Attributes
    ----------
    means : (strata, classes)
    stretches : (groups + 1,)
        The last is 0, for a group that was not seen.
    centres : (groups + 1, classes)
    """

    coefficients: list[Floats]
    intercepts: Floats
    trust: float
    means: Floats
    stretches: Floats | None = None
    centres: Floats | None = None

    def __call__(self, terms: list[Matrix], strata: Ints | None, groups: Ints) -> Floats:
        """For rows without a label."""
        return self._tuned(self.probabilities(terms, len(groups)), strata, groups)

    def _tuned(self, found: Floats, strata: Ints | None, groups: Ints) -> Floats:
        if self.trust < 1:
            found = self.trust * found
            found += ((1 - self.trust) * self.means)[0 if strata is None else strata]
        if self.stretches is not None and self.centres is not None:
            found = (found + self.stretches[groups, None] * (found - self.centres[groups])).clip(0)
            found /= found.sum(axis=1, keepdims=True)
        return np.ascontiguousarray(found)

    def probabilities(self, terms: list[Matrix], n_rows: int) -> Floats:
        return _probabilities(terms, self.coefficients, self.intercepts, n_rows)

    @classmethod
    def fit(
        cls,
        evidence: Evidence,
        terms: list[Matrix],
        codes: Ints,
        n_classes: int,
        draw: Draw,
        target: Target,
        seed: int,
    ) -> tuple[Self, Floats]:
        """Also returns each labelled row's probabilities, by a fit that did not see its label.

        `terms` and `codes` are those of the labelled rows.
        """
        n, truth, counts = len(codes), one_hot(codes, n_classes), draw.counts[draw.rows]
        odds, weights = draw.odds[draw.rows], target.design.weights[draw.rows]
        # A row's part in the variance. The fit takes a steadier weight.
        stakes = (weights / counts) ** 2 * (1 + odds) * (odds + 1e-9)
        sizes = counts * np.sqrt(weights / counts * (1 + odds))
        sizes *= sizes.sum() / (sizes**2 / counts).sum()
        stakes, strata = stakes * counts, draw.label_strata
        n_strata = 1 if draw.strata is None else int(draw.strata.max()) + 1

        def means(values: Floats, cells: Ints, count: int) -> Floats:
            totals = np.bincount(cells, stakes, count)[:, None]
            sums = weighted_sums(values, cells, stakes, count)
            return np.where(totals > 0, sums / np.maximum(totals, 1e-300), 1 / n_classes)

        def centred(values: Floats, cells: Ints = strata) -> Floats:
            return (values - means(values, cells, cells.max() + 1)[cells]) * np.sqrt(stakes)[
                :, None
            ]

        units = draw.size if draw.clusters is None else draw.units.max() + 1
        if not terms or units < FEWEST_UNITS:
            plain = means((draw.size * truth + 1 / n_classes) / (draw.size + 1), strata, n_strata)
            nothing = [np.zeros((own.shape[1], n_classes)) for own in terms]
            return cls(nothing, np.zeros(n_classes), 0.0, plain), plain[strata]
        X = sparse.hstack([sparse.csr_array(own) for own in terms], format="csr")
        contents = X @ generator(0).random(X.shape[1])
        folds = _folds(contents, codes, stakes / counts, draw, seed)
        patterns = np.unique(contents, return_inverse=True)[1]
        logit = VoteLogit(X, patterns, truth, evidence, sizes, folds)
        slopes, intercepts, held_out = logit.solve(SPREADS[0])
        for spread in SPREADS[1:]:
            fit = logit.solve(spread)
            errors = [(centred(truth - own) ** 2).sum(axis=1) for own in (held_out, fit[2])]
            gains = errors[0] - errors[1]
            noise = np.sqrt(max(_squares(gains, draw).sum(), 0))
            if gains.sum() <= max(LEAST_GAIN * errors[0].sum(), noise):
                break
            slopes, intercepts, held_out = fit
        coefficients = np.split(slopes, np.cumsum([own.shape[1] for own in terms])[:-1])
        fitted = _probabilities(terms, coefficients, intercepts, n)
        trust = 0.0
        if (centred(fitted) ** 2).sum() > 1e-12 * stakes.sum():  # or the strata say it all
            trust = _trust(centred(held_out), centred(truth), draw)
        learner = cls(coefficients, intercepts, trust, means(fitted, strata, n_strata))
        groups = target.codes[draw.rows]
        if trust > 0 and target.n_groups > 1:
            tuned = learner._tuned(held_out, strata, groups)
            cells = np.unique(groups * n_strata + strata, return_inverse=True)[1]
            stretches = _stretches(centred(tuned, cells), centred(truth, cells), groups, draw)
            if stretches.any():
                count = target.n_groups + 1
                stretches = np.pad(stretches, (0, count - len(stretches)))
                learner = replace(learner, stretches=stretches, centres=means(tuned, groups, count))
        return learner, learner._tuned(held_out, strata, groups)


def _squares(values: Floats, draw: Draw) -> Floats:
    """Each labelled row's part in the variance of the sum of `values`."""
    if draw.clusters is None:
        return values**2 / draw.counts[draw.rows]
    return values * np.bincount(draw.units, values)[draw.units]


def _slopes(moves: Floats, truth: Floats, groups: Ints, draw: Draw) -> tuple[Floats, Floats]:
    """In each group: the slope of the labels on the predictions, less 1, and its variance."""
    products = (moves * (truth - moves)).sum(axis=1)
    squares = (moves**2).sum(axis=1)
    totals = np.bincount(groups, squares) + TINY
    gaps = np.bincount(groups, products) / totals
    influence = (products - gaps[groups] * squares) / totals[groups]
    return gaps, np.bincount(groups, _squares(influence, draw)).clip(TINY)


def _trust(moves: Floats, truth: Floats, draw: Draw) -> float:
    """PPI++'s weight for all classes at once, shrunk toward 1 by James and Stein's rule."""
    (gap,), (noise,) = _slopes(moves, truth, np.zeros_like(draw.rows), draw)
    return float(np.clip(1 + gap * max(1 - DOUBT**2 * noise / (gap**2 + TINY), 0), 0, 1))


def _stretches(moves: Floats, truth: Floats, groups: Ints, draw: Draw) -> Floats:
    """Each group's slope less 1, shrunk by empirical Bayes: all 0 unless the groups differ."""
    gaps, noise = _slopes(moves, truth, groups, draw)
    units = np.bincount(groups, draw.counts[draw.rows])
    if draw.clusters is not None:
        units = np.bincount(np.unique(draw.units * len(units) + groups) % len(units))
    used = units >= GROUP_UNITS
    used &= np.bincount(groups, (moves**2).sum(axis=1)) > 1e-6 * (moves**2).sum()
    if used.sum() < 2:
        return np.zeros(len(gaps))
    between = max(gaps[used].var(ddof=1) - noise[used].mean(), 0)
    return (used * gaps * between / (between + noise)).clip(-1, 2)


def _probabilities(
    terms: list[Matrix], coefficients: list[Floats], intercepts: Floats, n_rows: int
) -> Floats:
    logits = np.repeat(
        intercepts[:, None], n_rows, axis=1
    )  # long rows are quicker with few classes
    for own, slopes in zip(terms, coefficients, strict=True):
        logits += (own @ slopes).T if sparse.issparse(own) else slopes.T.dot(own.T)
    np.exp(logits.clip(-300, 300, out=logits), out=logits)
    logits /= logits.sum(axis=0)
    return logits.T


def _folds(contents: Floats, codes: Ints, stakes: Floats, draw: Draw, seed: int) -> Floats:
    """The part of each row that each fold holds out, of shape (rows, folds).

    Rows that are alike are dealt out together, so neither their order has a say, nor whether they
    are written out or counted.
    """
    rng, counts = generator(seed), draw.counts[draw.rows]
    keys = np.column_stack([contents, codes, np.log(stakes / stakes.max())]).round(7)
    kinds = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    if draw.clusters is not None:
        ranks = np.bincount(draw.units, counts * np.sqrt(kinds + 1)).argsort().argsort()
        places = rng.permutation(len(ranks))[ranks[draw.units]] % FOLDS
        return one_hot(places, int(places.max()) + 1)
    sizes = np.bincount(kinds, counts).astype(np.int64)
    if sizes.sum() >= 10**9:  # NumPy's limit; no one label has any say among so many
        return np.full((len(codes), FOLDS), 1 / FOLDS)
    left, dealt = sizes.copy(), []
    for to_come in range(min(FOLDS // (1 + (draw.size >= MANY_LABELS)), sizes.sum()), 0, -1):
        dealt.append(rng.multivariate_hypergeometric(left, left.sum() // to_come))
        left -= dealt[-1]
    return (np.array(dealt) / sizes).T[kinds]
