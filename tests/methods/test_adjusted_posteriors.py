"""Row-by-row outputs read a target as `quantify` does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from support.data import blobs, posteriors

ROWS, Y = blobs(1, 300, [0.5, 0.5])
TRAINING = pd.DataFrame(ROWS, columns=list("abc"))
TARGET = pd.DataFrame(blobs(2, 200, [0.8, 0.2])[0], columns=list("abc"))


def test_each_rows_odds_move_by_one_factor_and_a_plain_count_leaves_them():
    training, new = posteriors(1, 300, [0.5, 0.5]), posteriors(2, 200, [0.8, 0.2])[0]
    factors = pq.ACC("precomputed").fit(*training).adjusted_posteriors(new).to_numpy() / new
    assert_allclose(factors[:, 1] / factors[:, 0], factors[0, 1] / factors[0, 0])
    assert_allclose(pq.PCC("precomputed").fit(*training).adjusted_posteriors(new), new, atol=1e-7)


@pytest.mark.filterwarnings("ignore::pyquant.DataWarning")
def test_blank_rows_count_for_nothing():
    padded, model = TARGET.reindex(range(400)), pq.RLLS().fit(TRAINING, Y)
    assert_allclose(model.importance_weights(padded), model.importance_weights(TARGET))
    adjusted = model.adjusted_posteriors(padded, by=np.arange(400) >= 300)
    assert_allclose(adjusted[:200], model.adjusted_posteriors(TARGET), atol=1e-7)
    assert_allclose(adjusted[200:300] - model.predict(TARGET), 0, atol=1e-12)
    assert adjusted[300:].isna().to_numpy().all()


@pytest.mark.parametrize("output", ["importance_weights", "adjusted_posteriors"])
def test_a_feature_that_the_target_lacks_is_left_out(output):
    without = getattr(pq.RLLS().fit(TRAINING[["b", "c"]], Y), output)(TARGET)
    with pytest.warns(pq.PyquantWarning, match="'a'"):
        found = getattr(pq.RLLS().fit(TRAINING, Y), output)(TARGET.assign(a=np.nan))
    assert_allclose(found, without)
