from xml.etree import ElementTree

import numpy as np
import pandas as pd

import pyquant as pq
from pyquant.results.summary import Summary


def summary_of(*labels):
    table = pd.DataFrame({"class": labels, "estimate": "0.5000"})
    return Summary("<i>5%</i>", table, 1, ("a & b",))


def test_html_gives_back_every_label_as_text():
    labels = ["<script>alert(1)</script>", "$1 & $2", '"q"', "x" * 200]
    y = np.repeat(labels, 20)
    result = pq.ACC("precomputed").fit(y, y).quantify(y, by={"<b>": ["&lt;"] * 80})
    page = ElementTree.fromstring(result._repr_html_())
    rows = [[cell.text for cell in row] for row in page.iter("tr")]
    assert [row[:2] for row in rows] == [["<b>", "class"], *(["&lt;", c] for c in sorted(labels))]
    assert "mathjax_ignore" in page.get("class")
    page = ElementTree.fromstring(summary_of("a").as_html())
    assert (page.find("strong").text, page.find("p").text) == ("<i>5%</i>", "a & b")


def test_latex_escapes():
    expected = {
        r"\input{x}": r"\textbackslash{}input\{x\}",
        "50% & $a_b$": r"50\% \& \$a\_b\$",
        "[0, 5)": "{[}0, 5)",
        "a--b": "a-{}-b",
        "≥65 β λ": r"\ensuremath{\geq}65 \ensuremath{\beta} \ensuremath{\lambda}",
        "a\n\nb": r"a\textbackslash{}n\textbackslash{}nb",
    }
    lines = summary_of(*expected).as_latex().split("\n")
    assert lines[0] == r"\textless{}i\textgreater{}5\%\textless{}/i\textgreater{}"
    assert lines[6:12] == [rf"{cell} & 0.5000 \\" for cell in expected.values()]


def test_text_stays_aligned_and_obeys_no_control_character():
    assert summary_of("肺炎", "e\u0301", "\x1b[2J").as_text().split("\n")[2:7] == [
        "class     estimate",
        "------------------",
        "肺炎        0.5000",
        "e\u0301           0.5000",
        r"\x1b[2J     0.5000",
    ]


def test_the_rules_are_as_long_as_the_table_looks():
    lines = summary_of("肺炎肺炎肺炎").as_text().split("\n")
    assert [lines[1], lines[3], lines[5]] == [
        mark * len("123456789012   estimate") for mark in "=--"
    ]
