"""Fitted models as R holds them: a live object, and the saved file's bytes to rebuild it from."""

import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyquant import __version__
from pyquant.engine.estimator import Estimator
from pyquant.engine.fitted import Fitted
from pyquant.equation import FEATURE_SOURCES
from pyquant.matching.representations import dense
from pyquant.r._hosted import needs_r
from pyquant.r._nodes import NULL, Node, record, texts, vector, with_class
from pyquant.r._objects import refuse, to_node
from pyquant.storage import StorageWarning, foreign
from pyquant.storage.models import load


def model_node(model: Any) -> Node:
    """What users keep with saveRDS, so fields may be added but never changed."""
    if not hasattr(model, "get_params"):
        return refuse(model)
    fields = {
        "method": texts([type(model).__name__]),
        "classes": to_node(getattr(model, "classes_", None)),
        "training_shares": to_node(getattr(model, "training_shares_", None)),
        "version": texts([__version__]),
        "needs_r": to_node(needs_r(model)),
        "saved": _saved(model),
        "live": {"type": "python", "values": model},
    }
    return with_class(record(fields), "pyquant_model")


def _saved(model: Any) -> Node:
    """NULL for a model that has no file format. R then keeps the call that fitted it."""
    if not isinstance(model, Estimator):
        return NULL
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        path = Path(folder, "model")
        try:
            model.save(path)
        except (ValueError, ImportError):  # a classifier that needs skops, or defeats it
            return NULL
        holds_rows = any(issubclass(warning.category, StorageWarning) for warning in raised)
        fields = {
            "bytes": vector("raw", np.fromfile(path, np.uint8)),
            "trusted": texts(_foreign_types(path)),
            "holds_training_rows": to_node(holds_rows or needs_r(model)),
        }
    return record(fields)


def _foreign_types(path: Path) -> list[str]:
    """The user has just built these objects, so they may be loaded again."""
    with zipfile.ZipFile(path) as archive:
        members = [archive.read(name) for name in archive.namelist() if name.endswith(".skops")]
    found = {kind for part in members for kind in foreign.untrusted_types(part, "It", ())}
    return sorted(found)


def restore(content: bytes, trusted: Any) -> Estimator:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(content)
        try:
            return load(path, trusted=trusted)
        except ValueError as error:
            raise ValueError(str(error).replace(str(path), "The stored model")) from error


def held_out(model: Any) -> dict[str, Any] | None:
    """How the labelled rows were classed by fits that had not seen them. None without such."""
    fitted = getattr(model, "fitted_", None)
    if not isinstance(fitted, Fitted) or not fitted.validated:
        return None
    rows, k = fitted.validation, fitted.validation.n_classes
    if fitted.equation.source() in FEATURE_SOURCES:
        return None
    if (scores := dense(fitted.evidence(rows))).shape[1] != k:
        return None
    cells = np.bincount(rows.labels * k + scores.argmax(axis=1), rows.weights, k * k).reshape(k, k)
    table = pd.DataFrame({"class": rows.classes, "rows": np.bincount(rows.labels)})
    return {"classes": table, "confusion": cells}
