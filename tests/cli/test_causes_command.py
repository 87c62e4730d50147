import io
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyquant import epi
from support.tables import run

GOLD, DEATHS = epi.simulate_deaths(400), epi.simulate_deaths(300, "community")
SIGNS = {name: f"signs-Id10{220 + n}" for n, name in enumerate(GOLD.columns[7:22])}


def export(table):
    answers = table[list(SIGNS)].map({1: "yes", 0: "no"}.get).fillna("dk").rename(columns=SIGNS)
    names = {"id": "meta-instanceID", "sex": "Id10019", "age": "ageInYears", "cause": "COD"}
    return table[[*names, "assigned"]].rename(columns=names).join(answers)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export(GOLD).to_csv("gold.csv", index=False)
    export(DEATHS).drop(columns="COD").assign(w=1 + DEATHS.index % 2).to_csv(
        "deaths.csv", index=False
    )
    for name, table in (("a.csv", GOLD), ("b.csv", DEATHS)):
        written = {"ID": table["id"], "CAUSE1": table["assigned"], "LIK1": 90}
        pd.DataFrame(written).to_csv(name, index=False)


def estimates(capsys, command):
    done = run(capsys, "causes", *command.split(), "--format", "csv")
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out))["estimate"]


def test_from_an_export_to_a_table_and_a_plot(capsys):
    found = estimates(
        capsys,
        "deaths.csv --gold gold.csv --coding odk --cause COD --method EMQ --by sex --weights w "
        "--restrict Maternal:female:15-49 --plot causes.png",
    )
    expected = epi.cause_fractions(
        GOLD,
        DEATHS.assign(w=1 + DEATHS.index % 2),
        method="EMQ",
        by="sex",
        weights="w",
        exclude=GOLD.columns[7:].difference(list(SIGNS)),
        restrict={"Maternal": {"sex": "female", "age": (15, 49)}},
    )
    assert_allclose(found, expected.params, atol=1e-4)
    assert Path("causes.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "command",
    [
        "deaths.csv --assigned assigned",
        "deaths.csv --coding odk --assignments a.csv --assignments b.csv",
        "--id meta-instanceID --assignments a.csv --assignments b.csv",
    ],
)
def test_a_tools_causes_from_a_column_or_from_its_own_files(capsys, command):
    expected = epi.correct_causes(GOLD, DEATHS, assigned="assigned", draws=20).params
    assert_allclose(estimates(capsys, f"{command} --gold gold.csv --cause COD"), expected)


def test_published_rates_and_a_map_of_causes(capsys):
    Path("rates.csv").write_text("true,ill,hurt\nill,0.9,0.1\nhurt,0.2,0.8\n")
    Path("map.csv").write_text("cause,broad\nStroke,ill\nMalaria,ill\nFalls,hurt\n")
    causes = ["Stroke"] * 4000 + ["Malaria"] * 2200 + ["Falls"] * 3800
    pd.DataFrame({"sid": range(10_000), "cause34": causes}).to_csv("smartva.csv", index=False)
    command = "--assignments smartva.csv --error-rates rates.csv --cause-map map.csv"
    assert_allclose(estimates(capsys, command), [0.6, 0.4], atol=1e-3)


def test_some_of_the_deaths_coded(capsys):
    deaths = DEATHS.assign(cause=DEATHS["cause"][::2])
    deaths.to_csv("coded.csv", index=False, na_rep="NA")
    expected = epi.correct_causes(None, deaths, assigned="assigned").params
    assert_allclose(estimates(capsys, "coded.csv --assigned assigned"), expected)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("deaths.csv --gold gold.csv", "Give --coding"),
        ("deaths.csv --coding who2022", "Pass --coding odk"),
        ("deaths.csv --coding odk --drift 0.1", "--drift needs"),
        ("deaths.csv --coding odk --exclude typo", "'typo'"),
        ("deaths.csv --assigned assigned --cause typo", "'typo'"),
        ("deaths.csv --assigned assigned", "one source"),
        ("--assignments a.csv --output a.csv", "would replace"),
    ],
)
def test_mistakes_are_named(capsys, command, message):
    done = run(capsys, "causes", *command.split())
    assert done.status == 1
    assert message in done.err


def test_the_gold_standard_may_have_another_coding(capsys):
    long, short = (
        table[GOLD.columns[7:22]].set_axis([pattern.format(n) for n in range(27, 42)], axis=1)
        for table, pattern in ((GOLD, "a2_{}"), (DEATHS, "adult_2_{}"))
    )
    long.map({1: "Yes", 0: "No"}.get).assign(gs_text34=GOLD["cause"]).to_csv("long.csv")
    short.fillna(9).to_csv("short.csv")
    found = estimates(
        capsys, "short.csv --coding phmrc-short --gold long.csv --gold-coding phmrc --method EMQ"
    )
    expected = epi.cause_fractions(
        long.assign(cause=GOLD["cause"]), short.set_axis(long.columns, axis=1), method="EMQ"
    )
    assert_allclose(found, expected.params, atol=1e-4)
