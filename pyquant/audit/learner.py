"""The classes' probabilities given the evidence, cross-fitted on the labelled rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, sparse

from pyquant._typing import Floats, Ints, Matrix
from pyquant.audit.draw import Draw
from pyquant.audit.evidence import Evidence
from pyquant.data.checks import generator
from pyquant.data.labels import one_hot
from pyquant.design.lazy import weighted_sums

FOLDS = 10
MANY_LABELS = 500  # from which half as many folds learn as well
FEWEST_UNITS = 4  # rows or clusters; from fewer, nothing is learnt
SPREADS = (0.4, 1.2, 3.6, 10.0)  # of the coefficients for one class, tried in turn
LEAST_GAIN = 0.01  # in held-out squared error, for a wider spread to be taken
INTERCEPT, ALL_VOTES, EACH_VOTE = 1.5, 3.0, 0.7  # prior standard deviations
MOST_COEFFICIENTS = 400_000  # in a fold; past that, only the commonest terms get their own


@dataclass(frozen=True, eq=False)
class Learner:
    """A multinomial logit in which each model's vote has one weight, whatever the class.

    Coefficients for single classes, such as what one answer says about another class, are shrunk
    as far as held-out rows advise. Its probabilities are then moved towards their mean in the
    row's stratum, keeping the part `trust` that least squares on the held-out rows gives.
    """

    coefficients: list[Floats]
    intercepts: Floats
    trust: float
    means: Floats

    def __call__(self, terms: list[Matrix], strata: Ints | None, n_rows: int) -> Floats:
        """For rows without a label."""
        found = self.probabilities(terms, n_rows)
        found *= self.trust
        found += ((1 - self.trust) * self.means)[0 if strata is None else strata]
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
        weights: Floats,
        seed: int,
    ) -> tuple[Self, Floats]:
        """Also returns each labelled row's probabilities, by a fit that did not see its label.

        `terms`, `codes` and the table's `weights` are those of the labelled rows.
        """
        n, truth, counts = len(codes), one_hot(codes, n_classes), draw.counts[draw.rows]
        odds = draw.odds[draw.rows]
        # A row's part in the variance. The fit takes a steadier weight.
        stakes = (weights / counts) ** 2 * (1 + odds) * (odds + 1e-9)
        sizes = counts * np.sqrt(weights / counts * (1 + odds))
        sizes *= sizes.sum() / (sizes**2 / counts).sum()
        stakes, strata = stakes * counts, draw.label_strata
        n_strata = 1 if draw.strata is None else int(draw.strata.max()) + 1

        def stratum_means(values: Floats) -> Floats:
            totals = np.bincount(strata, stakes, n_strata)[:, None]
            sums = weighted_sums(values, strata, stakes, n_strata)
            return np.where(totals > 0, sums / np.maximum(totals, 1e-300), 1 / n_classes)

        def centred(values: Floats) -> Floats:
            return (values - stratum_means(values)[strata]) * np.sqrt(stakes)[:, None]

        units = draw.size if draw.clusters is None else draw.units.max() + 1
        if not terms or units < FEWEST_UNITS:
            means = stratum_means((draw.size * truth + 1 / n_classes) / (draw.size + 1))
            nothing = [np.zeros((own.shape[1], n_classes)) for own in terms]
            return cls(nothing, np.zeros(n_classes), 0.0, means), means[strata]
        X = sparse.hstack([sparse.csr_array(own) for own in terms], format="csr")
        logit = _Logit(X, truth, evidence, sizes, _folds(X, codes, stakes / counts, draw, seed))
        least = np.inf
        for spread in SPREADS:
            fit = logit.solve(spread)
            error = (centred(truth - fit[2]) ** 2).sum()
            if error >= (1 - LEAST_GAIN) * least:
                break
            least, (slopes, intercepts, held_out) = error, fit
        coefficients = np.split(slopes, np.cumsum([own.shape[1] for own in terms])[:-1])
        fitted = _probabilities(terms, coefficients, intercepts, n)
        moves, trust = centred(held_out), 0.0
        if (centred(fitted) ** 2).sum() > 1e-12 * stakes.sum():  # or the strata say it all
            trust = float(np.clip((moves * centred(truth)).sum() / (moves**2).sum(), 0, 1))
        learner = cls(coefficients, intercepts, trust, stratum_means(fitted))
        return learner, trust * held_out + (1 - trust) * learner.means[strata]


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


def _folds(X: Matrix, codes: Ints, stakes: Floats, draw: Draw, seed: int) -> Floats:
    """The part of each row that each fold holds out, of shape (rows, folds).

    Rows that are alike are dealt out together, so neither their order has a say, nor whether they
    are written out or counted.
    """
    rng, counts = generator(seed), draw.counts[draw.rows]
    contents = X @ generator(0).random(X.shape[1])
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


class _Logit:
    """The posterior modes of all folds, found at once. Each solution starts from the last."""

    def __init__(
        self, X: Matrix, truth: Floats, evidence: Evidence, sizes: Floats, held_out: Floats
    ) -> None:
        self.k, self.n_folds = truth.shape[1], held_out.shape[1]
        self.truth, self.held_out = truth[:, :, None], held_out
        self.weights = (sizes[:, None] * (1 - held_out))[:, None, :]
        prior = np.hstack([source.prior for source in evidence.sources])
        uses = np.bincount(X.indices[X.data != 0], minlength=X.shape[1]) * prior.any(axis=0)
        self.own = np.argsort(-uses, kind="stable")[
            : min((uses > 0).sum(), MOST_COEFFICIENTS // self.k)
        ]
        self.prior, self.n_terms = prior[:, self.own], X.shape[1]
        self.votes, self.vote_prior = _shared_votes(evidence, self.k)
        tallies = [(X @ vote).toarray() for vote in self.votes]
        self.tallies = np.reshape(tallies, (len(tallies), truth.size)).T
        self.X = sparse.hstack([X[:, self.own], np.ones((len(truth), 1))], format="csr")
        # Rough curvatures of the likelihood, by which the search is scaled.
        shares = (sizes @ truth + 1) / (sizes.sum() + self.k)
        self.curvatures = np.concatenate(
            [
                np.outer((self.X * self.X).T @ sizes, shares * (1 - shares) / 2).ravel(),
                [0.2 * sizes @ own.var(axis=1) * self.k for own in tallies],
            ]
        )
        if self.X.nnz > 0.05 * np.prod(self.X.shape):
            self.X = self.X.toarray()
        self.transposed = self.X.T
        self.solution = np.zeros((len(self.curvatures), self.n_folds))

    def _logits(self, parameters: Floats) -> Floats:
        split = len(parameters) - len(self.votes)
        logits = self.X @ parameters[:split].reshape(self.X.shape[1], -1)
        logits = logits.reshape(-1, self.k, self.n_folds)
        logits += (self.tallies @ parameters[split:]).reshape(logits.shape)
        return logits - logits.max(axis=1, keepdims=True)

    def solve(self, spread: float) -> tuple[Floats, Floats, Floats]:
        """The folds' mean coefficients and intercepts, and the held-out probabilities."""
        spreads = np.append(np.hypot(self.prior[0], spread * self.prior[1]), INTERCEPT)
        precisions = np.append(spreads.repeat(self.k), self.vote_prior)[:, None] ** -2.0
        scales = (precisions + self.curvatures[:, None]) ** -0.5
        observed = self.weights * self.truth

        def objective(scaled: Floats) -> tuple[float, Floats]:
            parameters = scales * scaled.reshape(self.solution.shape)
            logits = self._logits(parameters)
            odds = np.exp(logits)
            totals = odds.sum(axis=1, keepdims=True)
            errors = odds * (self.weights / totals) - observed
            own = self.transposed @ errors.reshape(len(errors), -1)
            shared = self.tallies.T @ errors.reshape(-1, self.n_folds)
            pull = precisions * parameters
            loss = np.vdot(self.weights, np.log(totals)) - np.vdot(observed, logits)
            gradient = np.vstack([own.reshape(-1, self.n_folds), shared]) + pull
            return loss + np.vdot(pull, parameters) / 2, (scales * gradient).ravel()

        # The estimate is unbiased wherever the search stops.
        options = {"maxiter": 100, "maxcor": 4, "gtol": 0.02}
        start = (self.solution / scales).ravel()
        found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        self.solution = scales * found.x.reshape(self.solution.shape)
        odds = np.exp(self._logits(self.solution))
        held_out = np.einsum("ikf,if->ik", odds / odds.sum(axis=1, keepdims=True), self.held_out)
        own, shared = np.split(self.solution.mean(axis=1), [self.X.shape[1] * self.k])
        own, slopes = own.reshape(-1, self.k), np.zeros((self.n_terms, self.k))
        slopes[self.own] = own[:-1]
        for weight, vote in zip(shared, self.votes, strict=True):
            slopes += weight * vote.toarray()
        return slopes, own[-1], held_out


def _shared_votes(evidence: Evidence, k: int) -> tuple[list[Matrix], Floats]:
    """Over all terms: each model's votes, then their mean, which is given the widest prior."""
    empty = [sparse.csr_array((source.prior.shape[1], k)) for source in evidence.sources]
    votes = [
        sparse.vstack([*empty[:at], vote, *empty[at + 1 :]], format="csr")
        for at, source in enumerate(evidence.sources)
        for vote in source.votes
    ]
    if not votes:
        return [], np.zeros(0)
    return [*votes, sum(votes) / len(votes)], np.append([EACH_VOTE] * len(votes), ALL_VOTES)
