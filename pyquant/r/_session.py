"""Nodes to and from the R that rpy2 embeds. Its own converters corrupt NA, so none is used."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from pyquant.r._from_r import column, from_node
from pyquant.r._model_code import source_of
from pyquant.r._nodes import DTYPES, NULL, Node, attribute, read_texts
from pyquant.r._objects import refuse, to_node

try:
    from rpy2 import rinterface, robjects
    from rpy2.rinterface_lib.openrlib import rlock
except ImportError as error:
    raise ImportError("pyquant.r needs R and rpy2: pip install 'pyquant-stats[r]'.") from error

ATTRIBUTES = ("names", "dim", "dimnames", "levels", "class", "row.names", "tzone", "units")
TYPES = {
    "LGLSXP": "logical",
    "INTSXP": "integer",
    "REALSXP": "double",
    "RAWSXP": "raw",
    "STRSXP": "character",
    "VECSXP": "list",
}
FROM_BYTES = """function(bytes, type) {
  if (type == "raw") return(bytes)
  readBin(bytes, type, length(bytes) / if (type == "double") 8 else 4)
}"""


@cache
def function(source: str) -> Any:
    return rinterface.evalr(source, envir=rinterface.baseenv)


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """R has a single thread, and `n_jobs` may bring several."""
    with rlock:
        yield


def attempt(name: str, *arguments: Any) -> Any:
    """Call a function of `models.R`. Its warnings become Python's, and its errors ValueErrors."""
    value, said, failure = function(source_of("attempt"))(function(source_of(name)), *arguments)
    for message in said:
        warnings.warn(f"R: {message}", stacklevel=3)
    if len(failure):
        raise ValueError(f"R: {failure[0]}")
    return value


def node_of(value: Any) -> Node:
    # An R function would evaluate a call that it was handed, so only vectors go to one.
    if value.typeof.name not in TYPES:
        return NULL if value.typeof.name == "NILSXP" else {"type": value.rclass[0]}
    value = function("function(x) if (inherits(x, 'POSIXlt')) as.POSIXct(x) else x")(value)
    node: Node = {"type": TYPES[value.typeof.name]}
    bare = function("function(x) `attributes<-`(x, NULL)")(value)
    if node["type"] == "list":
        node["values"] = list(map(node_of, bare))
    elif node["type"] == "character":
        node["missing"] = list(function("is.na")(bare))
        node["values"] = list(function("function(x) enc2utf8(replace(x, is.na(x), ''))")(bare))
    else:
        numbers = bare if node["type"] == "double" else function("as.integer")(bare)
        node["values"] = np.array(
            numbers.memoryview() if len(bare) else [], DTYPES[node["type"]]
        ).tobytes()
    own = function("function(x) as.character(names(attributes(x)))")(value)
    get = function("function(x, name) attr(x, name, exact = TRUE)")
    return node | {"attributes": {k: node_of(get(value, k)) for k in ATTRIBUTES if k in list(own)}}


def object_of(node: Node) -> Any:
    if node["type"] == "NULL":
        return rinterface.NULL
    if node["type"] == "R":
        return node["values"]
    if node["type"] == "list":
        value = rinterface.ListSexpVector(list(map(object_of, node["values"])))
    elif node["type"] == "character":
        absent = rinterface.NA_Character
        value = rinterface.StrSexpVector([absent if v is None else v for v in read_texts(node)])
    else:
        content = rinterface.ByteSexpVector.from_memoryview(memoryview(node["values"]))
        value = function(FROM_BYTES)(content, node["type"])
    for name, part in node.get("attributes", {}).items():
        value = function("`attr<-`")(value, name, object_of(part))
    return value


def in_r(value: Any) -> Any:
    """R objects within `value` stay as they are."""

    def kept(part: Any) -> Node:
        return {"type": "R", "values": part} if isinstance(part, rinterface.Sexp) else refuse(part)

    return object_of(to_node(value, kept))


def to_r(value: Any) -> Any:
    """A frame, series, array, result, scalar, or a list or dict of them, as an R object.

    Missing values become NA, and categoricals factors with the same levels. A named index becomes
    columns, and an unnamed one of texts the row names. Integers too large for R become doubles, or
    texts where a double would round them. A result becomes what the R package's `quantify` returns.

    Parameters
    ----------
    value : object
        What to convert.

    Returns
    -------
    rpy2 object
        Ready to pass to an R function.
    """
    with one_at_a_time():
        return robjects.default_converter.rpy2py(in_r(value))


def from_r(value: Any) -> Any:
    """An R data frame, vector, matrix, list or pyquant result as its Python counterpart.

    A vector becomes a series, and so does one of length 1. Factors become categoricals with the
    same levels, and integers or logicals with NA take pandas' nullable types. A matrix becomes a
    frame if it has column names, and otherwise an array. In a list, which becomes a dict if it has
    names, a plain vector becomes a list or a scalar.

    Parameters
    ----------
    value : rpy2 object
        What an R function returned, outside rpy2's pandas and NumPy converters.

    Returns
    -------
    DataFrame, Series, array, dict, list or Result
        By the kind of R object.
    """
    if not isinstance(value, rinterface.Sexp):
        raise ValueError(
            f"from_r takes an R object, not a {type(value).__name__}. Call R outside rpy2's "
            "pandas and NumPy converters."
        )
    with one_at_a_time():
        node = node_of(value)
    bare = not (attribute(node, "dim") or attribute(node, "names"))
    atomic = node["type"] in ("logical", "integer", "double", "character")
    return column(node) if bare and atomic else from_node(node)
