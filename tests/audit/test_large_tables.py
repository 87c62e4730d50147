"""Chunks, files in pieces and Dask give what the rows in memory give."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant.audit import chunks
from pyquant.io.formats import grids
from support.audits import coded, hide

rng = np.random.default_rng(0)
WHOLE = coded(0, 3000, clusters=40)
TABLE = hide(WHOLE, 400, 0).assign(
    score=rng.random(3000) / 2 + (WHOLE["second"] == "a") / 2,
    w=rng.uniform(1, 3, 3000),
    region=WHOLE.village % 12,
    p=400 / 3000 * rng.uniform(0.7, 1.3, 3000),
)
BY_VILLAGE = TABLE.assign(gold=WHOLE.gold.where(WHOLE.village < 10))
CASES = {
    "answers": (TABLE, {"scores": ["first", "second"]}),
    "survey": (TABLE, {"scores": ["first", "score"], "weights": "w", "clusters": "village"}),
    "groups": (TABLE, {"scores": ["first", "score"], "by": "region"}),
    "strata": (TABLE, {"scores": "second", "label_strata": "first", "estimand": "sample"}),
    "chances": (TABLE, {"scores": "first", "label_probability": "p"}),
    "clusters": (BY_VILLAGE, {"scores": "first", "label_clusters": "village"}),
    "features": (TABLE, {"features": ["first", "score"]}),
}


def in_chunks(table, size=430):
    return (table[start : start + size] for start in range(0, len(table), size))


def assert_alike(found, expected):
    assert list(found.index.map(str)) == list(expected.index.map(str))
    assert_allclose(found.side_by_side(), expected.side_by_side(), atol=2e-4)
    assert_allclose(found.bse, expected.bse, rtol=0.01)
    assert_allclose(found.conf_int(), expected.conf_int(), atol=0.002)
    assert (found.nobs, found.n_training) == (expected.nobs, expected.n_training)


@pytest.mark.parametrize("case", CASES)
def test_chunks(case):
    table, options = CASES[case]
    assert_alike(*(pq.estimate(own, label="gold", **options) for own in (in_chunks(table), table)))


def test_dask():
    frame = pytest.importorskip("dask.dataframe").from_pandas(TABLE, npartitions=5)
    assert_alike(*(pq.estimate(own, label="gold", **CASES["survey"][1]) for own in (frame, TABLE)))


def test_a_file_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "CELLS_PER_CHUNK", 4000)
    TABLE.sort_values("region").to_parquet(path := tmp_path / "coded.parquet")
    options = {"label": "gold", **CASES["groups"][1]}
    assert_alike(*(pq.estimate(path, stream=own, **options) for own in (True, False)))


def test_an_excerpt_of_counted_rows_is_no_sign_of_selection(monkeypatch):
    monkeypatch.setattr(chunks, "EXCERPT", 500)
    heavy = pd.DataFrame({"first": "c", "score": 0.1, "gold": ["c", None], "n": [1200, 7800]})
    table = pd.concat([TABLE.assign(n=1), heavy])
    result = pq.estimate(
        in_chunks(table), label="gold", scores=["first", "score"], freq_weights="n"
    )
    assert result.params["c"] == pytest.approx(0.75 + (WHOLE.gold == "c").mean() / 4, abs=0.01)


def test_selection_is_found_in_chunks():
    table = WHOLE.assign(gold=WHOLE.gold.where(WHOLE["first"] == "c"))
    with pytest.raises(ValueError, match="no random draw"):
        pq.estimate(in_chunks(table), label="gold", scores="first")
