"""Long fits count their work on a terminal only, and stop when interrupted."""

import _thread
import io
import signal
import sys
import threading

import numpy as np
import pytest

import pyquant as pq
from pyquant import _progress
from pyquant._ext.trees import grow_tree
from support.data import blobs

X, Y = blobs(1, 100, [0.5, 0.5])
NETWORK = {"sample_size": 5, "hidden_size": 2, "layers": (2,), "bags": 4, "epochs": 1}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")
@pytest.mark.parametrize(
    ("model", "shown", "hidden"),
    [
        (pq.Ensemble(pq.SVMAE(cv=None), size=2), "Ensemble members", "Cutting planes"),
        (pq.OneVsAll(pq.PACC(cv=2), n_jobs=2), "OneVsAll members", None),
        (pq.QuantificationForest(n_estimators=2, cv=None), "Trees", None),
        (pq.QuantificationTree(cv=2), "QuantificationTree folds", None),
        (pq.Auto(n_estimators=10), "Trees", None),
        (pq.SVMQ(cv=None), "Cutting planes", None),
        (pq.NEMSIS(steps=5, cv=None), "Steps", None),
        (pq.QuaNet(**NETWORK), "QuaNet epochs", None),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, pq.Quantifier) else "",
)
def test_progress_shows_on_a_terminal_only(model, shown, hidden, monkeypatch):
    if isinstance(model, pq.QuaNet):
        pytest.importorskip("torch")
    monkeypatch.setattr(_progress, "QUIET_SECONDS", 0)
    terminal, log = Terminal(), io.StringIO()
    for stream in (terminal, log):
        monkeypatch.setattr(sys, "stderr", stream)
        model.fit(X, Y)
    assert shown in terminal.getvalue()
    assert hidden is None or hidden not in terminal.getvalue()
    assert not log.getvalue()


def test_the_split_search_can_be_interrupted():
    n = 5_000  # with a class for each row, this would take minutes
    columns, labels = np.arange(float(n))[None], np.arange(n)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            grow_tree(columns, labels, np.ones(n), n, True, 1, n)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
    assert any("grow_tree" in entry.name for entry in caught.traceback)  # not after it returned
