"""`pq.estimate` equals the fit on the right columns, and reports what it left out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from support import tables

TRAIN, TARGET = (table.drop(columns="seen") for table in (tables.TRAIN, tables.TARGET))

pytestmark = pytest.mark.filterwarnings("error::pyquant.DataWarning")


def estimate(train=TRAIN, target=TARGET, **options):
    return pq.estimate(train, target, **{"label": "cause", "method": "PACC"} | options)


def assert_same(result, expected):
    assert_allclose(result.params, expected.params, atol=1e-9)
    assert_allclose(result.conf_int(), expected.conf_int(), atol=1e-7)


@pytest.fixture(scope="module")
def plain():
    return pq.PACC().fit(TRAIN, "cause").quantify(TARGET)


def test_order_and_case_of_columns_do_not_matter(plain):
    assert_same(
        estimate(target=TARGET.iloc[:, ::-1].rename(columns=str.upper), label="Cause"), plain
    )


def test_paths_and_polars_frames(tmp_path, plain):
    import polars

    TRAIN.to_csv(tmp_path / "train.csv", index=False)
    assert_same(estimate(tmp_path / "train.csv", polars.from_pandas(TARGET)), plain)


def test_the_targets_design_is_no_feature():
    train, target = (frame.assign(psu=np.arange(len(frame)) // 4) for frame in (TRAIN, TARGET))
    design = {"by": "region", "weights": "w", "clusters": "psu", "estimand": "sample"}
    model = pq.PACC(cv=3).fit(TRAIN.drop(columns=["w"]), "cause", by="region")
    result = estimate(train, target, cv=3, **design)
    assert_same(result, model.quantify(target, **design))
    assert result.params.index.names == ["region", "class"]


def test_a_group_can_be_a_feature_on_purpose():
    model = pq.PACC().fit(TRAIN[["age", "region"]], TRAIN["cause"])
    assert_same(
        estimate(by="region", features=["age", "region"]), model.quantify(TARGET, by="region")
    )


def test_the_training_design():
    train = TRAIN.assign(psu=np.arange(150) // 3, site=np.arange(150) % 4, n=np.arange(150) % 2 + 1)
    model = pq.PACC().fit(
        train, "cause", "w", "site", strata="region", clusters="psu", freq_weights="n"
    )
    result = estimate(
        train,
        groups="site",
        train_weights="w",
        train_strata="region",
        train_clusters="psu",
        train_freq_weights="n",
    )
    assert_same(result, model.quantify(TARGET))


@pytest.mark.parametrize("spoilt", ["train", "target"])
def test_one_question_mark_is_one_missing_number(spoilt):
    frame = {"train": TRAIN, "target": TARGET}[spoilt]
    holed = frame["temp"].mask(frame.index == 3)
    with pytest.warns(pq.DataWarning, match=r"'temp', '\?' counts as missing"):
        result = estimate(
            **{spoilt: frame.assign(temp=frame["temp"].astype(str).mask(holed.isna(), "?"))}
        )
    assert_same(result, estimate(**{spoilt: frame.assign(temp=holed)}))
    assert "counts as missing" in str(result.summary())


def test_a_word_among_numbers_is_refused_unless_the_column_is_not_used(plain):
    spoilt = TRAIN["temp"].astype(str).mask(TRAIN.index == 3, "high")
    with pytest.raises(ValueError, match=r"train: Column 'temp'.*'high', first in row 4"):
        estimate(TRAIN.assign(temp=spoilt))
    assert_same(estimate(TRAIN.assign(other=spoilt), exclude="other"), plain)


def test_codes_as_categories():
    train, target = (frame.assign(ward=frame["age"] % 3) for frame in (TRAIN, TARGET))
    as_words = (frame.assign(ward="w" + frame["ward"].astype(str)) for frame in (train, target))
    assert_same(estimate(train, target, categorical="ward"), estimate(*as_words))


@pytest.mark.filterwarnings("ignore:.*training did not")
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.arange(150), "numbers the rows"),
        ([f"P{n}" for n in range(150)], "is an ID"),
        (TRAIN["cause"].str[:2], "gives away the label"),
        (pd.factorize(TRAIN["cause"])[0], "gives away the label"),
    ],
    ids=range(4),
)
def test_columns_about_the_record_are_left_out(column, message, plain):
    train = TRAIN.assign(extra=column)
    with pytest.warns(pq.DataWarning, match=f"'extra'.*{message}.*features='extra'"):
        assert_same(estimate(train), plain)
    assert_same(estimate(train, exclude="extra"), plain)


def test_a_label_in_the_target_is_not_used(plain):
    with pytest.warns(pq.DataWarning, match="'cause', which is not used"):
        assert_same(estimate(target=TARGET.assign(cause="Malaria")), plain)


def test_an_empty_feature_is_left_out(plain):
    with pytest.warns(pq.DataWarning, match="no values are left out: 'extra'"):
        assert_same(estimate(TRAIN.assign(extra=np.nan)), plain)


@pytest.mark.parametrize(
    ("table", "column", "options"),
    [
        ("train", "cause", {}),
        ("train", "w", {"train_weights": "w"}),
        ("target", "w", {"weights": "w"}),
        ("target", "region", {"by": "region"}),
    ],
)
def test_nothing_is_dropped_in_silence(table, column, options):
    frame = {"train": TRAIN, "target": TARGET}[table]
    holed = {table: frame.assign(**{column: frame[column].mask(frame.index.isin([4, 9]))})}
    count = f"{table}: 2 of {len(frame)} rows have no value in '{column}'"
    with pytest.raises(ValueError, match=f"{count}, first row 5.*drop_missing=True"):
        estimate(**holed, **options)
    with pytest.warns(pq.DataWarning, match=f"{count}, and are left out"):
        result = estimate(**holed, **options, drop_missing=True)
    assert_same(result, estimate(**{table: frame.drop([4, 9])}, **options))


def test_free_text():
    train, target = (
        frame.assign(story="was " + (frame["age"] // 10 * 10).astype(str) + " " + frame["fever"])
        for frame in (TRAIN, TARGET)
    )
    model = pq.PACC().fit(train["story"].tolist(), train["cause"], by=train["region"])
    expected = model.quantify(target["story"][1:], by=target["region"][1:])
    target.loc[0, "story"] = None
    with pytest.warns(pq.DataWarning, match="1 of 120 target rows have nothing"):
        assert_same(estimate(train, target, text="story", by="region"), expected)


def test_scores_give_the_adjusted_count_by_hand():
    train = pd.DataFrame({"cause": [1] * 100 + [2] * 100, "test": [1] * 90 + [2] * 90 + [1] * 20})
    target = pd.DataFrame({"test": [1] * 62 + [2] * 38})
    result = estimate(train, target, scores="test", method="ACC")
    assert result.params[2] == pytest.approx((0.38 - 0.1) / (0.8 - 0.1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "outcome"}, "train has no column 'outcome'. It has 'cause', 'age'"),
        ({"by": "district"}, "target has no column 'district'"),
        ({"exclude": "typo"}, "no column 'typo'"),
        ({"target": TARGET.drop(columns="age")}, "target has no column 'age'.*exclude='age'"),
        ({"target": TARGET.assign(age=np.inf)}, "target: Column 'age' is infinite in 120 row"),
        ({"target": TARGET.assign(temp="1,500")}, "decimal=',' to pyquant.read_table"),
        ({"label": "income"}, "'income' has 150 distinct values"),
        ({"weights": TARGET["w"]}, "weights must be the name of a column"),
        ({"features": ["age", "cause"]}, "cannot also be among the features"),
        ({"text": "fever", "scores": "w"}, "only one of text and scores"),
        ({"scores": "w", "method": "KingLu"}, "KingLu has no classifier"),
        ({"train": TRAIN[["cause"]]}, "no column left"),
        ({"train": TRAIN.to_numpy()}, "must be a data frame"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        estimate(**options)
