from collections import deque

import numpy as np
import pytest

from survpath.learners import neural
from survpath.learners.arms import Sample
from survpath.learners.neural import sinkhorn_divergence


def slope(function, array, step=1e-6):
    """By central differences."""
    found = np.empty(array.shape)
    for index in np.ndindex(array.shape):
        array[index] += step
        above = function()
        array[index] -= 2 * step
        found[index] = (above - function()) / (2 * step)
        array[index] += step
    return found


def test_backpropagation_under_dropout_matches_finite_differences():
    rng = np.random.default_rng(0)
    layers = neural.Layers([rng.normal(size=shape) for shape in [(4, 5), (6, 4), (5, 1)]], rng.normal(size=(3, 1)))
    x, target = rng.normal(size=(20, 3)), rng.normal(size=(20, 1))

    def forward():
        return layers.forward(x, np.random.default_rng(1))

    gradients, at_input = layers.backward(forward(), target)
    for array, gradient in zip([*layers.parameters, x], [*gradients, at_input], strict=True):
        assert gradient == pytest.approx(slope(lambda: (forward()[-1] * target).sum(), array), abs=1e-6)


def test_sinkhorn_divergence_of_a_shifted_cloud_is_half_the_squared_shift():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 0.5, (6, 2)), rng.normal(0, 0.5, (5, 2))
    assert sinkhorn_divergence(first, first + np.array([0.6, 0.8]), rounds=200)[0] == pytest.approx(0.5)
    _, *gradients = sinkhorn_divergence(first, second, rounds=200)
    for cloud, gradient in zip((first, second), gradients, strict=True):
        assert gradient == pytest.approx(
            slope(lambda: sinkhorn_divergence(first, second, rounds=200)[0], cloud), abs=1e-6
        )


def test_the_hierarchical_threshold_solves_its_proximal_problem():
    rng = np.random.default_rng(0)
    skip, first = rng.normal(0, 0.3, (12, 1)), rng.normal(0, 0.3, (12, 4))
    new_skip, new_first = skip.copy(), first.copy()
    neural.hierarchical_threshold(new_skip, new_first, 1.5, bound=2.0)
    sizes = np.linspace(0, 2, 20001)[:, None]
    for j in range(12):
        clipped = np.maximum(np.abs(first[j]) - 2 * sizes, 0)
        costs = (sizes[:, 0] - abs(skip[j, 0])) ** 2 / 2 + (clipped**2).sum(axis=1) / 2 + 1.5 * sizes[:, 0]
        assert abs(new_skip[j, 0]) == pytest.approx(sizes[costs.argmin(), 0], abs=1e-4)
    assert (np.abs(new_first) <= 2 * np.abs(new_skip) + 1e-12).all()
    assert 0 < (new_skip == 0).sum() < 12


def test_bsl_removes_latent_features_under_a_strong_lasso():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    time = rng.exponential(np.exp(-x[:, 0]))
    rows = Sample(time, np.ones(300, bool), x=x, treated=np.arange(300) % 2 == 0, patient=np.arange(300))
    network = deque(neural.bites_path(rows, rng, lasso=30), maxlen=1)[0]
    for head in network.heads:
        removed = head.skip[:, 0] == 0
        assert removed.any()
        assert not head.weights[0][:-1][removed].any()
