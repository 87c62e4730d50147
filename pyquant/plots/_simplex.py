"""The shares of three classes as a point in a triangle, with their joint confidence region."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pyquant._typing import Floats
from pyquant.data.checks import listing
from pyquant.plots._style import GUIDE, PLAIN, add_legend, as_text, axes_for, dot_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
RAYS = 1440
HALVINGS = 30


def simplex(
    result: Any, ax: "Axes | None" = None, *, alpha: float = 0.05, true: Any = None
) -> "Axes":
    """The estimate and its region at level 1 − alpha. Each corner is all of one class.

    `result` is one result for three classes, or a list or dict of them. `true` marks known
    shares.

    Parameters
    ----------
    result : Result
        Of three classes.
    ax : matplotlib Axes or None
        Where to draw. None makes a new figure.
    alpha : float
        One less the level of the intervals: 0.05 gives 95%.
    true : shares or None
        Marked, if given.

    Returns
    -------
    Axes
        What was drawn on.
    """
    from pyquant.evaluation._alignment import align_shares

    if isinstance(result, Mapping):
        named = list(result.items())
    else:
        listed = result if isinstance(result, list | tuple) else [result]
        named = [(getattr(one, "method", None), one) for one in listed]
    if not named or not all(hasattr(one, "joint_region") for _, one in named):
        raise ValueError("result must be what quantify returns, or a list or dict of those.")
    classes = named[0][1].params.index
    for _, one in named:
        if len(classes) != 3 or classes.nlevels > 1 or not one.params.index.equals(classes):
            raise ValueError(
                "The simplex needs the same three classes, and no groups, in every result, not "
                f"{listing(one.params.index)}. Merge classes with result.combine."
            )
    outlines = [_outline(one, alpha) for _, one in named]
    ax, handles, labels = axes_for(ax, 6.4, 4.4), [], [name for name, _ in named]
    _triangle(ax, classes)
    for number, ((_, one), outline) in enumerate(zip(named, outlines, strict=True)):
        style = dot_style(number)
        ax.fill(*(outline @ CORNERS).T, facecolor=(style["color"], 0.2), edgecolor=style["color"])
        handles += ax.plot(*(one.params.to_numpy() @ CORNERS), **style)
    if true is not None:
        aligned = align_shares(true, named[0][1].params)
        assert aligned.classes is not None
        point = aligned.arrays[0][..., aligned.classes.get_indexer(classes)] @ CORNERS
        handles += ax.plot(*point.T, "k*", markersize=9)
        labels.append("True")
    add_legend(ax, handles, labels, f"{100 * (1 - alpha):g}% regions")
    return ax


def _outline(result: Any, alpha: float) -> Floats:
    """The region is convex, so each ray from a point within leaves it once."""
    region = result.joint_region(alpha)
    start = np.asarray(result.params)
    start = start if region.contains(start) else np.asarray(region.centre)
    for pull in (0.3, 0.03, 0.003, 0.0003):  # off any edge, along which rays would have no length
        if region.contains(inward := start + pull * (1 / 3 - start)):
            start = (start + inward) / 2
            break
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    directions = np.cos(angles[:, None] + 2 * np.pi / 3 * np.arange(3))  # each sums to zero
    inside, outside = np.zeros((RAYS, 1)), np.full((RAYS, 1), 1.5)
    for _ in range(HALVINGS):
        middle = (inside + outside) / 2
        held = region.contains(start + middle * directions)[:, None]
        inside, outside = np.where(held, middle, inside), np.where(held, outside, middle)
    return start + inside * directions


def _triangle(ax: "Axes", classes: Any) -> None:
    ax.fill(*CORNERS.T, fill=False, **GUIDE)
    for k, label in enumerate(classes):
        own, following, last = np.roll(CORNERS, -k, axis=0)
        outward = last - following  # along the grid line, so that its number is not another's
        for share in (0.2, 0.4, 0.6, 0.8):
            ends = share * own + (1 - share) * np.array([following, last])
            ax.plot(*ends.T, color="0.5", alpha=0.25, linewidth=0.6, zorder=0)
            ax.plot(*np.array([ends[1], ends[1] + 0.02 * outward]).T, **GUIDE)
            x, y = ends[1] + 0.06 * outward
            ax.text(x, y, f"{share:g}", ha="center", va="center", fontsize="x-small", color="0.4")
        x, y = own + np.array([0, 0.03 if k == 2 else -0.07])
        ax.text(x, y, as_text(label, 20), ha="center", va="bottom" if k == 2 else "top", **PLAIN)
    ax.set(xlim=(-0.15, 1.15), ylim=(-0.18, 1.0), aspect="equal")
    ax.set_axis_off()
