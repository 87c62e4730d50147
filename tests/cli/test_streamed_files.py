"""A file read in pieces gives what it gives whole."""

import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pyquant as pq
from pyquant.io import formats
from support.surveys import survey
from support.tables import run

TRAINING = survey(3, seed=1)[["a", "b", "c", "label"]]
# Sorted, so that pieces hold different groups, whose order by size is not their order by letter.
TARGET = survey(3).drop(columns="label").assign(ward=np.repeat([10, 9, 100], 300))
ESTIMATE = ("--label", "label", "--method", "PACC", "--format", "csv")
DESIGN = ("--by", "ward", "--by", "sex", "--weights", "w", "--clusters", "village")


@pytest.fixture(autouse=True)
def _small_pieces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(formats.grids, "CELLS_PER_CHUNK", 1240)
    TRAINING.to_csv("train.csv", index=False)


def save(table, name):
    table.to_parquet(name) if name.endswith("parquet") else table.to_csv(name)
    return name


def table(capsys, *words):
    return pd.read_csv(io.StringIO(run(capsys, *words).out))


@pytest.mark.parametrize("name", ["target.csv", "target.csv.gz", "target.parquet"])
@pytest.mark.parametrize(
    "design", [(), DESIGN, ("--strata", "stratum", "--method", "EMQ")], ids=len
)
def test_same_result(name, design, capsys):
    words = ("estimate", "train.csv", save(TARGET, name), *ESTIMATE, *design)
    assert len(list(formats.read_pieces(name, formats.FileOptions(), ()))) > 5
    assert_frame_equal(table(capsys, *words, "--stream"), table(capsys, *words, "--no-stream"))


def test_a_saved_model_and_a_column_of_text(capsys):
    for name, rows in (("train.csv", TRAINING), ("target.csv", TARGET)):
        save(
            rows.assign(note=np.where(rows.a > 1, "hot ", "") + np.where(rows.b > 1, "dry", "")),
            name,
        )
    run(capsys, "fit", "train.csv", *ESTIMATE[:4], "--text", "note", "--output", "model")
    words = ("apply", "model", "target.csv", "--format", "csv", *DESIGN)
    assert_frame_equal(table(capsys, *words, "--stream"), table(capsys, *words))


def estimate(target, **options):
    return pq.estimate("train.csv", target, **{"label": "label", "method": "PACC"} | options)


def test_rows_without_a_weight_are_located_or_counted():
    name = save(TARGET.assign(w=TARGET.w.where(~TARGET.index.isin(range(400, 700)))), "target.csv")
    with pytest.raises(ValueError, match="first row 401 of the data"):
        estimate(name, weights="w", stream=True)
    with pytest.warns(pq.DataWarning, match="300 of 900 rows"):
        result = estimate(name, weights="w", stream=True, drop_missing=True)
    assert (result.nobs, len(result.warnings)) == (600, 1)


def test_faults_late_in_the_file_are_found():
    last = TARGET.index == len(TARGET) - 1
    with pytest.raises(ValueError, match=r"'a'.*'high'"):
        estimate(
            save(TARGET.assign(a=TARGET.a.astype(str).mask(last, "high")), "t.csv"), stream=True
        )
    with pytest.warns(pq.DataWarning, match="differ only in case"):
        estimate(
            save(TARGET.assign(region=np.where(last, "Sud", "sud")), "t.csv"),
            by="region",
            stream=True,
        )
    with pytest.raises(ValueError, match="'Total'"):
        estimate(
            save(TARGET.assign(a=TARGET.a.astype(str).mask(last, "Total")), "t.csv"), stream=True
        )


def test_a_large_file_streams_unless_the_method_cannot(monkeypatch):
    name = save(TARGET.assign(c=TARGET.c.astype(str).mask(TARGET.index == 5, "?")), "target.csv")
    monkeypatch.setattr(formats, "LARGE_BYTES", 1000)
    with pytest.warns(pq.DataWarning, match="In chunk 1: In column 'c'"):
        estimate(name)
    with pytest.warns(pq.DataWarning) as shown:
        assert estimate(name, cv=None, method="EMQ", replicates=20).nobs == len(TARGET)
    assert "is read whole. EMQ cannot stream with" in str(shown[0].message)
    with pytest.raises(ValueError, match="KDEyHD cannot stream"):
        estimate(name, method="KDEyHD", stream=True)
    TARGET.to_excel("target.xlsx", index=False)
    with pytest.raises(ValueError, match="Save it as CSV or Parquet"):
        estimate("target.xlsx", stream=True)
