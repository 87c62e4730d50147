"""Searches, the other tasks and users' own methods go through a file and give the same result."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse, stats

import pyquant as pq
from pyquant import tasks
from pyquant.evaluation import UPP, GridSearch, RandomSearch
from support.data import blobs

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")
X, y = blobs(0, 400, [0.5, 0.5])
TARGET = blobs(1, 400, [0.7, 0.3])[0]
COSTS = np.random.default_rng(2).gamma(2, 5, 400)


class MeanScore(pq.ClassifierQuantifier):
    traits = pq.Traits("counting", "probability", multiclass=False, resamples_training=False)

    def learn(self, validation):
        self.held_out = validation.X
        self.low, self.high = validation.class_means(validation.X)[:, 1]

    def solve(self, rows, samples, training):
        second = (samples.means(rows)[:, 1] - self.low) / (self.high - self.low)
        return np.column_stack([1 - second, second])

    def moments(self, rows, design, shares):
        return pq.Moments(self.held_out, rows)


def assert_survives(model, path, *target, trusted=(), **options):
    model.save(path / "model")
    loaded = pq.load(path / "model", trusted=trusted)
    assert type(loaded) is type(model)
    before, after = (own.quantify(*target, **options) for own in (model, loaded))
    assert_frame_equal(after.summary_frame(), before.summary_frame())
    assert after.notes == before.notes
    return loaded


@pytest.mark.parametrize(
    "search",
    [
        GridSearch("KDEyML", {"bandwidth": [0.05, 0.2]}, protocol=UPP(n_samples=10)),
        GridSearch(None, {"method": ["PACC", pq.EMQ()]}, n_samples=10),
        RandomSearch("KDEyML", {"bandwidth": stats.loguniform(0.02, 0.3)}, n_samples=10),
    ],
)
def test_searches(search, tmp_path):
    loaded = assert_survives(search.fit(X, y), tmp_path, TARGET)
    assert_frame_equal(loaded.results_.astype(str), search.results_.astype(str))


@pytest.mark.parametrize("name", ["CT", "GUT", "CAQ", "PCAQ", "MSPCAQ", "MMAQ", "ClassTotals"])
def test_costs(name, tmp_path):
    model = getattr(tasks, name)().fit(X, y, costs=COSTS)
    assert_survives(model, tmp_path, TARGET, COSTS, replicates=20)


@pytest.mark.parametrize("name", ["RS", "ARS", "LARS"])
def test_regressions(name, tmp_path):
    model = getattr(tasks, name)().fit(X, X[:, 0] + COSTS / 10)
    assert_survives(model, tmp_path, TARGET, replicates=20)


@pytest.mark.parametrize("name", ["LBQ", "EgoVote", "CommunityVote"])
def test_networks(name, tmp_path):
    chances = np.where(y[:, None] == y, 0.03, 0.003)
    graph = sparse.csr_array(np.random.default_rng(3).random(chances.shape) < chances)
    model = getattr(tasks, name)().fit(graph, np.where(np.arange(400) < 200, y, np.nan))
    with pytest.warns(pq.StorageWarning, match="holds the training rows"):
        assert_survives(model, tmp_path)


def test_a_users_own_method_is_opened_only_if_trusted(tmp_path):
    model, name = MeanScore().fit(X, y), f"{__name__}.MeanScore"
    assert_survives(model, tmp_path, TARGET, trusted=name)
    assert model.predict(TARGET) == pytest.approx(pq.PACC().fit(X, y).predict(TARGET))
    with pytest.raises(ValueError, match="MeanScore"):
        pq.load(tmp_path / "model")
