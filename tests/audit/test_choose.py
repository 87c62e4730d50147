"""`choose_rows` and `pyquant choose`."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant.audit.allocation import systematic_draw
from pyquant.cli import main
from support.audits import coded

WHOLE = coded(0, 4000)
TABLE, SCORES = WHOLE.drop(columns="gold"), ["first", "second"]


def filled(sheet):
    return sheet.assign(gold=WHOLE.gold.where(sheet.chosen))


def test_the_budget_is_met_and_doubtful_rows_are_favoured():
    sheet = pq.choose_rows(TABLE, 200, scores=SCORES)
    assert sheet.chosen.sum() == 200
    assert sheet.chance.sum() == pytest.approx(200)
    agree = sheet["first"] == sheet["second"]
    assert 0 < sheet.chance[agree].mean() < 0.9 * sheet.chance[~agree].mean()
    assert "chosen" not in TABLE


def test_a_row_is_drawn_as_often_as_its_chance_says():
    chances, rng = np.array([0.05, 0.15, 0.3, 0.5, 1, 0.2, 0.8]), np.random.default_rng(0)
    draws = [systematic_draw(chances, np.arange(7) % 2, rng) for _ in range(4000)]
    assert_allclose(np.mean(draws, axis=0), chances, atol=0.025)


def test_groups_get_equal_numbers_and_weights_count():
    table = TABLE.assign(small=TABLE.index < 200, w=1.0 + TABLE.index % 2)
    sheet = pq.choose_rows(table, 120, by="small", weights="w")
    assert_allclose(sheet.groupby("small").chosen.sum(), 60, atol=1)
    assert sheet.chance[1] == pytest.approx(2 * sheet.chance[0])


def test_sure_rows_keep_a_chance():
    sheet = pq.choose_rows(
        pd.DataFrame({"p": [0.0] * 500 + [1.0] * 400 + [0.5] * 100}), 50, scores="p"
    )
    assert sheet.chance.min() > 0.025


def test_estimate_reads_the_chances_from_the_sheet():
    sheet = filled(pq.choose_rows(TABLE.assign(a=TABLE["first"] == "c"), 300, by="a"))
    found = pq.estimate(sheet, label="gold", features="village").params
    weights = 1 / sheet.chance[sheet.chosen]
    assert_allclose(found, weights.groupby(sheet.gold).sum() / weights.sum(), atol=1e-3)


@pytest.mark.parametrize("role", ["label_strata", "label_clusters"])
def test_strata_or_clusters_do_not_displace_a_sheets_chances(role):
    table = TABLE.assign(
        c=TABLE["first"] == "c", part=TABLE.index % (2 if "strata" in role else 4000)
    )
    sheet, options = filled(pq.choose_rows(table, 300, by="c")), {"label": "gold", role: "part"}
    found, stated = (
        pq.estimate(sheet, scores="second", label_probability=own, **options)
        for own in (None, "chance")
    )
    assert_allclose(found.params, stated.params)


def test_a_wanted_width_is_reached_with_fewer_labels_after_a_pilot():
    options = {"scores": SCORES, "label": "gold", "estimand": "sample"}
    at_once = filled(pq.choose_rows(TABLE, width=0.06, **options))
    pilot = filled(pq.choose_rows(TABLE, 150, **options))
    in_two = filled(pq.choose_rows(pilot, width=0.06, **options))
    assert in_two.chosen[pilot.chosen].all()
    assert (in_two.chance >= pilot.chance - 0.002).all()
    assert in_two.chosen.sum() < 0.8 * at_once.chosen.sum()
    widths = [np.diff(pq.estimate(own, **options).conf_int()).max() for own in (at_once, in_two)]
    assert widths[0] < 0.06  # planned as if the models were no help
    assert widths[1] == pytest.approx(0.06, abs=0.012)


def test_labels_that_do_not_match_the_sheet_are_named():
    sheet = filled(pq.choose_rows(TABLE, 100, scores=SCORES))
    with pytest.warns(pq.AssumptionWarning, match="chosen rows have no label"):
        pq.estimate(sheet.assign(gold=sheet.gold[sheet.index % 9 > 0]), label="gold", scores=SCORES)
    half = sheet.assign(gold=sheet.gold[:2000])
    for table in (half, half.sort_values("chosen", kind="stable")):
        with pytest.raises(ValueError, match="nothing to stand for it"):
            pq.estimate(table, label="gold", scores=SCORES)
    with pytest.raises(ValueError, match="'chosen' is not true"):
        pq.estimate(sheet.assign(gold=WHOLE.gold[:50]), label="gold", scores=SCORES)
    with pytest.raises(ValueError, match="only the chosen rows"):
        pq.estimate(sheet[sheet.chosen], label="gold", scores=SCORES)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_sheet_from_the_command_line_is_read_back(tmp_path, capsys, ending):
    signs = {"a": "+ve", "b": "-ve", "c": "=?"}
    whole = WHOLE[:600].replace(signs).rename_axis("id")
    source, path = str(tmp_path / "coded.csv"), str(tmp_path / f"sheet.{ending}")
    whole.drop(columns="gold").to_csv(source)
    arguments = ["--scores", *SCORES, "--label", "gold"]
    assert main(["choose", source, "90", *arguments, "--output", path]) == 0
    sheet = pd.read_csv(path) if ending == "csv" else pd.read_excel(path, engine="openpyxl")
    assert sheet.chosen[:90].all()
    assert sheet.id[:30].max() > 450  # so the first few are a random draw too
    sheet["gold"] = whole.gold[sheet.id].where(sheet.chosen.to_numpy()).to_numpy()
    sheet.to_csv(done := str(tmp_path / "done.csv"), index=False)
    assert main(["estimate", done, *arguments, "--format", "csv"]) == 0
    direct = pq.choose_rows(whole, 90, scores=SCORES)
    direct = direct.assign(gold=direct.gold.where(direct.chosen))
    shares = pd.read_csv(io.StringIO(capsys.readouterr().out)).estimate
    assert_allclose(shares, pq.estimate(direct, label="gold", scores=SCORES).params, atol=1e-6)
    assert main(["choose", source, "90", "--output", path]) == 1
    assert "may hold labels" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {}, "either the number"),
        (iter([TABLE]), {"n": 5}, "table in memory"),
        (TABLE, {"n": 5000}, "from 1 to 4,000"),
        (TABLE, {"width": 0.01}, "Even with every row"),
        (TABLE.assign(chance=1), {"n": 5}, "'chance' already"),
        (WHOLE, {"n": 5, "label": "gold"}, "none is left"),
        (TABLE, {"n": 5, "scores": "gpt"}, "no column 'gpt'"),
    ],
)
def test_bad_requests_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        pq.choose_rows(table, **options)
