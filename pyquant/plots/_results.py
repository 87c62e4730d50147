"""Estimates with their intervals: by class, by group, and along time."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyquant.plots._style import (
    GUIDE,
    N_COLOURS,
    PLAIN,
    add_legend,
    as_text,
    axes_for,
    check_series,
    choose,
    dot_style,
    line_style,
    name_axes,
    name_lines,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyquant.results.result import Result

MAX_INTERVALS = 1_000  # in one plot, which is then five metres long
SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
MOST_MARKERS = 40  # on one line; more would hide it
NO_EFFECT = {"Differences": 0, "Contrasts": 0, "Ratios": 1}
NO_EFFECT |= {"Coefficients": 0, "Average marginal effects": 0}


def _table(result: "Result", alpha: float, classes: Any) -> pd.DataFrame:
    """Columns estimate, low and high, with each row's `label` and its `group`, a tuple."""
    if not hasattr(result, "conf_int"):
        raise ValueError(f"result must be what quantify returns, not {type(result).__name__}.")
    index, bounds = result.params.index, result.conf_int(alpha).to_numpy()
    table = pd.DataFrame(
        {
            "group": [key[:-1] if index.nlevels > 1 else () for key in index],
            "label": list(index.get_level_values(-1)),
            "estimate": result.params.to_numpy(),
            "low": bounds[:, 0],
            "high": bounds[:, 1],
        }
    )
    return table[table["label"].isin(choose("classes", classes, table["label"].unique()))]


def _value_name(result: "Result", alpha: float) -> str:
    return f"{result.quantity} by {result.method}, with {100 * (1 - alpha):g}% intervals"


def _second_of_two(result: "Result", classes: Any) -> Any:
    """The first of two shares only mirrors the second."""
    labels = getattr(result, "params", pd.Series()).index.get_level_values(-1).unique()
    mirrored = len(labels) == 2 and result.quantity == "Class shares"
    return [labels[1]] if classes is None and mirrored else classes


def _group_names(result: "Result") -> tuple[Any, ...]:
    names = tuple(result.params.index.names[:-1])
    if not names:
        raise ValueError("This plot needs groups: pass by= to quantify.")
    return names


def _dots(
    result: "Result", alpha: float, rows: pd.DataFrame, series_name: Any, ax: "Axes | None"
) -> "Axes":
    """A line of the plot for each `row`, and on it an interval for each `series`."""
    if len(rows) > MAX_INTERVALS:
        raise ValueError(
            f"{len(rows):,} intervals are past the limit of {MAX_INTERVALS:,} in one plot. Choose "
            "some with classes=."
        )
    (lines, labels), (series, names) = pd.factorize(rows["row"]), pd.factorize(rows["series"])
    if len(names) > N_COLOURS:
        joined = [_joined(*keys) for keys in zip(rows["row"], rows["series"], strict=True)]
        rows = rows.assign(row=joined, series="").iloc[np.argsort(lines, kind="stable")]
        return _dots(result, alpha, rows, "", ax)
    texts = list(map(as_text, labels))
    pitch = max(0.08 + 0.15 * (1 + max(t.count("\n") for t in texts)), 0.1 + 0.11 * len(names))
    widest = max(len(line) for text in texts for line in text.split("\n"))
    ax = axes_for(ax, 5.4 + 0.075 * widest + 1.4 * (len(names) > 1), 1.1 + pitch * len(labels))
    height = lines + (series - (len(names) - 1) / 2) * 0.7 / len(names)
    values = rows[["estimate", "low", "high"]].to_numpy()
    left, right = _limits(values, NO_EFFECT.get(result.quantity), result.quantity)
    handles = []
    for number in range(len(names)):
        own, style = series == number, dot_style(number)
        ax.hlines(height[own], *values[own, 1:].clip(left, right).T, color=style["color"])
        handles += ax.plot(values[own, 0], height[own], clip_on=False, zorder=3, **style)
    if result.quantity in NO_EFFECT:
        ax.axvline(NO_EFFECT[result.quantity], **GUIDE)
    name_lines(ax, texts)
    ax.set(xlim=(left, right), axisbelow=True)
    ax.grid(axis="x", alpha=0.3)
    name_axes(ax, _value_name(result, alpha))
    if len(names) > 1:
        add_legend(ax, handles, names, series_name)
    elif title := as_text(names[0], 60):
        ax.set_title(title, **PLAIN)
    return ax


def _joined(*keys: Any) -> tuple[Any, ...]:
    return tuple(part for key in keys for part in (key if isinstance(key, tuple) else [key]))


def _limits(values: Any, reference: float | None, quantity: str) -> tuple[float, float]:
    """An interval with no end runs off the edge."""
    shown = np.append(values[np.isfinite(values)], [] if reference is None else reference)
    low, high = (shown.min(), shown.max()) if shown.size else (0.0, 1.0)
    if quantity == "Class shares":
        return 0.0, min(1.05 * high, 1.0) or 1.0
    margin = 0.05 * (high - low) or 0.5
    return low - margin, high + margin


def estimates(
    result: "Result",
    ax: "Axes | None" = None,
    *,
    alpha: float = 0.05,
    classes: Any = None,
    sort: bool = False,
) -> "Axes":
    """A line for each class, with its estimate and interval. Groups differ in colour.

    `classes` chooses some classes, and `sort` puts the largest estimate first.

    Parameters
    ----------
    result : Result
        What `quantify` or `estimate` returns.
    ax : matplotlib Axes or None
        Where to draw. None makes a new figure.
    alpha : float
        One less the level of the intervals: 0.05 gives 95%.
    classes : labels or None
        Draw only these classes.
    sort : bool
        Order the classes by their estimates.

    Returns
    -------
    Axes
        What was drawn on.
    """
    table = _table(result, alpha, classes)
    if sort:
        sizes = table.groupby("label", sort=False)["estimate"].transform("mean")
        table = table.iloc[np.argsort(-sizes.to_numpy(), kind="stable")]
    rows = table.assign(row=table["label"], series=table["group"])
    return _dots(result, alpha, rows, tuple(result.params.index.names[:-1]), ax)


def groups(
    result: "Result", ax: "Axes | None" = None, *, alpha: float = 0.05, classes: Any = None
) -> "Axes":
    """A line for each group of `quantify(by=...)`. Of two classes, the second is shown.

    Parameters
    ----------
    result : Result
        What `quantify` or `estimate` returns.
    ax : matplotlib Axes or None
        Where to draw. None makes a new figure.
    alpha : float
        One less the level of the intervals: 0.05 gives 95%.
    classes : labels or None
        Draw only these classes.

    Returns
    -------
    Axes
        What was drawn on.
    """
    table = _table(result, alpha, _second_of_two(result, classes))
    names, class_name = _group_names(result), result.params.index.names[-1]
    rows = table.assign(row=table["group"], series=table["label"])
    ax = _dots(result, alpha, rows, class_name, ax)
    ax.set_ylabel(as_text(names), **PLAIN)
    return ax


def trends(
    result: "Result",
    ax: "Axes | None" = None,
    *,
    along: Any = None,
    alpha: float = 0.05,
    classes: Any = None,
    points: "Result | None" = None,
) -> "Axes":
    """Each class as a line with a band, along one grouping column.

    Parameters
    ----------
    result : Result
        With groups. Numbers and dates keep their spacing.
    ax : matplotlib axes
        By default, new ones.
    along : column name
        By default the last of `by`. There is a line for each value of the others.
    alpha : float
        The band is at level 1 − alpha, at each point on its own.
    classes : labels
        Those to show. Of two, the second is the default.
    points : Result
        For the same groups, drawn as dots: the unpooled estimates behind a pooled trend.

    Returns
    -------
    matplotlib axes
    """
    table, names = _table(result, alpha, _second_of_two(result, classes)), _group_names(result)
    level = len(names) - 1 if along is None else names.index(*choose("along", [along], names))
    steps = pd.Index([group[level] for group in table["group"]])
    steps = steps.to_timestamp() if isinstance(steps, pd.PeriodIndex) else steps
    keys = zip(table["group"], table["label"], strict=True)
    series, labels = pd.factorize(pd.Series([(*g[:level], *g[level + 1 :], c) for g, c in keys]))
    check_series(len(labels), "lines", "Choose some with classes=.")
    ax = axes_for(ax, 7.2)
    if steps.dtype.kind in "iufM" or steps.inferred_type == "date":
        x = steps.to_numpy()
        if steps.dtype.kind in "iu":
            ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        elif steps.dtype.kind != "f":
            from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

            ax.xaxis.set_major_locator(locator := AutoDateLocator())
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        order = result.params.index.get_level_values(level).unique().sort_values()
        x, every = order.get_indexer(steps), 1 + len(order) // 25
        texts = [as_text(step, 24) for step in order[::every]]
        crowded = len(texts) * max(map(len, texts)) > 50
        ax.set_xticks(range(0, len(order), every), texts, **PLAIN, **(SLANTED if crowded else {}))
    values, handles = table[["estimate", "low", "high"]].to_numpy(), []
    if points is not None and not getattr(points, "index", pd.Index([])).equals(result.index):
        raise ValueError("points must be a result with the same groups and classes.")
    dots = np.empty(0) if points is None else points.estimates[table.index]
    limits = _limits(np.append(values, dots), NO_EFFECT.get(result.quantity), result.quantity)
    for number in range(len(labels)):
        own, style = np.flatnonzero(series == number), line_style(number)
        own = own[np.argsort(x[own])]
        low, high = values[own, 1:].clip(*limits).T
        ax.fill_between(x[own], low, high, color=style["color"], alpha=0.18, linewidth=0)
        if points is not None:
            faint: dict[str, Any] = style | {"linestyle": "none", "alpha": 0.5}
            ax.plot(x[own], dots[own], clip_on=False, **faint)
        if points is not None or len(own) > MOST_MARKERS:
            style["marker"] = ""
        handles += ax.plot(x[own], values[own, 0], clip_on=False, **style)
    ax.set_ylim(limits)
    name_axes(ax, names[level], result.quantity)
    ax.set_title(_value_name(result, alpha), fontsize="medium", **PLAIN)
    add_legend(ax, handles, labels)
    return ax
