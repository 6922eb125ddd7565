from pathlib import Path

import numpy as np
import polars as pl
import pytest

from survpath.networks.core.network import Variable, build
from survpath.networks.files import load_network


@pytest.fixture
def harvard():
    return {
        "nodes": {
            "disease": {"states": ["yes", "no"], "probabilities": [0.001, 0.999]},
            "test": {
                "states": ["positive", "negative"],
                "parents": ["disease"],
                "table": {"yes": "positive", "no": [0.05, 0.95]},
            },
        }
    }


@pytest.fixture(scope="session")
def angiogram():
    return load_network(Path(__file__).parents[2] / "examples" / "expert_network.toml")


@pytest.fixture(scope="session")
def random_network():
    def make(seed, size=7):
        random, nodes = np.random.default_rng(seed), []
        for number in range(size):
            parents = [nodes[i] for i in random.permutation(number)[: random.integers(4)]]
            states = [f"state {i}" for i in range(random.integers(2, 5))]
            table = random.dirichlet(np.ones(len(states)), [len(parent.states) for parent in parents])
            nodes.append(Variable(f"node {number}", states, [parent.name for parent in parents], table))
        return build(nodes)

    return make


@pytest.fixture(scope="session")
def simulated():
    """age -> stage <- smoker; stage -> marker, drug; stage, smoker and drug -> death; `noise` stands apart."""

    def make(patients, seed=0, drug=None, stage=None):
        random = np.random.default_rng(seed)

        def coin(chance):
            return (random.random(patients) < chance).astype(int)

        old, smoker, noise = coin(0.5), coin(0.4), coin(0.5)
        stage = coin(0.15 + 0.3 * old + 0.35 * smoker) if stage is None else np.full(patients, stage)
        drug = coin(0.2 + 0.6 * stage) if drug is None else np.full(patients, drug)
        rate = 0.015 * np.exp(1.3 * stage + 0.5 * smoker - 0.7 * drug)
        death = random.exponential(1 / rate)
        lost = random.exponential(np.where(stage, 25, 90))  # the sicker are lost sooner
        frame = pl.DataFrame(
            {
                "id": np.arange(patients),
                "old": old,
                "smoker": smoker,
                "noise": noise,
                "stage": np.where(stage, "late", "early"),
                "marker": coin(0.1 + 0.7 * stage),
                "given": drug,
                "months": np.minimum(death, lost),
                "died": (death <= lost).astype(int),
                "rate": rate,
            }
        )
        study = {
            "data": {"patient": "id", "follow_up": "months", "unit": "months", "event": "died"},
            "features": dict.fromkeys(["old", "smoker", "noise", "stage", "marker"], "auto"),
            "treatments": {"drug": "given = 1"},
        }
        return frame, study

    return make
