"""statsmodels' string hypotheses, against the same contrasts as numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.iolib.table import SimpleTable

import pyquant as pq
from support.data import posteriors


def result_for(names, **options):
    scores, y = posteriors(0, 600, [1 / 3] * 3)
    model = pq.PACC("precomputed").fit(scores, np.array(names)[y])
    return model.quantify(posteriors(1, 600, [0.5, 0.3, 0.2])[0], **options)


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (["flu", "heart disease", "tb"], "flu - 2 * heart disease = 0.1"),
        ([0, 1, 2], "[0] - 2 * [1] = 0.1"),
    ],
)
def test_words_give_the_numbers_test(names, text):
    result = result_for(names)
    assert_allclose(result.t_test(text).pvalues, result.t_test([1, -2, 0], 0.1).pvalues)
    assert result.wald_test(text).pvalue == result.wald_test([1, -2, 0], 0.1).pvalue


def test_groups_and_several_hypotheses():
    result = result_for(list("abc"), by=np.tile(["n", "s"], 300))
    words = result.wald_test("n:a = s:a, n:b = s:b")
    assert words.statistic == pytest.approx(result.wald_test().statistic, rel=1e-3)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"called '\[0\]'"):
        result_for([0, 1, 2]).t_test("1 = 0.3")


def test_the_summary_has_a_statsmodels_table_and_names_the_solver():
    summary = result_for(list("abc")).summary()
    assert isinstance(summary.tables[0], SimpleTable)
    assert "Solver: cvxpy (Clarabel)." in summary.notes
