"""The unlabelled table, whole or in pieces: from the roles of its columns to a result."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyquant.data.cells import as_categories
from pyquant.data.checks import check_choice
from pyquant.data.inputs import Inputs
from pyquant.data.options import FileOptions
from pyquant.data.spelling import as_names, positions_among
from pyquant.design.target import Target
from pyquant.errors import DataWarning, hold_warnings, mute_warnings, warn
from pyquant.io.formats import is_large
from pyquant.io.sources import Names, Source
from pyquant.methods.base import Quantifier
from pyquant.results.result import Result
from pyquant.streaming.blocks import Piece
from pyquant.streaming.requests import obstacle
from pyquant.wording import option
from pyquant.workflow.labels import label_roles
from pyquant.workflow.surveys import with_survey


@dataclass(frozen=True, kw_only=True)
class TargetColumns:
    by: Names = None
    weights: str | None = None
    freq_weights: str | None = None
    strata: str | None = None
    clusters: str | None = None
    labels: str | None = None
    label_strata: str | None = None
    label_clusters: str | None = None
    label_probability: str | None = None

    def names(self) -> list[Any]:
        """Not `label_strata`, which is often what the model reads, and may stay so."""
        roles = vars(self) | {"label_strata": None}
        return [name for names in roles.values() for name in as_names(names)]


@dataclass(frozen=True, eq=False)
class TargetTable:
    """A frame or a path. `stream=None` reads a large file in pieces if the method can."""

    table: Any
    name: str
    columns: TargetColumns
    drop_missing: bool
    stream: bool | None = None
    options: FileOptions | None = None
    expected: tuple[Any, ...] = ()  # more columns by which to find a file's header
    design: Any = None  # a `SurveyDesign`, or `SurveyColumns`

    @cached_property
    def _in_pieces(self) -> bool:
        check_choice("stream", self.stream, (None, True, False))
        is_file = isinstance(self.table, str | os.PathLike)
        if self.stream and not is_file:
            raise ValueError(f"{option('stream', True)} needs the path of a file as {self.name}.")
        if self.design is not None:
            if self.stream:
                raise ValueError(f"A full survey design cannot have {option('stream', True)}.")
            return False
        return (is_file and is_large(self.table)) if self.stream is None else self.stream

    @cached_property
    def _whole(self) -> tuple[Source, dict[str, Any]]:
        if self.design is not None:
            source, roles, _ = self._surveyed
            return source, roles | label_roles(source, vars(self.columns))
        return self._with_roles(Source.of(self.table, self.name, self.options, self._named))

    @cached_property
    def _surveyed(self) -> tuple[Source, dict[str, Any], list[Any]]:
        source = Source.of(self.table, self.name, self.options, self._named)
        others = {
            role: getattr(self.columns, role)
            for role in ("weights", "freq_weights", "strata", "clusters")
        }
        return with_survey(source, self.design, {"by": self.columns.by}, others, self.drop_missing)

    @property
    def roles(self) -> dict[str, Any]:
        """The per-row arguments of `quantify`, for the table read whole."""
        return self._whole[1]

    def role_names(self) -> list[Any]:
        """The columns that group or weight the rows, or that their design reads."""
        return [*self.columns.names(), *(() if self.design is None else self._surveyed[2])]

    @property
    def _named(self) -> list[Any]:
        return [*self.columns.names(), *self.expected]

    @cached_property
    def head(self) -> Source:
        """The table, or its first piece, for the checks that come before a long fit."""
        if not self._in_pieces:
            return self._whole[0]
        with mute_warnings():
            return self._with_roles(next(Source.pieces(self.table, self.options, self._named)))[0]

    def check_size(self, n_classes: int) -> None:
        if not self._in_pieces and (by := self._whole[1].get("by")) is not None:
            Target.build(np.empty(len(by)), by=by).check_size(n_classes)

    def prepare(self, model: Quantifier, inputs: Inputs, cov_type: str | None) -> Any:
        """The model's columns, or None for a file in pieces. The model need not be fitted."""
        if not self._in_pieces:
            return self._whole[0].select(inputs)
        if self.stream and self.columns.labels is None and (problem := obstacle(model, cov_type)):
            raise ValueError(problem)
        with mute_warnings():
            self.head.select(inputs)
        return None

    def quantify(
        self, model: Quantifier, inputs: Inputs, prepared: Any, inference: dict[str, Any]
    ) -> Result:
        if prepared is None and (labels := self.columns.labels) is not None:
            pieces = self._pieces(lambda source: source.select(inputs))
            return model.quantify(pieces, labels=labels, **inference)
        if prepared is None:
            counted = self.columns.freq_weights is not None and self.columns.clusters is None
            problem = obstacle(model, model.choose_cov_type(inference["cov_type"]), counted)
            if problem is None or self.stream:
                return model.quantify(self._pieces(lambda s: s.select(inputs)), **inference)
            warn(f"{self.table} is large, and is read whole. {problem}", DataWarning)
            prepared = self._whole[0].select(inputs)
        return model.quantify(prepared, **self._whole[1], **inference)

    def _with_roles(self, source: Source) -> tuple[Source, dict[str, Any]]:
        columns = self.columns
        source, roles = source.design(
            {"by": columns.by, "strata": columns.strata, "clusters": columns.clusters},
            {"weights": columns.weights, "freq_weights": columns.freq_weights},
            self.drop_missing,
        )
        return source, roles | label_roles(source, vars(columns))

    def _pieces(self, select: Callable[[Source], Any]) -> Iterator[Piece]:
        seen: dict[Any, pd.Index] = {}
        n_rows = n_kept = 0
        for piece in Source.pieces(self.table, self.options, self._named):
            with hold_warnings() as raised:
                kept, roles = self._with_roles(piece)
                rows = select(kept)
            for role in roles.keys() & {"by", "strata", "clusters"}:
                columns = roles[role].items()
                roles[role] = pd.DataFrame(
                    {
                        n: _with_earlier_categories(c, seen, piece.options, role == "by")
                        for n, c in columns
                    }
                )
            n_rows, n_kept = n_rows + len(piece.frame), n_kept + len(rows) - kept.n_stand_ins
            yield Piece(rows, roles, raised)
        if n_kept < n_rows:
            warn(
                f"{self.table}: {n_rows - n_kept:,} of {n_rows:,} rows have no value for a group, "
                "weight, stratum or cluster, and are left out.",
                DataWarning,
            )


def _with_earlier_categories(
    column: pd.Series, seen: dict[Any, pd.Index], options: FileOptions, merge: bool
) -> pd.Series:
    """So that the last piece has them all, in the order that the whole file would give."""
    own = column.cat.categories
    known = seen.setdefault(column.name, own)
    if merge and not own.isin(known).all():
        places = positions_among(known, own)
        column = column.cat.rename_categories(
            [n if at < 0 else known[at] for n, at in zip(own, places, strict=True)]
        )
        own = column.cat.categories
    if not own.isin(known).all():
        together = as_categories(pd.Series(known.union(own)), options).cat.categories
        seen[column.name] = own if known.isin(own).all() else together
    return column.cat.set_categories(seen[column.name])
