"""docs/methods.md keeps up with the registry."""

import re
from pathlib import Path

import pyquant as pq

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "methods.md").read_text(encoding="utf-8")
FIGURES = (DOCS / "figures" / "methods.md").read_text(encoding="utf-8")
METHODS = sorted(pq.list_methods().index)


def test_every_method_has_its_assumption_source_cost_and_use():
    assert sorted(re.findall(r"^\| `(\w+)` \|(?: [^|\n]+ \|){4}$", PAGE, re.MULTILINE)) == METHODS


def test_every_method_has_its_errors():
    table = FIGURES.partition("<!-- errors: start -->")[2].partition("<!-- errors: end -->")[0]
    listed = sorted(re.findall(r"^\| `(\w+)` \| \d", table, re.MULTILINE))
    assert listed == METHODS, "Run benchmarks/methods.py with the names of the missing methods."
