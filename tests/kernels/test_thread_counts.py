"""Every threaded kernel gets the threads that the user allows, and they change no digit."""

import os
import pkgutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits

import pyquant as pq
from pyquant._ext.threads import thread_limit
from support.data import blobs, posteriors

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")


def sampled(method, n_jobs, classes=3, count=400, size=300, **options):
    scores, y = posteriors(0, 600, np.full(classes, 1 / classes))
    model = method(classifier="precomputed", n_jobs=n_jobs, **options).fit(scores, y)
    return model.predict_samples(scores, np.random.default_rng(1).integers(600, size=(count, size)))


def resampled(method, n_jobs, weights=None):
    scores, y = posteriors(0, 2000, [0.3, 0.3, 0.4])
    model = method("precomputed", n_jobs=n_jobs).fit(scores, y)
    result = model.quantify(
        scores[:900], weights=weights, cov_type="bootstrap", replicates=400, diagnose=False
    )
    return result.conf_int()


def posterior(n_jobs):
    scores, y = posteriors(0, 300, [0.3, 0.3, 0.4])
    model = pq.BayesianCC("precomputed", draws=300, warmup=50, n_jobs=n_jobs).fit(scores, y)
    return model.quantify(scores[:100], diagnose=False).conf_int()


def on_features(method, n_jobs, **options):
    X, y = blobs(0, 900, [0.3, 0.3, 0.4], noise_columns=5)
    model = method(n_jobs=n_jobs, **options).fit(X > 1 if method is pq.KingLu else X, y)
    positions = np.random.default_rng(1).integers(900, size=(100, 50))
    return model.predict_samples(X > 1 if method is pq.KingLu else X, positions)


JOBS = {
    "design.samples.dense_means": partial(sampled, pq.PCC, size=600),
    "design.samples.sparse_means": partial(sampled, pq.CC, size=1600),
    "matching.problems.minimise_quadratics": partial(sampled, pq.PACC, classes=20),
    "matching.problems.match_histograms": partial(sampled, pq.DMy),
    "matching.problems.maximise_likelihood": partial(sampled, pq.EMQ),
    "matching.losses.minimise_area": partial(sampled, pq.MixtureModel, classes=2, count=50),
    "matching.pairwise.exponential_sums": partial(on_features, pq.MMD),
    "matching.pairwise.distance_sums": partial(on_features, pq.EDx),
    "methods.neighbors.nearest_centres": partial(on_features, pq.PWK),
    "methods.histograms.median_hellinger_share": partial(sampled, pq.HDy, classes=2),
    "methods.thresholds.median_adjusted_count": partial(sampled, pq.MS, classes=2, count=600),
    "methods.king_lu.profile_equations": partial(on_features, pq.KingLu, n_subsets=2),
    "design.stratified.draw_multipliers": partial(resampled, pq.PACC, weights=1.0 + np.arange(900)),
    "design.resamples.drawn_means": partial(resampled, pq.PACC),
    "inference.confusion.advance_chains": posterior,
}


def watch(monkeypatch, name):
    """A list that receives the thread count, the last argument, of each call to the kernel."""
    kernel, counts = pkgutil.resolve_name(f"pyquant.{name}"), []

    def watched(*arguments):
        counts.append(arguments[-1])
        return kernel(*arguments)

    monkeypatch.setattr(f"pyquant.{name}", watched)
    monkeypatch.setattr("pyquant._threads.WORK_PER_THREAD", 100_000)  # to keep the jobs small
    return counts


@pytest.mark.parametrize("kernel", JOBS)
def test_three_threads_give_the_digits_of_one(kernel, monkeypatch):
    counts = watch(monkeypatch, kernel)
    with threadpool_limits(2, "openmp"):  # which n_jobs overrides
        alone = JOBS[kernel](1)
        assert max(counts) == 1
        together = JOBS[kernel](3)
        assert max(counts) == 3
    assert_array_equal(alone, together)


@pytest.mark.parametrize("classes", [100, 170])
def test_many_classes_whose_products_go_to_blas(classes):
    rng = np.random.default_rng(0)
    y = np.arange(3 * classes) % classes
    scores = 0.5 * np.eye(classes)[y] + 0.5 * rng.dirichlet(np.full(classes, 0.1), len(y))
    model = pq.EMQ("precomputed", n_jobs=1).fit(scores, y)
    positions = rng.integers(len(y), size=(12, 200))
    alone = model.predict_samples(scores, positions)
    assert_array_equal(model.set_params(n_jobs=3).predict_samples(scores, positions), alone)


@pytest.mark.parametrize("limit", [1, 3])
def test_threadpoolctl_sets_the_default(limit, monkeypatch):
    kernel = "matching.problems.maximise_likelihood"
    counts = watch(monkeypatch, kernel)
    with threadpool_limits(limit, "openmp"):
        if thread_limit() == 1 < limit:
            pytest.skip("built without OpenMP")
        JOBS[kernel](None)
    assert max(counts) == limit


def blas_threads():
    """NumPy's and SciPy's. A solver that cvxpy loads may bring a BLAS that has no threads."""
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") != "disabled"]
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


class Watched(LogisticRegression):
    def fit(self, X, y):
        self.blas_threads_ = blas_threads()
        return super().fit(X, y)


def test_a_small_regression_has_one_blas_thread_and_the_users_limit_returns():
    X, y = blobs(0, 3000, [0.3, 0.3, 0.4])
    with threadpool_limits(2, "blas"):
        assert pq.PACC(Watched(), cv=2).fit(X, y).classifier_.blas_threads_ == {1}
        pq.PACC(Watched(), n_jobs=3).fit(X, y).predict(X)
        assert blas_threads() == {2}


@pytest.mark.parametrize("given", [{}, {"GOMP_SPINCOUNT": "77"}])
def test_loading_the_kernels_leaves_the_environment_as_it_was(given):
    others = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    code = "import os, pyquant._ext.means; print(os.environ.get('GOMP_SPINCOUNT'))"
    printed = subprocess.check_output([sys.executable, "-c", code], env=others | given, text=True)
    assert printed.strip() == str(given.get("GOMP_SPINCOUNT"))


FORK = """
import os, signal
import numpy as np
from pyquant._ext.resampling import draw_multipliers
import pyquant._threads

def draw():
    return draw_multipliers(np.arange(9, dtype=np.uint64), np.arange(9), np.array([0, 9]), 2)

first = draw()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int((draw() != first).any()))
assert os.wait()[1] == 0 and (draw() == first).all()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_process_can_use_threads_after_its_parent_has():
    subprocess.run([sys.executable, "-c", FORK], check=True)
