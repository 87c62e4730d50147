"""Estimators that are stored as their public parameters and plain arrays."""

import inspect
from collections.abc import Callable, Collection
from functools import partial
from pkgutil import resolve_name
from types import FunctionType
from typing import Any, Protocol

from scipy import stats
from sklearn import model_selection
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from pyquant.data.features import TableEncoder, word_weights
from pyquant.errors import PyquantWarning
from pyquant.scores.linear import inverse_penalty_of, set_inverse_penalty
from pyquant.scores.stored_forest import ForestClassifier
from pyquant.storage.foreign import refuse_untrusted
from pyquant.storage.tree import Kind, NewerFormatError, path_of

# Storage lies beneath what it stores, and knows those classes by name.
METRICS = "pyquant.evaluation.metrics"
DECOMPOSITIONS = "pyquant.tasks.decompositions"
SPLITTERS = (
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "PredefinedSplit",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)
LOGISTIC_PARAMETERS = ("class_weight", "fit_intercept", "max_iter", "random_state", "tol")
# Stored name: attribute. An object has those that its kind of input calls for.
LOGISTIC_STATE = {
    "classes": "classes_",
    "coefficients": "coef_",
    "intercepts": "intercept_",
    "n_features": "n_features_in_",
    "feature_names": "feature_names_in_",
}
FOREST_STATE = {"classes": "classes_", "forest": "forest_"}
DECOMPOSITION_STATE = {"classes": "classes_", "cuts": "cuts_", "ranking": "ranking_"}
NETWORK_STATE = {
    "classes": "classes_",
    "vocabulary": "vocabulary_",
    "weights": "weights_",
    "validation_losses": "validation_losses_",
}
ENCODER_STATE = {
    "columns": "columns_",
    "feature_names": "feature_names_",
    "sparse_input": "sparse_input_",
    "sparse_output": "sparse_output_",
    "numeric": "numeric_",
    "dates": "dates_",
    "centres": "centre_",
    "scales": "scale_",
    "categories": "categories_",
    "category_shares": "category_shares_",
}


class Storable(Protocol):
    """What storage needs of an `Estimator`."""

    warnings_: tuple[PyquantWarning, ...]

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def stored_parts(self) -> dict[str, Any]: ...

    def restore(self, parts: dict[str, Any]) -> None: ...


def name_of(home: type) -> str:
    """Its public name, or the dotted path of a user's class."""
    if _public(home.__name__) is home:
        return home.__name__
    if "<locals>" in home.__qualname__:
        raise ValueError(
            f"{home.__name__} cannot be saved, since it is defined inside a function, where "
            "nothing could find it again."
        )
    return path_of(home)


def estimator(name: str, parameters: dict[str, Any], trusted: Collection[str]) -> Any:
    """The unfitted estimator. A user's class is imported only if it is trusted."""
    if "." in name and name not in trusted:
        refuse_untrusted([name])
    home = resolve_name(name) if "." in name else _public(name)
    return construct({name: home} if hasattr(home, "restore") else {}, name, parameters)


def _public(name: str) -> Any:
    homes = map(resolve_name, ("pyquant", "pyquant.tasks", "pyquant.evaluation"))
    return next((getattr(home, name) for home in homes if name in home.__all__), None)


def _state(estimator: Any, attributes: dict[str, str]) -> dict[str, Any]:
    known = vars(estimator)
    return {stored: known[name] for stored, name in attributes.items() if name in known}


def _restored(estimator: Any, attributes: dict[str, str], state: dict[str, Any]) -> Any:
    for stored, value in state.items():
        if stored not in attributes:
            raise NewerFormatError(f"the field {stored!r} of {type(estimator).__name__}")
        setattr(estimator, attributes[stored], value)
    return estimator


def _encoder_parts(encoder: TableEncoder) -> dict[str, Any]:
    words = getattr(encoder, "words_", None)
    idf = {} if words is None else {"idf": words.idf_}
    return encoder.get_params() | _state(encoder, ENCODER_STATE) | idf


def _encoder(scale: bool, impute: bool, idf: Any = None, **state: Any) -> TableEncoder:
    encoder = _restored(TableEncoder(scale=scale, impute=impute), ENCODER_STATE, state)
    if state:
        encoder.words_ = None if idf is None else word_weights(encoder.feature_names_)
    if idf is not None:
        encoder.words_.idf_ = idf
    return encoder


def _logistic_parts(model: LogisticRegression) -> dict[str, Any] | None:
    parameters, defaults = model.get_params(), LogisticRegression().get_params()
    others = defaults.keys() - {*LOGISTIC_PARAMETERS, "C", "alpha"}
    if any(parameters[name] != defaults[name] for name in others):
        return None  # scikit-learn's other options come and go
    options = {name: parameters[name] for name in LOGISTIC_PARAMETERS}
    return {"inverse_penalty": inverse_penalty_of(model)} | options | _state(model, LOGISTIC_STATE)


def _logistic(inverse_penalty: float, **parts: Any) -> LogisticRegression:
    model = LogisticRegression(**{name: parts.pop(name) for name in LOGISTIC_PARAMETERS})
    set_inverse_penalty(model, inverse_penalty)
    return _restored(model, LOGISTIC_STATE, parts)


def _forest(n_estimators: int, random_state: int | None, **state: Any) -> ForestClassifier:
    return _restored(ForestClassifier(n_estimators, random_state), FOREST_STATE, state)


def _decomposition(name: str, home: type) -> Kind:
    def build(classifier: Any, order: Any, random_state: Any, **state: Any) -> Any:
        return _restored(home(classifier, order, random_state), DECOMPOSITION_STATE, state)

    return Kind(
        name,
        home,
        lambda model: model.get_params(deep=False) | _state(model, DECOMPOSITION_STATE),
        build,
    )


def _network_parts(model: Any) -> dict[str, Any]:
    unfitted = {"name": type(model).__name__, "parameters": model.get_params()}
    return unfitted | _state(model, NETWORK_STATE)


def _network(name: str, parameters: dict[str, Any], **state: Any) -> Any:
    return _restored(construct(_exported("neural"), name, parameters), NETWORK_STATE, state)


def _metric_parts(function: Any) -> dict[str, Any] | None:
    return {"name": function.__name__} if function.__module__ == METRICS else None


def _distribution_parts(frozen: Any) -> dict[str, Any]:
    return {"name": frozen.dist.name, "arguments": list(frozen.args), "options": frozen.kwds}


def _distribution(name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise NewerFormatError(f"the distribution {name!r}")
    return family(*arguments, **options)


def _pipeline_parts(pipeline: Pipeline) -> dict[str, Any]:
    names, steps = zip(*pipeline.steps, strict=True)
    return {"names": list(names), "steps": list(steps)}


def _by_parameters(kind: str, classes: dict[str, Any]) -> list[Kind]:
    """Classes whose constructors only store, under their public names."""

    def parts(name: str, value: Any) -> dict[str, Any]:
        names = inspect.signature(type(value)).parameters
        return {"name": name, "parameters": {option: getattr(value, option) for option in names}}

    build: Callable[..., Any] = partial(construct, classes)
    return [Kind(kind, home, partial(parts, name), build) for name, home in classes.items()]


def construct(classes: dict[str, Any], name: str, parameters: dict[str, Any]) -> Any:
    if name not in classes:
        raise NewerFormatError(repr(name))
    if unknown := parameters.keys() - inspect.signature(classes[name]).parameters.keys():
        raise NewerFormatError(f"the option {min(unknown)!r} of {name}")
    return classes[name](**parameters)


def _exported(package: str, base: str = "") -> dict[str, Any]:
    module = resolve_name(f"pyquant.{package}")
    values = {name: getattr(module, name) for name in module.__all__}
    parent = getattr(module, base, object)
    return {k: v for k, v in values.items() if inspect.isclass(v) and issubclass(v, parent)}


def kinds() -> list[Kind]:
    return [
        *_by_parameters("matching", _exported("matching")),
        Kind(
            "metric",
            FunctionType,
            _metric_parts,
            lambda name: resolve_name(METRICS).as_metric(name).function,
        ),
        _decomposition("frank_hall", resolve_name(f"{DECOMPOSITIONS}.FrankHallClassifier")),
        _decomposition("ordinal_tree", resolve_name(f"{DECOMPOSITIONS}.TreeClassifier")),
        *_by_parameters("splitter", {name: getattr(model_selection, name) for name in SPLITTERS}),
        *(Kind("network", home, _network_parts, _network) for home in _exported("neural").values()),
        *_by_parameters("protocol", _exported("evaluation", "Protocol")),
        *(
            Kind("distribution", type(frozen), _distribution_parts, _distribution)
            for frozen in (stats.uniform(), stats.randint(0, 1))
        ),
        Kind("encoder", TableEncoder, _encoder_parts, _encoder),
        Kind(
            "random_forest",
            ForestClassifier,
            lambda model: model.get_params() | _state(model, FOREST_STATE),
            _forest,
        ),
        Kind("logistic", LogisticRegression, _logistic_parts, _logistic),
        Kind(
            "pipeline",
            Pipeline,
            _pipeline_parts,
            lambda names, steps: Pipeline(list(zip(names, steps, strict=True))),
        ),
        Kind(
            "frozen", FrozenEstimator, lambda model: {"estimator": model.estimator}, FrozenEstimator
        ),
    ]
