"""Mixed columns as numbers, and labels as codes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import pyquant as pq
from pyquant.data.features import TableEncoder
from pyquant.data.labels import encode_labels, match_labels

pytestmark = pytest.mark.filterwarnings("error")

FRAME = pd.DataFrame(
    {"x": [1, 3, np.nan, 2], "flag": [0, 1, 1, 0], "sex": list("fmmm"), "site": list("abca")}
)


def test_a_table_worked_by_hand():
    encoder = TableEncoder().fit(FRAME)
    assert encoder.feature_names_ == ["x", "flag", "sex=m", "site=a", "site=b", "site=c"]
    new = pd.DataFrame({"site": ["b", None], "sex": ["f", None], "flag": [1, None], "x": [3, None]})
    expected = [[1.5**0.5, 0.5, 0, 0, 1, 0], [0, 0, 0.75, 0.5, 0.25, 0.25]]
    assert_allclose(encoder.transform(new), expected)


def test_a_new_category_is_reported_and_counts_as_missing():
    encoder = TableEncoder().fit(FRAME)
    with pytest.warns(pq.DataWarning, match="'site' has values that training did not.*'z'"):
        new = encoder.transform(FRAME.assign(site="z"))
    assert_allclose(new, encoder.transform(FRAME.assign(site=None)))


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (["1", "2", "3+"], [1.0, 2.0]),
        (["TRUE", "FALSE", "?"], [True, False]),
        (["a", "b", "c"], ["A", "b "]),
    ],
)
def test_categories_match_across_types_and_spellings(known, new):
    encoder = TableEncoder().fit(pd.DataFrame({"x": known}))
    assert_allclose(*(encoder.transform(pd.DataFrame({"x": x})) for x in (new, known[:2])))


def test_numbers_that_one_word_turned_into_text():
    numbers = pd.DataFrame({"x": np.arange(30.0)})
    spoilt = pd.DataFrame({"x": ["?", *map(str, range(29))]})
    with pytest.warns(pq.DataWarning, match=r"'x' holds numbers as text, beside '\?'"):
        TableEncoder().fit(spoilt)
    with pytest.raises(ValueError, match=r"'x' was numeric in training, but here it has '\?'"):
        TableEncoder().fit(numbers).transform(spoilt)


def test_a_number_whose_square_overflows_is_refused():
    with pytest.raises(ValueError, match=r"'dose' is past ±1e\+100 in 1 row"):
        TableEncoder().fit(pd.DataFrame({"dose": [1, 2, 8.988e307]}))


def test_a_large_constant_becomes_zero():
    assert not TableEncoder().fit_transform(np.full((33, 1), 1e99)).any()


def test_dates_and_serial_numbers_are_not_mixed():
    dates = pd.DataFrame({"day": pd.to_datetime(["1970-01-02", "1970-01-05"])})
    assert TableEncoder(scale=False).fit_transform(dates).ravel().tolist() == [1, 4]
    serials = pd.DataFrame({"day": [45292, 45300]})
    with pytest.raises(ValueError, match="held dates in training, but here it has '45292'"):
        TableEncoder().fit(dates).transform(serials)
    with pytest.raises(ValueError, match="held numbers in training, but here it has '1970-01-02'"):
        TableEncoder().fit(serials).transform(dates)


def test_word_weights_worked_by_hand():
    encoder = TableEncoder().fit(["Good good film", "bad film"])
    rare = 1 + np.log(3 / 2)
    weights = np.array([0, 1, (1 + np.log(2)) * rare])
    assert encoder.feature_names_ == ["bad", "film", "good"]
    assert_allclose(
        encoder.transform(["good GOOD film x"]).toarray()[0], weights / np.linalg.norm(weights)
    )


@pytest.mark.parametrize("other", ["malaria ", "Malaria.", "Ｍalaria"])
def test_classes_that_look_alike_are_merged(other):
    with pytest.warns(pq.DataWarning, match="merged.*'Malaria'"):
        assert len(encode_labels(["Malaria", other, "Stroke"])[0]) == 2
    assert len(encode_labels(pd.Categorical(["Malaria", other, "Stroke"]))[0]) == 3


def test_labels_match_across_types_but_never_by_guessing():
    assert match_labels([2, 1.0], np.array(["1", "2"]), "y").tolist() == [1, 0]
    assert match_labels(["FALSE"], np.array([False, True]), "y").tolist() == [0]
    with pytest.raises(ValueError, match="not among the classes"):
        match_labels([1], np.array(["01", "02"]), "y")
    with pytest.raises(ValueError, match="not among the classes"):
        match_labels(["ILL"], np.array(["Ill", "ill"]), "y")


@pytest.mark.parametrize("digits", [None, 0, 1])
@pytest.mark.parametrize("kind", [float, str])
def test_a_measurement_is_no_label(digits, kind):
    values = np.random.default_rng(0).normal(0, 200, 50_000)
    with pytest.raises(ValueError, match="Is it a measurement"):
        encode_labels((values if digits is None else values.round(digits)).astype(kind))


def test_a_thousand_numbered_classes_are_labels():
    assert len(encode_labels(np.arange(10_000) % 1000)[0]) == 1000


@pytest.mark.parametrize("levels", [3, 60])
def test_a_table_read_in_slices_is_the_table_read_whole(levels):
    rng = np.random.default_rng(0)
    ages = np.where(rng.random(900) < 0.1, np.nan, rng.normal(50, 9, 900))
    table = pd.DataFrame({"age": ages, "town": [f"t{i}" for i in rng.integers(levels, size=900)]})
    given, encoder = table.copy(), TableEncoder().fit(table)
    encoder.sparse_output_ = levels > 3
    read = encoder.read(table)
    parts = [sparse.csr_array(read(slice(start, start + 400))) for start in (0, 400, 800)]
    found = sparse.vstack(parts).toarray()
    assert_allclose(found[:, 0], np.nan_to_num((ages - np.nanmean(ages)) / np.nanstd(ages)))
    assert_allclose(found[:, 1:], pd.get_dummies(table.town).astype(float))
    assert table.equals(given)
