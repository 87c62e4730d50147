"""A zip file of a JSON tree, whose arrays and foreign objects are members of their own."""

import hashlib
import io
import zipfile
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from pyquant.storage import foreign
from pyquant.storage.estimators import estimator, name_of
from pyquant.storage.tree import PLAIN_DTYPES, Kind, Reader, Writer, path_of

INLINE_VALUES = 50  # a shorter array is easier to read in the JSON, and smaller there


class ArchiveWriter(Writer):
    def __init__(self, kinds: Iterable[Kind], archive: zipfile.ZipFile) -> None:
        super().__init__(kinds)
        self.archive = archive
        self._members: dict[bytes, str] = {}
        self._seen: dict[int, tuple[Any, dict[str, Any], int]] = {}

    def add(self, name: str, content: bytes) -> None:
        # A ZipInfo has no time of writing, so the same model gives the same bytes.
        self.archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    def _member(self, pattern: str, content: bytes) -> str:
        digest = hashlib.sha256(content).digest()
        if digest not in self._members:
            self._members[digest] = pattern.format(len(self._members))
            self.add(self._members[digest], content)
        return self._members[digest]

    def record(self, value: Any) -> dict[str, Any]:
        """An object that several parts share is written once, and is shared again on loading."""
        if isinstance(value, tuple):
            return super().record(value)
        if id(value) in self._seen:
            _, first, number = self._seen[id(value)]
            first["id"] = number
            return {"type": "same", "as": number}
        node = super().record(value)
        self._seen[id(value)] = value, node, len(self._seen)  # holding it keeps its id unique
        return node

    def array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in PLAIN_DTYPES or array.size <= INLINE_VALUES:
            return super().array(array)
        content = io.BytesIO()
        np.save(content, array, allow_pickle=False)
        return {"type": "array", "file": self._member("arrays/{}.npy", content.getvalue())}

    def other(self, value: Any) -> dict[str, Any]:
        if hasattr(value, "stored_parts"):  # an estimator among the options
            parameters = self.node(value.get_params(deep=False))
            return {"type": "method", "name": name_of(type(value)), "parameters": parameters}
        if path_of(type(value)).startswith("pyquant.") and not hasattr(value, "is_foreign"):
            return super().other(value)
        content, versions, training_rows = foreign.dump(value)
        self.training_rows |= training_rows
        return {
            "type": "skops",
            "class": type(value).__name__,
            "libraries": versions,
            "file": self._member("objects/{}.skops", content),
        }


class ArchiveReader(Reader):
    def __init__(
        self,
        kinds: Iterable[Kind],
        version: int,
        archive: zipfile.ZipFile,
        trusted: Collection[str],
    ) -> None:
        super().__init__(kinds, version)
        self.archive, self.trusted = archive, trusted
        self._shared: dict[int, Any] = {}
        untrusted = {
            kind
            for name in archive.namelist()
            if name.endswith(".skops")
            for kind in foreign.untrusted_types(archive.read(name), "The classifier", trusted)
        }
        foreign.refuse_untrusted(sorted(untrusted))

    def record(self, node: dict[str, Any]) -> Any:
        if node["type"] == "same":
            return self._shared[node["as"]]
        if node["type"] == "skops":
            content = self.archive.read(node["file"])
            value = foreign.load(content, node["class"], node["libraries"], self.trusted)
        elif node["type"] == "method":
            value = estimator(node["name"], self.value(node["parameters"]), self.trusted)
        else:
            value = super().record({name: part for name, part in node.items() if name != "id"})
        if "id" in node:
            self._shared[node["id"]] = value
        return value

    def array(self, node: dict[str, Any]) -> np.ndarray:
        if "file" not in node:
            return super().array(node)
        content = io.BytesIO(self.archive.read(node["file"]))  # reading it whole checks its CRC
        array = np.lib.format.read_array(content, allow_pickle=False)
        return array.astype(array.dtype.newbyteorder("="), copy=False)
