import numpy as np
import pytest
from scipy import optimize, sparse

from pyquant import epi
from pyquant.design.covariance import Covariance
from pyquant.inference.simplex_bounds import Z, _best_sum

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

# The first two classes are all but the same to the classifier.
RATES = np.array([[46, 44, 5, 5], [44, 46, 5, 5], [5, 5, 85, 5], [5, 5, 5, 85]]) / 100


@pytest.mark.parametrize("shares", [[0.1, 0.1, 0.5, 0.3], [0.3, 0, 0.4, 0.3], [0.8, 0, 0.2, 0]])
def test_classes_that_look_alike_are_bounded_by_their_sum_which_still_holds_them(shares):
    rng, held, highs = np.random.default_rng(0), [], []
    for _ in range(25):
        tables = rng.multinomial(300, RATES), rng.multinomial(2000, shares @ RATES)
        high = epi.correct_counts(*tables, truth="rows").conf_int()["conf_high"].to_numpy()
        held.append(shares <= high)
        highs.append(high[:2])
    assert np.mean(held, axis=0).min() >= 0.9
    assert np.mean(highs) < sum(shares[:2]) + 0.12


def test_classes_that_are_the_same_get_what_the_others_leave():
    confusion = [[450, 450, 100], [450, 450, 100], [50, 50, 900]]
    low, high = (
        epi.correct_counts(confusion, [1700, 1700, 6600], truth="rows").conf_int().T.to_numpy()
    )
    assert low[:2].tolist() == [0, 0]
    assert high[:2] == pytest.approx(1 - low[2], abs=0.01)
    assert 0.3 < high[0] < 0.35


def test_a_class_is_tested_for_absence_with_its_share_given_to_its_twin():
    confusion = np.array([[900, 50, 50], [50, 485, 465], [50, 455, 495]])
    rates, rows = confusion / 1000, 20_000
    result = epi.correct_counts(confusion, ([0.5, 0.1, 0.4] @ rates * rows).round(), truth="rows")
    # Were the last class absent, the shares would be a half, a half and none.
    absent, z = np.array([0.5, 0.5, 0]), np.linalg.inv(rates)[:, 2]
    spread = rates @ z**2 - (rates @ z) ** 2
    variance = absent**2 @ spread / 1000 + absent @ spread / rows
    scores = result.uncertainty.intervals.inner.inner
    assert scores.variance_at(np.zeros(3))[2] == pytest.approx(variance, rel=0.05)
    assert 0.4 / np.sqrt(variance) < 1.96
    assert result.conf_int()["conf_low"].iloc[2] == 0


def test_the_groups_blocks_are_those_of_the_whole_covariance():
    rng = np.random.default_rng(0)
    root, factor = rng.normal(size=(2, 12, 5))
    factors = (factor, sparse.csr_array(factor.clip(0) / 2))
    covariance = Covariance(sparse.csr_array(root @ root.T), factors, (1.0, -1.0))
    whole = covariance.dense().reshape(4, 3, 4, 3)
    assert covariance.blocks(3) == pytest.approx(np.einsum("gigj->gij", whole))


def test_the_best_sum_is_that_of_a_general_optimiser():
    covariance = np.array([[4, -3.5, -0.4], [-3.5, 4, -0.3], [-0.4, -0.3, 1]]) / 100
    root, shares, least = np.linalg.cholesky(covariance), np.array([0.1, 0.1, 0.8]), np.eye(3)[0]

    def limit(w):
        return w @ shares + Z * np.linalg.norm(w @ root)

    best = optimize.minimize(limit, least, bounds=optimize.Bounds(least, np.inf))
    assert limit(_best_sum(least, root, shares)) == pytest.approx(best.fun, rel=0.01)
    assert best.fun < 0.9 * limit(least)
