"""Mean distances, mean kernels and the energy loss, against whole matrices and cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

import pyquant as pq
from pyquant.design.labelled import Labelled
from pyquant.matching import pairwise
from pyquant.matching.kernels import Energy, MeanDistance, MeanKernel
from support.data import blobs

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

X, Y = blobs(0, 300, [0.3, 0.3, 0.4])
TARGET, HIDDEN = blobs(1, 280, [0.7, 0.3, 0.0])
WEIGHTS = np.random.default_rng(2).random(len(X)) + 0.2


def norms(rows):
    return np.linalg.norm(rows, axis=1)


FORMULAS = [
    (MeanDistance(), cdist),
    (MeanDistance("manhattan"), lambda a, b: cdist(a, b, "cityblock")),
    (MeanKernel("gaussian", 1.5), lambda a, b: np.exp(-(cdist(a, b) ** 2) / 4.5)),
    (MeanKernel("laplacian", 1.5), lambda a, b: np.exp(-cdist(a, b, "cityblock") / 1.5)),
    (MeanKernel("energy"), lambda a, b: norms(a)[:, None] + norms(b) - cdist(a, b)),
]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("representation", "formula"), FORMULAS, ids=[str(r) for r, _ in FORMULAS])
def test_features_are_weighted_class_means(representation, formula, form, monkeypatch):
    monkeypatch.setattr(pairwise, "WORK_PER_CALL", 1)  # several blocks
    monkeypatch.setattr(pairwise, "PAIRS_PER_BLOCK", 20_000)
    members = np.eye(3)[Y] * WEIGHTS[:, None]
    found = representation.fit(Labelled.build(form(X), Y, sample_weight=WEIGHTS)).transform(
        form(TARGET)
    )
    assert_allclose(found, formula(TARGET, X) @ members / members.sum(axis=0), rtol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("clusters", [None, np.arange(len(X)) % 9], ids=["rows", "clusters"])
@pytest.mark.parametrize(("representation", "formula"), FORMULAS, ids=[str(r) for r, _ in FORMULAS])
def test_held_out_features_leave_the_unit_out(representation, formula, clusters, form, monkeypatch):
    monkeypatch.setattr(pairwise, "WORK_PER_CALL", 1)
    data = Labelled.build(form(X), Y, sample_weight=WEIGHTS, clusters=clusters)
    units = np.arange(len(X)) if clusters is None else clusters
    others, members = units[:, None] != units, np.eye(3)[Y] * WEIGHTS[:, None]
    expected = (formula(X, X) * others) @ members / (others @ members)
    assert_allclose(representation.fit(data).held_out(data), expected, rtol=1e-10)


def test_the_default_bandwidth_is_the_median_distance():
    data = Labelled.build(X, Y)
    assert MeanKernel().fit(data).bandwidth_ == pytest.approx(np.median(pdist(X)))
    manhattan = np.median(pdist(X, "cityblock"))
    assert MeanKernel("laplacian").fit(data).bandwidth_ == pytest.approx(manhattan)


@pytest.mark.parametrize("engine", ["auto", "cvxpy"])
@pytest.mark.parametrize(("representation", "formula"), FORMULAS, ids=[str(r) for r, _ in FORMULAS])
def test_energy_loss_reaches_the_least_discrepancy(representation, formula, engine):
    model = pq.Composite(representation, Energy(), bounds={0: (0, 0.6)}, engine=engine).fit(X, Y)
    members = np.eye(3)[Y] / np.bincount(Y)
    known, new = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, TARGET))
    sign, centring = -1 if isinstance(representation, MeanDistance) else 1, np.eye(3) - 1 / 3
    # The model's own basis, which may leave out the pair of a row with itself.
    between = sign * (model.basis_ + model.basis_.T) / 2
    linear = sign * (formula(new, known) @ members).mean(axis=0) - between.mean(axis=0)
    p = cp.Variable(3)
    loss = cp.quad_form(p, cp.psd_wrap(centring @ between @ centring)) - 2 * linear @ p
    cp.Problem(cp.Minimize(loss), [p >= 0, cp.sum(p) == 1, p[0] <= 0.6]).solve(cp.CLARABEL)
    assert_allclose(model.predict(TARGET), p.value, atol=1e-4)


def test_energy_loss_refuses_other_representations():
    with pytest.raises(ValueError, match="one feature for each class"):
        pq.Composite("feature-histogram", Energy()).fit(X, Y).predict(TARGET)
