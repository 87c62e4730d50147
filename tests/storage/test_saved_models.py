"""A loaded model is the saved one, and a file can neither run code nor fail obscurely."""

import io
import json
import pickle
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pyquant as pq
from pyquant import StorageWarning, load
from pyquant.data.features import TableEncoder
from support import saved
from support.data import blobs

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

save = pq.Quantifier.save
X, Y = blobs(0, 120, [0.5, 0.5])
NEED_ROWS = {"sparse", "retraining", "PWK", "KingLu", "HoferKrempl", "QuaNet", "by"}
NEED_ROWS |= {"HDx", "DMx", "EDx", "MMD", "KLDR", "PEDR", "LSDD"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pyquant"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def manifest(path):
    return json.loads(members(path)["model.json"])


def rewrite(path, changed):
    contents = members(path) | changed
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def edit(path, old, new):
    text = members(path)["model.json"].decode()
    assert old in text
    rewrite(path, {"model.json": text.replace(old, new)})


def fitted_names(model):
    return {name for name in vars(model) if name.endswith("_")}


@pytest.mark.parametrize("name", saved.MODELS)
def test_every_model_comes_back_whole(name, path):
    if saved.requirement(name):
        pytest.importorskip(saved.requirement(name))
    model, target = saved.fitted(name), saved.target(name)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        save(model, path)
    told = any("holds the training rows" in str(warning.message) for warning in raised)
    assert told == manifest(path)["holds_training_rows"] == (name in NEED_ROWS)
    assert not any(member.endswith(".skops") for member in members(path))
    copy = load(path)
    assert repr(copy) == repr(model)
    assert fitted_names(copy) == fitted_names(model)
    assert_array_equal(copy.predict(target), model.predict(target))
    if not told:
        assert_holds_no_feature(path, len(model.fitted_.validation))
    if name == "no-folds":
        assert "it can only predict" in str(raised[-1].message)
        return
    ours, theirs = (m.quantify(target, replicates=20) for m in (copy, model))
    assert theirs.diagnostics is not None
    saved.assert_same_result(ours, theirs, 1e-10)
    saved.assert_same_result(pq.Result.from_json(theirs.to_json()), theirs)


def assert_holds_no_feature(path, n_rows):
    """No stored column gives back the temperatures, which are to a tenth, however it is scaled."""
    for member, content in members(path).items():
        assert b"patient" not in content
        array = np.load(io.BytesIO(content)) if member.endswith(".npy") else np.empty(0)
        if array.dtype.kind == "f" and len(array) == n_rows:
            for column in array.reshape(len(array), -1).T:
                steps = np.diff(np.unique(column[np.isfinite(column)].round(12)))
                if len(steps) > 15:
                    assert not np.allclose(steps / steps.min(), (steps / steps.min()).round())


def test_that_check_would_find_rows(path):
    saved.fitted("PWK").save(path)
    with pytest.raises(AssertionError):
        assert_holds_no_feature(path, 120)


@pytest.mark.parametrize(
    "labels",
    [
        [-1, 1],
        [False, True],
        [0.5, np.inf],
        ["NA", "=1+1 \u2603\n"],
        pd.Categorical(["well", "ill"], ["well", "ill"]),
        pd.to_datetime(["2020-01-01", "2021-01-01"]),
        pd.interval_range(0, 2),
    ],
    ids=range(7),
)
def test_labels_and_column_names_keep_their_types(labels, path):
    frame = pd.DataFrame(X, columns=[0, "1", ("a", 2)]).assign(band=pd.cut(X[:, 0], 3))
    model = pq.PACC().fit(frame, pd.Series(labels).take(Y).to_numpy())
    save(model, path)
    pd.testing.assert_series_equal(load(path).quantify(frame).params, model.quantify(frame).params)


def test_a_loaded_model_saves_to_the_same_bytes(path, tmp_path):
    save(saved.fitted("texts"), path)
    save(load(path), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_the_fits_warnings_and_drawn_seed_are_kept(path):
    model = pq.PACC(random_state=np.random.default_rng()).fit(
        X, np.where(np.arange(len(Y)) < 3, "A", np.array(["a", "b"])[Y])
    )
    save(pickle.loads(pickle.dumps(model)), path)
    ours, theirs = (m.quantify(X, cov_type="bootstrap", replicates=20) for m in (load(path), model))
    assert_allclose(ours.bse, theirs.bse)
    assert isinstance(ours.warnings[0], pq.DataWarning)
    assert "They are merged" in str(ours.warnings[0])
    with pytest.raises(ValueError, match="needs the training rows"):
        load(path).quantify(X, cov_type="refit")


def test_own_classifier_and_its_librarys_version(path):
    model = pq.PACC(make_pipeline(TableEncoder(), GaussianNB())).fit(X, Y)
    save(model, path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_array_equal(load(path).predict(X), model.predict(X))
    edit(path, '"sklearn": "', '"sklearn": "0.')
    with pytest.warns(StorageWarning, match=r"saved with sklearn 0\."):
        result = load(path).quantify(X)
    assert "saved with sklearn" in str(result.warnings)


def test_own_classifier_that_keeps_rows(path):
    with pytest.warns(StorageWarning, match="holds the training rows"):
        save(pq.PACC(KNeighborsClassifier(algorithm="brute")).fit(X, Y), path)


def with_function(function):
    return pq.PACC(make_pipeline(FunctionTransformer(function), LogisticRegression())).fit(X, Y)


def test_functions_are_loaded_only_when_trusted(path):
    model = with_function(np.nan_to_num)
    save(model, path)
    with pytest.raises(ValueError, match=r"does not vouch for.*trusted='numpy\.nan_to_num'"):
        load(path)
    assert_array_equal(load(path, trusted="numpy.nan_to_num").predict(X), model.predict(X))


def test_what_cannot_be_saved_leaves_the_earlier_file(path):
    class Mine(pq.PACC):
        pass

    path.write_text("earlier")
    with pytest.raises(ValueError, match="importable by name"):
        save(with_function(lambda rows: rows), path)
    with pytest.raises(ValueError, match="Mine cannot be saved"):
        save(Mine().fit(X, Y), path)
    with pytest.raises(NotFittedError):
        save(pq.PACC(), path)
    assert path.read_text() == "earlier"


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickles_are_never_run(path, tmp_path):
    marker, array = tmp_path / "ran", io.BytesIO()
    np.save(array, np.array([Touch(marker)]), allow_pickle=True)
    save(saved.fitted("PACC"), path)
    rewrite(path, {"arrays/0.npy": array.getvalue()})
    with pytest.raises(ValueError, match="damaged"):
        load(path)
    path.write_bytes(pickle.dumps(Touch(marker)))
    with pytest.raises(ValueError, match="is no pyquant model"):
        load(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"version": 2', '"version": 99'),
        ('"method": "PACC"', '"method": "getcwd"'),
        ('"type": "outputs"', '"type": "os.getcwd"'),
        ('"cv":', '"folds":'),
        ('"wanted":', '"__class__":'),
        ('"centres":', '"transform":'),
    ],
)
def test_unknown_names_are_taken_for_a_newer_release(path, old, new):
    save(saved.fitted("PACC"), path)
    edit(path, old, new)
    with pytest.raises(ValueError, match="comes from a newer pyquant"):
        load(path)


def test_damage_anywhere_is_reported_or_harmless(path):
    model, target = saved.fitted("PACC"), saved.target("PACC")
    save(model, path)
    sound, messages = path.read_bytes(), []
    for at in range(0, len(sound), len(sound) // 60):
        for content in (sound[:at], sound[:at] + bytes([sound[at] ^ 0x5A]) + sound[at + 1 :]):
            path.write_bytes(content)
            try:
                assert_array_equal(load(path).predict(target), model.predict(target))
            except ValueError as error:
                messages.append(str(error))
    assert len(messages) > 100
    assert all("is damaged" in message for message in messages)
