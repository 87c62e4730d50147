"""The counts and their corrections, on cases worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import LinearSVC

import pyquant as pq
from support.data import blobs

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

BINARY = [[80, 20], [10, 90]]  # a row for each true class: fpr = 0.2 and tpr = 0.9
THREE = [[80, 10, 10], [10, 80, 10], [10, 10, 80]]  # q = 0.1 + 0.7 p


def labels(counts):
    return np.repeat(np.arange(len(counts)), counts)


def fitted(confusion, method=pq.ACC, **options):
    predicted = np.concatenate([labels(row) for row in confusion])
    model = method("precomputed", score_type="label", **options)
    return model.fit(predicted, labels(np.sum(confusion, axis=1)))


def test_cc_counts():
    assert_allclose(fitted(BINARY, pq.CC).predict(labels([59, 41])), [0.59, 0.41])


@pytest.mark.parametrize("adjustment", ["inversion", "invariant-ratio"])
@pytest.mark.parametrize("solver", ["minimize", "exact-raise", "exact-cc"])
def test_acc_inverts_the_rates(solver, adjustment):
    options = {"solver": solver, "adjustment": adjustment}
    assert_allclose(fitted(BINARY, **options).predict(labels([59, 41])), [0.7, 0.3], atol=1e-9)
    shares = fitted(THREE, **options).predict(labels([45, 31, 24]))
    assert_allclose(shares, [0.5, 0.3, 0.2], atol=1e-9)


def test_acc_variance():
    # [q(1 − q)/n + p² tpr(1 − tpr)/n₁ + (1 − p)² fpr(1 − fpr)/n₀]/(tpr − fpr)², each n less one
    variance = (0.41 * 0.59 + 0.3**2 * 0.9 * 0.1 + 0.7**2 * 0.2 * 0.8) / 99 / 0.7**2
    assert_allclose(fitted(BINARY).quantify(labels([59, 41])).bse, np.sqrt(variance))


@pytest.mark.parametrize(
    ("norm", "expected"),
    [
        ("clip", np.array([0.8, 0.3, 0]) / 1.1),
        ("mapsimplex", [0.75, 0.25, 0]),
        ("condsoftmax", np.exp([0.8, 0.3, -0.1]) / np.exp([0.8, 0.3, -0.1]).sum()),
    ],
)
def test_norms(norm, expected):
    model = fitted(THREE, solver="exact-raise", norm=norm)
    assert_allclose(model.predict(labels([66, 31, 3])), expected, atol=1e-12)
    assert_allclose(model.predict(labels([45, 31, 24])), [0.5, 0.3, 0.2], atol=1e-12)


@pytest.mark.parametrize("engine", ["auto", "cvxpy"])
def test_outside_the_simplex_the_adjustments_differ(engine):
    # With p₃ = 0 and p₁ = t, the residuals are (0.7t − 0.56, 0.49 − 0.7t, 0.07) by inversion.
    # The invariant ratio drops the last one, so p₃ > 0 is no help there either: t = 0.75.
    assert_allclose(
        fitted(THREE, engine=engine).predict(labels([66, 31, 3])), [0.75, 0.25, 0], atol=1e-6
    )
    # With the first class out of range, dropping the last equation leaves p₂ = (0.66 − 0.1)/0.7.
    target = labels([3, 66, 31])
    assert_allclose(fitted(THREE, engine=engine).predict(target), [0, 0.75, 0.25], atol=1e-6)
    ratio = fitted(THREE, adjustment="invariant-ratio", engine=engine)
    assert_allclose(ratio.predict(target), [0, 0.8, 0.2], atol=1e-6)


def test_singular_rates():
    useless, target = [[60, 40], [60, 40]], labels([30, 70])
    with pytest.raises(pq.SolverError, match="singular"):
        fitted(useless, solver="exact-raise").predict(target)
    with pytest.warns(pq.IdentificationWarning, match="unadjusted"):
        assert_allclose(fitted(useless, solver="exact-cc").predict(target), [0.3, 0.7])


def test_pcc_and_pacc_use_mean_posteriors():
    scores, y, target = [0.1, 0.2, 0.3, 0.6, 0.8, 1.0], labels([3, 3]), [0.2, 0.3, 0.55]
    assert pq.PCC("precomputed").fit(scores, y).predict(target)[1] == pytest.approx(0.35)
    share = (0.35 - 0.2) / (0.8 - 0.2)
    assert pq.PACC("precomputed").fit(scores, y).predict(target)[1] == pytest.approx(share)


def test_plain_counts_say_that_bias_is_left_out():
    assert "leave out that bias" in " ".join(fitted(BINARY, pq.CC).quantify(labels([5, 5])).notes)


def test_a_classifier_without_probabilities_is_calibrated():
    X, y = blobs(0, 1500, [0.8, 0.2], 1)
    mean = pq.PCC(LinearSVC()).fit(X, y).predict(X)[1]
    assert mean == pytest.approx(y.mean(), abs=0.01)
    assert pq.CC(LinearSVC()).fit(X, y).predict(X)[1] < mean - 0.04
