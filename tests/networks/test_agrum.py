import gc
import os
import stat
import tempfile
from pathlib import Path

import numpy as np
import pyagrum
import pytest

from survpath.networks.core import agrum
from survpath.networks.expert import exchange


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def search(allowed=lambda parent, child: True, required=()):
    random = np.random.default_rng(0)
    a, lone = random.integers(2, size=(2, 2000))
    codes = {"a <b>": a, "b": a ^ (random.random(2000) < 0.1), "lone": lone}
    return agrum.search(codes, {"a <b>": 2, "b": 3, "lone": 2}, allowed, required, "bic", 3)


def test_hill_climbing_keeps_to_its_constraints_and_allows_a_state_that_nobody_has():
    assert search(lambda parent, child: parent == "b") == [("b", "a <b>")]
    assert search(lambda parent, child: child == "b") == [("a <b>", "b")]
    assert search(lambda parent, child: False, [("lone", "b")]) == [("lone", "b")]


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("failure", [None, KeyboardInterrupt, RuntimeError])
def test_no_rows_stay_on_disk_or_are_open_to_others(temporary, monkeypatch, failure, in_memory):
    if not in_memory:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    learner = pyagrum.BNLearner

    def watched(path, template):
        assert Path(path).parent.parent == temporary
        assert stat.S_IMODE(Path(path).parent.stat().st_mode) == 0o700
        assert Path(path).is_symlink() == hasattr(os, "memfd_create")
        if failure:
            raise failure
        return learner(path, template)

    monkeypatch.setattr(pyagrum, "BNLearner", watched)
    if failure:
        with pytest.raises(failure):
            search()
    else:
        assert search()
    assert not list(temporary.iterdir())


def test_tables_and_answers_outlive_pyagrums_objects(angiogram, temporary):
    network = exchange.from_text(exchange.to_text(angiogram.network, "bif"), "bif")
    answer = agrum.posterior(network, "test", {})[0]
    gc.collect()
    assert agrum.posterior(network, "death", {"cause": 2, "detected": 0})[0] == pytest.approx([0.2, 0.8])
    assert answer.tolist() == [0.5, 0.5]
    assert not list(temporary.iterdir())
