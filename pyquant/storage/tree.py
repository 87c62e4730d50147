"""Objects as a tree of JSON values, and back. Only the kinds that are listed can be built."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyquant import __version__
from pyquant.storage.migrations import migrate, unused_fields

PLAIN_DTYPES = "biufUMm"


class NewerFormatError(ValueError):
    """Something that this release does not know, and a later one may."""


@dataclass(frozen=True)
class Kind:
    """How one class is stored: `build(**parts(value))` equals `value`.

    `home` is the class, or its dotted path. `parts` returns None for an instance that it cannot
    describe. `training_rows` names a part that, unless None, means that the file holds them.
    """

    name: str
    home: type | str
    parts: Callable[[Any], dict[str, Any] | None]
    build: Callable[..., Any]
    training_rows: str = ""


def path_of(home: type | str) -> str:
    return home if isinstance(home, str) else f"{home.__module__}.{home.__qualname__}"


def header(name: str, version: int) -> dict[str, Any]:
    return {"format": name, "version": version, "written_by": f"pyquant {__version__}"}


def check_header(document: Any, name: str, version: int) -> None:
    if not isinstance(document, dict) or document.get("format") != name:
        raise ValueError(f"it does not say that it is a {name}")
    if document["version"] > version:
        raise NewerFormatError(f"version {document['version']} of the format")


def unreadable(source: str, name: str, error: Exception) -> ValueError:
    if isinstance(error, NewerFormatError):
        return ValueError(
            f"{source} comes from a newer pyquant than this one ({__version__}): it uses {error}. "
            "Upgrade with: pip install -U pyquant-stats"
        )
    detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
    return ValueError(f"{source} is damaged, or is no {name}: {detail}.")


class Writer:
    def __init__(self, kinds: Iterable[Kind]) -> None:
        self.kinds = {path_of(kind.home): kind for kind in kinds}
        self.training_rows = False

    def node(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "text": str(value)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, list):
            return [self.node(item) for item in value]
        if isinstance(value, np.ndarray):
            return self.array(value)
        return self.record(value)

    def record(self, value: Any) -> dict[str, Any]:
        kind = self.kinds.get(path_of(type(value)))
        if kind is None or (parts := kind.parts(value)) is None:
            return self.other(value)
        self.training_rows |= parts.get(kind.training_rows) is not None
        return {"type": kind.name} | {name: self.node(part) for name, part in parts.items()}

    def array(self, array: np.ndarray) -> dict[str, Any]:
        flat = array.ravel()
        if array.dtype.kind == "f":
            values = flat.tolist()
            for position in np.flatnonzero(~np.isfinite(flat)):
                values[position] = str(flat[position])
        elif array.dtype.kind in "biu":
            values = flat.tolist()
        elif array.dtype.kind in "Mm":
            values = flat.astype(np.int64).tolist()
        else:
            values = self.node(flat.tolist())
        dtype = "str" if array.dtype.kind == "U" else array.dtype.name
        return {"type": "array", "dtype": dtype, "shape": list(array.shape), "values": values}

    def other(self, value: Any) -> dict[str, Any]:
        raise ValueError(f"A value of type {path_of(type(value))} cannot be saved.")


class Reader:
    def __init__(self, kinds: Iterable[Kind], version: int) -> None:
        self.kinds, self.version = {kind.name: kind for kind in kinds}, version

    def value(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.value(item) for item in node]
        if not isinstance(node, dict):
            return node
        if node["type"] == "float":
            return float(node["text"])
        return self.array(node) if node["type"] == "array" else self.record(node)

    def record(self, node: dict[str, Any]) -> Any:
        if node["type"] not in self.kinds:
            raise NewerFormatError(f"the type {node['type']!r}")
        skipped = {"type", *unused_fields(node["type"], self.version)}
        parts = {name: self.value(part) for name, part in node.items() if name not in skipped}
        return self.kinds[node["type"]].build(**migrate(node["type"], parts, self.version))

    def array(self, node: dict[str, Any]) -> np.ndarray:
        dtype, values = np.dtype(node["dtype"]), node["values"]
        if dtype.kind == "O":
            return np.fromiter(self.value(values), object, len(values)).reshape(node["shape"])
        if dtype.kind not in PLAIN_DTYPES:
            raise ValueError(f"an array has the type {dtype}")
        return np.array(values, dtype=object).astype(dtype).reshape(node["shape"])
