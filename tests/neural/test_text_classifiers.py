"""The CNN and the LSTM, on texts whose class is in the order of their words."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant.neural import CNNClassifier, LSTMClassifier

pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

SMALL = {"word_size": 8, "hidden_size": 12, "embedding_size": 6, "dropout": 0.1}
QUICK = SMALL | {"learning_rate": 0.02, "epochs": 20, "batch_size": 16}


def texts(seed, count, share=0.5):
    """Both classes use the same words, so a bag of words can only guess."""
    rng = np.random.default_rng(seed)
    labels = np.where(rng.random(count) < share, "news", "usual")
    phrases = {"news": "Man bites dog!", "usual": "Dog bites man."}
    filler = [" ".join(rng.choice(["so", "then", "here"], rng.integers(5))) for _ in labels]
    return [f"{own} {phrases[label]}" for own, label in zip(filler, labels, strict=True)], labels


@pytest.fixture(scope="module", params=[CNNClassifier, LSTMClassifier])
def fitted(request):
    return request.param(**QUICK).fit(*texts(0, 200))


def test_they_read_the_order_of_words(fitted):
    assert fitted.score(*texts(1, 100)) == 1


def test_a_texts_outputs_do_not_depend_on_its_neighbours(fitted):
    mixed = ["so " * 40 + "dog", "MAN bites", "", "unheard-of words", "dog"]
    alone = np.vstack([fitted.transform([text]) for text in mixed])
    assert alone.shape == (5, 6)
    assert_allclose(fitted.transform(mixed), alone, atol=1e-5)
    assert_allclose(fitted.transform(["man, bites"]), alone[[1]], atol=1e-5)


def test_columns_and_pickles_give_the_same_outputs(fitted):
    new, _ = texts(2, 300)
    copy = pickle.loads(pickle.dumps(fitted))
    for column in (pd.Series(new), pd.DataFrame({"text": new}), np.array(new)):
        assert_allclose(copy.predict_proba(column), fitted.predict_proba(new))


def test_weights_decide_between_contradictory_labels():
    labels = np.tile([0, 1], 100)
    model = CNNClassifier(**QUICK).fit(["same text"] * 200, labels, 1 + 3 * labels)
    assert model.predict_proba(["same text"])[0, 1] == pytest.approx(0.8, abs=0.05)


def test_bad_input_is_named(fitted):
    with pytest.raises(ValueError, match=r"missing.*position 1"):
        fitted.predict(["dog", None])
    with pytest.raises(ValueError, match="row 1 is 7"):
        fitted.predict(pd.Series(["dog", 7]))
    with pytest.raises(ValueError, match="min_df=2"):
        LSTMClassifier().fit(list("abcdef"), [0, 1] * 3)
    with pytest.raises(ValueError, match="spans"):
        CNNClassifier(spans=()).fit(*texts(0, 20))


def test_quanet_reads_their_embeddings():
    sizes = {"sample_size": 20, "hidden_size": 4, "layers": (16,), "bags": 128, "epochs": 6}
    model = pq.QuaNet(CNNClassifier(**QUICK), learning_rate=0.02, **sizes).fit(*texts(0, 400))
    new, hidden = texts(1, 300, 0.2)
    assert model.fitted_.rows(pd.Series(new)).shape == (300, 2 + 6)
    assert model.predict(new)[0] == pytest.approx(np.mean(hidden == "news"), abs=0.06)
