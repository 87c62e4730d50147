"""Where chunks come from: an iterator in this process, or the partitions of a Dask collection."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from pyquant._progress import progress

MERGED_AT_ONCE = 4

Part = TypeVar("Part")
Read = Callable[[Any, dict[str, Any], int], Any]  # (chunk, per-row arguments, number) → block
Merge = Callable[[list[Part]], Part]


class Blocks(Protocol):
    """Scored chunks. An empty chunk gives None, which no function is shown."""

    def reduce(self, summarise: Callable[[Any], Part], merge: Merge[Part]) -> Part: ...


class Source(Blocks, Protocol):
    """Blocks that can be read once."""

    def reduce_and_keep(
        self, summarise: Callable[[Any], Part], merge: Merge[Part], condense: Callable[[Any], Any]
    ) -> AbstractContextManager[tuple[Part, Blocks]]:
        """Also gives what `condense` makes of each block, to be read any number of times."""


def open_blocks(X: Any, columns: dict[str, Any], read: Read) -> Source:
    """`columns` are per-row arguments."""
    if not isinstance(X, Iterator):
        return _partitions(X, columns, read)
    for name, value in columns.items():
        if not _names_columns(value):
            raise ValueError(f"With an iterator of chunks, {name} must name a column of theirs.")
    blocks = (read(chunk, columns, n) for n, chunk in zip(count(), progress(X, "Chunks")))
    return _Iterated(lambda: blocks)


def _names_columns(value: Any) -> bool:
    listed = value if isinstance(value, list | tuple) else [value]
    return value is None or all(isinstance(item, str) for item in listed)


@dataclass(frozen=True)
class _Iterated:
    blocks: Callable[[], Iterator[Any]]

    def reduce(self, summarise: Callable[[Any], Part], merge: Merge[Part]) -> Part:
        parts: list[Part | None] = []
        for block in self.blocks():
            parts.append(_summarise(summarise, block))
            if len(parts) == MERGED_AT_ONCE:
                parts = [_merge(merge, parts)]
        return _require_rows(_merge(merge, parts))

    @contextmanager
    def reduce_and_keep(
        self, summarise: Callable[[Any], Part], merge: Merge[Part], condense: Callable[[Any], Any]
    ) -> Iterator[tuple[Part, Blocks]]:
        with tempfile.TemporaryFile() as file:

            def keep_and_summarise(block: Any) -> Part:
                pickle.dump(condense(block), file, pickle.HIGHEST_PROTOCOL)
                return summarise(block)

            def read_back() -> Iterator[Any]:
                file.seek(0)
                while file.tell() < end:
                    yield pickle.load(file)

            total, end = self.reduce(keep_and_summarise, merge), file.tell()
            yield total, _Iterated(read_back)


@dataclass(frozen=True)
class _Partitioned:
    """Dask recomputes the blocks of a worker that is lost, from the graph that made them."""

    blocks: list[Any]

    def reduce(self, summarise: Callable[[Any], Part], merge: Merge[Part]) -> Part:
        return _require_rows(self._total(summarise, merge).compute())

    @contextmanager
    def reduce_and_keep(
        self, summarise: Callable[[Any], Part], merge: Merge[Part], condense: Callable[[Any], Any]
    ) -> Iterator[tuple[Part, Blocks]]:
        import dask

        kept, total = self._map(condense), self._total(summarise, merge)
        if hasattr(dask.base.get_scheduler(collections=kept), "__self__"):  # a cluster's client
            total, *kept = dask.persist(total, *kept)
            yield _require_rows(total.compute()), _Partitioned(kept)
            return
        # Unlike a cluster's workers, Dask's local schedulers never move anything to disk.
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, str(number)) for number in range(len(kept))]
            total = dask.compute(total, *map(dask.delayed(_write), paths, kept))[0]
            yield _require_rows(total), _Partitioned(list(map(dask.delayed(_load), paths)))

    def _map(self, function: Callable[[Any], Any]) -> list[Any]:
        from dask import delayed

        shared = delayed(function, traverse=False)
        return [delayed(_summarise)(shared, block) for block in self.blocks]

    def _total(self, summarise: Callable[[Any], Part], merge: Merge[Part]) -> Any:
        from dask import delayed

        parts = self._map(summarise)
        while len(parts) > 1:
            starts = range(0, len(parts), MERGED_AT_ONCE)
            parts = [delayed(_merge)(merge, parts[i : i + MERGED_AT_ONCE]) for i in starts]
        return parts[0]


def _write(path: Path, block: Any) -> None:
    path.write_bytes(pickle.dumps(block, pickle.HIGHEST_PROTOCOL))


def _load(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def _partitions(X: Any, columns: dict[str, Any], read: Read) -> _Partitioned:
    import dask

    chunks = _delayed_rows(X)
    per_chunk = {
        name: [value] * len(chunks) if _names_columns(value) else _aligned(name, value, X)
        for name, value in columns.items()
    }
    shared = dask.delayed(read, traverse=False)  # one copy of the model for each worker
    blocks = [
        dask.delayed(_read)(shared, chunk, {name: own[n] for name, own in per_chunk.items()}, n)
        for n, chunk in enumerate(chunks)
    ]
    return _Partitioned(blocks)


def _delayed_rows(X: Any) -> list[Any]:
    if hasattr(X, "rechunk") and any(pieces > 1 for pieces in X.numblocks[1:]):
        X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    return list(np.ravel(X.to_delayed())) if hasattr(X, "rechunk") else X.to_delayed()


def _aligned(name: str, value: Any, X: Any) -> list[Any]:
    """A per-row argument, cut where the rows of X are."""
    import dask.array

    if not hasattr(X, "rechunk"):
        if getattr(value, "npartitions", None) != X.npartitions:
            raise ValueError(
                f"With a Dask frame, {name} must name a column, or be a Dask series with the "
                "frame's partitions."
            )
        return _delayed_rows(value)
    values = dask.array.asarray(value)
    if values.chunks[:1] != X.chunks[:1]:
        if values.shape[:1] != X.shape[:1]:
            raise ValueError(f"{name} has shape {values.shape}, for {X.shape[0]} rows.")
        values = values.rechunk({0: X.chunks[0]})
    return _delayed_rows(values)


def _read(read: Read, chunk: Any, columns: dict[str, Any], number: int) -> Any:
    return read(chunk, columns, number)


def _summarise(summarise: Callable[[Any], Part], block: Any) -> Part | None:
    return None if block is None else summarise(block)


def _merge(merge: Merge[Part], parts: list[Part | None]) -> Part | None:
    present = [part for part in parts if part is not None]
    return merge(present) if present else None


def _require_rows(total: Part | None) -> Part:
    if total is None:
        raise ValueError("X is empty: its chunks hold no rows. An iterator can be read only once.")
    return total
