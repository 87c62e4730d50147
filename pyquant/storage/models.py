"""Fitted models in files: what `Quantifier._begin` and `_adopt` need to rebuild them."""

import json
import os
import zipfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyquant.data.inputs import Inputs
from pyquant.data.spelling import as_names
from pyquant.design.labelled import Labelled
from pyquant.errors import keep_warnings, mute_warnings, warn
from pyquant.io.atomic import replacing
from pyquant.methods.base import Quantifier
from pyquant.storage import StorageWarning, basics, estimators
from pyquant.storage.archive import ArchiveReader, ArchiveWriter
from pyquant.storage.foreign import ForeignError
from pyquant.storage.records import MODEL_RECORDS
from pyquant.storage.tree import Kind, check_header, header, unreadable
from pyquant.tasks.ordinal import OrdinalQuantifier

FORMAT, VERSION, MANIFEST = "pyquant model", 2, "model.json"


def model_kinds() -> list[Kind]:
    return [*basics.KINDS, *estimators.kinds(), *(record.kind() for record in MODEL_RECORDS)]


def inputs_of(model: Quantifier) -> Inputs | None:
    """The columns that it was fitted on, if they had names and it still knows them."""
    return model._inputs


def save(model: Quantifier, path: str | os.PathLike[str], inputs: Inputs | None = None) -> None:
    name = type(model).__name__
    if estimators.quantifiers().get(name) is not type(model):
        raise ValueError(f"{name} cannot be saved: only pyquant's own methods can.")
    model._check_fitted()
    parameters = model.get_params(deep=False)
    if isinstance(parameters.get("random_state"), np.random.Generator | np.random.RandomState):
        parameters["random_state"] = model._seed
    parts = {
        "classes": model.classes_,
        "training_shares": model.training_shares_,
        "seed": model._seed,
        "ordinal_scale": model._scale if isinstance(model, OrdinalQuantifier) else None,
        "warnings": list(model.warnings_),
        "inputs": inputs or inputs_of(model),
        "scorer": model._scorer,
        "validation": _without_group_names(model._validation),
        "separate_validation": not model._refittable,
        "shift_check": model._shift_check,
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        writer = ArchiveWriter(model_kinds(), archive)
        options = {option: writer.node(value) for option, value in parameters.items()}
        nodes = {part: writer.node(value) for part, value in parts.items()}
        document = header(FORMAT, VERSION) | {
            "method": name,
            "holds_training_rows": writer.training_rows,
            "parameters": options,
            "fit": nodes,
        }
        writer.add(MANIFEST, json.dumps(document, allow_nan=False).encode())
    if writer.training_rows:
        warn(
            f"{path} holds the training rows, since this {name} needs them. Protect it as you do "
            "the training data.",
            StorageWarning,
        )
    if model._choose_cov_type(None) == "refit":
        warn(
            f"This {name} gets its standard errors by fitting again, which a saved model cannot "
            "do: once loaded it can only predict. Fit it with folds, as in cv=5.",
            StorageWarning,
        )


def _without_group_names(rows: Labelled) -> Labelled:
    """Groups may be patients, and only which rows belong together matters."""
    groups = None if rows.groups is None else pd.factorize(rows.groups, sort=True)[0]
    return replace(rows, groups=groups, positions=None)


def load(path: str | os.PathLike[str], *, trusted: str | Collection[str] = ()) -> Quantifier:
    """A model that `save` or `pyquant fit` wrote, with this release or any earlier one.

    No code from the file is run.

    Parameters
    ----------
    trusted : names of types
        For a model with a classifier of your own: types in it that skops does not vouch for, and
        you do. The error lists them.
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                document = json.loads(archive.read(MANIFEST))
                check_header(document, FORMAT, VERSION)
                return _rebuild(
                    document,
                    ArchiveReader(model_kinds(), document["version"], archive, as_names(trusted)),
                )
        except ForeignError as error:
            raise ValueError(f"{path}: {error}") from error
        except ImportError:
            raise
        except Exception as error:  # damage can surface as any error, at any depth
            raise unreadable(str(path), FORMAT, error) from error


def _rebuild(document: dict[str, Any], reader: ArchiveReader) -> Quantifier:
    with keep_warnings() as raised:
        parameters = {name: reader.value(node) for name, node in document["parameters"].items()}
        parts = {name: reader.value(node) for name, node in document["fit"].items()}
    _check_rows(parts["validation"], len(parts["classes"]))
    model = estimators.construct(estimators.quantifiers(), document["method"], parameters)
    if isinstance(model, OrdinalQuantifier):
        model._scale = parts["ordinal_scale"]
    with mute_warnings():  # those of the fit were saved
        model._begin(parts["classes"], parts["training_shares"], parts["seed"])
        model._adopt(parts["scorer"], parts["validation"])
    model.warnings_ = (*parts["warnings"], *raised)
    model._refittable = not parts["separate_validation"]
    model._shift_check, model._inputs = parts["shift_check"], parts["inputs"]
    return model


def _check_rows(rows: Labelled, n_classes: int) -> None:
    lengths = {len(rows.labels), len(rows.design), len(rows) if rows.X is None else rows.X.shape[0]}
    if len(lengths) > 1 or not np.array_equal(np.unique(rows.labels), np.arange(n_classes)):
        raise ValueError("its validation rows do not fit together")
