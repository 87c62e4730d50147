"""Arrays that would lead a kernel outside its memory are refused."""

import numpy as np
import pytest
from scipy import sparse

import pyquant as pq
from pyquant._ext.areas import minimise_area
from pyquant._ext.binning import bin_codes
from pyquant._ext.mixtures import match_histograms, maximise_likelihood
from pyquant._ext.profiles import profile_equations
from pyquant._ext.quadratic import minimise_quadratics
from pyquant._ext.resampling import draw_multipliers
from pyquant._ext.sweep import median_adjusted_count
from pyquant.design.samples import Samples
from support.data import posteriors

SCORES, Y = posteriors(0, 60, [0.3, 0.3, 0.4])
DAMAGES = [
    ("indices", 3, 10**6),
    ("indices", 3, -1),
    ("indptr", 4, 10**6),
    ("indptr", 4, -(10**6)),
    ("indptr", -1, 10**6),
]

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")


def damaged(values, array, position, value):
    matrix = sparse.csr_array(values)
    getattr(matrix, array)[position] = value
    return matrix


class Custom(pq.matching.Representation):
    def __init__(self, change=np.asarray, blocks=(0, 3)):
        self.change, self.blocks = change, blocks

    def transform(self, rows):
        return self.change(rows)

    def edges(self, width):
        return np.array(self.blocks)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_representation_that_builds_a_malformed_matrix(damage):
    representation = Custom(lambda rows: damaged(rows, *damage))
    with pytest.raises(ValueError, match="malformed"):
        pq.Composite(representation, classifier="precomputed").fit(SCORES, Y)


@pytest.mark.parametrize("damage", [*DAMAGES, ("indptr", -1, 0)])
def test_a_malformed_matrix_from_the_user(damage):
    matrix, model = damaged(SCORES, *damage), pq.PWK().fit(SCORES, Y)
    graph = damaged(SCORES @ SCORES.T, *damage)
    with pytest.raises(ValueError, match="X is a malformed"):
        model.predict(matrix)
    with pytest.raises(ValueError, match="X is a malformed"):
        model.fit(matrix, Y)
    with pytest.raises(ValueError, match="graph is a malformed"):
        pq.tasks.EgoVote().fit(graph, [*Y[1:], None])


def test_a_representation_that_drops_rows():
    model = pq.Composite(Custom(lambda rows: rows[:60]), classifier="precomputed").fit(SCORES, Y)
    with pytest.raises(ValueError, match="60 rows for 120"):
        model.predict_samples(np.vstack([SCORES, SCORES]), [[119]])


@pytest.mark.parametrize("blocks", [(0,), (0, 4), (-1, 3), (0, 2, 1, 3), (0, 3, 3)])
def test_a_representation_whose_blocks_do_not_fit(blocks):
    model = pq.Composite(Custom(blocks=blocks), "hellinger", classifier="precomputed")
    with pytest.raises(ValueError, match="edges"):
        model.fit(SCORES, Y).predict(SCORES)


def ints(*values):
    return np.array(values, dtype=np.int64)


HALVES, TWO, THREE = np.full((1, 2, 2), 0.5), np.full(2, 0.5), np.full(3, 1 / 3)
PAIR, SEEDS = Samples.whole(2), np.zeros(1, dtype=np.uint64)
# A call that works, and for some positions among its arguments, a value that does not.
CALLS = [
    (minimise_area, [HALVES, TWO[None], True, 1], {0: HALVES[:0], 1: THREE[None]}),
    (bin_codes, [HALVES[0], ints(1), TWO, ints(0, 2), False], {1: ints(2), 3: ints(0, 3)}),
    (
        match_histograms,
        [HALVES, TWO[None], ints(0, 2), "topsoe", None, 1],
        {0: HALVES[:0], 1: THREE[None], 4: np.eye(1)},
    ),
    (
        maximise_likelihood,
        [HALVES[0], PAIR, TWO, None, None, 1],
        {1: Samples.whole(3), 2: THREE, 3: HALVES[0], 4: np.eye(1)},
    ),
    (
        minimise_quadratics,
        [HALVES, TWO[None], TWO, 0 * TWO, 2 * TWO, 1],
        {0: HALVES[:0], 1: THREE[None], 2: TWO[:1], 3: TWO[:1], 4: TWO[:1]},
    ),
    (
        profile_equations,
        [ints(0, 2), ints(0, 1), ints(0, 1), TWO[None], ints(0, -1), PAIR, 2, 1],
        {0: ints(0, 3), 1: ints(0, 2), 2: ints(0, 2), 3: THREE[None], 4: ints(0, 1)},
    ),
    (draw_multipliers, [SEEDS, ints(0, 1), ints(0, 2), 1], {1: ints(0, 2), 2: ints(0, 3)}),
    (median_adjusted_count, [np.zeros(2, np.int32), PAIR, TWO, 0 * TWO, 1], {1: Samples.whole(3)}),
    (PAIR.class_means, [HALVES[0], ints(0, 1), 2], {1: ints(0), 2: 1}),
]


@pytest.mark.parametrize(("kernel", "arguments", "faults"), CALLS)
def test_arguments_that_do_not_agree(kernel, arguments, faults):
    kernel(*arguments)
    for position, fault in faults.items():
        with pytest.raises(ValueError, match=r"^[A-Za-z].*\.$"):  # our sentence, not NumPy's
            kernel(*arguments[:position], fault, *arguments[position + 1 :])


def test_a_quadratic_that_fails_is_left_at_its_start():
    start, gradient = np.array([0.25, 0.75]), np.array([[np.nan, 0]])
    shares, converged = minimise_quadratics(HALVES, gradient, start, 0 * TWO, TWO + 0.4, 1)
    assert not converged[0]
    assert shares[0].tolist() == [0.25, 0.75]
