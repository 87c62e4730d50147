"""`pyquant estimate` and `pyquant methods`, as a user runs them."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant.io.atomic import replacing
from support.data import real_table
from support.tables import TARGET, TRAIN, run

COMMAND = ("estimate", "train.csv", "target.csv", "--label", "cause", "--method", "PACC")


@pytest.fixture(autouse=True)
def _tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    TARGET.to_csv("target.csv", index=False)


def table(capsys, *arguments, command=COMMAND):
    done = run(capsys, *command, "--format", "csv", *arguments)
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out), dtype={"class": str}, na_filter=False)


def test_every_flag_reaches_the_fit(capsys):
    train = TRAIN.assign(psu=np.arange(150) // 3, site=np.arange(150) % 4)
    target = TARGET.assign(psu=np.arange(120) // 3, half=np.arange(120) // 60, n=2)
    train.to_csv("train.csv", index=False)
    target.to_csv("target.csv", index=False)
    flags = """--by region --weights w --freq-weights n --strata half --clusters psu --exclude seen
        --groups site --train-weights w --train-clusters psu --option cv=3 --option norm=clip
        --estimand sample --level 0.8 --cov-type bootstrap --replicates 50"""
    model = pq.PACC(cv=3).fit(
        train.drop(columns="seen"), "cause", "w", "site", clusters="psu", by="region"
    )
    design = {
        "by": "region",
        "weights": "w",
        "freq_weights": "n",
        "strata": "half",
        "clusters": "psu",
    }
    result = model.quantify(
        target, **design, estimand="sample", cov_type="bootstrap", replicates=50
    )
    pd.testing.assert_frame_equal(table(capsys, *flags.split()), result.summary_frame(0.2))


def test_each_table_has_its_own_file_options(capsys):
    clean = table(capsys)
    TARGET.to_csv("target.csv", index=False, sep=";", decimal=",")
    pd.testing.assert_frame_equal(table(capsys), clean)
    flags = ["--sep", ",", "--sep", ";", "--decimal", ".", "--decimal", ","]
    pd.testing.assert_frame_equal(table(capsys, *flags), clean)


@pytest.mark.parametrize(
    "names",
    [
        ("1", "2"),
        ("-1", "1"),
        ("-1", "+1"),
        ("2", "10"),
        ("FALSE", "TRUE"),
        ("NA", "None"),
        ("01", "1"),
        ("1.1", "1.10"),
    ],
    ids=str,
)
def test_labels_and_predicted_labels_stay_as_typed(capsys, names):
    names = np.array(names)
    test = np.repeat([0, 1, 0], [90, 90, 20])
    pd.DataFrame({"cause": names.repeat(100), "test": names[test]}).to_csv("train.csv", index=False)
    pd.DataFrame({"test": names.repeat([62, 38])}).to_csv("target.csv", index=False)
    shares = table(capsys, "--scores", "test")
    assert shares["class"].tolist() == names.tolist()
    assert_allclose(shares["estimate"], [0.6, 0.4])


def test_a_class_called_na_is_pointed_out_and_can_be_dropped(capsys):
    TRAIN.replace("Stroke", "NA").to_csv("train.csv", index=False)
    assert "'NA' in 'cause' is counted as a name" in run(capsys, *COMMAND).err
    assert "--drop-missing" in run(capsys, *COMMAND, "--missing", "NA").err
    assert len(table(capsys, "--missing", "NA", "--drop-missing")) == 2


def test_codes_that_only_one_file_shows_to_be_text(capsys):
    def write(codes):
        TRAIN.assign(ward=codes[TRAIN["age"] // 30]).to_csv("train.csv", index=False)
        TARGET.assign(ward=codes[1]).to_csv("target.csv", index=False)
        return table(capsys)

    pd.testing.assert_frame_equal(
        write(np.array(["01", "1.10", "2"])), write(np.array(list("abc")))
    )


def test_columns_of_probabilities_are_matched_to_classes_by_name(capsys):
    classifier = pq.PCC().fit(TRAIN[["age"]], TRAIN["cause"]).classifier_
    names = [f"p_{name}" for name in classifier.classes_]
    known, new = (classifier.predict_proba(frame[["age"]]) for frame in (TRAIN, TARGET))
    pd.DataFrame(known, columns=names).join(TRAIN).to_csv("train.csv", index=False)
    pd.DataFrame(new, columns=names).to_csv("target.csv", index=False)
    expected = pq.PACC("precomputed").fit(known, TRAIN["cause"]).predict(new)
    assert_allclose(table(capsys, "--scores", *names[::-1])["estimate"], expected)


def test_labels_stay_text_in_every_format(capsys):
    names = {"Décès autre": "<b>", "Malaria": "=1+1", "Stroke": "$x$"}
    TRAIN.replace(names).to_csv("train.csv", index=False)
    for suffix in ("csv", "xlsx", "html", "tex", "json", "txt"):
        assert run(capsys, *COMMAND, "--output", f"out.{suffix}").out == ""
    assert pd.read_csv("out.csv")["class"].tolist() == ["$x$", "<b>", "'=1+1"]
    cells = openpyxl.load_workbook("out.xlsx").active["A4:B4"][0]
    assert [cells[0].value, cells[0].data_type, cells[1].data_type] == ["=1+1", "s", "n"]
    assert "&lt;b&gt;" in Path("out.html").read_text("utf-8")
    assert r"\$x\$" in Path("out.tex").read_text("utf-8")
    assert '"=1+1"' in Path("out.json").read_text("utf-8")
    assert "\n=1+1 " in Path("out.txt").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method Nonesuch", "Unknown method 'Nonesuch'"),
        ("--option folds=3", "PACC has no option 'folds'"),
        ("--option cv", "write NAME=VALUE"),
        ("--option cv=[]", "cv must be"),
        ("--option classifier=forest", "classifier must be"),
        ("--level 95", "such as 0.9"),
        ("--level 0.05", "such as 0.9"),
        ("--label income", "Is it a measurement"),
        ("--weights region", "not a finite number"),
        ("--replicates 100000000", "replicates must be"),
        ("--score-type label", "--scores, which is not given"),
        ("--sep , --sep , --sep ,", "3 times for 2"),
        ("--output absent/out.csv", "no folder absent"),
        ("--output ./train.csv", "would replace"),
        ("--plot out.gif", "must end in"),
        ("--format xlsx", "needs --output"),
        ("--lab cause", "unrecognized"),
    ],
)
def test_errors_are_one_line(capsys, flags, message):
    Path("out.csv").write_text("earlier")
    done = run(
        capsys, *COMMAND, *([] if "xlsx" in flags else ["--output", "out.csv"]), *flags.split()
    )
    assert done.status in (1, 2)
    assert done.err.startswith("pyquant: error: ")
    assert done.err.count("\n") == 1
    assert message in done.err
    assert Path("out.csv").read_text() == "earlier"


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else():
    def write_and_fail():
        with replacing("train.csv") as draft:
            draft.write_text("half")
            raise OSError("disk full")

    earlier = Path("train.csv").read_bytes()
    with pytest.raises(OSError, match="disk full"):
        write_and_fail()
    assert Path("train.csv").read_bytes() == earlier
    assert sorted(os.listdir()) == ["target.csv", "train.csv"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_replacing_keeps_permissions_and_links():
    Path("train.csv").chmod(0o600)
    Path("link.csv").symlink_to("train.csv")
    with replacing("link.csv") as draft:
        draft.write_text("new")
    assert Path("train.csv").read_text() == "new"
    assert Path("train.csv").stat().st_mode & 0o777 == 0o600


def test_methods_are_listed_with_their_options(capsys):
    listed = run(capsys, "methods").out
    assert all(f"\n  {name} " in listed for name in pq.list_methods().index)
    assert "n_subsets=300" in run(capsys, "methods", "kinglu").out


def test_help_imports_nothing_heavy():
    code = "import sys, pyquant.cli as c; c.build_parser().format_help(); print(*sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(Path(pq.__file__).parents[1])}
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert "pyquant.cli.estimate" in loaded.split()
    assert not {"numpy", "pandas", "sklearn"} & set(loaded.split())


@pytest.mark.parametrize("command", ["estimate", "fit", "apply", "methods"])
def test_help(capsys, command):
    assert run(capsys, command, "--help").out.startswith(f"usage: pyquant {command}")


@pytest.mark.parametrize(
    ("method", "flags"),
    [("KingLu", "--option n_subsets=10 --replicates 20"), ("EMQ", "--option cv=2")],
)
def test_one_site_of_phmrc_from_the_other_five(capsys, method, flags):
    deaths = real_table("phmrc_adult")[::3]
    here = deaths["site"] == "AP"
    deaths[~here].to_csv("train.csv", index=False)
    deaths[here].drop(columns="cause").to_csv("target.csv", index=False)
    shares = table(capsys, "--method", method, "--groups", "site", *flags.split()).set_index(
        "class"
    )
    truth = deaths["cause"][here].value_counts(normalize=True).reindex(shares.index, fill_value=0)
    assert len(shares) == 34
    assert shares["estimate"].sum() == pytest.approx(1)
    assert shares["estimate"].between(shares["conf_low"], shares["conf_high"]).all()
    assert (shares["conf_high"] > shares["conf_low"]).all()
    assert 1 - (shares["estimate"] - truth).abs().sum() / 2 > 0.4  # CSMF accuracy


def test_a_second_column_of_strata_is_not_dropped(capsys):
    done = run(capsys, *COMMAND, "--strata", "region", "--strata", "fever")
    assert done.status == 2
    assert "--strata: it takes one column" in done.err


@pytest.mark.parametrize("flag", ["--stream", "--no-stream"])
def test_a_feature_that_the_target_leaves_empty_is_named(capsys, flag):
    TARGET.assign(temp=np.nan).to_csv("target.csv", index=False)
    done = run(capsys, *COMMAND, flag)
    assert done.status == 0
    assert "'temp' is empty in the target" in done.err


def test_the_second_header_of_joined_files_is_no_row(capsys):
    Path("target.csv").write_text(TARGET.to_csv(index=False) * 2)
    assert "Rows: 240 target" in run(capsys, *COMMAND).out
