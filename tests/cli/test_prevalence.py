import io

import pandas as pd
import pytest

from pyquant import epi
from support.tables import run


def positive(capsys, command):
    done = run(capsys, "prevalence", *command.split(), "--format", "csv")
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out), index_col="class").loc["positive"]


def test_it_gives_lang_and_reiczigels_published_interval(capsys):
    row = positive(capsys, "51 509 --sensitivity 23/41 --specificity 187/195")
    assert [row.conf_low, row.conf_high] == pytest.approx([0.037, 0.195], abs=5e-4)


def test_a_number_is_a_known_rate(capsys):
    row = positive(capsys, "220 1000 --sensitivity 0.9 --specificity 0.95")
    assert row.estimate == pytest.approx(0.17 / 0.85)
    assert row.std_error == pytest.approx((0.22 * 0.78 / 1000) ** 0.5 / 0.85, rel=0.01)


@pytest.mark.parametrize("between", ["", "--specificity"])
def test_several_studies_are_pooled(capsys, between):
    row = positive(capsys, f"120 3000 --sensitivity 0.8 --specificity 368/371 {between} 146/150")
    studies = pd.DataFrame({"correct": [368, 146], "tested": [371, 150]})
    expected = epi.prevalence(120, 3000, sensitivity=0.8, specificity=studies)
    assert row.std_error == pytest.approx(expected.bse["positive"])


@pytest.mark.parametrize(
    ("rate", "complaint"),
    [("85%", "such as 85/100"), ("85", "[0, 1]"), ("0.8 0.9", "counts of each"), ("9/8", "9")],
)
def test_a_bad_rate_is_refused(capsys, rate, complaint):
    done = run(capsys, "prevalence", 5, 50, "--specificity", 0.9, "--sensitivity", *rate.split())
    assert done.status
    assert complaint in done.err
    assert "sensitivity" in done.err
