"""scikit-learn classifiers of raw texts that also give an embedding of each."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pyquant._progress import progress
from pyquant._typing import Array, Floats, Ints, Seed
from pyquant.data.checks import as_column, as_seed, check_count, check_number, generator
from pyquant.data.parameters import with_options
from pyquant.data.tables import as_table
from pyquant.design.labelled import Labelled
from pyquant.design.training import Reading
from pyquant.neural._backend import require_torch
from pyquant.scores.crossfit import hold_out

WORD = re.compile(r"\w+")
UNKNOWN = 1  # the code of a word outside the vocabulary; 0 is padding
TEXTS_AT_ONCE = 256


@with_options
class _TextClassifier(ClassifierMixin, BaseEstimator):
    """Trains a network on the words of texts.

    Parameters
    ----------
    word_size, hidden_size, embedding_size : int
        The lengths of a word's vector, of the hidden layer, and of what `transform` returns.
    min_df : int
        Words in fewer training texts than this all count as one unknown word.
    max_length : int
        Later words of a text are not read.
    dropout : float
        The fraction of units that each training step leaves out.
    learning_rate : float
        The size of the steps.
    batch_size : int
        Texts in each step.
    epochs, patience : int
        The most epochs, and how many without improvement end the training.
    validation_fraction : float
        The part of the texts that is held out to choose the epoch.
    device : str or torch.device
        Where the network runs, such as "cpu" or "cuda".
    random_state : int, Generator or None
        Seeds the split, the first weights and the training.
    """

    _: KW_ONLY
    word_size: int = 100
    hidden_size: int = 128
    embedding_size: int = 100
    min_df: int = 2
    max_length: int = 300
    dropout: float = 0.5
    learning_rate: float = 1e-3
    batch_size: int = 32
    epochs: int = 200
    patience: int = 10
    validation_fraction: float = 0.15
    device: Any = "cpu"
    random_state: Seed = 0

    def _network(self) -> Any:
        raise NotImplementedError

    def _sizes(self) -> tuple[int, int, int, int, int]:
        return (
            len(self.vocabulary_) + 2,
            check_count("word_size", self.word_size),
            check_count("hidden_size", self.hidden_size),
            check_count("embedding_size", self.embedding_size),
            len(self.classes_),
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : sequence of str
            One text for each row.
        y : sequence
            Each text's class.
        sample_weight : sequence or None
            Each text's weight.

        Returns
        -------
        self
            The fitted model.
        """
        torch = require_torch(self)
        from pyquant.neural._training import Trainer

        data, seed = (
            Labelled.build(X, y, Reading("fixed", by_position=True), sample_weight=sample_weight),
            as_seed(self.random_state),
        )
        trainer, rng = Trainer.of(self, seed), generator(seed)
        size = check_count("batch_size", self.batch_size)
        fraction = check_number("validation_fraction", self.validation_fraction, 0, 1, strict=True)
        fitting, checking = hold_out(data, fraction, seed)
        if not len(checking):
            raise ValueError("Early stopping needs a class with at least two texts.")
        self.classes_, texts = data.classes, self._words(data.X)
        self.vocabulary_ = self._vocabulary([texts[row] for row in fitting])
        codes, network = self._codes(texts), trainer.initialise(self._network)
        labels = torch.tensor(data.labels, device=trainer.device)
        weights = torch.tensor(data.weights, dtype=torch.float32, device=trainer.device)

        def losses(rows: Ints, *drop: Any) -> Iterator[Any]:
            for batch in np.split(rows, range(size, len(rows), size)):
                words = torch.tensor(_padded([codes[row] for row in batch]), device=trainer.device)
                logits = network(words, *drop)[1]
                each = torch.nn.functional.cross_entropy(logits, labels[batch], reduction="none")
                yield each @ weights[batch] / size

        self.weights_, self.validation_losses_ = trainer.run(
            network,
            lambda: losses(rng.permutation(fitting), trainer.drop),
            lambda: float(sum(losses(checking)) * size / weights[checking].sum()),
        )
        return self

    def transform(self, X: Any) -> Floats:
        """The embeddings of texts.

        Parameters
        ----------
        X : sequence of str
            One text for each row.

        Returns
        -------
        array of shape (texts, embedding_size)
            What `QuaNet` reads beside the probabilities.
        """
        return self._outputs(X)[0]

    def predict_proba(self, X: Any) -> Floats:
        return softmax(self._outputs(X)[1], axis=1)

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _outputs(self, X: Any) -> tuple[Floats, Floats]:
        check_is_fitted(self, "weights_")
        torch = require_torch(self)
        from pyquant.neural._training import restore

        network = restore(self._network, self.weights_, self.device)
        codes = self._codes(self._words(X))
        order = np.argsort([len(own) for own in codes])  # like lengths need little padding
        batches = np.split(order, range(TEXTS_AT_ONCE, len(order), TEXTS_AT_ONCE))
        parts = [
            network(torch.tensor(_padded([codes[row] for row in batch]), device=self.device))
            for batch in progress(batches, "Batches of texts")
        ]
        embeddings, logits = (torch.cat(own).cpu().numpy() for own in zip(*parts, strict=True))
        back = np.argsort(order)
        return embeddings[back].astype(float), logits[back].astype(float)

    def _words(self, X: Any) -> list[list[str]]:
        texts, most = as_column("The text", as_table(X)), check_count("max_length", self.max_length)
        for position, text in enumerate(texts):
            if not isinstance(text, str):
                raise ValueError(
                    f"{type(self).__name__} takes texts, but row {position} is {text!r}."
                )
        return [WORD.findall(text.lower())[:most] for text in texts]

    def _vocabulary(self, texts: list[list[str]]) -> dict[str, int]:
        least = check_count("min_df", self.min_df)
        counts = Counter(word for text in texts for word in set(text))
        words = sorted(word for word, count in counts.items() if count >= least)
        if not words:
            raise ValueError(f"No word occurs in min_df={least} of the training texts.")
        return {word: code for code, word in enumerate(words, UNKNOWN + 1)}

    def _codes(self, texts: list[list[str]]) -> list[list[int]]:
        return [[self.vocabulary_.get(w, UNKNOWN) for w in text] or [UNKNOWN] for text in texts]


@with_options
class LSTMClassifier(_TextClassifier):
    """An LSTM over learnt word vectors. Each unit's peak over the text feeds the embedding.

    Words are runs of letters and digits, in lower case. Training keeps the epoch with the least
    log loss on a held-out part, and writes no files.

    Attributes
    ----------
    classes_, vocabulary_
    validation_losses_ : array of shape (epochs run,)
    """

    def _network(self) -> Any:
        from pyquant.neural._networks import RecurrentText

        return RecurrentText(*self._sizes())


@with_options
class CNNClassifier(_TextClassifier):
    """Convolutions over learnt word vectors. Each filter's peak over the text feeds the embedding.

    It reads words and is trained as `LSTMClassifier` is.

    Parameters
    ----------
    spans : tuple of int
        How many words a filter reads. There are `hidden_size` filters for each span.
    """

    _: KW_ONLY
    spans: tuple[int, ...] = (3, 5, 7)

    def _network(self) -> Any:
        from pyquant.neural._networks import ConvolutionalText

        spans = tuple(check_count("Each of spans", s) for s in np.ravel(self.spans).tolist())
        if not spans:
            raise ValueError("spans is empty.")
        return ConvolutionalText(*self._sizes(), spans)


def _padded(codes: list[list[int]]) -> Ints:
    words = np.zeros((len(codes), max(map(len, codes))), dtype=np.int64)
    for row, own in zip(words, codes, strict=True):
        row[: len(own)] = own
    return words
