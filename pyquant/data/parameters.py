"""Estimators state their options once, as annotated fields, and describe each of them once."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T", bound=type)
F = TypeVar("F", bound=Callable[..., Any])

HEADING = r"^\w[\w ]*\n-{4,}$"
SECTION = re.compile(rf"^Parameters\n-+\n(.*?)(?={HEADING}|\Z)", re.DOTALL | re.MULTILINE)
ENTRY = re.compile(r"^(\S.*?)((?: : .*)?\n(?: .*\n|\n)*)", re.MULTILINE)
LAST = ("random_state", "n_jobs")


@dataclass_transform(eq_default=False)
def with_options(estimator: T) -> T:
    """Write the constructor that scikit-learn expects, which only stores its arguments."""
    return inherit_parameters(dataclass(eq=False, repr=False)(estimator))  # type: ignore[return-value]


def inherit_parameters(cls: T) -> T:
    """Make a class's docstring list its whole signature, in the words of the nearest base."""
    if "_written_doc" not in vars(cls):
        cls._written_doc = cls.__doc__  # type: ignore[attr-defined]
    if cls.__doc__:
        written = [vars(base).get("_written_doc", base.__doc__) for base in cls.__mro__]
        cls.__doc__ = _completed(cls, [inspect.cleandoc(doc or "") for doc in written])
    return cls


def parameters_from(shared: str) -> Callable[[F], F]:
    """Make a function's docstring list its whole signature, from the Parameters of `shared`."""

    def complete(function: F) -> F:
        if function.__doc__:
            docs = [inspect.cleandoc(doc) for doc in (function.__doc__, shared)]
            function.__doc__ = _completed(function, docs)
        return function

    return complete


def _completed(documented: Callable[..., Any], docs: list[str]) -> str:
    """The first of `docs`, with each parameter as the first that describes it has it."""
    described: dict[str, str] = {}
    for section in SECTION.findall("\nEnd\n----\n".join([*docs, ""])):
        for names, text in ENTRY.findall(section):
            described = dict.fromkeys(names.split(", "), text.rstrip()) | described
    sharing: dict[str, list[str]] = {}
    for name in sorted(inspect.signature(documented).parameters, key=LAST.__contains__):
        if name in described:
            sharing.setdefault(described[name], []).append(name)
    entries = [", ".join(names) + text for text, names in sharing.items()]
    listed = "\n".join(["Parameters", "----------", *entries]) if entries else ""
    prose, *later = re.split(f"(?={HEADING})", SECTION.sub("", docs[0]), flags=re.MULTILINE)
    return "\n\n".join(part.strip() for part in (prose, listed, *later) if part)
