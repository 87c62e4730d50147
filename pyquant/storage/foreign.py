"""A user's own objects, through skops. They last as long as their libraries can read them."""

import io
import re
import sys
import warnings
import zipfile
from collections.abc import Collection
from typing import Any

from sklearn.exceptions import InconsistentVersionWarning

from pyquant.data.checks import listing
from pyquant.data.features import TableEncoder
from pyquant.data.tables import Columns
from pyquant.errors import warn
from pyquant.storage import StorageWarning
from pyquant.storage.tree import path_of
from pyquant.wording import option

OURS = [path_of(TableEncoder), path_of(Columns)]
# Where scikit-learn's neighbours, kernel machines, Gaussian processes and imputers keep rows.
ROW_ATTRIBUTES = re.compile(r'"(_fit_X|support_vectors_|X_train_|X_fit_|X_|component_indices_)":')


class ForeignError(ValueError):
    """The file is sound, but an object in it cannot be loaded here."""


def _skops(what: str) -> Any:
    try:
        import skops.io
    except ImportError as error:
        raise ImportError(
            f"{what} is stored through skops: pip install 'pyquant-stats[skops]'."
        ) from error
    return skops.io


def _version(library: str) -> str | None:
    version = getattr(sys.modules.get(library), "__version__", None)
    return version if isinstance(version, str) else None


def dump(value: Any) -> tuple[bytes, dict[str, str], bool]:
    """The content, its libraries' versions, and whether it is known to hold training rows."""
    name = getattr(value, "__name__", type(value).__name__)
    skops = _skops(name)
    try:
        content = skops.dumps(value)
        # skops writes a lambda or a local class without complaint, and then cannot read it.
        skops.loads(content, trusted=skops.get_untrusted_types(data=content))
    except Exception as error:
        raise ValueError(
            f"{name} cannot be saved ({error}). Functions and classes must be importable by name. "
            "Or compute the scores yourself, and fit with classifier='precomputed'."
        ) from error
    schema = zipfile.ZipFile(io.BytesIO(content)).read("schema.json").decode()
    libraries = set(re.findall(r'"__module__": "(\w+)', schema)) - {"numpy", "scipy", "pyquant"}
    versions = {library: _version(library) for library in sorted(libraries)}
    known = {library: version for library, version in versions.items() if version}
    return content, known, ROW_ATTRIBUTES.search(schema) is not None


def untrusted_types(content: bytes, name: str, trusted: Collection[str]) -> list[str]:
    found = _skops(name).get_untrusted_types(data=content)
    return [kind for kind in found if kind not in trusted and kind not in OURS]


def load(content: bytes, name: str, versions: dict[str, str], trusted: Collection[str]) -> Any:
    skops = _skops(name)
    saved_with = ", ".join(f"{library} {version}" for library, version in versions.items())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)  # reported below
            value = skops.loads(content, trusted=[*trusted, *OURS])
    except Exception as error:
        raise ForeignError(
            f"Its {name} cannot be loaded here ({error}). It was saved with "
            f"{saved_with or 'code of its own'}: install that, or fit the model again."
        ) from error
    for library, version in versions.items():
        if _version(library) != version:
            warn(
                f"The model's classifier was saved with {library} {version}, but this is "
                f"{_version(library)}. Its outputs may differ; fit the model again to be sure.",
                StorageWarning,
            )
    return value


def refuse_untrusted(kinds: list[str]) -> None:
    if kinds:
        raise ForeignError(
            f"It holds objects that skops does not vouch for: {listing(kinds, 50)}. Loading them "
            "runs their code. If you trust where the file came from, name each of them, as in "
            f"{option('trusted', kinds[0])}."
        )
