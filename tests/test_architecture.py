"""The package's shape: imports run one way, and what is public loads only when it is used."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import pyquant as pq

PACKAGE = Path(pq.__file__).parent
# Each part may import those on earlier lines.
FLOW = [
    "_ext _typing _progress wording errors limits __version__",
    "_threads",
    "data",
    "io",
    "design",
    "scores datasets",
    "matching neural evaluation._alignment",
    "equation evaluation.metrics",
    "inference",
    "storage",
    "results engine",
    "streaming",
    "audit",
    "groups",
    "methods",
    "tasks evaluation planning workflow",
    "epi logit",
    "plots",
    "cli r",
    "__init__ __main__",
]
STAGE = {part: number for number, line in enumerate(FLOW) for part in line.split()}
MODULES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): ast.parse(file.read_bytes())
    for file in PACKAGE.rglob("*.py")
}


def part_of(name):
    two = ".".join(name.split(".")[:2])
    return two if two in STAGE else name.split(".")[0]


def imported(tree):
    """Within functions and type-checking blocks too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "relative imports would escape this test"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.removeprefix("pyquant.") for name in names if name.startswith("pyquant."))


def module_of(name):
    parent = name.rpartition(".")[0]
    found = (name, f"{name}.__init__", parent, f"{parent}.__init__")
    return next((module for module in found if module in MODULES), None)


def test_imports_follow_the_flow():
    against = {
        (module, name)
        for module, tree in MODULES.items()
        for name in imported(tree)
        if part_of(name) != part_of(module) and STAGE[part_of(name)] >= STAGE[part_of(module)]
    }
    assert not against


def test_imports_form_no_circle():
    graph = {name: set(map(module_of, imported(tree))) - {name} for name, tree in MODULES.items()}
    TopologicalSorter(graph).prepare()


def test_no_subpackage_uses_the_private_members_of_another():
    defined, used = defaultdict(set), set()
    for module, tree in MODULES.items():
        part = module.split(".")[0]
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                defined[part].add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                defined[part].add(node.id)
            elif isinstance(node, ast.Attribute) and re.fullmatch(r"_[a-z]\w*", node.attr):
                if ast.unparse(node.value) not in ("self", "cls", "super()"):
                    used.add((part, module, node.attr))
                elif isinstance(node.ctx, ast.Store):
                    defined[part].add(node.attr)
    of_the_library = {"_getframe", "_replace", "_asdict", "_fields"}
    assert not {use for use in used if use[2] not in defined[use[0]] | of_the_library}


def test_every_method_is_public_and_every_public_name_exists():
    assert set(pq.list_methods().index) <= set(pq.__all__)
    for module in (pq, pq.evaluation):
        stub = ast.parse(Path(module.__file__).with_suffix(".pyi").read_text())
        listed = next(node.value for node in stub.body if isinstance(node, ast.Assign))
        assert sorted(ast.literal_eval(listed)) == sorted(module.__all__)
        assert all(getattr(module, name) is not None for name in module.__all__)


def test_every_kernel_has_a_stub():
    kernels, stubs = ({f.stem for f in PACKAGE.glob(f"_ext/*.{end}")} for end in ("pyx", "pyi"))
    assert kernels == stubs


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import pyquant", "numpy"),
        (
            "from pyquant.methods.registry import make_method; make_method('emq')",
            "cvxpy sklearn.tree pyquant.methods.direct",
        ),
        ("import pyquant; pyquant.list_methods()", "cvxpy dask matplotlib rpy2 statsmodels torch"),
        (
            "import pyquant as pq, sklearn.datasets as d; X, y = d.make_classification(300)\n"
            "str(pq.Auto().fit(X, y).quantify(X + 0.1).summary())",
            "cvxpy matplotlib polars statsmodels",
        ),
    ],
)
def test_heavy_libraries_load_only_when_used(code, absent):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)
