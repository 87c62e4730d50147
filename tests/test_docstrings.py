"""Every name of docs/reference.md is described in full, and its examples run."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import pyquant as pq

PAGE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text(encoding="utf-8")
USERS_METHODS = {"fit", "predict", "predict_samples", "quantify", "save", "samples", "assignments"}
USERS_METHODS |= {"adjusted_posteriors", "importance_weights", "posterior_draws"}
MAIN = """estimate choose_rows regress read_table load plan Auto ACC PACC EMQ KDEyML KingLu Result
SurveyDesign epi.prevalence epi.cause_fractions epi.correct_causes epi.read_deaths tasks.RS
tasks.OrdinalPACC tasks.ClassTotals tasks.EgoVote evaluation.compare evaluation.GridSearch"""


def public_names():
    for path in re.findall(r"^::: (\S+)", PAGE, re.MULTILINE):
        if path == "pyquant.r" and not importlib.util.find_spec("rpy2"):
            continue
        module = importlib.import_module(path)
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                yield f"{path}.{name}".removeprefix("pyquant."), value


def methods_of(cls):
    if issubclass(cls, pq.matching.Representation):
        return
    every = issubclass(cls, pq.Result | pq.SurveyDesign)
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        listed = name in USERS_METHODS or (every and not name.startswith("_"))
        if listed and method.__doc__ and not method.__doc__.startswith("Refused"):
            yield method.__qualname__, method


PUBLIC = dict(public_names())
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
EVERYTHING = PUBLIC | dict(pair for cls in CLASSES.values() for pair in methods_of(cls))


def section(documented, title):
    pattern = rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-{{4,}}$|\Z)"
    found = re.search(pattern, inspect.cleandoc(documented.__doc__), re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


def described(documented):
    """The parameters that have a text."""
    heads = re.findall(r"^(\S.*)\n +\S", section(documented, "Parameters"), re.MULTILINE)
    return {name.lstrip("*") for head in heads for name in head.split(" : ")[0].split(", ")}


def test_the_parameters_described_are_those_of_the_signature():
    wrong = {}
    for name, value in EVERYTHING.items():
        if name in CLASSES and issubclass(value, Exception | pq.Result):
            continue  # users do not construct these
        if differing := described(value) ^ (set(inspect.signature(value).parameters) - {"self"}):
            wrong[name] = differing
    assert not wrong


def test_every_function_says_what_it_returns():
    assert not [
        name
        for name, value in EVERYTHING.items()
        if name not in CLASSES
        and inspect.signature(value).return_annotation is not None
        and not section(value, "Returns")
    ]


def test_every_method_cites_its_paper():
    tasks = [name for name, cls in CLASSES.items() if "tasks." in name and hasattr(cls, "fit")]
    assert not [
        name
        for name in (*pq.list_methods().index, *tasks)
        if not re.search(r"\((19|20)\d\d\)", section(PUBLIC[name], "References"))
    ]


def test_a_subclass_describes_an_option_as_its_nearest_base_does():
    class Base(pq.PACC):
        """A base.

        Parameters
        ----------
        cv : int
            Folds only.
        """

    class Own(Base):
        """A method.

        References
        ----------
        Its paper.
        """

    assert Own.__doc__.startswith("A method.\n\nParameters\n----------\nclassifier : ")
    assert "\ncv : int\n    Folds only.\nscore_type : " in Own.__doc__
    assert Own.__doc__.endswith("\n\nReferences\n----------\nIts paper.")


@pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")
@pytest.mark.parametrize(
    "name", sorted({*MAIN.split(), *(name for name, v in EVERYTHING.items() if ">>>" in v.__doc__)})
)
def test_examples_print_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(EVERYTHING[name].__doc__, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert tried
    assert not failed
