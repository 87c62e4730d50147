"""A survey design for a table that is being read, whose incomplete rows may be left out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Ints
from pyquant.data.checks import as_weights
from pyquant.data.spelling import as_names
from pyquant.design.survey_design import SurveyDesign, design_for, replicate_columns
from pyquant.design.training_design import design_of_kept
from pyquant.io.sources import Source


@dataclass(frozen=True)
class SurveyColumns:
    """The arguments of a `SurveyDesign` for a file that has yet to be read."""

    weights: str | None
    strata: str | None
    clusters: list[str]
    fpc: list[str]
    replicate_weights: list[str] | None
    options: dict[str, Any] = field(default_factory=dict)
    calibrate: Callable[[SurveyDesign], SurveyDesign] | None = None
    auxiliaries: dict[Any, bool] = field(default_factory=dict)  # whether each is a number

    @property
    def columns(self) -> list[Any]:
        return [*as_names(self.weights), *as_names(self.strata), *self.clusters, *self.fpc]

    def build(self, source: Source, drop_missing: bool) -> tuple[Source, SurveyDesign]:
        """A row that the design's columns do not place is no part of the sample."""
        replicates = None
        if self.replicate_weights is not None:
            taken = source.find(self.weights)
            replicates = replicate_columns(source.frame.columns, self.replicate_weights, taken)
        numbers = [*as_names(self.weights), *self.fpc, *as_names(replicates)]
        numbers += [name for name, numeric in self.auxiliaries.items() if numeric]
        codes = [*as_names(self.strata), *self.clusters, *self.auxiliaries]
        numbers, codes = source.find(numbers), source.find(codes)
        source, read = source.design(
            {f"column {name}": name for name in codes if name not in numbers},
            {f"column {name}": name for name in numbers},
            drop_missing,
        )
        design = SurveyDesign(
            pd.concat([source.frame[[]], *read.values()], axis=1),
            weights=self.weights,
            strata=self.strata,
            clusters=self.clusters or None,
            fpc=self.fpc or None,
            replicate_weights=replicates,
            **self.options,
        )
        return source, design if self.calibrate is None else self.calibrate(design)


def with_survey(
    source: Source, survey: Any, codes: dict[str, Any], others: dict[str, Any], drop_missing: bool
) -> tuple[Source, dict[str, Any], list[Any]]:
    """The rows that have all of `codes`, their roles with "design", and the design's columns."""
    rows = source.frame
    if isinstance(survey, SurveyColumns):
        source, survey = survey.build(source, drop_missing)
        rows = survey.data
    design = design_for(rows, survey, **others)
    kept, roles = numbered(source).design(codes, {}, drop_missing)
    if len(kept.frame) < len(design):
        design = design.domain(kept.frame.index.to_numpy())
    return kept, roles | {"design": design}, getattr(survey, "columns", [])


def numbered(source: Source) -> Source:
    """So that the index of the rows that are kept says where they were."""
    return replace(source, frame=source.frame.reset_index(drop=True))


def with_training_design(
    fitting: dict[str, Any], whole: Source, kept: Ints, columns: Any
) -> dict[str, Any]:
    """The arguments of `fit` for the rows `kept`, with the units of the others in their design."""
    names = columns.train_strata, columns.train_clusters
    if columns.train_design is not None:
        design = design_for(whole.frame, columns.train_design)
        return fitting | {"design": design.domain(kept)}
    if len(kept) == len(whole.frame) or names == (None, None):
        return fitting
    given = [None if name is None else whole.codes(name).reset_index(drop=True) for name in names]
    placed = pd.concat(given, axis=1).notna().all(axis=1).to_numpy()
    strata, clusters = (None if own is None else own[placed] for own in given)
    rows = np.searchsorted(np.flatnonzero(placed), kept)
    design = design_of_kept(int(placed.sum()), rows, None, strata, clusters)
    if (weights := fitting.get("sample_weight")) is not None:
        design = replace(design, weights=as_weights("train_weights", weights, len(rows)))
    return fitting | {"design": design, "sample_weight": None, "strata": None, "clusters": None}
