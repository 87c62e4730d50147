"""`pyquant fit` and then `pyquant apply` give what `pyquant estimate` gives."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pyquant as pq
from support.tables import TARGET, TRAIN, run

FIT = ("fit", "train.csv", "--label", "cause", "--output", "model.pyquant")
APPLY = ("apply", "model.pyquant", "target.csv")


def extended(frame, codes):
    return frame.assign(
        story=frame["fever"] + " aged " + (frame["age"] // 10 * 10).astype(str),
        guess=np.select(
            [frame["age"] < 38, frame["age"] < 52], ["Décès autre", "Malaria"], "Stroke"
        ),
        ward=np.resize(codes, len(frame)),
    )


@pytest.fixture(autouse=True)
def _tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    extended(TRAIN, ["01", "1.10", "2"]).to_csv("train.csv", index=False)
    extended(TARGET, ["1.10", "2"]).iloc[:, ::-1].rename(columns=str.upper).to_csv(
        "target.csv", index=False
    )


def shares(capsys, *flags):
    return pd.read_csv(io.StringIO(run(capsys, *APPLY, "--format", "csv", *flags).out))["estimate"]


@pytest.mark.parametrize(
    "flags",
    [
        "--exclude region w story --option n_estimators=10 --option cv=2",
        "--method EMQ --text story",
        "--method ACC --scores guess",
        "--method OneVsAll --option method=PACC --features age ward --categorical ward",
    ],
)
def test_two_steps_equal_one(capsys, flags):
    design = ("--by", "region", "--common-rates", "--weights", "w", "--level", "0.9")
    assert run(capsys, *FIT, *flags.split()).out.startswith("Saved")
    applied = run(capsys, *APPLY, *design)
    direct = run(
        capsys, "estimate", "train.csv", "target.csv", "--label", "cause", *flags.split(), *design
    )
    assert applied.status == 0
    assert applied.out == direct.out
    assert "training did not" not in applied.out


def test_json_output_is_a_saved_result(capsys):
    run(capsys, *FIT, "--method", "PACC")
    result = pq.Result.from_json(run(capsys, *APPLY, "--format", "json").out)
    assert_allclose(result.params, shares(capsys))


def test_a_code_for_no_value_is_remembered(capsys):
    unknown = np.arange(len(TARGET)) % 4 == 0
    TARGET.assign(age=TARGET["age"].mask(unknown, -99)).to_csv("target.csv", index=False)
    run(capsys, *FIT, "--method", "PACC", "--features", "age", "temp", "--missing", "-99")
    model = pq.PACC().fit(TRAIN[["age", "temp"]], TRAIN["cause"])
    assert_allclose(shares(capsys), model.predict(TARGET.assign(age=TARGET["age"].mask(unknown))))


def test_the_warnings_of_the_fit_are_repeated_with_flags(capsys):
    TRAIN.assign(id=range(len(TRAIN))).to_csv("train.csv", index=False)
    TARGET.assign(id=range(len(TARGET))).to_csv("target.csv", index=False)
    run(capsys, *FIT, "--method", "PACC")
    assert "--features id" in run(capsys, *APPLY, "--format", "csv").err
    assert "--features id" in " ".join(run(capsys, *APPLY).out.split())


def test_the_user_is_told_of_training_rows(capsys):
    assert "holds the training rows" in run(capsys, *FIT, "--method", "KingLu").err
    assert "holds the training rows" not in run(capsys, *FIT, "--method", "PACC").err


def test_a_weight_that_was_fitted_as_a_feature_is_reported(capsys):
    run(capsys, *FIT, "--method", "PACC")
    assert "uses 'W' as a feature" in run(capsys, *APPLY, "--weights", "w").err


def test_a_model_from_python_without_column_names(capsys):
    classifier = make_pipeline(FunctionTransformer(np.nan_to_num), LogisticRegression())
    model = pq.PACC(classifier).fit(TRAIN[["temp", "age"]].to_numpy() / [1, 1], TRAIN["cause"])
    model.save("model.pyquant")
    trusted = ("--trusted", "numpy.nan_to_num")
    assert " ".join(trusted) in run(capsys, *APPLY).err
    assert "--features" in run(capsys, *APPLY, *trusted).err
    expected = model.predict(TARGET[["temp", "age"]].to_numpy())
    assert_allclose(shares(capsys, *trusted, "--features", "temp", "age"), expected)


def test_a_table_is_no_model(capsys):
    done = run(capsys, "apply", "train.csv", "target.csv")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "is no pyquant model" in done.err
