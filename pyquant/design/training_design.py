"""The design of labelled rows, whose error rates belong to no finite population."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Floats, Ints
from pyquant.design.base import Design
from pyquant.design.replicated import ReplicateDesign
from pyquant.design.stratified import StratifiedDesign, random_signs

ADDED_REPLICATES = 100


def design_of_kept(n_rows: int, kept: Ints, counts: Any, strata: Any, clusters: Any) -> Design:
    """For the rows `kept`, in rising order. Units that they leave empty were still drawn."""
    rows = np.arange(n_rows)
    if strata is not None:
        codes = pd.factorize(strata)[0]
        rows = np.flatnonzero(np.isin(codes, codes[kept]))
    given = {"freq_weights": counts, "strata": strata, "clusters": clusters}
    columns = {role: own.iloc[rows] for role, own in given.items() if own is not None}
    design = StratifiedDesign.build(len(rows), **columns)
    return replace(design.domain(np.searchsorted(rows, kept)), counts=None)


def for_training(drawn: Design, weights: Floats) -> Design:
    """The replicates, or else the first stage with replacement. A calibration is only weights."""
    weights = weights / weights.max()
    if isinstance(drawn, ReplicateDesign):
        return _without_correction(replace(drawn, weights=weights))
    strata = drawn.strata
    if drawn.clusters is None and (strata is None or not strata.any()):
        return StratifiedDesign(weights)
    return StratifiedDesign(weights, None, strata, drawn.clusters, empty=drawn.empty).collapsed()


def _without_correction(design: ReplicateDesign) -> ReplicateDesign:
    """With more replicates, for the rows' own variance that a finite population took away."""
    if design.fractions is None:
        return design
    signs = random_signs(np.arange(ADDED_REPLICATES), len(design)).T
    return replace(
        design,
        changes=np.hstack([design.changes, signs * np.sqrt(design.fractions)[:, None]]),
        scales=np.append(design.scales, np.full(ADDED_REPLICATES, 1 / ADDED_REPLICATES)),
        df=design.degrees_of_freedom or None,
    )
