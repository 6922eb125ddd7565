import numpy as np
import pytest
from pytest import approx

from survpath.errors import StudyError
from survpath.networks.core import agrum, batch
from survpath.networks.core.network import Variable, build


@pytest.mark.parametrize("wide", [1024, 1])
@pytest.mark.parametrize("seed", range(8))
def test_a_cohort_at_once_agrees_with_pyagrum_patient_by_patient(random_network, monkeypatch, seed, wide):
    monkeypatch.setattr(batch, "_WIDE", wide)
    monkeypatch.setattr(batch, "_CELLS_AT_ONCE", 300)
    network, random = random_network(seed, 9), np.random.default_rng(seed)
    codes = {node.name: random.integers(-(random.random() < 0.7), len(node.states), 20) for node in network.nodes}
    target = network.names[random.integers(9)]
    together = batch.posterior(network, codes, [target], 20)
    for patient in range(20):
        given = {name: states[patient] for name, states in codes.items() if states[patient] >= 0}
        assert together[patient] == approx(agrum.posterior(network, target, given)[0], abs=1e-12)


def test_a_joint_posterior_has_its_axes_in_the_order_asked(random_network):
    network = random_network(1)
    joint = batch.posterior(network, {}, ["node 5", "node 0"], 1)[0]
    assert joint.sum(axis=1) == approx(agrum.posterior(network, "node 5", {})[0])


def test_hundreds_of_rare_findings_do_not_underflow():
    signs = [Variable(f"s{i}", ["y", "n"], ["cause"], np.array([[1e-3, 1 - 1e-3]] * 2)) for i in range(400)]
    network = build([Variable("cause", ["a", "b"], [], np.array([0.3, 0.7])), *signs])
    assert batch.posterior(network, {node.name: np.array([0]) for node in signs}, ["cause"], 1)[0] == approx([0.3, 0.7])


def test_a_network_too_dense_for_exact_inference_is_refused():
    roots = [Variable(f"r{i}", list("abcdefghij"), [], np.full(10, 0.1)) for i in range(10)]
    pairs = [
        Variable(f"p{i}{j}", ["y", "n"], [f"r{i}", f"r{j}"], np.full((10, 10, 2), 0.5))
        for i in range(10)
        for j in range(i)
    ]
    network = build(roots + pairs)
    with pytest.raises(StudyError, match="too densely connected"):
        agrum.posterior(network, "r0", {node.name: 0 for node in pairs})
    with pytest.raises(StudyError, match="too densely connected"):
        batch.posterior(network, {node.name: np.array([0]) for node in pairs}, ["r0"], 1)
