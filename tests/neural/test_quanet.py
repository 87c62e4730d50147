"""QuaNet's inputs by hand, its network against a NumPy twin, and what only a network can learn."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import pyquant as pq
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.methods.quanet.sequences import draw_bags, sorted_sequences
from support.data import blobs, posteriors

X, Y = blobs(1, 300, [0.5, 0.5])

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")


def small(classifier=None, **options):
    pytest.importorskip("torch")
    sizes = {"sample_size": 10, "hidden_size": 4, "layers": (8,), "bags": 32, "epochs": 2}
    return pq.QuaNet(classifier, **sizes | options)


def test_a_bag_is_read_in_order_of_its_posteriors_as_slices_of_equal_weight():
    rows = np.array([[0.1, 0.9, 30], [0.8, 0.2, 10], [0.5, 0.5, 20], [0.5, 0.5, 40]])
    first_three = Samples.from_positions([[0, 1, 2]], 4)
    assert_allclose(sorted_sequences(rows, 2, first_three, 3)[0], rows[[1, 2, 0]])
    # In order, the weights are 1 on 10, then 2 on the tied rows' mean of 30, then 5 on 30.
    weighted = Samples.weighted(np.array([[5.0, 1, 1, 1]]), 4)
    expected = [[0.35, 20], [0.7, 30], [0.9, 30], [0.9, 30]]
    assert_allclose(sorted_sequences(rows, 2, weighted, 4)[0, :, 1:], expected)


def test_bags_have_uniform_shares_and_follow_the_weights():
    data = Labelled.build(np.zeros((4, 1)), [0, 0, 1, 2], sample_weight=[3, 1, 1, 1])
    bags, truth = draw_bags(np.random.default_rng(0), data, 2000, 50)
    drawn = bags.means(np.eye(4))
    assert_allclose(drawn @ np.eye(3)[data.labels], truth)
    assert_allclose(drawn.mean(axis=0), [1 / 4, 1 / 12, 1 / 3, 1 / 3], atol=0.02)
    assert_allclose((truth > 0.5).mean(axis=0), 1 / 4, atol=0.03)


def last_state(weights, suffix, sequence):
    own = {name: weights[f"lstm.{name}_l0{suffix}"] for name in ("weight_ih", "weight_hh")}
    bias = weights[f"lstm.bias_ih_l0{suffix}"] + weights[f"lstm.bias_hh_l0{suffix}"]
    state = cell = np.zeros(len(bias) // 4)
    for row in sequence:
        i, f, g, o = np.split(own["weight_ih"] @ row + own["weight_hh"] @ state + bias, 4)
        cell = expit(f) * cell + expit(i) * np.tanh(g)
        state = expit(o) * np.tanh(cell)
    return state


def test_the_estimate_is_a_bidirectional_lstm_joined_to_five_other_estimates():
    (known, y), (new, _) = posteriors(1, 300, [0.5, 0.5]), posteriors(2, 10, [0.7, 0.3])
    model = small("precomputed").fit(known, y)
    weights, ordered = dict(model.fitted_.scorer.weights), new[new[:, 1].argsort()]
    methods = (pq.CC, pq.ACC, pq.PCC, pq.PACC, pq.EMQ)
    advice = [2 * method("precomputed").fit(known, y).predict(new) - 1 for method in methods]
    states = last_state(weights, "", ordered), last_state(weights, "_reverse", ordered[::-1])
    hidden = weights["layers.0.weight"] @ np.concatenate([*states, *advice])
    hidden = np.maximum(hidden + weights["layers.0.bias"], 0)
    expected = softmax(weights["output.weight"] @ hidden + weights["output.bias"])
    assert_allclose(model.predict(new), expected, atol=1e-5)
    assert "posteriors alone" in " ".join(str(model.quantify(new, replicates=20).summary()).split())


class Embedding(ClassifierMixin, BaseEstimator):
    """Its posteriors come from the column of noise. Only its embedding knows the class."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return expit(np.outer(X[:, 2], [-1, 1]))

    def predict(self, X):
        return (X[:, 2] > 0).astype(int)

    def transform(self, X):
        return X[:, :2]


def test_it_learns_from_embeddings_what_the_posteriors_do_not_say():
    model = small(Embedding(), sample_size=20, bags=256, epochs=8, learning_rate=0.02)
    model.fit(*blobs(3, 1500, [0.5, 0.5], 3))
    for share in (0.15, 0.85):
        target, _ = blobs(4, 1000, [1 - share, share], 3)
        assert model.predict(target)[1] == pytest.approx(share, abs=0.1)


def test_a_pipelines_earlier_steps_are_the_embedding_and_a_wide_one_is_reduced():
    for degree, width in ((2, 10), (7, 100)):  # 120 terms
        classifier = make_pipeline(PolynomialFeatures(degree), LogisticRegression(C=1e-3, tol=1))
        assert small(classifier, epochs=1).fit(X, Y).fitted_.rows(X).shape == (300, 2 + width)
    frozen = FrozenEstimator(make_pipeline(PolynomialFeatures(2), LogisticRegression()).fit(X, Y))
    assert small(frozen, epochs=1).fit(X, Y).fitted_.validation.X.shape == (300, 12)


def test_it_stops_early_keeps_the_best_epoch_and_leaves_no_trace(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    stream = torch.get_rng_state()
    options = {"learning_rate": 0.1, "dropout": 0.1, "patience": 2}
    model = small(epochs=100, **options).fit(X, Y)
    best = model.validation_losses_.argmin() + 1
    assert len(model.validation_losses_) == best + 2
    with pytest.warns(pq.ConvergenceWarning, match="Raise epochs"):
        cut_short = small(epochs=best, **options).fit(X, Y)
    assert_allclose(model.predict(X), cut_short.predict(X), atol=1e-12)
    assert not list(tmp_path.iterdir())
    assert torch.equal(stream, torch.get_rng_state())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 5}, "held-out fraction"),
        ({"device": "abacus"}, "device='abacus'"),
        ({"layers": (8, 0)}, "layers"),
        ({"sample_size": 10**6}, "sample_size"),
        ({"dropout": 1}, "dropout"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        small(**options).fit(X, Y)


def test_a_class_too_small_to_divide_is_named():
    with pytest.raises(ValueError, match=r"two held-out rows.*'rare'"):
        small().fit(X, np.where(np.arange(300) < 2, "rare", np.array(["a", "b"])[Y]))


def test_without_torch_the_error_names_the_extra(monkeypatch):
    from pyquant.neural import CNNClassifier

    monkeypatch.setitem(sys.modules, "torch", None)
    for model, rows in ((pq.QuaNet(), X), (CNNClassifier(), ["some text"] * 300)):
        with pytest.raises(ImportError, match=r"pyquant-stats\[torch\]"):
            model.fit(rows, Y)


def test_listing_the_methods_does_not_import_torch():
    code = "import sys, pyquant.neural; pyquant.list_methods(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
