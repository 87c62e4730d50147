"""A multinomial logit in which a model's vote has one weight, fitted in all folds at once."""

import numpy as np
from scipy import optimize, sparse

from pyquant._typing import Floats, Ints, Matrix
from pyquant.audit.evidence import Evidence
from pyquant.design.lazy import weighted_sums

# Prior standard deviations: of an intercept; of the weight of the mean vote, and of the answers'
# associations; and of how a model's weight, and its weight for one class, differ from the mean.
INTERCEPT, ALL_VOTES, ASSOCIATIONS, EACH_MODEL, EACH_CLASS = 1.5, 3.0, 1.0, 0.35, 0.5
MOST_COEFFICIENTS = 400_000  # in a fold; past that, only the commonest terms get their own


class VoteLogit:
    """Posterior modes. Each solution starts from the last.

    Parameters
    ----------
    X : (labels, terms)
    patterns : (labels,)
        Codes from 0, which are the same where the rows of `X` are.
    truth : (labels, classes)
    sizes : (labels,)
        Weights in the likelihood.
    held_out : (labels, folds)
        The part of each row that each fold leaves out.
    """

    def __init__(
        self,
        X: Matrix,
        patterns: Ints,
        truth: Floats,
        evidence: Evidence,
        sizes: Floats,
        held_out: Floats,
    ) -> None:
        self.k, self.n_folds, self.n_terms = truth.shape[1], held_out.shape[1], X.shape[1]
        self.patterns, self.held_out = patterns, held_out
        X = X[np.unique(patterns, return_index=True)[1]]
        kept = (truth[:, :, None] * (1 - held_out)[:, None, :]).reshape(len(truth), -1)
        self.observed = weighted_sums(kept, patterns, sizes, X.shape[0])
        self.observed = self.observed.reshape(-1, self.k, self.n_folds)
        self.weights = self.observed.sum(axis=1, keepdims=True)
        self.votes, self.vote_prior = _shared_votes(evidence, self.k)
        prior = np.hstack([source.prior for source in evidence.sources])
        uses = np.bincount(X.indices[X.data != 0], minlength=X.shape[1]) * prior.any(axis=0)
        most = min((uses > 0).sum(), MOST_COEFFICIENTS // self.k)
        self.own = np.argsort(-uses, kind="stable")[:most]
        self.prior = prior[:, self.own, None]
        self.voted = np.zeros((most, self.k))
        if self.votes and self.k > 2:
            self.voted = (self.votes[0][self.own].toarray() > 0) * 1.0
        tallies = [(X @ vote).toarray() for vote in self.votes]
        self.tallies = np.reshape(tallies, (len(tallies), X.shape[0] * self.k)).T
        self.X = sparse.hstack([X[:, self.own], np.ones((X.shape[0], 1))], format="csr")
        # Rough curvatures of the likelihood, by which the search is scaled.
        shares = (sizes @ truth + 1) / (sizes.sum() + self.k)
        sizes = np.bincount(patterns, sizes).astype(float)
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

    def _precisions(self, spread: float) -> Floats:
        own = self.prior[0] ** 2 + (spread * self.prior[1]) ** 2 + EACH_CLASS**2 * self.voted
        shared = self.vote_prior[0] ** 2 + (spread * self.vote_prior[1]) ** 2
        return 1 / np.concatenate([own.ravel(), [INTERCEPT**2] * self.k, shared])[:, None]

    def solve(self, spread: float) -> tuple[Floats, Floats, Floats]:
        """The folds' mean coefficients and intercepts, and the held-out probabilities."""
        precisions = self._precisions(spread)
        scales = (precisions + self.curvatures[:, None]) ** -0.5

        def objective(scaled: Floats) -> tuple[float, Floats]:
            parameters = scales * scaled.reshape(self.solution.shape)
            logits = self._logits(parameters)
            odds = np.exp(logits)
            totals = odds.sum(axis=1, keepdims=True)
            errors = odds * (self.weights / totals) - self.observed
            own = self.transposed @ errors.reshape(len(errors), -1)
            shared = self.tallies.T @ errors.reshape(-1, self.n_folds)
            pull = precisions * parameters
            loss = np.vdot(self.weights, np.log(totals)) - np.vdot(self.observed, logits)
            gradient = np.vstack([own.reshape(-1, self.n_folds), shared]) + pull
            return loss + np.vdot(pull, parameters) / 2, (scales * gradient).ravel()

        # The estimate is unbiased wherever the search stops.
        options = {"maxiter": 100, "maxcor": 4, "gtol": 0.02}
        start = (self.solution / scales).ravel()
        found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        self.solution = scales * found.x.reshape(self.solution.shape)
        odds = np.exp(self._logits(self.solution))
        odds /= odds.sum(axis=1, keepdims=True)
        held_out = np.einsum("ikf,if->ik", odds[self.patterns], self.held_out)
        own, shared = np.split(self.solution.mean(axis=1), [self.X.shape[1] * self.k])
        own, slopes = own.reshape(-1, self.k), np.zeros((self.n_terms, self.k))
        slopes[self.own] = own[:-1]
        for weight, vote in zip(shared, self.votes, strict=True):
            slopes += weight * vote.toarray()
        return slopes, own[-1], held_out


def _shared_votes(evidence: Evidence, k: int) -> tuple[list[Matrix], Floats]:
    """Over all terms: the mean vote, each model's, and the associations; with their priors.

    A prior standard deviation has a part that is fixed, and a part that the spread scales.
    """
    empty = [sparse.csr_array((source.prior.shape[1], k)) for source in evidence.sources]
    votes = [
        sparse.vstack([*empty[:at], vote, *empty[at + 1 :]], format="csr")
        for at, source in enumerate(evidence.sources)
        for vote in source.votes
    ]
    if not votes:
        return [], np.zeros((2, 0))
    shared = [(sum(votes) / len(votes), ALL_VOTES, 0.0)]
    shared += [(vote, EACH_MODEL, 0.5) for vote in votes if len(votes) > 1]
    if evidence.associations is not None:
        shared.append((sparse.csr_array(evidence.associations), ASSOCIATIONS, 0.0))
    return [own[0] for own in shared], np.array([own[1:] for own in shared]).T
