"""Many groups share the work on the training rows, and get what each would get alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from support.data import posteriors

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")


@pytest.mark.parametrize("k", [2, 9])
@pytest.mark.parametrize("clustered", [False, True])
def test_two_of_many_groups_have_the_covariance_of_those_two_alone(k, clustered):
    clusters = np.arange(900) // 6 if clustered else None
    model = pq.PACC("precomputed").fit(*posteriors(0, 900, np.full(k, 1 / k)), clusters=clusters)
    scores, by = posteriors(1, 4000, np.full(k, 1 / k))[0], np.arange(4000) % 40
    many = model.quantify(scores, by=by, strata=by, diagnose=False)
    two = model.quantify(scores[by < 2], by=by[by < 2], strata=by[by < 2], diagnose=False)
    assert_allclose(many.cov_params().iloc[: 2 * k, : 2 * k], two.cov_params(), atol=1e-12)
