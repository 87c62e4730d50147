"""Fitted estimators in files: their options, and the parts from which they restore a fit."""

import json
import os
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from pyquant.data.checks import listing
from pyquant.data.spelling import as_names
from pyquant.errors import keep_warnings, mute_warnings, warn
from pyquant.io.atomic import replacing
from pyquant.storage import StorageWarning, basics, estimators
from pyquant.storage.archive import ArchiveReader, ArchiveWriter
from pyquant.storage.estimators import Storable
from pyquant.storage.foreign import ForeignError
from pyquant.storage.migrations import migrate
from pyquant.storage.records import MODEL_RECORDS
from pyquant.storage.tree import Kind, check_header, header, unreadable

FORMAT, VERSION, MANIFEST = "pyquant model", 2, "model.json"


def model_kinds() -> list[Kind]:
    return [*basics.KINDS, *estimators.kinds(), *(record.kind() for record in MODEL_RECORDS)]


def save(model: Storable, path: str | os.PathLike[str]) -> None:
    name, parameters = estimators.name_of(type(model)), model.get_params(deep=False)
    parts = model.stored_parts() | {"warnings": list(model.warnings_)}
    if isinstance(parameters.get("random_state"), np.random.Generator | np.random.RandomState):
        parameters["random_state"] = parts["seed"]
    covariates = getattr(parts.get("validation"), "covariates", None)
    columns = () if covariates is None else covariates.declared
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        writer = ArchiveWriter(model_kinds(), archive)
        options = {option: writer.node(value) for option, value in parameters.items()}
        nodes = {part: writer.node(value) for part, value in parts.items()}
        document = header(FORMAT, VERSION) | {
            "method": name,
            "holds_training_rows": writer.training_rows or bool(columns),
            "parameters": options,
            "fit": nodes,
        }
        writer.add(MANIFEST, json.dumps(document, allow_nan=False).encode())
    if columns:
        warn(
            f"{path} holds the training rows' classes and values of {listing(columns)}, which "
            "fit was given as by. Protect it as you do the training data.",
            StorageWarning,
        )
    if writer.training_rows:
        warn(
            f"{path} holds the training rows, since this {name} needs them. Protect it as you do "
            "the training data.",
            StorageWarning,
        )


def load(path: str | os.PathLike[str], *, trusted: str | Collection[str] = ()) -> Any:
    """A model that `save` or `pyquant fit` wrote, with this release or any earlier one.

    No code from the file is run.

    Parameters
    ----------
    path : path
        The saved model.
    trusted : names of types
        For a method or a classifier of your own: types in it that pyquant and skops do not vouch
        for, and you do. The error lists them.

    Returns
    -------
    estimator
        The fitted estimator, of the class that was saved.

    Examples
    --------
    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted([0.8, 0.2], n_target=2000)
    >>> pq.PACC().fit(training, "label").save("model.pyquant")
    >>> pq.load("model.pyquant").predict(target).round(1)
    array([0.8, 0.2])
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


def _rebuild(document: dict[str, Any], reader: ArchiveReader) -> Any:
    with keep_warnings() as raised:
        parameters = {name: reader.value(node) for name, node in document["parameters"].items()}
        parts = {name: reader.value(node) for name, node in document["fit"].items()}
    model = estimators.estimator(document["method"], parameters, reader.trusted)
    with mute_warnings():  # those of the fit were saved
        model.restore(migrate("fit", parts, reader.version))
    model.warnings_ = (*parts["warnings"], *raised)
    return model
