from collections import Counter

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pyquant as pq
from pyquant._ext.profiles import profile_equations
from pyquant.design.samples import Samples
from pyquant.methods.king_lu import ProfileTable

SHARES = np.array([0.6, 0.3, 0.1])


def study(seed, n_symptoms=8, n_gold=450, n_deaths=500, shares=SHARES):
    rng, k = np.random.default_rng(seed), len(shares)
    rates = np.where(np.arange(n_symptoms) % k == np.arange(k)[:, None], 0.65, 0.2)
    y, hidden = np.arange(n_gold) % k, rng.choice(k, n_deaths, p=shares)
    return rng.binomial(1, rates[y]) * 1.0, y, rng.binomial(1, rates[hidden]) * 1.0


X, Y, TARGET = study(0)


def estimate(rows=X, target=TARGET, **options):
    return pq.KingLu(**{"n_subsets": 6, "subset_size": 4} | options).fit(rows, Y).predict(target)


def twin(rows, target, subsets, extra=lambda p: []):
    """The paper's regression, from dictionaries of profiles."""
    solutions = []
    for subset in subsets:
        known = [Counter(map(tuple, rows[k == Y][:, subset])) for k in range(3)]
        seen = Counter(map(tuple, target[:, subset]))
        shared = [profile for profile in seen if any(profile in own for own in known)]
        rates = np.array([[own[profile] / own.total() for own in known] for profile in shared])
        observed, p = np.array([seen[profile] for profile in shared]) / len(target), cp.Variable(3)
        loss = cp.sum_squares(100 * (rates @ p - observed))
        cp.Problem(cp.Minimize(loss), [p >= 0, cp.sum(p) == 1, *extra(p)]).solve(cp.CLARABEL)
        solutions.append(p.value)
    return np.mean(solutions, axis=0)


def test_worked_by_hand():
    # A quarter of the well and three quarters of the ill have the symptom; 3/8 of the target do.
    model = pq.KingLu().fit(
        np.repeat([[1], [0], [1], [0]], [25, 75, 75, 25], 0), [0] * 100 + [1] * 100
    )
    assert_allclose(model.predict(np.repeat([[1], [0]], [3, 5], 0)), [0.75, 0.25], atol=1e-7)


@pytest.mark.parametrize("engine", ["auto", "cvxpy"])
@pytest.mark.parametrize(
    ("bounds", "extra"),
    [
        (None, lambda p: []),
        ({2: 0.25}, lambda p: [p[2] == 0.25]),
        ({0: (0.1, 0.4)}, lambda p: [p[0] >= 0.1, p[0] <= 0.4]),
    ],
)
def test_equals_the_mean_of_the_subsets_regressions(bounds, extra, engine):
    model = pq.KingLu(n_subsets=4, subset_size=7, bounds=bounds, engine=engine).fit(X, Y)
    assert_allclose(model.predict(TARGET), twin(X, TARGET, model.subsets_, extra), atol=1e-4)


def test_fixed_and_bounded_causes_limit_the_intervals():
    model = pq.KingLu(bounds={2: 0.25, 0: (0.1, 0.4)}).fit(X, Y)
    intervals = model.quantify(TARGET, replicates=20).conf_int().to_numpy()
    assert_allclose(intervals[2], 0.25)
    assert 0.1 <= intervals[0, 0] < intervals[0, 1] <= 0.4


@pytest.mark.parametrize("n_rows", [2, 200])
def test_kernel_equals_dense_tables(n_rows):
    rng, subset = np.random.default_rng(0), np.arange(8)
    answers, new = X.astype(np.int8), TARGET[:n_rows].astype(np.int8)
    training, weights = rng.random((2, len(X))), rng.random((2, n_rows))
    table = ProfileTable.tabulate(answers, subset, Y)
    grams, crosses = profile_equations(
        table.starts, table.members, Y, training, table.codes(new),
        Samples.weighted(weights, n_rows), 3, 2,
    )  # fmt: skip
    cells, new_cells = (rows @ 2**subset for rows in (answers, new))
    for s in range(2):
        rates = np.bincount(3 * cells + Y, training[s], 3 * 256).reshape(256, 3)
        observed = np.bincount(new_cells, weights[s], 256) / weights[s].sum()
        kept = (observed > 0) | (n_rows < 3)  # too few shared profiles: all of them enter
        assert_allclose(grams[s], rates[kept].T @ rates[kept])
        assert_allclose(crosses[s], rates.T @ observed)


def test_profiles_see_what_single_symptoms_cannot():
    first, y = np.arange(400) % 2, np.arange(400) // 200
    rows = np.column_stack([first, first ^ y])
    assert_allclose(pq.KingLu().fit(rows, y).predict(rows[150:]), [0.2, 0.8], atol=1e-7)


def test_symptoms_are_drawn_by_their_variance_and_constant_ones_never():
    rows = np.arange(450)[:, None] < np.array([225, 45, 0, 450])
    subsets = pq.KingLu(n_subsets=1500, subset_size=1).fit(rows, Y).subsets_
    assert_allclose(np.bincount(subsets[:, 0]) / 1500, [25 / 34, 9 / 34], atol=0.03)
    assert pq.KingLu().fit(*study(0, 20)[:2]).subsets_.shape == (300, 16)
    padded = np.column_stack([X, np.zeros(450)]), np.column_stack([TARGET, np.arange(500)])
    assert_allclose(estimate(*padded), estimate())


def test_missing_answers_follow_the_stated_rule():
    rng = np.random.default_rng(0)
    holed = [np.where(rng.random(rows.shape) < 0.3, np.nan, rows) for rows in (X, TARGET)]
    for rule, value, words in (("no", 0, 'count as "no"'), ("category", 2, "answer of its own")):
        model = pq.KingLu(n_subsets=3, subset_size=3, missing=rule).fit(holed[0], Y)
        result = model.quantify(holed[1], replicates=20)
        filled = (np.nan_to_num(rows, nan=value) for rows in holed)
        assert_allclose(result.params, twin(*filled, model.subsets_), atol=1e-4)
        assert words in result.notes[0]
    with pytest.raises(ValueError, match="missing answers"):
        estimate(*holed, missing="error")


def test_other_columns_are_cut_at_the_training_median_or_refused_by_name():
    def frame(rows):
        return pd.DataFrame(rows).add_prefix("s").assign(days=rows[:, :3] @ [9, 3, 1] + 2)

    rows, target = frame(X), frame(TARGET)
    cut = [t.assign(days=t["days"] > rows["days"].median()) for t in (rows, target)]
    assert_allclose(estimate(rows, target), estimate(*cut))
    assert "median: 'days'" in pq.KingLu().fit(rows, Y).quantify(target, replicates=20).notes[0]
    with pytest.raises(ValueError, match="'days'"):
        estimate(rows, target, binarize=None)
    with pytest.raises(ValueError, match="'s0' were 0 or 1"):
        estimate(rows, target.assign(s0=target["s0"] * 9))


def test_sparse_word_counts_and_texts_act_as_indicators():
    counts = [sparse.csr_array(rows * np.arange(1, 9)) for rows in (X, TARGET)]
    assert_allclose(estimate(*counts), estimate())
    words = np.array(["ache", "bleed", "cough", "dizzy", "eye", "fever", "gut", "hurt"])
    texts = [[" ".join(["the", *words[row > 0]]) for row in rows] for rows in (X, TARGET)]
    assert_allclose(estimate(*texts, n_subsets=60), SHARES, atol=0.1)


def test_tables_grow_with_the_rows_and_not_with_the_subset():
    rows = study(0, 45)[0]
    model = pq.KingLu(n_subsets=2, subset_size=39).fit(rows, Y)
    assert all(len(table.keys) <= len(rows) for table in model._tables)
    assert_allclose(model.predict(rows[Y > 0]), twin(rows, rows[Y > 0], model.subsets_), atol=1e-4)
    assert_array_equal(model._tables[0].codes(np.ones((1, 45), np.int8)), [-1])


@pytest.mark.parametrize(("n_symptoms", "size"), [(8, 3), (30, 16)], ids=["common", "rare"])
def test_intervals_cover_whether_profiles_are_common_or_rare(n_symptoms, size):
    results = []
    for seed in range(30):
        rows, y, target = study(seed, n_symptoms, 300, 1000)
        model = pq.KingLu(n_subsets=8, subset_size=size).fit(rows, y)
        results.append(model.quantify(target, replicates=30, diagnose=False).summary_frame())
    estimates, errors, low, high = np.array([frame.iloc[:, 1:] for frame in results]).T
    assert ((low.T <= SHARES) & (high.T >= SHARES)).mean() > 0.91
    assert (high - low).mean() < 1.6 * 3.92 * np.sqrt(np.mean((estimates.T - SHARES) ** 2))
    if size == 3:
        assert errors.mean() == pytest.approx(estimates.std(axis=1).mean(), rel=0.25)
