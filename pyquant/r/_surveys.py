"""The designs of R's survey package, from the parts that `R/surveys.R` sends.

Models in R keep those parts in order to be fitted again, so their names are fixed.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from pyquant._typing import Floats
from pyquant.design.base import Design
from pyquant.design.calibrated import CalibratedDesign
from pyquant.design.replicated import ReplicateDesign
from pyquant.design.samples import indicator_rows
from pyquant.design.stages import MultistageDesign, Stage


def design_from_parts(parts: dict[str, Any]) -> Design:
    weights = _numbers(parts["weights"])
    design: Design
    if "replicates" in parts:
        replicates, scales = _numbers(parts["replicates"]), _numbers(parts["scales"])
        design = ReplicateDesign.of(weights, replicates, scales, parts["mse"], parts["df"])
    else:
        stages = [_stage(**own) for own in parts["stages"]]
        design = MultistageDesign.of(len(weights), weights, stages, parts["single_cluster"])
        # survey takes residuals from the earliest calibration first.
        for step in reversed(parts["calibrations"]):
            columns = [sparse.csr_array(_numbers(own)) for own in step["numbers"]]
            for cells in step["cells"]:
                codes = np.unique(cells, return_inverse=True)[1]
                columns.append(indicator_rows(codes, codes.max() + 1))
            before, after = _numbers(step["before"]), _numbers(step["after"])
            design = CalibratedDesign.of(design, sparse.hstack(columns, "csr"), before, after)
        design = replace(design, weights=weights)
    return design if weights.all() else design.domain(np.flatnonzero(weights))


def _stage(strata: Any, clusters: Any, drawn: Any, population: Any) -> Stage:
    return Stage(strata, clusters, None if population is None else _numbers(population), drawn)


def _numbers(values: Any) -> Floats:
    return np.array(values, dtype=float)
