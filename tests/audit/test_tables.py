"""Tables as users have them, and labels that were not drawn as they say."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant.cli import main
from support.audits import coded, hide

WHOLE = coded(0, 2000, clusters=20)
TABLE = hide(WHOLE, 200, 0)
CLEAN = pq.estimate(TABLE, label="gold", scores="first")
NUMBERS = TABLE.replace({"a": 1, "b": 2, "c": 10}).infer_objects()


def quota(table, column, count):
    drawn = table.groupby(column).sample(count, random_state=0).index
    return table.assign(gold=table.gold[drawn])


@pytest.mark.parametrize("gap", ["", "NA", "#N/A"])
@pytest.mark.parametrize("table", [TABLE, NUMBERS], ids=["words", "numbers"])
def test_a_file_gives_the_frames_result(tmp_path, table, gap):
    table.to_csv(path := tmp_path / "coded.csv", index=False, na_rep=gap)
    result = pq.estimate(path, label="gold", scores="first")
    assert list(result.params.index) == (["a", "b", "c"] if table is TABLE else ["1", "2", "10"])
    assert_allclose(result.side_by_side(), CLEAN.side_by_side(), atol=1e-9)


def test_a_word_among_numbered_labels_is_no_class(tmp_path):
    table, path = NUMBERS.astype(object), tmp_path / "coded.csv"
    table.loc[table.gold.isna().idxmax(), "gold"] = "n/a"
    table.to_csv(path, index=False)
    with pytest.warns(pq.DataWarning, match="'n/a'.*no label"):
        result = pq.estimate(path, label="gold", scores="first")
    assert_allclose(result.params, CLEAN.params)
    table.replace("n/a", "about 2").to_csv(path, index=False)
    with pytest.raises(ValueError, match="except for one 'about 2'"):
        pq.estimate(path, label="gold", scores="first")


def test_a_model_may_spell_the_classes_its_own_way():
    result = pq.estimate(
        TABLE.assign(first=TABLE["first"].str.upper() + "."), label="gold", scores="first"
    )
    assert_allclose(result.side_by_side(), CLEAN.side_by_side())


def test_a_model_may_have_classes_of_its_own():
    result = pq.estimate(
        TABLE.assign(first="topic " + TABLE["first"]), label="gold", scores="first"
    )
    assert list(result.params.index) == ["a", "b", "c"]
    assert_allclose(result.params, CLEAN.params, atol=0.01)


def test_probabilities_are_matched_to_classes_by_name():
    scores = (0.1 + 0.7 * pd.get_dummies(TABLE["first"], prefix="p")).iloc[:, ::-1]
    result = pq.estimate(TABLE.join(scores), label="gold", scores=list(scores))
    assert_allclose(result.side_by_side()["count (p)"], CLEAN.side_by_side()["count (first)"])
    assert_allclose(result.params, CLEAN.params, atol=0.005)


def test_the_command_line_takes_one_table(tmp_path, capsys):
    quota(WHOLE, "first", 60).to_csv(path := str(tmp_path / "coded.csv"), index=False)
    arguments = ["estimate", path, "--label", "gold", "--scores", "first"]
    assert main(arguments) == 1
    assert "--label-strata COLUMN" in capsys.readouterr().err
    assert main([*arguments, "--label-strata", "first"]) == 0
    assert "within 3 strata" in capsys.readouterr().out


def test_two_tables_take_labels_in_the_target():
    result = pq.estimate(
        coded(1, 300), TABLE, label="gold", labels="gold", scores="first", method="ACC"
    )
    assert_allclose(result.params, CLEAN.params)


def test_training_rows_drawn_by_predicted_class_are_refused():
    train, target = quota(WHOLE, "first", 60).dropna(), WHOLE.drop(columns="gold")
    options = {"label": "gold", "scores": "first", "method": "ACC"}
    with pytest.raises(ValueError, match=r"exactly 60 of each.*label_strata='first'"):
        pq.estimate(train, target, **options)
    weighted = train.assign(w=train["first"].map(target["first"].value_counts()))
    found = pq.estimate(weighted, target, train_weights="w", **options).params
    by_strata = pq.estimate(
        quota(WHOLE, "first", 60), label="gold", scores="first", label_strata="first"
    )
    assert_allclose(found, by_strata.params, atol=1e-6)


def test_a_second_opinion_on_the_labelled_rows_is_no_feature():
    with pytest.warns(pq.DataWarning, match="'again' is filled in mainly"):
        result = pq.estimate(TABLE.assign(again=TABLE.gold), label="gold")
    assert_allclose(result.bse, pq.estimate(TABLE, label="gold").bse)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (WHOLE.assign(gold=WHOLE.gold.where(WHOLE.gold == "c")), {}, "no random draw"),
        (TABLE.assign(gold=None), {}, "no row has a label"),
        (TABLE.assign(first=None), {}, "'first' is empty"),
        (TABLE.assign(first=TABLE.gold), {}, "mainly where there is a label"),
        (TABLE.assign(done=TABLE.gold.notna()), {"scores": None}, "exclude='done'"),
        (TABLE.assign(s=TABLE.gold.isna()), {"label_strata": "s"}, "No label in stratum True"),
        (TABLE.dropna(), {"label_strata": "first"}, "only the chosen rows"),
        (TABLE.assign(p=10), {"label_probability": "p"}, "not a possible chance"),
        (TABLE.assign(p=0.1 * TABLE.gold.notna()), {"label_probability": "p"}, "above 0"),
        (TABLE.assign(p=np.nan), {"label_probability": "p"}, "needs its chance"),
        (
            TABLE.assign(gold=np.where(TABLE.gold.isna(), np.nan, TABLE.index / 7)),
            {},
            "measurement",
        ),
        (TABLE, {"scores": "gold"}, "cannot also be"),
        (TABLE, {"missing": "?"}, "how a file is read.*read_table"),
        (TABLE, {"method": "PACC"}, "separate training table"),
        (TABLE, {"train_weights": "village"}, "there is none"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        pq.estimate(table, **{"label": "gold", "scores": "first"} | options)
