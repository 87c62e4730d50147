"""On a real cluster of two worker processes, on loopback."""

import os
import signal
import tempfile

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import pyquant as pq
from support.data import posteriors
from support.surveys import survey

pytestmark = [
    pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning"),
]

TRAINING, TARGET = survey(3, seed=1), survey(3)
X, Y = TRAINING[["a", "b", "c"]], TRAINING.label
DESIGN = {"by": "region", "strata": "stratum", "clusters": "village", "weights": "w"}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as connected:
        yield connected


def assert_same(found, expected):
    frames = (result.summary_frame().astype({"class": int}) for result in (found, expected))
    assert_frame_equal(*frames, rtol=1e-6, atol=1e-8, check_dtype=False)


@pytest.mark.parametrize("method", [pq.PACC, pq.EMQ])
def test_frames(client, method):
    model, frame = method().fit(X, Y), dd.from_pandas(TARGET, npartitions=7)
    with get_task_stream(client) as tasks:
        result = model.quantify(frame, **DESIGN | {"weights": 2 * frame.w})
    assert_same(result, model.quantify(TARGET, **DESIGN))
    assert sum("_read" in str(task["key"]) for task in tasks.data) == 7  # scored once, by workers


@pytest.mark.parametrize("scheduler", ["threads", "sync"])
def test_without_a_cluster_densities_wait_on_disk(scheduler, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    read, files = [], []

    class Watched(pq.EMQ):
        def maximise(self, likelihood):
            files.extend(tmp_path.glob("*/*"))
            return super().maximise(likelihood)

    def note(partition):
        read.append(len(partition))
        return partition

    model, frame = Watched().fit(X, Y), dd.from_pandas(TARGET, npartitions=7)
    with dask.config.set(scheduler=scheduler):
        result = model.quantify(frame.map_partitions(note, meta=frame._meta), **DESIGN)
    assert_same(result, model.quantify(TARGET, **DESIGN))
    assert (sum(read), len(files), list(tmp_path.iterdir())) == (len(TARGET), 7, [])


def test_arrays(client):
    model = pq.EMQ("precomputed").fit(*posteriors(0, 500, [0.3, 0.3, 0.4]))
    scores = posteriors(1, len(TARGET), [0.7, 0.3, 0.0])[0]
    columns = {"weights": TARGET.w.to_numpy(), "by": TARGET.stratum.to_numpy()}
    lazy = columns | {"weights": da.from_array(columns["weights"], 333)}
    result = model.quantify(da.from_array(scores, (200, 2)), **lazy)
    assert_same(result, model.quantify(scores, **columns))
    with pytest.raises(ValueError, match="shape"):
        model.quantify(da.from_array(scores), weights=np.ones(5))


def test_errors_come_back_from_the_workers(client):
    frame = dd.from_pandas(TARGET.assign(w=np.where(TARGET.index < 800, 1, np.nan)), npartitions=2)
    with pytest.raises(ValueError, match="In chunk 2: weights is missing"):
        pq.PACC().fit(X, Y).quantify(frame, weights="w")


def test_refits_ensembles_and_searches_run_on_the_workers(client):
    def work(n_jobs):
        search = pq.evaluation.GridSearch(pq.PACC(), {"cv": [2, 3]}, n_jobs=n_jobs)
        yield search.fit(X, Y).predict(TARGET)
        yield pq.Ensemble(pq.PACC(cv=2), size=3, n_jobs=n_jobs).fit(X, Y).predict(TARGET)
        model = pq.EMQ(cv=None, n_jobs=n_jobs).fit(X, Y)
        yield model.quantify(TARGET, replicates=20).bse

    remote = work(2)
    for expected in work(None):
        with joblib.parallel_config(backend="dask"), get_task_stream(client) as tasks:
            assert_allclose(next(remote), expected, atol=1e-9)
        assert tasks.data


@pytest.mark.parametrize("method", [pq.PACC, pq.EMQ])
def test_a_worker_killed_part_way(client, method, tmp_path):
    def kill_once(partition):
        if TARGET.index[-200] in partition.index and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    client.wait_for_workers(2)
    model, frame = method().fit(X, Y), dd.from_pandas(TARGET, npartitions=12)
    result = model.quantify(frame.map_partitions(kill_once, meta=frame._meta), **DESIGN)
    assert (tmp_path / "killed").exists()
    assert_same(result, model.quantify(TARGET, **DESIGN))
