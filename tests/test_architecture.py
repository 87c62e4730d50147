"""The package's shape: imports run one way, and what is public loads only when it is used."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pyquant as pq

PACKAGE = Path(pq.__file__).parent
# Each part may import those on earlier lines.
FLOW = [
    "_ext _typing _progress wording errors limits __version__",
    "_threads",
    "data",
    "io design",
    "scores datasets",
    "matching neural",
    "inference",
    "results streaming",
    "methods",
    "tasks evaluation planning workflow",
    "epi storage",
    "plots",
    "cli r",
    "__init__ __main__",
]
STAGE = {part: number for number, line in enumerate(FLOW) for part in line.split()}
# Conveniences that call forward, from inside one function each.
FORWARD = {
    ("methods/base.py", "storage"),  # model.save
    ("results/result.py", "storage"),  # result.to_json
    ("methods/ensemble/__init__.py", "evaluation"),  # a metric given by name
}


def imported_parts(node):
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "relative imports would escape this test"
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    else:
        return []
    return [name.split(".")[1] for name in names if name.startswith("pyquant.")]


def test_imports_follow_the_flow():
    against = set()
    for file in PACKAGE.rglob("*.py"):
        path, tree = file.relative_to(PACKAGE), ast.parse(file.read_text(encoding="utf-8"))
        own = path.parts[0].removesuffix(".py")
        for node in ast.walk(tree):
            for part in imported_parts(node):
                if part != own and STAGE[part] >= STAGE[own]:
                    assert node not in tree.body, f"{path} imports {part}"
                    against.add((path.as_posix(), part))
    assert against == FORWARD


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
        ("import pyquant; pyquant.list_methods()", "cvxpy dask matplotlib rpy2 statsmodels torch"),
    ],
)
def test_heavy_libraries_load_only_when_used(code, absent):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)
