"""How a message names an option or a row, in the terms of whoever is calling."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class Wording:
    """Python's. The command line and R each have their own."""

    def option(self, name: str, value: Any) -> str:
        return f"{name}={value!r}"

    def row(self, position: int) -> str:
        return f"at position {position}"

    def code(self, python: str, r: str) -> str:
        return python


_current: ContextVar[Wording | None] = ContextVar("wording", default=None)


def _wording() -> Wording:
    return _current.get() or Wording()


def option(name: str, value: Any) -> str:
    """Such as sep=';', or --sep ';'."""
    return _wording().option(name, value)


def row(position: Any) -> str:
    """Such as "at position 0", or "in row 1"."""
    return _wording().row(int(position))


def code(python: str, r: str) -> str:
    """An expression that the two languages write differently."""
    return _wording().code(python, r)


@contextmanager
def worded(wording: Wording, *, by_default: bool = False) -> Iterator[None]:
    """With `by_default`, a wording that is in force already stays."""
    token = _current.set((by_default and _current.get()) or wording)
    try:
        yield
    finally:
        _current.reset(token)
