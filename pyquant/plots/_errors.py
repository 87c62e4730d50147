"""How methods err, from the frame that `evaluate` returns."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyquant.data.checks import check_count, from_polars
from pyquant.plots._style import (
    GUIDE,
    add_legend,
    as_text,
    axes_for,
    check_series,
    choose,
    colour,
    line_style,
    name_axes,
    name_lines,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BINS = 1_000
MAX_BOXES = 1_000


def _of_methods(frame: pd.DataFrame, column: str, methods: Any) -> list[tuple[Any, pd.DataFrame]]:
    frame = frame.dropna(subset=column)
    names = choose("methods", methods, frame["method"].unique())
    check_series(len(names), "methods", "Choose some with methods=.")
    return [(name, frame[frame["method"] == name]) for name in names]


def _of_classes(results: Any, classes: Any) -> tuple[pd.DataFrame, list[Any]]:
    """Of two classes, the second by default."""
    results = from_polars(results)
    if not {"method", "class", "true", "estimate"} <= {*getattr(results, "columns", ())}:
        raise ValueError("This plot needs the frame that evaluate(..., per_class=True) returns.")
    labels = choose("classes", classes, results["class"].unique())
    labels = labels[1:] if classes is None and len(labels) == 2 else labels
    return results[results["class"].isin(labels)], labels


def _binned(values: pd.Series, bins: int, top: float) -> Any:
    bins = check_count("bins", bins, 1, MAX_BINS)
    return np.minimum((values.to_numpy() * bins / (top or 1) + 1e-9).astype(int), bins - 1)


def _curves(
    ax: "Axes", frame: pd.DataFrame, x: str, y: str, methods: Any, bins: int, spread: Any
) -> None:
    handles, chosen = [], _of_methods(frame, y, methods)
    for number, (_, own) in enumerate(chosen):
        by_bin, style = own.groupby(_binned(own[x], bins, frame[x].max())), line_style(number)
        at, (low, high) = by_bin[x].mean(), (by_bin[y].quantile(q) for q in spread)
        ax.fill_between(at, low, high, color=style["color"], alpha=0.15, linewidth=0)
        handles += ax.plot(at, by_bin[y].mean(), **style)
    add_legend(ax, handles, [name for name, _ in chosen])


def diagonal(
    results: Any,
    ax: "Axes | None" = None,
    *,
    classes: Any = None,
    methods: Any = None,
    bins: int = 15,
) -> "Axes":
    """The mean estimate at each true share, with a band that holds 80% of the estimates.

    `results` come from `evaluate(..., per_class=True)`. Several classes are pooled.

    Parameters
    ----------
    results : DataFrame
        What `evaluate` returns.
    ax : matplotlib Axes or None
        Where to draw. None makes a new figure.
    classes : labels or None
        Draw only these classes.
    methods : names or None
        Draw only these methods.
    bins : int
        Ranges of the true share.

    Returns
    -------
    Axes
        What was drawn on.
    """
    frame, labels = _of_classes(results, classes)
    ax = axes_for(ax, 6.0, 4.4)
    _curves(ax, frame, "true", "estimate", methods, bins, (0.1, 0.9))
    top = min(1.0, 1.05 * frame[["true", "estimate"]].max(axis=None)) or 1.0
    ax.plot([0, top], [0, top], **GUIDE)
    ax.set(xlim=(0, top), ylim=(0, top))
    whose = f" of {labels[0]}" if len(labels) == 1 else ""
    name_axes(ax, f"True share{whose}", "Estimated share")
    return ax


def bias(
    results: Any,
    ax: "Axes | None" = None,
    *,
    classes: Any = None,
    methods: Any = None,
    bins: int | None = None,
) -> "Axes":
    """Box plots of estimate − truth for each class, or for `bins` ranges of the true share.

    `results` come from `evaluate(..., per_class=True)`. Whiskers reach the 5th and 95th
    percentiles.

    Parameters
    ----------
    results : DataFrame
        What `evaluate` returns.
    ax : matplotlib Axes or None
        Where to draw. None makes a new figure.
    classes : labels or None
        Draw only these classes.
    methods : names or None
        Draw only these methods.
    bins : int or None
        Ranges of the true share.

    Returns
    -------
    Axes
        What was drawn on.
    """
    frame, labels = _of_classes(results, classes)
    if bins is None:
        lines, texts = pd.Index(labels).get_indexer(frame["class"]), list(map(as_text, labels))
    else:
        ranges, lines = np.unique(_binned(frame["true"], bins, 1), return_inverse=True)
        texts = [f"{first / bins:.3g} to {(first + 1) / bins:.3g}" for first in ranges]
    frame = frame.assign(line=lines, error=frame["estimate"] - frame["true"])
    chosen, handles = _of_methods(frame, "error", methods), []
    if len(chosen) * len(texts) > MAX_BOXES:
        raise ValueError(f"That is over {MAX_BOXES:,} boxes. Choose some classes= or methods=.")
    ax, step = axes_for(ax, 7.2, 1.2 + len(texts) * (0.2 + 0.16 * len(chosen))), 0.75 / len(chosen)
    for number, (_, own) in enumerate(chosen):
        boxes = own.groupby("line")["error"].quantile([0.05, 0.25, 0.5, 0.75, 0.95]).unstack()
        low, first, median, third, high = boxes.to_numpy().T
        at, thickness = boxes.index + step * (number - (len(chosen) - 1) / 2), 0.75 * step
        ax.hlines(at, low, high, color=colour(number), linewidth=1)
        handles.append(ax.barh(at, third - first, thickness, first, color=colour(number))[0])
        ax.vlines(median, at - thickness / 2, at + thickness / 2, color="black", linewidth=1)
    ax.use_sticky_edges = False
    ax.axvline(0, **GUIDE)
    name_lines(ax, texts)
    whose = f" of {labels[0]}" if len(labels) == 1 else ""
    name_axes(ax, f"Estimate − true share{whose}", "" if bins is None else "True share")
    add_legend(ax, handles, [name for name, _ in chosen])
    return ax


def error_by_shift(
    results: Any,
    ax: "Axes | None" = None,
    *,
    metric: str | None = None,
    methods: Any = None,
    bins: int = 10,
) -> "Axes":
    """The mean of `metric`, by default the first, as samples move from the training shares.

    `results` come from `evaluate`. The band holds the middle half of the samples.

    Parameters
    ----------
    results : DataFrame
        What `evaluate` returns.
    ax : matplotlib Axes or None
        Where to draw. None makes a new figure.
    metric : str or None
        The column to draw.
    methods : names or None
        Draw only these methods.
    bins : int
        Ranges of the shift.

    Returns
    -------
    Axes
        What was drawn on.
    """
    from pyquant.evaluation.ranking import by_sample

    frame, metric = by_sample(results, metric)
    ax = axes_for(ax)
    _curves(ax, frame, "shift", metric, methods, bins, (0.25, 0.75))
    ax.set_xlim(left=0)
    if frame[metric].min() >= 0:
        ax.set_ylim(bottom=0)
    name_axes(ax, "Shift: mean absolute distance from the training shares", f"Mean {metric}")
    return ax
