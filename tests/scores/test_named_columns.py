import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import pyquant as pq
from support.data import blobs


def test_a_frozen_classifiers_names_count_after_a_fit_on_an_array():
    X, y = blobs(0, 300, [0.7, 0.3])
    table = pd.DataFrame(X).add_prefix("x")
    classifier = LogisticRegression().fit(table, y)
    model = pq.PCC(FrozenEstimator(classifier)).fit(X, y)
    assert_allclose(model.predict(table.iloc[:, ::-1]), classifier.predict_proba(table).mean(0))


def test_a_label_left_among_the_features_is_reported():
    X, y = blobs(0, 100, [0.5, 0.5])
    table = pd.DataFrame(X).add_prefix("x").assign(cause=y)
    with pytest.warns(pq.DataWarning, match="'cause' gives away the label"):
        pq.PACC().fit(table, table.cause)
    assert not pq.PACC().fit(table, "cause").warnings_
