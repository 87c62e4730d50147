"""Which of a fit's warnings `estimate` passes on."""

import warnings

import pytest

import pyquant as pq


@pytest.mark.parametrize("labels", [None, "label"])
def test_a_useless_model_is_warned_of_unless_target_labels_correct_it(labels):
    training, target = pq.datasets.make_shifted([0.7, 0.3], separation=0)
    target["label"] = target["label"].where(target.index % 4 == 0)
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        result = pq.estimate(training, target, label="label", labels=labels, method="PACC")
    for raised in ([own.message for own in shown], result.warnings):
        assert any(isinstance(own, pq.IdentificationWarning) for own in raised) == (labels is None)
