"""A target in chunks gives what the same rows give in memory."""

import io
import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

import pyquant as pq
from support.cases import Case, all_cases
from support.data import blobs, posteriors
from support.surveys import DESIGNS, survey

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

CASES, METHODS = all_cases(), pq.list_methods()
TARGET = survey(3)


def chunks(table, size=170):
    return (table[first : first + size] for first in range(0, table.shape[0], size))


@cache
def fitted(name, k=3, **options):
    training = survey(k, seed=1)
    method = getattr(pq, name, None) or getattr(pq.tasks, name)
    model = method(**CASES.get(name, Case()).options | options)
    return model.fit(training[["a", "b", "c"]], training.label)


def assert_same(streamed, whole, rtol=1e-6):
    assert_frame_equal(streamed.summary_frame(), whole.summary_frame(), rtol=rtol, atol=1e-7)
    assert_allclose(streamed.cov_params(), whole.cov_params(), atol=rtol * whole.bse.max() ** 2)
    assert streamed.nobs == whole.nobs


@pytest.mark.parametrize("name", METHODS.index)
def test_every_method_streams_or_says_that_it_cannot(name):
    CASES.get(name, Case()).check_applies("test_chunks")
    model, target = fitted(name, 2), survey(2)
    if not METHODS.streams[name]:
        with pytest.raises(ValueError, match=f"{name} cannot stream"):
            model.quantify(chunks(target))
        return
    options = {"weights": "w", "by": "region", "diagnose": False}
    streamed, whole = model.quantify(chunks(target), **options), model.quantify(target, **options)
    assert_allclose(streamed.params, whole.params, atol=1e-5)
    assert_allclose(streamed.bse, whole.bse, rtol=1e-3 if whole.cov_type == "delta" else 0.2)
    assert_allclose(model.predict(chunks(target)), model.predict(target), atol=1e-5)


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: "+".join(design))
@pytest.mark.parametrize("name", ["ACC", "PACC", "DMy", "EMQ"])
def test_designs(name, design):
    model = fitted(name)
    streamed, whole = model.quantify(chunks(TARGET), **design), model.quantify(TARGET, **design)
    assert_same(streamed, whole)
    assert streamed.diagnostics.pvalue == pytest.approx(whole.diagnostics.pvalue)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("EMQ", {"prior_rows": 50}),
        ("EMQ", {"prior_rows": 1e12}),
        ("EMQ", {"calibration": "bcts"}),
        ("OrdinalEMQ", {}),
    ],
)
def test_penalised_likelihoods(name, options):
    model = fitted(name, **options)
    assert_same(model.quantify(chunks(TARGET), by="region"), model.quantify(TARGET, by="region"))


@pytest.mark.parametrize("seed", range(12))
def test_likelihood_reaches_boundaries_and_rare_classes(seed):
    rng = np.random.default_rng(seed)
    k, separation = rng.integers(2, 7), rng.choice([0.3, 2.0, 12.0])
    model = pq.EMQ("precomputed").fit(*posteriors(seed, 400, np.full(k, 1 / k), separation))
    shares = rng.dirichlet(np.full(k, 0.15))
    scores = posteriors(seed + 1, rng.choice([3, 2000]), shares, separation)[0]
    scores = np.where(scores < 1e-9, 0, scores)
    assert_allclose(model.predict(chunks(scores, 700)), model.predict(scores), atol=1e-6)


def test_groups_of_a_few_rows_and_the_sample_estimand():
    model, target = fitted("PACC"), TARGET.assign(region=np.minimum(np.arange(len(TARGET)), 9) // 4)
    for options in ({"by": "region"}, {"by": "region", "estimand": "sample"}):
        assert_same(model.quantify(chunks(target), **options), model.quantify(target, **options))


@pytest.mark.parametrize("design", [{}, {"strata": "stratum", "by": "region"}], ids=str)
def test_bootstrap_is_not_misled_by_sorted_rows(design):
    model, target = fitted("PACC"), survey(3, n=6000).sort_values("a")
    streamed = model.quantify(chunks(target, 2000), cov_type="bootstrap", **design)
    exact = model.quantify(target, **design)
    assert_allclose(streamed.variance_parts().target, exact.variance_parts().target, rtol=0.5)
    assert_allclose(streamed.bse, exact.bse, rtol=0.15)


def test_bootstrap_of_clusters_draws_the_same_ones():
    model, options = fitted("PACC"), {"clusters": "village", "cov_type": "bootstrap"}
    assert_same(model.quantify(chunks(TARGET), **options), model.quantify(TARGET, **options))


def test_kinds_of_chunk():
    model, features = fitted("PACC"), TARGET[["a", "b", "c"]]
    for pieces in (
        pd.read_csv(io.StringIO(TARGET.to_csv()), chunksize=200),
        pl.from_pandas(features).iter_slices(200),
        iter(pa.Table.from_pandas(TARGET).to_batches(200)),
        iter([features[:0], features.to_numpy()[:300].tolist(), [], features.to_numpy()[300:]]),
    ):
        assert_allclose(model.predict(pieces), model.predict(TARGET), atol=1e-12)
    X, y = blobs(0, 300, [0.5, 0.5])
    rows = sparse.csr_array(np.maximum(X, 0))
    model = pq.PACC().fit(rows, y)
    assert_same(model.quantify(chunks(rows, 70)), model.quantify(rows))


def test_a_chunk_may_have_no_weight():
    target = TARGET.assign(w=np.where(np.arange(len(TARGET)) < 200, 0, TARGET.w))
    for model in (fitted("PACC"), fitted("EMQ")):
        options = {"weights": "w", "clusters": "village"}
        assert_same(model.quantify(chunks(target), **options), model.quantify(target, **options))


def test_a_warning_is_given_once_for_all_chunks():
    model = pq.PACC().fit(TARGET[["a", "b", "region"]], TARGET.label)
    with pytest.warns(pq.DataWarning) as shown:
        result = model.quantify(
            chunks(
                TARGET.assign(region=TARGET.region.astype(str).mask(TARGET.index % 3 == 0, "moon"))
            ),
            diagnose=False,
        )
    assert [str(warning.message)[:22] for warning in shown] == ["In chunk 1 and 5 more:"]
    assert "moon" in str(result.warnings[-1])


@pytest.mark.parametrize(
    ("pieces", "options", "message"),
    [
        ([], {}, "no rows"),
        ([TARGET], {"weights": TARGET.w}, "must name a column"),
        ([TARGET, TARGET.assign(w=-1)], {"weights": "w"}, "In chunk 2: weights is negative"),
        ([TARGET.assign(w=0)], {"weights": "w"}, "zero in every row"),
        ([TARGET.assign(w=1e-200)], {"weights": "w"}, "Rescale"),
        ([TARGET.assign(region=1), TARGET.assign(region="1")], {"by": "region"}, "two ways"),
        ([TARGET.assign(stratum=np.arange(len(TARGET)))], {"strata": "stratum"}, "single row"),
        ([TARGET], {"cov_type": "refit"}, "cannot stream with"),
        ([TARGET], {"cov_type": "bootstrap", "freq_weights": "copies"}, "no freq_weights"),
    ],
)
def test_bad_input_is_named(pieces, options, message):
    with pytest.raises(ValueError, match=message):
        fitted("PACC").quantify(iter(pieces), **options)


def test_only_targets_come_in_chunks():
    with pytest.raises(ValueError, match="must be in memory"):
        pq.PACC().fit(chunks(TARGET), "label")


@pytest.mark.parametrize("method", [pq.PACC, pq.EMQ])
def test_memory_does_not_grow_with_the_chunks(method):
    model = method("precomputed").fit(*posteriors(0, 500, [0.5, 0.5]))
    scores, peaks = posteriors(1, 20_000, [0.2, 0.8])[0], []
    for count in (8, 40):
        tracemalloc.start()
        assert model.quantify(scores.copy() for _ in range(count)).nobs == count * len(scores)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_likelihood_method_gets_the_group_means_that_it_asks_for():
    seen = []

    class Squares(pq.EMQ):
        def sums(self, rows, weights):
            return weights @ rows**2

        def maximise(self, likelihood):
            seen.append(likelihood.means)
            return super().maximise(likelihood)

    model = Squares().fit(TARGET[["a", "b", "c"]], TARGET.label)
    model.quantify(chunks(TARGET), by="region", weights="w")
    expected = [
        np.average(model.fitted_.rows(own) ** 2, axis=0, weights=own.w)
        for _, own in TARGET.groupby("region")
    ]
    assert_allclose(seen[0], expected)


@pytest.mark.parametrize("name", ["KingLu", "PACC"])
@pytest.mark.parametrize("design", [{}, {"clusters": "village"}], ids=["rows", "clusters"])
def test_intervals_from_the_means_of_many_rows_are_no_wider(name, design, monkeypatch):
    monkeypatch.setattr("pyquant.streaming.tallies.MAX_SQUARED_WIDTH", 1)
    many = pd.concat([TARGET.assign(village=TARGET.village + 1000 * n) for n in range(10)])
    model, options = fitted(name), {"diagnose": False, "replicates": 100, **design}
    results = model.quantify(chunks(many, 4000), **options), model.quantify(many, **options)
    assert_allclose(*(result.params for result in results), atol=1e-7)
    assert_allclose(*(np.diff(result.conf_int()) for result in results), rtol=0.15)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_king_and_lu_with_profiles_that_only_one_sample_shows(form):
    X, y = blobs(0, 900, [0.3, 0.3, 0.4], noise_columns=12)
    answers = form((X > 0.7) * 1.0)
    model = pq.KingLu(n_subsets=4, subset_size=9).fit(answers[:400], y[:400])
    for target in (answers[400:], answers[400:402]):  # two rows share too few profiles
        assert_allclose(model.predict(chunks(target)), model.predict(target), atol=1e-9)
