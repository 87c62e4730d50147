"""Files that earlier releases wrote open in this one. `keep_files.py` adds to them."""

import dataclasses
import json
import pkgutil
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyquant.storage.models import load, model_kinds
from pyquant.storage.records import MODEL_RECORDS, RESULT_RECORDS
from pyquant.storage.results import from_json
from support import saved

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

EXPECTED = json.loads((saved.KEPT / "expected.json").read_text())
RESULT_FILES = sorted(saved.KEPT.glob("*.result.json"))
ROOT = Path(__file__).parents[2]
MANUAL = ROOT / "docs" / "formats.md"


@pytest.mark.parametrize("name", EXPECTED)
def test_a_kept_model_gives_the_shares_that_it_gave(name):
    if saved.requirement(name):
        pytest.importorskip(saved.requirement(name))
    model = load(saved.KEPT / f"{name}.pyquant")
    tolerance = 0.005 if name == "BayesianCC" else 1e-5  # chains part ways on a last digit
    if name in ("Auto", "sites"):  # saved with its first rule; they now use today's
        tolerance = 0.05
    assert_allclose(saved.prediction(name, model), EXPECTED[name], atol=tolerance)


@pytest.mark.parametrize("path", RESULT_FILES, ids=lambda path: path.stem)
def test_a_kept_result_gives_the_table_that_it_gave(path):
    written = pd.DataFrame(json.loads(path.read_text())["estimates"])
    frame = from_json(path).summary_frame().replace([np.inf, -np.inf], np.nan)
    assert list(frame) == list(written)
    assert_allclose(frame.iloc[:, -4:], written.iloc[:, -4:].astype(float), atol=1e-9)


def test_every_method_has_a_kept_file():
    assert set(saved.MODELS) - set(EXPECTED) == set(), "run tests/storage/keep_files.py"


@pytest.mark.parametrize("record", MODEL_RECORDS + RESULT_RECORDS, ids=lambda record: record.name)
def test_a_record_lists_the_fields_of_its_class(record):
    fields = dataclasses.fields(pkgutil.resolve_name(f"pyquant.{record.path}"))
    assert set(record.attributes.values()) == {field.name for field in fields if field.init}


def test_every_kind_of_result_and_interval_has_a_record():
    found = set()
    for file in (ROOT / "pyquant").rglob("*.py"):
        for body in file.read_text("utf-8").split("\nclass ")[1:]:
            name, bases = re.match(r"(\w+)(.*)", body).groups()
            if "Result)" in bases or ("def bounds(self, alpha" in body and "Protocol" not in bases):
                found.add(name)
    assert found - {record.path.rpartition(".")[2] for record in RESULT_RECORDS} == set()


def test_every_record_is_in_a_kept_file():
    texts = [path.read_text() for path in RESULT_FILES]
    for name in EXPECTED:
        with zipfile.ZipFile(saved.KEPT / f"{name}.pyquant") as archive:
            texts.append(archive.read("model.json").decode())
    kept = set(re.findall(r'"type": "(\w+)"', "".join(texts)))
    assert {record.name for record in MODEL_RECORDS + RESULT_RECORDS} - kept == set()


def test_the_manual_gives_every_type_and_field():
    table = re.findall(r"^\| (`.*?`) \| (.*?) \|", MANUAL.read_text("utf-8"), re.MULTILINE)
    rows = {name.strip("`"): fields for names, fields in table for name in names.split(", ")}
    assert {kind.name for kind in model_kinds()} - set(rows) == set()
    for record in MODEL_RECORDS + RESULT_RECORDS:
        assert rows[record.name].split(", ") == list(record.attributes), record.name
