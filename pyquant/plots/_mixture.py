"""The target's scores beside the mixture of training classes that the estimate implies."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from pyquant._typing import Array, Floats, Matrix
from pyquant.data.checks import check_count, plain
from pyquant.data.tables import as_table
from pyquant.design.target import Target
from pyquant.plots._style import PLAIN, add_legend, as_text, axes_for, choose, colour, name_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyquant.methods.base import Quantifier

MAX_BINS = 1_000
MOST_LAYERS = 10


def mixture(
    model: "Quantifier",
    X: Any,
    ax: "Axes | None" = None,
    *,
    on: Any = None,
    bins: int = 20,
    weights: Any = None,
    freq_weights: Any = None,
) -> "Axes":
    """A histogram of the target, over the held-out training classes stacked in their shares.

    Under label shift the two agree, but for sampling noise.

    Parameters
    ----------
    model : Quantifier
        One that is fitted.
    X, weights, freq_weights
        The target, as in `quantify`.
    ax : matplotlib Axes or None
        Where to draw. None makes a figure.
    on : class, or feature
        Whose score is shown: by default the second of two classes, or else the largest. Methods
        without a classifier show a feature, and those that count show the predicted classes.
    bins : int
        How many bars a score or a numeric feature has.

    Returns
    -------
    Axes
        What was drawn on.
    """
    from pyquant.evaluation.search import Search
    from pyquant.methods.base import Quantifier

    if not isinstance(model, Quantifier):
        raise ValueError(f"model must be a fitted quantifier, not {type(model).__name__}.")
    model.check_fitted()
    model, X = model.best_estimator_ if isinstance(model, Search) else model, as_table(X)
    model = model.suited_to(X)
    X, whole = Target.build(X, weights, freq_weights).without(X, model.fitted_.blank(X))
    data, design = model.fitted_.validation, whole.design
    if data.X is None:
        raise ValueError("This plot needs held-out outputs, so cv cannot be None.")
    scores = model.fitted_.scorer(X)
    shares = model.estimate_groups(model.embed(scores), whole)[0]
    name, column = _column(model, shares, on)
    if column is None:
        held_out, target, edges = data.X, scores, np.arange(data.n_classes + 1) - 0.5
    else:
        held_out, target = _values(data.X, column), _values(scores, column)
        both = np.concatenate([held_out, target])
        edges = np.histogram_bin_edges(
            both[~np.isnan(both)], check_count("bins", bins, 1, MAX_BINS)
        )
    masses = data.within_class_weights * shares[data.labels]
    ax, handles, labels = axes_for(ax, 7.2), [], []
    floor = np.zeros(len(edges) - 1)
    for number, (label, members) in enumerate(_layers(model.classes_, shares)):
        own = np.isin(data.labels, members)
        top = floor + np.histogram(held_out[own], edges, weights=masses[own])[0]
        handles.append(ax.stairs(top, edges, baseline=floor, fill=True, color=colour(number)))
        handles[-1].set_alpha(0.65)
        labels.append(f"{label} ({shares[members].sum():.1%})")
        floor = top
    observed = np.histogram(target, edges, weights=design.weights / design.weights.sum())[0]
    outline = ax.stairs(observed, edges, color="black", linewidth=1.5)
    if column is None:
        texts = [as_text(label, 24) for label in model.classes_]
        ax.set_xticks(range(len(texts)), texts, rotation=90 * (len("".join(texts)) > 50), **PLAIN)
    name_axes(ax, name, "Share of rows")
    add_legend(ax, [outline, *handles], ["Target", *labels])
    return ax


def _column(model: "Quantifier", shares: Floats, on: Any) -> tuple[str, int | None]:
    """The axis's name, and the column of the scores; None where they are predicted classes."""
    from pyquant.scores.scorers import FeatureScorer

    scorer, source = model.fitted_.scorer, model.source()
    if isinstance(scorer, FeatureScorer):
        names = scorer.encoder.feature_names_
        name = names[0] if on is None else choose("on", [str(on)], names)[0]
        return f"{name} (as the method scales it)", names.index(name)
    expected = () if source == "label" else (len(model.classes_),)
    if (
        source not in ("label", "probability", "decision")
        or model.fitted_.validation.X.shape[1:] != expected
    ):
        raise ValueError(f"{type(model).__name__} has no one set of scores to plot. Try PACC.")
    if source == "label":
        if on is not None:
            raise ValueError(f"{type(model).__name__} has predicted classes only, so no on=.")
        return "Predicted class", None
    classes = list(map(plain, model.classes_))
    column = 1 if len(classes) == 2 else int(shares.argmax())
    if on is not None:
        column = classes.index(*choose("on", [on], classes))
    kind = "Probability of" if source == "probability" else "Score for"
    return f"{kind} {classes[column]}", column


def _values(scores: Matrix, column: int) -> Floats:
    return scores[:, [column]].toarray()[:, 0] if sparse.issparse(scores) else scores[:, column]


def _layers(classes: Array, shares: Floats) -> list[tuple[Any, Array]]:
    """A layer for each class; of many, the smallest share one."""
    count = len(classes) if len(classes) <= MOST_LAYERS else MOST_LAYERS - 1
    order = np.argsort(-shares, kind="stable")
    layers = [(classes[k], np.array([k])) for k in np.sort(order[:count])]
    rest = order[count:]
    return layers + [(f"{len(rest)} others", rest)] * (len(rest) > 0)
