"""The paths that large problems take give what the usual ones do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant.design import lazy
from pyquant.matching import problems
from support.data import posteriors
from support.surveys import DESIGNS, survey

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

OPTIONS = [*DESIGNS, {"estimand": "sample"}, {"cov_type": "bootstrap", "replicates": 20}]


@pytest.mark.parametrize("method", [pq.PCC, pq.PACC, pq.EMQ])
def test_errors_computed_in_blocks(method, monkeypatch):
    training, target = survey(3, seed=1), survey(3)
    model = method(cv=2).fit(training[["a", "b"]], training.label, clusters=training.village)
    expected = [model.quantify(target, **options, diagnose=False) for options in OPTIONS]
    monkeypatch.setattr(lazy, "LARGEST_KEPT", 0)
    monkeypatch.setattr(lazy, "BLOCK", 500)
    for options, usual in zip(OPTIONS, expected, strict=True):
        result = model.quantify(target, **options, diagnose=False)
        assert_allclose(result.cov_params(), usual.cov_params(), atol=1e-14)
        assert_allclose(result.conf_int(), usual.conf_int(), atol=1e-10)


@pytest.mark.parametrize(("separation", "prior_rows"), [(1.0, 0), (3.0, 0), (9.0, 0), (3.0, 40)])
def test_likelihood_of_many_classes(separation, prior_rows, monkeypatch):
    k, rng = 110, np.random.default_rng(0)
    model = pq.EMQ("precomputed", prior_rows=prior_rows)
    model.fit(*posteriors(0, 2000, np.full(k, 1 / k), separation))
    scores = posteriors(1, 1500, rng.dirichlet(np.full(k, 0.3)), separation)[0]
    samples = [np.arange(1500), rng.integers(1500, size=60)]
    compiled = model.predict_samples(scores, samples)
    monkeypatch.setattr(problems, "LARGE_WORK", 0)
    assert_allclose(model.predict_samples(scores, samples), compiled, atol=1e-7)
