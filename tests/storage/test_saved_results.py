"""A result read from JSON is the one that was written."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

from pyquant import Result
from support import saved

from_json, to_json = Result.from_json, Result.to_json
pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")


@pytest.mark.parametrize("name", saved.RESULTS)
def test_every_kind_of_result(name, tmp_path):
    result = saved.RESULTS[name]()
    text = to_json(result, tmp_path / "result.json")
    json.loads(text, parse_constant=pytest.fail)  # NaN and Infinity are no JSON
    saved.assert_same_result(from_json(text), result)
    pd.testing.assert_frame_equal(from_json(text).variance_parts(), result.variance_parts())
    assert to_json(from_json(tmp_path / "result.json")) == text


@pytest.mark.parametrize(
    "keys",
    [
        [1, 2],
        [True, False],
        ["01", "1"],
        [1, "a"],
        pd.array([1, 2], dtype="Int32"),
        pd.Categorical(["low", "high"], ["low", "unused", "high"], ordered=True),
        pd.cut([1, 9], [0, 5, np.inf]),
        pd.to_datetime(["2020-01-01", "2021-01-01"]),
        pd.to_datetime(["2020-01-01", "2021-07-01"]).tz_localize("Europe/Paris"),
        pd.period_range("2020-01", periods=2, freq="M"),
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
    ],
    ids=range(11),
)
def test_groups_of_any_type(keys):
    target = saved.target("PACC")
    by = pd.Series(keys).take(np.arange(len(target)) % 2).reset_index(drop=True)
    result = saved.fitted("PACC").quantify(target, by=by)
    saved.assert_same_result(from_json(to_json(result)), result)


def test_any_reader_finds_the_table():
    result = saved.RESULTS["groups"]()
    document = json.loads(to_json(result, alpha=0.1))
    assert document["level"] == 0.9
    pd.testing.assert_frame_equal(pd.DataFrame(document["estimates"]), result.summary_frame(0.1))


def test_damaged_and_newer_files():
    text = to_json(saved.RESULTS["shares"]())
    for damaged in (text[:-40], "[1]", '{"a": 1}', text.replace('"shape": [3]', '"shape": [4]', 1)):
        with pytest.raises(ValueError, match="damaged, or is no pyquant result"):
            from_json(damaged)
    with pytest.raises(ValueError, match=r"newer pyquant.*version 99"):
        from_json(text.replace('"version": 2', '"version": 99'))
