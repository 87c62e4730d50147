"""A plot shows the estimate that `predict` gives."""

import numpy as np
from matplotlib.figure import Figure

import pyquant as pq
from support.data import blobs


def test_blank_rows_do_not_move_the_mixture():
    model, target = pq.PACC().fit(*blobs(0, 300, [0.5, 0.5])), blobs(1, 200, [0.9, 0.1])[0]
    padded = np.vstack([target, np.full_like(target, np.nan)])
    ax = pq.plots.mixture(model, padded, ax=Figure().subplots())
    shown = [text.get_text() for text in ax.get_legend().get_texts()]
    assert f"1 ({model.predict(target)[1]:.1%})" in shown
