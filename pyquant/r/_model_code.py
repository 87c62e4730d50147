"""What R's models take and give, whether Python has started R or R has started Python."""

from importlib import resources
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Floats
from pyquant.data.checks import refuse_rows
from pyquant.data.inputs import holds_text
from pyquant.scores.precomputed import PrecomputedOutput

CODE = resources.files("pyquant.r").joinpath("models.R").read_text("utf-8")


def source_of(name: str) -> str:
    """R code whose value is that function of `models.R`."""
    return f"local({{\n{CODE}\n{name}\n}})"


def model_frame(X: Any) -> pd.DataFrame:
    """An array's columns are x1, x2, ..., and texts are factors."""
    frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else X).reset_index(drop=True)
    if not isinstance(X, pd.DataFrame):
        frame = frame.set_axis([f"x{j + 1}" for j in range(frame.shape[1])], axis=1)
    frame = frame.infer_objects()
    worded = [name for name in frame if frame[name].dtype.kind in "OU" and holds_text(frame[name])]
    return frame.astype(dict.fromkeys(worded, "category"))


def class_probabilities(scores: Any, n_rows: int, levels: Array, name: str) -> Floats:
    """R's predictions, with a column for each of `levels`."""
    advice = "R's models mostly give none for a row with a missing value."
    if len(scores) != n_rows:
        raise ValueError(f"R gave {len(scores):,} predictions for {n_rows:,} rows. {advice}")
    refuse_rows("R's prediction", "missing", np.asarray(pd.isna(scores)).any(axis=1), advice)
    if scores.shape[1] == 1 and len(levels) > 2:
        raise ValueError(
            f"{name} gives one probability, but there are {len(levels)} classes. Use a model for "
            "several classes, such as 'nnet::multinom'."
        )
    return PrecomputedOutput.learn(scores, levels, "probability")(scores)
