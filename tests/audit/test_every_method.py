"""Every method takes `labels`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from support.cases import Case, all_cases
from support.data import blobs, shares_of

CASES = all_cases()
X, Y = blobs(1, 200, [0.5, 0.5])
TARGET, HIDDEN = blobs(2, 800, [0.75, 0.25])


@pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")
@pytest.mark.parametrize("name", [name for name in pq.list_methods().index if name != "QuaNet"])
def test_the_model_adds_to_the_labels(name):
    model = getattr(pq, name)(**CASES.get(name, Case()).options).fit(X, Y)
    result = model.quantify(TARGET, labels=np.where(np.arange(800) < 200, HIDDEN, np.nan))
    assert_allclose(result.params, shares_of(HIDDEN, 2), atol=0.06)
    assert not hasattr(result, "effective_labels") or result.effective_labels > 220
