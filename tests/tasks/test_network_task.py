import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone

from pyquant.tasks import LBQ, CommunityVote, EgoVote

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.IdentificationWarning")


def planted(seed, sizes, inside, outside, labelled):
    """Classes that link mostly within themselves, with `labelled` nodes known in each."""
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    chance = np.where(truth[:, None] == truth, inside, outside)
    graph = sparse.csr_array(np.triu(rng.random(chance.shape) < chance, 1))
    known = np.concatenate([np.arange(size) < labelled for size in sizes])
    shares = np.bincount(truth[~known]) / (~known).sum()
    return graph, np.where(known, truth, np.nan), shares


def figure_6a():
    """Node A has the neighbourhoods of González et al. (2017), among 12 other unlabelled nodes."""
    edges = [("A", node) for node in ["u0", "u1", "u2", "u3", "p0", "p1", "p2", "n0"]]
    edges += [("u0", "p3"), ("u1", "n1"), ("u1", "n2"), ("u4", "p4"), ("u5", "n3"), ("n3", "n4")]
    labels = {f"p{i}": 1 for i in range(5)} | {f"n{i}": -1 for i in range(5)}
    return edges, labels | {f"u{i}": None for i in range(12)}


def test_link_based_worked_example():
    model = LBQ(hops=2, count="plain").fit(*figure_6a())
    values = model.node_estimates()[1]
    assert values[1, "A"] == pytest.approx(0.33, abs=0.005)
    assert values[2, "A"] == pytest.approx(-1.33, abs=0.005)
    median = values[values.between(0, 1)].median()
    np.testing.assert_allclose(model.predict(), [1 - median, median])


def test_ego_worked_example():
    assert EgoVote(hops=3).fit(*figure_6a()).assignments().loc["A", 1] == 1


@pytest.mark.parametrize(("assignment", "label"), [("frequency", -1), ("density", 1)])
def test_community_worked_example(assignment, label):
    communities = [["A", "a", "b", "c"], ["A", "d", "e", "f", "g"], ["B", "h", "i", "j"]]
    edges = [tuple(e) for e in ["Aa", "Ab", "Ac", "ab", "bc", "Ad", "de", "ef", "fg", "Bh", "hi"]]
    labels = dict.fromkeys("abdhi", 1) | dict.fromkeys("cefgj", -1)
    table = pd.DataFrame([(node, c) for c, own in enumerate(communities) for node in own])
    for given in (communities, table):
        model = CommunityVote(given, assignment=assignment, count="plain").fit(edges, labels)
        assert model.assignments().idxmax(axis=1).to_dict() == {"A": label, "B": 1}


def test_overlap_joins_a_community_with_enough_of_the_neighbours():
    edges = [tuple(e) for e in ["Aa", "Ab", "Ac", "Ad", "de", "df", "dg", "dh"]]
    labels, communities = {"a": 0, "b": 0, "c": 1, "d": 1}, [["A", "a", "b", "c"], list("defgh")]
    for overlap, label in [(0.3, 0), (0.25, 1)]:
        model = CommunityVote(communities, overlap=overlap, count="plain").fit(edges, labels)
        assert model.assignments().loc["A", label] == 1


def test_isolated_nodes_follow_the_training_shares_and_ties_split():
    labels = dict.fromkeys(range(7), "yes") | dict.fromkeys(range(7, 10), "no") | {11: None}
    model = EgoVote(count="plain").fit([(10, 0), (10, 9)], labels)
    np.testing.assert_allclose(model.assignments(), [[0.5, 0.5], [0.3, 0.7]])
    np.testing.assert_allclose(model.predict(), [0.4, 0.6])


@pytest.mark.parametrize(
    "model",
    [
        LBQ(),
        LBQ(hops=1),
        LBQ(count="plain"),
        EgoVote(),
        EgoVote(count="adjusted"),
        EgoVote(hops=2),
        CommunityVote(overlap=0.4),
    ],
    ids=repr,
)
@pytest.mark.parametrize("sizes", [(450, 750), (330, 400, 570)])
def test_known_shares_are_recovered(model, sizes):
    graph, y, shares = planted(0, sizes, 0.06, 0.001, 250)
    result = clone(model).fit(graph, y).quantify()
    np.testing.assert_allclose(result.params, shares, atol=0.04)
    assert (result.variance_parts() > 0).to_numpy()[:, 1].all()
    assert "dependence between linked nodes" in " ".join(result.notes)


def test_adjusting_removes_the_bias_of_noisy_votes_and_the_intervals_cover():
    errors, covered = [], []
    for seed in range(25):
        graph, y, shares = planted(seed, (250, 650), 0.012, 0.003, 150)
        plain, adjusted = (EgoVote(count=c).fit(graph, y) for c in ("plain", "adjusted"))
        errors.append([plain.predict()[0] - shares[0], adjusted.predict()[0] - shares[0]])
        low, high = adjusted.quantify().conf_int().iloc[0]
        covered.append(low <= shares[0] <= high)
    plain_bias, adjusted_bias = np.mean(errors, axis=0)
    assert abs(adjusted_bias) < 0.03 < 0.1 < plain_bias
    assert np.mean(covered) >= 0.85


def test_a_rare_class_on_a_sparse_graph():
    """A tenth of the unlabelled nodes are in the first class, and a node has about six links."""
    models = [LBQ(), EgoVote(), EgoVote(hops=2), LBQ(count="plain")]
    estimates, covered = [], []
    for seed in range(12):
        graph, y, _ = planted(seed, (220, 1180), 0.0055, 0.0005, 100)
        estimates.append([model.fit(graph, y).predict()[0] for model in models])
        low, high = models[0].quantify(replicates=50).conf_int().iloc[0]
        covered.append(low <= 0.1 <= high < low + 0.4)
    *corrected, published = np.mean(estimates, axis=0)
    np.testing.assert_allclose(corrected, 0.1, atol=0.025)
    assert published > 0.2
    assert sum(covered) >= 10


def test_a_class_that_never_wins_a_vote_is_still_counted():
    # Two communities, of which 5% and 35% are in the class.
    sizes = {("a", 1): 40, ("a", 0): 760, ("b", 1): 280, ("b", 0): 520}
    nodes = [(*key, n) for key, size in sizes.items() for n in range(size)]
    labels = {node: node[1] if node[2] % (2 + 2 * node[1]) else None for node in nodes}
    communities = [[node for node in nodes if node[0] == name] for name in "ab"]
    model = CommunityVote(communities).fit(nx.path_graph(nodes), labels)
    assert not model.assignments()[1].any()
    assert model.predict()[1] == pytest.approx(80 / 720, abs=0.01)


def test_links_that_know_nothing_give_no_narrow_interval():
    for seed in range(4):
        graph, y, _ = planted(seed, (200, 600), 0.008, 0.008, 100)
        low, high = LBQ().fit(graph, y).quantify().conf_int().iloc[0]
        assert high - low > 0.5


def test_every_form_of_input_gives_one_answer():
    graph, y, _ = planted(1, (60, 90), 0.1, 0.02, 25)
    ends = np.column_stack(graph.nonzero())
    untidy = np.vstack([ends, ends[:9, ::-1], [[3, 3]]]) + 1.0
    named = nx.relabel_nodes(nx.MultiDiGraph(graph), lambda node: ("node", node))
    nx.set_node_attributes(named, {("node", i): v for i, v in enumerate(y) if v >= 0}, "party")
    table = pd.DataFrame({"node": np.arange(150) + 1, "label": y})
    forms = [
        (sparse.coo_matrix(graph * 2.5), list(y)),
        (graph.toarray(), pd.Series(y)),
        (untidy, table),
        (pl.DataFrame(untidy), pl.DataFrame({"node": table.node.to_numpy(), "label": y})),
        (pd.DataFrame(untidy), table.set_index("node").label[::-1]),
        (named, "party"),
    ]
    expected = EgoVote(hops=2).fit(graph, y).quantify().summary_frame()
    for form in forms:
        found = EgoVote(hops=2.0).fit(*form).quantify().summary_frame()
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("model", [LBQ(hops=1), EgoVote(), CommunityVote()], ids=repr)
def test_groups_and_pickles(model):
    graph, y, _ = planted(2, (400, 400), 0.1, 0.002, 150)
    region = np.where((np.arange(800) < 350) | (np.arange(800) >= 750), "east", "west")
    model = pickle.loads(pickle.dumps(clone(model).fit(graph, y)))
    found = model.quantify(by=pd.Series(region, name="region")).params
    assert found.index.names == ["region", "class"]
    np.testing.assert_allclose(found, [0.8, 0.2, 0.2, 0.8], atol=0.04)
    with pytest.raises(ValueError, match="no value for the unlabelled"):
        model.quantify(by={0: "east"})


@pytest.mark.parametrize(
    ("model", "graph", "y", "message"),
    [
        (LBQ(), [(0, 1), (2, 3)], {0: "a", 1: "b"}, "no usable node"),
        (EgoVote(), [(0, 1), (2, 3)], {0: "a", 1: "b"}, "no usable node"),
        (EgoVote(), [(0, 2), (1, 2)], {0: "a", 1: "b"}, "no error rates"),
        (EgoVote(), [(0, 1)], {0: "a", 1: "b"}, "Every node has a label"),
        (EgoVote(), [(0, 1), (1, 2)], {"0": "a", "1": "b"}, "name the nodes"),
        (EgoVote(), [(1, 2), (2, 3)], ["a", "b", None], "must name them"),
        (EgoVote(), [(1, 2), (2, 3)], pd.Series(["a", "b", None, None]), "row number"),
        (EgoVote(), [(0, 1, 5), (1, 2, 5)], {0: "a", 1: "b"}, "two ends"),
        (EgoVote(), [(0, "1"), (1, "2")], {0: "a", 1: "b"}, "numbers and the other text"),
        (EgoVote(), sparse.eye_array(3), {0: "a", 3: "b"}, "does not have: 3"),
        (EgoVote(), sparse.eye_array(3), pd.Series(["a", "b"], [1, 1]), "more than once"),
        (EgoVote(hops=4), [(0, 1)], {0: "a"}, "hops must be"),
        (CommunityVote([[0, 9]]), [(0, 1), (1, 2)], {0: "a", 1: "b"}, "does not have: 9"),
    ],
)
def test_bad_input_is_named(model, graph, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(graph, y)
