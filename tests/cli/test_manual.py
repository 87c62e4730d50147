"""The manual's commands print what it shows, and its limits are the code's."""

import pkgutil
import re
import shlex
from pathlib import Path

from pyquant import limits
from support.tables import run

DOCS = Path(__file__).parents[2] / "docs"


def test_commands_print_what_the_page_shows(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (DOCS / "command-line.md").read_text("utf-8")
    exec(re.search(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1], {})
    commands = re.findall(r"^\$ pyquant (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert len(commands) >= 3
    for command, shown in commands:
        done = run(capsys, *shlex.split(command))
        assert (done.status, done.out.split()) == (0, shown.split())


LIMITS = {
    "Classes, of two rows or more on average": "limits.MAX_CLASSES",
    "Classes, if the labels look like measurements": "data.labels.MAX_MEASURED_CLASSES",
    "Distinct values of a categorical feature": "limits.MAX_CATEGORIES",
    "Groups × classes in one result": "limits.MAX_ESTIMATES",
    "Training rows, with `freq_weights` expanded": "limits.MAX_REPEATED_ROWS",
    "Cells of a sparse matrix that a method needs dense": "limits.MAX_DENSE_CELLS",
    "Sums kept for a target in chunks": "limits.MAX_STREAMED_SUMS",
    "Terms of a formula, or categories of a covariate": "logit.formula.MAX_TERMS",
    "Coefficients of `regress`": "logit.fit.MAX_COEFFICIENTS",
    "Totals of one calibration": "design.calibration.MAX_TOTALS",
    "Classes in a posterior, as of `BayesianCC`": "inference.confusion.MAX_SAMPLED_CLASSES",
    "Classes, or groups, of `LBQ`": "tasks.link_based.MAX_LBQ_TALLIES",
    "Intervals in a plot": "plots._results.MAX_INTERVALS",
    "Entries in a plot's legend": "plots._style.MAX_LEGEND_ENTRIES",
    "`replicates`": "limits.MAX_REPLICATES",
    "`bins` and `n_splines`": "limits.MAX_BINS",
    "`n_subsets` of `KingLu`": "limits.MAX_SUBSETS",
    "`subset_size` of `KingLu`": "methods.king_lu.MAX_SUBSET_SIZE",
    "`n_estimators` of `Auto`": "methods.auto.MAX_TREES",
    "Samples of an evaluation": "evaluation.protocols.MAX_SAMPLES",
    "Rows in all those samples": "evaluation.protocols.MAX_DRAWN_ROWS",
    "Candidates of a search": "evaluation.search.MAX_CANDIDATES",
    "`hops` in a network": "tasks.network.MAX_HOPS",
}


def test_the_stated_limits_are_those_in_force():
    page = (DOCS / "limits.md").read_text("utf-8")
    stated = dict(re.findall(r"^\| (.+) \| ([\d,]+) \|$", page, re.MULTILINE))
    real = {what: pkgutil.resolve_name(f"pyquant.{name}") for what, name in LIMITS.items()}
    assert stated == {what: f"{limit:,}" for what, limit in real.items()}
    shared = {f"limits.{name}" for name in vars(limits) if name.startswith("MAX_")}
    assert shared <= set(LIMITS.values())
