"""What is drawn equals the numbers behind it, and labels are drawn as typed."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant import datasets, plots
from pyquant.plots._simplex import CORNERS
from support.data import blobs

NAMES = [r"$\nonsense{$", "$x$", "_hidden"]
TRAIN, TARGET = datasets.make_shifted(dict(zip(NAMES, [0.1, 0.3, 0.6], strict=True)), n_train=300)
YEAR = pd.Series(np.array([2001, 2002, 2010])[np.arange(1000) % 3], name="$year$")


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return pq.PACC().fit(TRAIN, "label")


@pytest.fixture(scope="module")
def errors():
    methods = {"_$cc$": "CC", "EMQ": "EMQ"}
    return pq.evaluation.evaluate(TRAIN, "label", methods, cv=0.5, intervals=0, per_class=True)


def svg(ax):
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawn := io.StringIO(), format="svg")
    return drawn.getvalue()


PLOTS = {
    "estimates": lambda m, e, ax: plots.estimates(m.quantify(TARGET, by=YEAR), ax),
    "groups": lambda m, e, ax: plots.groups(m.quantify(TARGET, by=YEAR), ax),
    "trends": lambda m, e, ax: plots.trends(m.quantify(TARGET, by=YEAR), ax),
    "simplex": lambda m, e, ax: plots.simplex(m.quantify(TARGET), ax),
    "mixture": lambda m, e, ax: plots.mixture(m, TARGET, ax),
    "bias": lambda m, e, ax: plots.bias(e, ax),
    "diagonal": lambda m, e, ax: plots.diagonal(e, ax, classes=NAMES[0]),
    "error_by_shift": lambda m, e, ax: plots.error_by_shift(e, ax),
}


@pytest.mark.parametrize("name", plots.__all__)
def test_given_axes_are_used_and_labels_stay_text(name, model, errors):
    ax, open_before = Figure().subplots(), plt.get_fignums()
    assert PLOTS[name](model, errors, ax) is ax
    assert plt.get_fignums() == open_before
    drawn = svg(ax)
    expected = {"diagonal": [NAMES[0], "_$cc$"], "error_by_shift": ["_$cc$"]}.get(name, NAMES)
    assert all(label in drawn for label in expected)


def test_estimates_are_on_their_own_lines(model):
    result = model.quantify(TARGET)
    ax = plots.estimates(result, alpha=0.2, sort=True)
    order = [label.get_text() for label in ax.get_yticklabels()]
    assert order == NAMES[::-1]
    assert_allclose(ax.lines[0].get_xydata().T, [result.params[order], range(3)])
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], result.conf_int(0.2)[::-1])


def test_34_long_names_neither_overlap_nor_leave_the_figure():
    names = [f"Other and unspecified diseases of the circulatory system {k}" for k in range(34)]
    labels = np.array(names)[np.arange(680) % 34]
    ax = plots.estimates(pq.ACC("precomputed").fit(labels, labels).quantify(labels))
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 34
    assert all(box.x0 >= 0 and box.count_overlaps(boxes) == 1 for box in boxes)
    assert ax.get_window_extent().width > 4 * ax.figure.dpi


def test_more_groups_than_colours_get_a_line_each(model):
    ax = plots.estimates(model.quantify(TARGET, by=np.arange(1000) % 11))
    assert len(ax.get_yticklabels()) == 33
    assert ax.get_yticklabels()[12].get_text() == "$x$, 1"


def test_trends_keep_the_spacing_of_numbers_and_the_order_of_categories(model):
    result = model.quantify(TARGET, by=YEAR)
    (line,) = plots.trends(result, classes="$x$").lines
    assert_allclose(line.get_xydata().T, [[2001, 2002, 2010], result.params[:, "$x$"]])
    levels = ["spring", "summer", "autumn"]
    season = pd.Categorical.from_codes(np.arange(1000) % 3, levels)
    crossed = model.quantify(TARGET, by={"season": season, "half": np.arange(1000) // 500})
    ax = plots.trends(crossed, along="season", classes="$x$")
    assert [label.get_text() for label in ax.get_xticklabels()] == levels
    assert_allclose(ax.lines[1].get_ydata(), crossed.params[:, 1, "$x$"])


@pytest.mark.parametrize("rows", [TARGET, TARGET[TARGET["label"] == "$x$"]], ids=["in", "corner"])
def test_the_simplex_outlines_the_joint_region(model, rows):
    result = model.quantify(rows, diagnose=False)
    outline = Path(plots.simplex(result, alpha=0.1).patches[-1].get_xy())
    points = np.random.default_rng(0).dirichlet([1, 1, 1], 20_000)
    inside = result.joint_region(0.1).contains(points)
    assert (outline.contains_points(points @ CORNERS) != inside).sum() <= 0.01 * inside.sum() > 0


@pytest.mark.filterwarnings("ignore::pyquant.IdentificationWarning")
def test_the_mixture_is_the_classes_in_their_estimated_shares():
    model = pq.ACC("precomputed").fit(np.repeat([0, 1, 0, 1], [8, 2, 3, 7]), np.repeat([0, 1], 10))
    first, second, target = plots.mixture(model, np.repeat([0, 1], [40, 60])).patches
    assert_allclose(first.get_data().values, [0.2 * 0.8, 0.2 * 0.2])
    assert_allclose(second.get_data().values, [0.4, 0.6])
    assert_allclose(target.get_data().values, [0.4, 0.6])


def test_error_plots_draw_the_frame(errors):
    own = errors[(errors["method"] == "EMQ") & (errors["class"] == "$x$")]
    chosen = {"methods": "EMQ", "bins": 1}
    point = plots.diagonal(errors, classes="$x$", **chosen).lines[0].get_xydata()[0]
    assert_allclose(point, own[["true", "estimate"]].mean())
    point = plots.error_by_shift(errors, metric="rae", **chosen).lines[0].get_xydata()[0]
    assert_allclose(point, own[["shift", "rae"]].mean())
    box = plots.bias(errors, methods="EMQ").patches[1].get_bbox()
    assert_allclose(box.intervalx, (own["estimate"] - own["true"]).quantile([0.25, 0.75]))


def test_what_cannot_be_drawn_is_named(model, errors):
    for draw, message in [
        (lambda: plots.estimates(model.predict(TARGET)), "what quantify returns"),
        (lambda: plots.estimates(model.quantify(TARGET), classes="y"), "classes must be among"),
        (lambda: plots.trends(model.quantify(TARGET)), "needs groups"),
        (lambda: plots.simplex(model.quantify(TARGET, by=YEAR)), "three classes"),
        (lambda: plots.diagonal(errors.drop(columns="class")), "per_class=True"),
        (lambda: plots.mixture(pq.EMQ(cv=None).fit(TRAIN, "label"), TARGET), "held-out"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()


def test_a_pooled_trend_is_a_plain_line_among_the_groups_own_estimates():
    model, week = pq.PACC().fit(*blobs(0, 300, [0.5, 0.5])), np.arange(200) // 20
    rows = blobs(1, 200, [0.3, 0.7])[0]
    alone, pooled = (model.quantify(rows, by=week, pool=on) for on in (False, True))
    dots, line = plots.trends(pooled, points=alone).lines
    assert (dots.get_linestyle(), line.get_marker()) == ("None", "")
    assert list(dots.get_ydata()) == list(alone.estimates[1::2])
    assert list(line.get_ydata()) == list(pooled.estimates[1::2])
    with pytest.raises(ValueError, match="same groups"):
        plots.trends(pooled, points=model.quantify(rows, by=week // 2))
