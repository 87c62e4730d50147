"""Labels that cannot stand for the other rows are refused, and random draws are not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant.audit.labels import how_to_empty
from pyquant.cli import main
from pyquant.r._messages import RWording
from pyquant.wording import worded
from support.audits import coded, hide

WHOLE = coded(0, 3000, clusters=100)
SORTED = WHOLE.sort_values("village", kind="stable", ignore_index=True)
TABLE = hide(WHOLE, 200, 0)
OPTIONS = {"label": "gold", "scores": ["first", "second"]}


def first(table, count):
    return table.assign(gold=table.gold.where(np.arange(len(table)) < count))


def in_chunks(table):
    return (table[start : start + 700] for start in range(0, len(table), 700))


@pytest.mark.parametrize("form", [pd.DataFrame.copy, in_chunks])
def test_the_first_rows_of_a_sorted_table_are_refused(form):
    with pytest.raises(ValueError, match=r"follow each other.*label_clusters.*shuffle"):
        pq.estimate(form(first(SORTED, 300)), **OPTIONS)


@pytest.mark.parametrize("form", [pd.DataFrame.copy, in_chunks])
def test_the_first_rows_of_a_shuffled_table_are_a_draw(form):
    table = first(SORTED.sample(frac=1, random_state=0), 300).assign(batch=np.arange(3000) // 500)
    again = table.sample(frac=1, random_state=1)
    assert_allclose(
        *(pq.estimate(own, **OPTIONS).params for own in (form(table), again)), atol=1e-4
    )


def test_whole_clusters_need_to_be_declared():
    table = SORTED.assign(gold=SORTED.gold.where(SORTED.village % 10 == 3))
    with pytest.raises(ValueError, match="follow each other"):
        pq.estimate(table, **OPTIONS)
    assert pq.estimate(table, **OPTIONS, label_clusters="village").n_training == 300


def test_a_draw_that_was_moved_to_the_top_is_known_by_the_sort_key():
    table = hide(SORTED, 300, 0)
    moved = pd.concat([table.dropna(), table[table.gold.isna()]]).assign(row=np.arange(3000))
    assert_allclose(*(pq.estimate(own, **OPTIONS).params for own in (moved, table)), atol=1e-5)


@pytest.mark.parametrize("key", ["first", "village"])
def test_a_shuffled_table_may_be_sorted_after_its_first_rows_are_labelled(key):
    table = first(WHOLE.sample(frac=1, random_state=0), 300)
    arranged = table.sort_values(key, kind="stable")
    assert_allclose(*(pq.estimate(own, **OPTIONS).params for own in (arranged, table)), atol=1e-5)


def test_the_first_rows_of_each_shuffled_group_are_a_draw():
    table = WHOLE.sample(frac=1, random_state=0).sort_values("first", kind="stable")
    table["gold"] = table.gold.where(table.groupby("first").cumcount() < 60)
    assert pq.estimate(table, **OPTIONS, label_strata="first").n_training == 180


def test_selection_within_strata_is_refused():
    table = WHOLE.assign(gold=WHOLE.gold.where(WHOLE["first"] != WHOLE["second"]))
    with pytest.raises(ValueError, match=r"no random draw within the strata.*label_probability"):
        pq.estimate(table, **OPTIONS, label_strata="first")


@pytest.mark.parametrize("form", [pd.DataFrame.copy, in_chunks])
def test_strata_may_be_drawn_within_each_group(form):
    whole = WHOLE.assign(often=(WHOLE["second"] == "a"))
    cells = whole.groupby(["first", "often"])
    table = whole.assign(gold=whole.gold[cells.sample(30, random_state=0).index])
    result = pq.estimate(form(table), **OPTIONS, label_strata="first", by="often")
    rates = (table.gold == "a").groupby(cells.ngroup()).sum() / 30
    stratified = rates[cells.ngroup()].groupby(whole.often.to_numpy()).mean()
    assert_allclose(result.side_by_side().labels_alone[::3], stratified)


@pytest.mark.parametrize("by", [None, "half"])
@pytest.mark.parametrize("form", [pd.DataFrame.copy, in_chunks])
def test_a_mild_quota_is_weighted(form, by):
    whole = WHOLE.replace("c", "b").assign(half=WHOLE.village % 2)
    cells = whole.groupby(["first", by] if by else "first")
    table = whole.assign(gold=whole.gold[cells.sample(50, random_state=0).index])
    result = pq.estimate(form(table), label="gold", scores="first", by=by)
    rates = (table.gold == "a").groupby(cells.ngroup()).sum() / 50
    stratified = rates[cells.ngroup()].groupby(whole.half.to_numpy() * bool(by)).mean()
    assert_allclose(result.side_by_side().labels_alone[::2], stratified)
    assert_allclose(result.params[::2], stratified, atol=0.005)
    assert "equal numbers" in result.notes[0]


@pytest.mark.parametrize("text", ["unknown", "?", "Not coded", "don't know", "TBD", "N/A", "-99"])
def test_a_text_that_may_mean_no_label_is_refused(text):
    table = TABLE.assign(gold=TABLE.gold.mask(TABLE.gold.isna() & (TABLE.index % 200 == 0), text))
    with pytest.raises(
        ValueError, match=r"may be a class or may mean no label.*categorical='gold'"
    ):
        pq.estimate(table, **OPTIONS)
    assert text in pq.estimate(table, **OPTIONS, categorical="gold").params


@pytest.mark.parametrize("text", ["unknown", "x", "pas codé"])
def test_whatever_fills_the_other_rows_is_no_class(text, tmp_path, capsys):
    table = TABLE.fillna(text).assign(second=TABLE.second.mask(TABLE.index % 20 == 0, text))
    table.to_csv(path := str(tmp_path / "coded.csv"), index=False)
    arguments = ["estimate", path, "--label", "gold", "--scores", "first", "second"]
    assert main(arguments) == 1
    assert "--missing" in capsys.readouterr().err
    assert main([*arguments, "--missing", text]) == 0
    assert "200 have a label" in capsys.readouterr().out


def test_a_class_that_the_models_give_too_may_be_called_unknown():
    result = pq.estimate(TABLE.replace("c", "unknown"), **OPTIONS)
    assert_allclose(result.params, pq.estimate(TABLE, **OPTIONS).params)


def test_r_is_given_advice_that_it_can_follow():
    with worded(RWording()):
        assert how_to_empty("x") == "set those cells to NA"
