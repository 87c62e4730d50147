"""A recurrent network that reads a bag of rows and answers with its shares."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from pyquant._typing import Array, Floats, Matrix, Table
from pyquant.data.checks import check_count, check_number, generator, listing
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Moments, Traits
from pyquant.methods.base import ClassifierQuantifier, Quantifier
from pyquant.methods.counting import ACC, CC, PACC, PCC
from pyquant.methods.learners import adopted
from pyquant.methods.likelihood import EMQ
from pyquant.methods.quanet.embeddings import Embedder
from pyquant.methods.quanet.sequences import draw_bags, sorted_sequences
from pyquant.neural._backend import require_torch
from pyquant.scores.crossfit import hold_out
from pyquant.scores.scorers import OutputScorer, Scorer, is_precomputed

ADVISERS = (CC, ACC, PCC, PACC, EMQ)
STOPPING_FRACTION = 1 / 3  # of the held-out rows
MAX_SAMPLE_SIZE = 10_000


@dataclass(frozen=True, eq=False)
class QuaNetScorer:
    embedder: Embedder
    weights: tuple[tuple[str, Array], ...]
    validation_losses: Floats

    def __call__(self, X: Table) -> Floats:
        return self.embedder(X)


@with_options
class QuaNet(ClassifierQuantifier):
    """A network that learns to turn a bag's posteriors and embeddings into its shares (Esuli et
    al. 2018). It needs the extra `pyquant-stats[torch]`.

    A bidirectional LSTM reads the rows in order of their posteriors. Its last states are joined to
    the CC, ACC, PCC, PACC and EMQ estimates, and dense layers lead to a softmax. It is trained for
    squared error, on bags of held-out rows with shares uniform on the simplex. A third of those
    rows make the bags that stop the training early. No files are written.

    Chosen here: a target of any size or weights is read as the means of `sample_size` slices of
    equal weight, so that the LSTM always sees the length it was trained on; with more than two
    classes, rows are sorted by predicted class and then by its posterior; and the five estimates
    take their error rates from all the held-out rows.

    Parameters
    ----------
    classifier : estimator, None or "precomputed"
        Such as `pyquant.neural.CNNClassifier`. The embedding is its `transform`, or else what the
        earlier steps of a pipeline give, reduced by SVD if it is wider than 100. Without either,
        the network reads the posteriors alone.
    cv : float
        The fraction of the rows that is held out from the classifier, for the network. Folds
        cannot serve, as each fold's classifier would have its own embedding.
    sample_size : int
        Rows in a training bag.
    hidden_size : int
        Of the LSTM, in each direction.
    layers : tuple of int
        The widths of the dense layers.
    bags, batch_size : int
        Bags in each epoch (and for early stopping), and in each step.
    epochs, patience : int
        The most epochs, and how many without improvement end the training.
    dropout : float
        The fraction of units that each training step leaves out.
    learning_rate : float
        The size of the steps.
    device : str or torch.device
        Where the network runs, such as "cpu" or "cuda".

    Attributes
    ----------
    validation_losses_ : array of shape (epochs run,)
        Mean squared errors. The network kept is the one with the least.

    References
    ----------
    Esuli, Moreo and Sebastiani (2018). A recurrent neural network for sentiment quantification. ACM
    International Conference on Information and Knowledge Management.
    """

    traits = Traits(
        "neural", "probability", resamples_training=False, cov_types=("bootstrap", "refit")
    )

    _: KW_ONLY
    cv: float = 0.6
    sample_size: int = 100
    hidden_size: int = 64
    layers: tuple[int, ...] = (1024, 512)
    dropout: float = 0.0
    learning_rate: float = 1e-3
    bags: int = 512
    batch_size: int = 16
    epochs: int = 100
    patience: int = 10
    device: Any = "cpu"

    def check_options(self) -> None:
        require_torch(self)
        check_number("For QuaNet cv, the held-out fraction,", self.cv, 0, 1, strict=True)
        self._length = check_count("sample_size", self.sample_size, 2, MAX_SAMPLE_SIZE)
        self._hidden = check_count("hidden_size", self.hidden_size)
        self._layers = tuple(
            check_count("Each of layers", w) for w in np.ravel(self.layers).tolist()
        )
        check_count("bags", self.bags)
        check_count("batch_size", self.batch_size)

    def fit_scorer(self, data: Labelled, held_out: Labelled | None) -> tuple[Scorer, Labelled]:
        from pyquant.neural._training import Trainer

        trainer = Trainer.of(self, self.seed_)
        fixed = is_precomputed(self.classifier) or isinstance(self.classifier, FrozenEstimator)
        if held_out is None and not fixed:
            fitting, scoring = hold_out(data, self.cv, self.seed_)
            data, held_out = data.take(fitting, "training"), data.take(scoring, "held-out")
        rows = data if held_out is None else held_out
        if (scarce := np.bincount(rows.labels) < 2).any():
            raise ValueError(
                "QuaNet needs two held-out rows of each class, to learn from and to stop early, "
                f"but {listing(rows.classes[scarce])} has one."
            )
        posteriors, _ = super().fit_scorer(data, held_out)
        assert isinstance(posteriors, OutputScorer)
        embedder = Embedder.learn(posteriors, rows.X, self.seed_)
        validation = rows.with_rows(embedder(rows.X))
        weights, losses = self._train(trainer, _advisers(posteriors, validation), validation)
        return QuaNetScorer(embedder, weights, losses), validation

    def _train(self, trainer: Any, advisers: list[Quantifier], data: Labelled) -> Any:
        torch, rng = require_torch(self), generator(self.seed_)
        fitting, stopping = hold_out(data, STOPPING_FRACTION, self.seed_)
        learnt, unseen = data.take(fitting, "network's"), data.take(stopping, "early-stopping")
        network = trainer.initialise(partial(self._network, data.X.shape[1]))
        size = int(self.batch_size)

        def batches(rows: Labelled) -> Iterator[list[Any]]:
            bags, truth = draw_bags(rng, rows, int(self.bags), self._length)
            estimates = _estimates(advisers, rows.X, bags)
            for first in range(0, len(bags), size):
                own, part = slice(first, first + size), bags.part(first, first + size)
                sequences = sorted_sequences(rows.X, rows.n_classes, part, self._length)
                yield self._tensors(sequences, estimates[own], truth[own])

        def errors(batch: list[Any], *drop: Any) -> Any:
            return (network(batch[0], batch[1], *drop) - batch[2]) ** 2

        fixed = list(batches(unseen))
        return trainer.run(
            network,
            lambda: (errors(batch, trainer.drop).mean() for batch in batches(learnt)),
            lambda: float(torch.cat([errors(batch) for batch in fixed]).mean()),
        )

    def _network(self, width: int) -> Any:
        from pyquant.neural._networks import BagNetwork

        k = len(self.classes_)
        return BagNetwork(width, len(ADVISERS) * k, k, self._hidden, self._layers)

    def _tensors(self, *arrays: Floats) -> list[Any]:
        torch = require_torch(self)
        return [torch.tensor(own, dtype=torch.float32, device=self.device) for own in arrays]

    def learn(self, validation: Labelled) -> None:
        assert isinstance(self.fitted_.scorer, QuaNetScorer)
        posteriors = self.fitted_.scorer.embedder.posteriors
        self.classifier_ = getattr(posteriors.output, "classifier", None)
        self.validation_losses_ = self.fitted_.scorer.validation_losses
        self._weights = self.fitted_.scorer.weights
        self._embedded = self.fitted_.scorer.embedder.encoder is not None
        self._advisers = _advisers(posteriors, validation)

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        require_torch(self)
        from pyquant.neural._training import restore

        network = restore(partial(self._network, rows.shape[1]), self._weights, self.device)
        sequences = sorted_sequences(rows, len(self.classes_), samples, self._length)
        inputs = self._tensors(sequences, _estimates(self._advisers, rows, samples))
        shares = network(*inputs).cpu().numpy().astype(float)
        return shares / shares.sum(axis=1, keepdims=True)

    def values_per_sample(self, rows: Matrix) -> int:
        return self._length * (rows.shape[1] + 2 * self._hidden)

    def evidence(self, validation: Labelled) -> Matrix:
        return validation.X[:, : len(self.classes_)]

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        """The network has no linear form, so PACC's stands in for it."""
        return Moments(self.evidence(self.fitted_.validation), rows[:, : len(self.classes_)])

    def notes(self) -> tuple[str, ...]:
        note = (
            "Unless cov_type is 'refit', the training rows' part of the error is PACC's on the "
            "same held-out rows, and the intervals cover PACC's estimate as well. The standard "
            "errors leave out the network's bias and the randomness of its training."
        )
        unembedded = "The classifier gives no embeddings, so the network read its posteriors alone."
        return (note,) if self._embedded else (note, unembedded)


def _own_scores(method: Quantifier, rows: Floats, n_classes: int) -> Array:
    posteriors = np.ascontiguousarray(rows[:, :n_classes])
    return posteriors.argmax(axis=1) if method.traits.source == "label" else posteriors


def _advisers(posteriors: OutputScorer, validation: Labelled) -> list[Quantifier]:
    return [
        adopted(
            m, posteriors, validation.with_rows(_own_scores(m, validation.X, validation.n_classes))
        )
        for m in (adviser() for adviser in ADVISERS)
    ]


def _estimates(advisers: list[Quantifier], rows: Floats, samples: Samples) -> Floats:
    """Each adviser's estimates side by side, scaled so that equal shares are zero."""
    k = len(advisers[0].classes_)
    found = [m.solve(m.embed(_own_scores(m, rows, k)), samples, None) for m in advisers]
    return k * np.hstack(found) - 1
