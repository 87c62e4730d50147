"""Errors of estimated shares, intervals, means and distributions.

`true` and `estimate` hold one sample's shares, of shape (classes,), or many, of shape (samples,
classes). The answer is a number for each sample. Series, frames, dicts and results are aligned by
class, and a class that one side leaves out has a share of zero there. Where order matters it is
that of the categories, else that of the numbers, else that of `estimate`.

Metrics that divide by a share smooth both sides to (p + ε)/(1 + Kε), with ε given as `eps` or as
1/(2 `sample_size`) (Gao and Sebastiani 2016). With neither they do not smooth, and refuse to divide
by zero.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from pyquant._typing import Array, Floats
from pyquant.data.checks import check_count, check_number, listing
from pyquant.data.parameters import parameters_from
from pyquant.evaluation._alignment import Aligned, align, align_shares, as_numbers

__all__ = [
    "ae",
    "bias",
    "bray_curtis",
    "coverage",
    "cramer_von_mises",
    "emd",
    "interval_score",
    "interval_width",
    "kld",
    "kolmogorov_smirnov",
    "log_ratio",
    "nae",
    "nas",
    "nemd",
    "nkld",
    "normalized_cost_error",
    "nrae",
    "nss",
    "positive_ae",
    "positive_bias",
    "positive_nas",
    "positive_nss",
    "positive_rae",
    "positive_sape",
    "positive_se",
    "rae",
    "rse",
    "sape",
    "se",
]

BOUND_TOLERANCE = 1e-9  # a bound that is zero but for rounding still holds a share of zero

_metric = parameters_from(
    """
    Parameters
    ----------
    true, estimate : array, Series, DataFrame, dict or Result
        One sample's shares, or a row for each sample. Labelled ones are aligned by class.
    sample_size : int, one for each sample, or None
        Smooths both sides to (p + ε)/(1 + Kε), with ε = 1/(2 `sample_size`).
    eps : float, one for each sample, or None
        ε itself, in place of `sample_size`.
    positive : class or None
        Its label, or its position where nothing is labelled. Of two classes, the second by default.
    low, high : array, Series, DataFrame or dict
        The ends of each class's interval, for one sample or with a row for each.
    true_values, estimated_values : vector, or one for each sample
        Numeric outcomes.
    """
)


def _pair(true: Any, estimate: Any) -> tuple[Aligned, Floats, Floats]:
    aligned = align_shares(true, estimate)
    return aligned, aligned.arrays[0], aligned.arrays[1]


def _smoothed(
    true: Any, estimate: Any, sample_size: Any, eps: Any
) -> tuple[Aligned, Floats, Floats]:
    aligned, p, q = _pair(true, estimate)
    if sample_size is None and eps is None:
        return aligned, p, q
    if sample_size is not None and eps is not None:
        raise ValueError("Give sample_size or eps, not both.")
    name = "sample_size" if eps is None else "eps"
    given = as_numbers(name, _in_order(name, sample_size if eps is None else eps, aligned.samples))
    if given.shape not in ((), p.shape[:-1]) or given.min() < 0 or (eps is None and 0 in given):
        raise ValueError(f"{name} must be a positive number, or one for each sample.")
    epsilon = (1 / (2 * given) if eps is None else given)[..., None]
    total = 1 + epsilon * p.shape[-1]
    return aligned, (p + epsilon) / total, (q + epsilon) / total


def _in_order(name: str, values: Any, labels: pd.Index | None) -> Any:
    """A series or dict follows the labels of the shares or costs, where they have any."""
    values = pd.Series(values) if isinstance(values, dict) else values
    if labels is None or not isinstance(values, pd.Series) or values.index.equals(labels):
        return values
    if labels.isin(values.index).all() and values.index.is_unique:
        return values.loc[labels]
    if isinstance(values.index, pd.RangeIndex) or isinstance(labels, pd.RangeIndex):
        return values
    raise ValueError(f"{name} is for {listing(values.index)}, not {listing(labels)}.")


def _cumulative_gaps(true: Any, estimate: Any) -> tuple[Aligned, Floats]:
    aligned, p, q = _pair(true, estimate)
    if aligned.by_frequency and p.shape[-1] > 2:
        raise ValueError(
            "The classes have no order but that of value_counts. Count an ordered categorical."
        )
    return aligned, abs(np.cumsum(q - p, axis=-1)[..., :-1])


def _divisor(name: str, shares: Floats) -> Floats:
    if not shares.all():
        raise ValueError(
            f"{name} has a share of zero, where this metric is undefined. Pass sample_size (or "
            "eps) to smooth it."
        )
    return shares


def _symmetric_errors(p: Floats, q: Floats) -> Floats:
    return abs(q - p) / np.where(p + q > 0, p + q, 1)


def _scaled_errors(p: Floats, q: Floats) -> Floats:
    return abs(q - p) / np.maximum(p, 1 - p)


@_metric
def bias(true: Any, estimate: Any) -> Any:
    """p̂ − p for each class, in the shape of the inputs.

    Returns
    -------
    array, Series or DataFrame
        Above 0 for an overestimate.

    References
    ----------
    Forman (2005). Counting positives accurately despite inaccurate classification. European
    Conference on Machine Learning.
    """
    aligned, p, q = _pair(true, estimate)
    return aligned.per_class(q - p)


@_metric
def log_ratio(true: Any, estimate: Any, *, sample_size: Any = None, eps: Any = None) -> Any:
    """ln(p̂/p) for each class, in the shape of the inputs.

    Returns
    -------
    array, Series or DataFrame
        Above 0 for an overestimate.

    References
    ----------
    Tofallis (2014). A better measure of relative prediction accuracy for model selection and model
    estimation. Journal of the Operational Research Society 66(8).
    """
    aligned, p, q = _smoothed(true, estimate, sample_size, eps)
    return aligned.per_class(np.log(_divisor("estimate", q) / _divisor("true", p)))


@_metric
def ae(true: Any, estimate: Any) -> Any:
    """Absolute error: the mean over classes of |p̂ − p|.

    Returns
    -------
    float, or one for each sample
        0 is the best.

    Examples
    --------
    >>> from pyquant.evaluation import metrics
    >>> metrics.ae({"a": 0.75, "b": 0.25}, {"b": 0.5, "a": 0.5})
    0.25
    """
    aligned, p, q = _pair(true, estimate)
    return aligned.per_sample(abs(q - p).mean(axis=-1))


@_metric
def se(true: Any, estimate: Any) -> Any:
    """Squared error: the mean over classes of (p̂ − p)².

    Returns
    -------
    float, or one for each sample
        0 is the best.
    """
    aligned, p, q = _pair(true, estimate)
    return aligned.per_sample(((q - p) ** 2).mean(axis=-1))


@_metric
def nae(true: Any, estimate: Any) -> Any:
    """Absolute error over its largest possible value, from 0 to 1.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.

    References
    ----------
    Gao and Sebastiani (2016). From classification to quantification in tweet sentiment analysis.
    Social Network Analysis and Mining 6(1).
    """
    aligned, p, q = _pair(true, estimate)
    return aligned.per_sample(abs(q - p).sum(axis=-1) / (2 * (1 - p.min(axis=-1))))


@_metric
def rae(true: Any, estimate: Any, *, sample_size: Any = None, eps: Any = None) -> Any:
    """Relative absolute error: the mean over classes of |p̂ − p|/p.

    Returns
    -------
    float, or one for each sample
        0 is the best.

    References
    ----------
    Gao and Sebastiani (2016). From classification to quantification in tweet sentiment analysis.
    Social Network Analysis and Mining 6(1).
    """
    aligned, p, q = _smoothed(true, estimate, sample_size, eps)
    return aligned.per_sample((abs(q - p) / _divisor("true", p)).mean(axis=-1))


@_metric
def nrae(true: Any, estimate: Any, *, sample_size: Any = None, eps: Any = None) -> Any:
    """Relative absolute error over its largest possible value, from 0 to 1.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.

    References
    ----------
    Gao and Sebastiani (2016). From classification to quantification in tweet sentiment analysis.
    Social Network Analysis and Mining 6(1).
    """
    aligned, p, q = _smoothed(true, estimate, sample_size, eps)
    errors, least = abs(q - p) / _divisor("true", p), p.min(axis=-1)
    return aligned.per_sample(errors.sum(axis=-1) / (p.shape[-1] - 1 + (1 - least) / least))


@_metric
def sape(true: Any, estimate: Any) -> Any:
    """Symmetric absolute percentage error: the mean of |p̂ − p|/(p̂ + p), where 0/0 is 0.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.

    References
    ----------
    Armstrong (1978). Long-range Forecasting: From Crystal Ball to Computer. Wiley.
    """
    aligned, p, q = _pair(true, estimate)
    return aligned.per_sample(_symmetric_errors(p, q).mean(axis=-1))


@_metric
def nas(true: Any, estimate: Any) -> Any:
    """Normalised absolute score: the mean over classes of `positive_nas`. The best is 1.

    Returns
    -------
    float, or one for each sample
        From 0 to 1, the best.

    References
    ----------
    Barranquero, Díez and del Coz (2015). Quantification-oriented learning based on reliable
    classifiers. Pattern Recognition 48(2).
    """
    aligned, p, q = _pair(true, estimate)
    return aligned.per_sample(1 - _scaled_errors(p, q).mean(axis=-1))


@_metric
def nss(true: Any, estimate: Any) -> Any:
    """Normalised squared score: the mean over classes of `positive_nss`. The best is 1.

    Returns
    -------
    float, or one for each sample
        From 0 to 1, the best.

    References
    ----------
    Barranquero, Díez and del Coz (2015). Quantification-oriented learning based on reliable
    classifiers. Pattern Recognition 48(2).
    """
    aligned, p, q = _pair(true, estimate)
    return aligned.per_sample(1 - (_scaled_errors(p, q) ** 2).mean(axis=-1))


@_metric
def kld(true: Any, estimate: Any, *, sample_size: Any = None, eps: Any = None) -> Any:
    """Kullback-Leibler divergence, Σ p ln(p/p̂).

    Returns
    -------
    float, or one for each sample
        0 is the best.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """
    aligned, p, q = _smoothed(true, estimate, sample_size, eps)
    _divisor("estimate", q[p > 0])
    return aligned.per_sample(rel_entr(p, q).sum(axis=-1))


@_metric
def nkld(true: Any, estimate: Any, *, sample_size: Any = None, eps: Any = None) -> Any:
    """2 e^KLD/(1 + e^KLD) − 1, which is 0 at best and tends to 1.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.

    References
    ----------
    Gao and Sebastiani (2016). From classification to quantification in tweet sentiment analysis.
    Social Network Analysis and Mining 6(1).
    """
    return np.tanh(kld(true, estimate, sample_size=sample_size, eps=eps) / 2)


@_metric
def bray_curtis(true: Any, estimate: Any) -> Any:
    """Bray-Curtis dissimilarity, Σ|p̂ − p| / Σ(p̂ + p).

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.

    References
    ----------
    Bray and Curtis (1957). An ordination of the upland forest communities of southern Wisconsin.
    Ecological Monographs 27(4).
    """
    aligned, p, q = _pair(true, estimate)
    return aligned.per_sample(abs(q - p).sum(axis=-1) / (p + q).sum(axis=-1))


@_metric
def emd(true: Any, estimate: Any) -> Any:
    """Earth mover's distance between ordered classes, one step apart.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to K − 1.

    References
    ----------
    Rubner, Tomasi and Guibas (2000). The earth mover's distance as a metric for image retrieval.
    International Journal of Computer Vision 40(2).

    Da San Martino, Gao and Sebastiani (2016). Ordinal text quantification. ACM SIGIR Conference on
    Research and Development in Information Retrieval.
    """
    aligned, gaps = _cumulative_gaps(true, estimate)
    return aligned.per_sample(gaps.sum(axis=-1))


@_metric
def nemd(true: Any, estimate: Any) -> Any:
    """`emd` over K − 1, from 0 to 1: the normalised match distance.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.

    References
    ----------
    Rubner, Tomasi and Guibas (2000). The earth mover's distance as a metric for image retrieval.
    International Journal of Computer Vision 40(2).
    """
    aligned, gaps = _cumulative_gaps(true, estimate)
    return aligned.per_sample(gaps.mean(axis=-1))


# The share of one class.


def _positive(pair: tuple[Aligned, Floats, Floats], label: Any) -> tuple[Aligned, Floats, Floats]:
    aligned, p, q = pair
    if label is None:
        if p.shape[-1] != 2:
            raise ValueError(f"There are {p.shape[-1]} classes, so say which is positive=.")
        column = 1
        if aligned.by_frequency and aligned.classes is not None:
            column = int(aligned.classes.argsort()[1])  # as in `classes_`
    elif aligned.classes is None:
        column = check_count("positive", label, 0, p.shape[-1] - 1)
    elif label in (classes := list(aligned.classes)):
        column = classes.index(label)
    else:
        raise ValueError(f"positive={label!r} is not among the classes, {listing(classes)}.")
    return aligned, p[..., column], q[..., column]


@_metric
def positive_bias(true: Any, estimate: Any, *, positive: Any = None) -> Any:
    """p̂ − p for the positive class.

    Returns
    -------
    float, or one for each sample
        Above 0 for an overestimate.

    References
    ----------
    Forman (2005). Counting positives accurately despite inaccurate classification. European
    Conference on Machine Learning.
    """
    aligned, p, q = _positive(_pair(true, estimate), positive)
    return aligned.per_sample(q - p)


@_metric
def positive_ae(true: Any, estimate: Any, *, positive: Any = None) -> Any:
    """|p̂ − p| for the positive class.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.
    """
    return abs(positive_bias(true, estimate, positive=positive))


@_metric
def positive_se(true: Any, estimate: Any, *, positive: Any = None) -> Any:
    """(p̂ − p)² for the positive class.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.
    """
    return positive_bias(true, estimate, positive=positive) ** 2


@_metric
def positive_rae(
    true: Any, estimate: Any, *, positive: Any = None, sample_size: Any = None, eps: Any = None
) -> Any:
    """|p̂ − p|/p for the positive class.

    Returns
    -------
    float, or one for each sample
        0 is the best.

    References
    ----------
    Gao and Sebastiani (2016). From classification to quantification in tweet sentiment analysis.
    Social Network Analysis and Mining 6(1).
    """
    aligned, p, q = _positive(_smoothed(true, estimate, sample_size, eps), positive)
    return aligned.per_sample(abs(q - p) / _divisor("true", p))


@_metric
def positive_sape(true: Any, estimate: Any, *, positive: Any = None) -> Any:
    """|p̂ − p|/(p̂ + p) for the positive class, where 0/0 is 0.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.

    References
    ----------
    Armstrong (1978). Long-range Forecasting: From Crystal Ball to Computer. Wiley.
    """
    aligned, p, q = _positive(_pair(true, estimate), positive)
    return aligned.per_sample(_symmetric_errors(p, q))


@_metric
def positive_nas(true: Any, estimate: Any, *, positive: Any = None) -> Any:
    """1 − |p̂ − p|/max(p, 1 − p) for the positive class.

    Returns
    -------
    float, or one for each sample
        From 0 to 1, the best.

    References
    ----------
    Barranquero, Díez and del Coz (2015). Quantification-oriented learning based on reliable
    classifiers. Pattern Recognition 48(2).
    """
    aligned, p, q = _positive(_pair(true, estimate), positive)
    return aligned.per_sample(1 - _scaled_errors(p, q))


@_metric
def positive_nss(true: Any, estimate: Any, *, positive: Any = None) -> Any:
    """1 − ((p̂ − p)/max(p, 1 − p))² for the positive class.

    Returns
    -------
    float, or one for each sample
        From 0 to 1, the best.

    References
    ----------
    Barranquero, Díez and del Coz (2015). Quantification-oriented learning based on reliable
    classifiers. Pattern Recognition 48(2).
    """
    aligned, p, q = _positive(_pair(true, estimate), positive)
    return aligned.per_sample(1 - _scaled_errors(p, q) ** 2)


# Intervals. Each metric is a mean over classes.


def _intervals(**given: Any) -> Aligned:
    aligned = align(given)
    if (aligned.arrays[-2] > aligned.arrays[-1] + BOUND_TOLERANCE).any():
        raise ValueError("An interval has low above high.")
    return aligned


@_metric
def coverage(true: Any, low: Any, high: Any) -> Any:
    """The fraction of the intervals that hold the true value.

    Parameters
    ----------
    true : array, Series, DataFrame or dict
        The true values, in the shape of `low`.

    Returns
    -------
    float, or one for each sample
        From 0 to 1.
    """
    aligned = _intervals(true=true, low=low, high=high)
    p, low, high = aligned.arrays
    held = (low - BOUND_TOLERANCE <= p) & (p <= high + BOUND_TOLERANCE)
    return aligned.per_sample(held.mean(axis=-1))


@_metric
def interval_width(low: Any, high: Any) -> Any:
    """The mean width of the intervals.

    Returns
    -------
    float, or one for each sample
        The mean over classes.
    """
    aligned = _intervals(low=low, high=high)
    return aligned.per_sample((aligned.arrays[1] - aligned.arrays[0]).mean(axis=-1))


@_metric
def interval_score(true: Any, low: Any, high: Any, *, alpha: float = 0.05) -> Any:
    """The width of intervals at level 1 − alpha, plus 2/alpha times the distance of any miss.

    Parameters
    ----------
    true : array, Series, DataFrame or dict
        The true values, in the shape of `low`.
    alpha : float
        One less the level of the intervals: 0.05 for 95%.

    Returns
    -------
    float, or one for each sample
        The mean over classes. Less is better.

    References
    ----------
    Gneiting and Raftery (2007). Strictly proper scoring rules, prediction, and estimation. Journal
    of the American Statistical Association 102(477).
    """
    alpha = check_number("alpha", alpha, 0, 1, strict=True)
    aligned = _intervals(true=true, low=low, high=high)
    p, low, high = aligned.arrays
    miss = np.maximum(low - p, 0) + np.maximum(p - high, 0)
    return aligned.per_sample((high - low + 2 / alpha * miss).mean(axis=-1))


# Costs, and numeric outcomes. Values are a vector for one sample, or a vector for each sample.


def _params(value: Any) -> Any:
    return getattr(value, "params", value)  # a Result


def normalized_cost_error(true: Any, estimate: Any, *, scale: Any = None) -> Any:
    """|Ŝ − S|/scale for total costs S. The scale is |S| unless it is given.

    Parameters
    ----------
    true, estimate : number, array, Series, dict or Result
        Total costs. Labelled ones are aligned by class.
    scale : number, one for each total, or None
        What the error is divided by.

    Returns
    -------
    float, or one for each total
        0 is the best.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """
    true, estimate = (side if hasattr(side, "keys") else _params(side) for side in (true, estimate))
    if all(hasattr(side, "keys") for side in (true, estimate)):
        aligned = align({"true costs": true, "estimated costs": estimate})
        scale = _in_order("scale", scale, aligned.classes)
        return aligned.per_class(normalized_cost_error(*aligned.arrays, scale=scale))
    true, estimate = as_numbers("true", true), as_numbers("estimate", estimate)
    divisor = abs(true) if scale is None else as_numbers("scale", scale)
    if true.shape != estimate.shape:
        raise ValueError(f"Shapes must agree: true {true.shape}, estimate {estimate.shape}.")
    if (divisor <= 0).any():
        raise ValueError("The scale must be positive; where a true cost is zero, pass scale=.")
    return abs(estimate - true) / divisor


def _value_samples(name: str, values: Any) -> tuple[list[Floats], bool]:
    """The samples, and whether just one was given as a bare vector."""
    items = values if isinstance(values, list | tuple) else np.asarray(values)
    single = np.ndim(items[0]) == 0 if np.iterable(items) and len(items) else True
    samples = [as_numbers(name, sample) for sample in ([items] if single else items)]
    if any(sample.ndim != 1 or not sample.size for sample in samples):
        raise ValueError(f"{name} must be a vector of values, or one for each sample.")
    return samples, single


@_metric
def rse(true_values: Any, estimated_mean: Any) -> Any:
    """Relative squared error of a mean: its squared error over the values' variance.

    Parameters
    ----------
    estimated_mean : float, or one for each sample
        The estimate of their mean.

    Returns
    -------
    float, or one for each sample
        0 is the best.

    References
    ----------
    Bella, Ferri, Hernández-Orallo and Ramírez-Quintana (2014). Aggregative quantification for
    regression. Data Mining and Knowledge Discovery 28(2).
    """
    samples, single = _value_samples("true_values", true_values)
    means = as_numbers("estimated_mean", estimated_mean).ravel()
    if len(means) != len(samples):
        raise ValueError(f"There are {len(means)} estimated means for {len(samples)} samples.")
    if any(np.ptp(sample) == 0 for sample in samples):
        raise ValueError("A sample's true values are all equal, so there is no variance.")
    errors = np.array([(m - s.mean()) ** 2 / s.var() for m, s in zip(means, samples, strict=True)])
    return float(errors[0]) if single else errors


def _two_samples(statistic: Callable[[Floats, Floats], float], true: Any, estimated: Any) -> Any:
    first, single = _value_samples("true_values", true)
    second, _ = _value_samples("estimated_values", estimated)
    if len(first) != len(second):
        raise ValueError(f"There are {len(first)} true samples and {len(second)} estimated ones.")
    values = [statistic(np.sort(v), np.sort(w)) for v, w in zip(first, second, strict=True)]
    return float(values[0]) if single else np.array(values)


@_metric
def kolmogorov_smirnov(true_values: Any, estimated_values: Any) -> Any:
    """The largest gap between the two empirical distribution functions.

    Returns
    -------
    float, or one for each sample
        From 0, the best, to 1.
    """

    def statistic(v: Floats, w: Floats) -> float:
        at = np.concatenate([v, w])
        return abs(
            v.searchsorted(at, "right") / len(v) - w.searchsorted(at, "right") / len(w)
        ).max()

    return _two_samples(statistic, true_values, estimated_values)


@_metric
def cramer_von_mises(true_values: Any, estimated_values: Any) -> Any:
    """Anderson's two-sample statistic, U/(nm(n + m)) − (4nm − 1)/(6(n + m)).

    U = n Σ (r_i − i)² + m Σ (s_j − j)², where r and s are the ranks of the n sorted true values and
    the m estimated ones among them all. Tied values take their mean rank.

    Returns
    -------
    float, or one for each sample
        Less is better.

    References
    ----------
    Anderson (1962). On the distribution of the two-sample Cramér-von Mises criterion. Annals of
    Mathematical Statistics 33.

    Bella, Ferri, Hernández-Orallo and Ramírez-Quintana (2014). Aggregative quantification for
    regression. Data Mining and Knowledge Discovery 28(2).
    """
    from scipy.stats import rankdata

    def statistic(v: Floats, w: Floats) -> float:
        n, m = len(v), len(w)
        shifts = rankdata(np.concatenate([v, w])) - np.r_[1 : n + 1, 1 : m + 1]
        u = n * (shifts[:n] ** 2).sum() + m * (shifts[n:] ** 2).sum()
        return u / (n * m * (n + m)) - (4 * n * m - 1) / (6 * (n + m))

    return _two_samples(statistic, true_values, estimated_values)


# Metrics by name, for whatever ranks estimates.


@dataclass(frozen=True)
class Metric:
    """A function of true and estimated shares with one value for each sample."""

    name: str
    function: Callable[..., Any]
    greater_is_better: bool = False

    def __call__(self, true: Any, estimate: Any, sample_size: Any = None) -> Any:
        own = {"sample_size", "eps"} & getattr(self.function, "keywords", {}).keys()
        if not own and "sample_size" in inspect.signature(self.function).parameters:
            return self.function(true, estimate, sample_size=sample_size)
        return self.function(true, estimate)

    def for_classes(self, classes: Array) -> "Metric":
        """For unlabelled shares of `classes`, where the label in `positive=` must be a position."""
        label = getattr(self.function, "keywords", {}).get("positive")
        if label is None or getattr(self.function, "func", None) not in _BY_NAME.values():
            return self
        if label not in (labels := classes.tolist()):
            raise ValueError(f"positive={label!r} is not among the classes, {listing(classes)}.")
        return replace(self, function=partial(self.function, positive=labels.index(label)))

    def loss(self, true: Any, estimate: Any, sample_size: Any = None) -> Any:
        """The metric, with its sign set so that less is better."""
        values = self(true, estimate, sample_size)
        return -values if self.greater_is_better else values


_SCORES = (nas, nss, positive_nas, positive_nss)
_LOSSES = (
    *(ae, se, nae, rae, nrae, sape, kld, nkld, bray_curtis, emd, nemd),
    *(positive_ae, positive_se, positive_rae, positive_sape),
)
_BY_NAME: dict[str, Callable[..., Any]] = {f.__name__: f for f in (*_LOSSES, *_SCORES)}  # type: ignore[misc]
_ALIASES = {f"m{name}": name for name in ("ae", "se", "nae", "rae", "nrae", "kld", "nkld")}
_ALIASES |= {"smape": "sape", "nmd": "nemd"}


def as_metric(metric: Any) -> Metric:
    """From a name such as "ae" or "MRAE", or a loss `f(true, estimate)` vectorised over samples."""
    if isinstance(metric, Metric):
        return metric
    if metric in (bias, log_ratio, positive_bias):
        raise ValueError(f"{metric.__name__} has a sign, so it cannot rank estimates. Use 'ae'.")
    if callable(metric):
        function = getattr(metric, "func", metric)  # a partial has no name of its own
        return Metric(getattr(function, "__name__", "metric"), metric, function in _SCORES)
    name = metric.casefold().replace("-", "_") if isinstance(metric, str) else ""
    if (known := _BY_NAME.get(_ALIASES.get(name, name))) is None:
        raise ValueError(f"Unknown metric {metric!r}. Choose from {listing(_BY_NAME, 30)}.")
    return Metric(name, known, known in _SCORES)
