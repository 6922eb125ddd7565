"""Small neural networks on the Cox loss: DeepSurv, BITES (Schrod et al. 2022) and BSL (Zhu et al. 2023)."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np

from survpath.learners.arms import Sample
from survpath.stats.resampling import Folds

_STEP, _DROPOUT = 0.01, 0.1
_BATCH, _MOST_STEPS, _STEPS_PER_CHECK = 3000, 600, 10
_BALANCE, _BALANCE_ROWS = 0.01, 64
_HIERARCHY = 10.0  # LassoNet's M: how far a feature's network weights may exceed its linear weight


class Layers(msgspec.Struct, frozen=True, eq=False):
    """A perceptron with ReLU between its layers. The last row of each matrix is the bias."""

    weights: list[np.ndarray]
    skip: np.ndarray | None = None  # a linear term from input to output, as in LassoNet

    def forward(self, x: np.ndarray, rng: np.random.Generator | None = None) -> list[np.ndarray]:
        """The input and each layer's output; with `rng`, under dropout."""
        values = [x]
        for weights in self.weights[:-1]:
            hidden = np.maximum(values[-1] @ weights[:-1] + weights[-1], 0)
            if rng:
                hidden *= np.frombuffer(rng.bytes(hidden.size), np.uint8).reshape(hidden.shape) >= 256 * _DROPOUT
                hidden /= 1 - _DROPOUT
            values.append(hidden)
        if self.weights:
            output = values[-1] @ self.weights[-1][:-1] + self.weights[-1][-1]
            values.append(output if self.skip is None else output + x @ self.skip)
        return values

    def backward(self, values: list[np.ndarray], slope: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """From the gradient at the output of a pass under dropout, those of `parameters` and of the input."""
        gradients, direct = ([], 0) if self.skip is None else ([values[0].T @ slope], slope @ self.skip.T)
        for layer in reversed(range(len(self.weights))):
            gradients.insert(0, np.vstack([values[layer].T @ slope, np.ones(len(slope), slope.dtype) @ slope]))
            slope = slope.dot(self.weights[layer][:-1].T / (1 - _DROPOUT * (layer > 0)))
            if layer:
                slope *= values[layer] > 0
        return gradients, slope + direct

    @property
    def parameters(self) -> list[np.ndarray]:
        return self.weights if self.skip is None else [*self.weights, self.skip]

    def rounded(self) -> "Layers":
        skip = None if self.skip is None else self.skip.astype(float).round(6)
        return Layers([weights.astype(float).round(6) for weights in self.weights], skip)


class NeuralNet(msgspec.Struct, frozen=True, eq=False, tag="network"):
    """Shared layers, of which DeepSurv has none, then a head for each arm."""

    shared: Layers
    heads: list[Layers]

    def scores(self, x: np.ndarray) -> np.ndarray:
        latent = self.shared.forward(x)[-1]
        return np.hstack([head.forward(latent)[-1] for head in self.heads])

    def gradients(self, batch: Sample, rng: np.random.Generator) -> list[np.ndarray]:
        """Of the arms' Cox losses per event, weighted by their shares, plus the imbalance of the shared layers."""
        trunk = self.shared.forward(batch.x, rng)
        latent = [trunk[-1][rows] for rows in batch.arms]
        passes = [head.forward(z, rng) for head, z in zip(self.heads, latent, strict=True)]
        log_hazards, at_latent, of_heads = np.empty(len(batch)), np.empty_like(trunk[-1]), []
        for rows, values in zip(batch.arms, passes, strict=True):
            log_hazards[rows] = values[-1][:, 0]
        slopes = batch.loss(log_hazards)[1].astype(batch.x.dtype)
        for rows, head, values in zip(batch.arms, self.heads, passes, strict=True):
            weight = len(rows) / len(batch) / max(int(batch.event[rows].sum()), 1)
            found, at_latent[rows] = head.backward(values, weight * slopes[rows, None])
            of_heads += found
        if self.shared.weights and all(map(len, batch.arms)):
            some = [rng.choice(rows, min(len(rows), _BALANCE_ROWS), replace=False) for rows in batch.arms]
            _, *pulls = sinkhorn_divergence(trunk[-1][some[0]], trunk[-1][some[1]])
            at_latent[np.concatenate(some)] += _BALANCE * np.concatenate(pulls)
        return self.shared.backward(trunk, at_latent)[0] + of_heads


def deepsurv_path(rows: Sample, rng: np.random.Generator) -> Iterator[NeuralNet]:
    """Five layers for each arm, and a linear shortcut, without which weight decay flattens so deep a network."""
    columns = rows.x.shape[1]
    layers = [_layers([columns, 32, 16, 16, 16, 1], rng).weights for _ in range(2)]
    heads = [Layers(weights, np.zeros((columns, 1), np.float32)) for weights in layers]
    return _train(NeuralNet(Layers([]), heads), rows, rng, decay=0.01)


def bites_path(rows: Sample, rng: np.random.Generator, lasso: float | None = None) -> Iterator[NeuralNet]:
    """With `lasso`, the heads are LassoNets, and this is BSL."""
    head = _layers([16, 16, 1], rng)
    # The heads start alike, so that what differs between the arms has been learned from the data.
    skip = None if lasso is None else rng.choice([-0.1, 0.1], (16, 1)).astype(np.float32)
    heads = [Layers([w.copy() for w in head.weights], None if skip is None else skip.copy()) for _ in range(2)]
    return _train(NeuralNet(_layers([rows.x.shape[1], 32, 16], rng), heads), rows, rng, decay=0.02, lasso=lasso or 0.0)


def hierarchical_threshold(skip: np.ndarray, first: np.ndarray, threshold: float, bound: float = _HIERARCHY) -> None:
    """LassoNet's proximal step (Lemhadri et al. 2021), in place: a feature without a linear weight has no other."""
    sizes = np.pad(-np.sort(-np.abs(first), axis=1), ((0, 0), (0, 1)))
    before = sizes.cumsum(axis=1) - sizes
    limits = (
        np.maximum(np.abs(skip) + bound * before - threshold, 0) * bound / (1 + np.arange(sizes.shape[1]) * bound**2)
    )
    limit = np.take_along_axis(limits, (limits >= sizes).argmax(axis=1, keepdims=True), axis=1)
    skip[:] = np.copysign(limit / bound, skip)
    np.clip(first, -limit, limit, out=first)


def sinkhorn_divergence(
    first: np.ndarray, second: np.ndarray, smoothing: float = 0.5, rounds: int = 10
) -> tuple[float, np.ndarray, np.ndarray]:
    """How BITES draws the arms together: its value and each cloud's gradient. Cost is half the squared distance."""

    def transport(a: np.ndarray, b: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        cost = ((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1)) / 2 - a @ b.T
        kernel = np.exp(-np.minimum(cost / smoothing, 100), dtype=float)
        right = np.ones(len(b))
        for _ in range(rounds):
            left = len(b) / (kernel @ right)
            right = len(a) / (left @ kernel)
        plan = left[:, None] * kernel * right / kernel.size
        # At the best plan, the gradient is that of the cost with the plan held fixed.
        pulls = plan.sum(axis=1)[:, None] * a - plan @ b, plan.sum(axis=0)[:, None] * b - plan.T @ a
        return smoothing * (np.log(left).mean() + np.log(right).mean()), *pulls

    between, own_first, own_second = transport(first, second), transport(first, first), transport(second, second)
    return (
        between[0] - (own_first[0] + own_second[0]) / 2,
        between[1] - (own_first[1] + own_first[2]) / 2,
        between[2] - (own_second[1] + own_second[2]) / 2,
    )


def _layers(widths: list[int], rng: np.random.Generator) -> Layers:
    weights = [rng.uniform(-1, 1, (a + 1, b)) * np.sqrt(2 / (a + 1)) for a, b in pairwise(widths)]
    return Layers([matrix.astype(np.float32) for matrix in weights])


def _train(
    network: NeuralNet, rows: Sample, rng: np.random.Generator, decay: float, lasso: float = 0.0
) -> Iterator[NeuralNet]:
    """Adam with weight decay, yielding a copy of the network every few steps."""
    rows = replace(rows, x=rows.x.astype(np.float32))
    count = -(-len(rows) // _BATCH)
    dealt = Folds.deal(np.arange(len(rows)), count, 0, rows.treated)
    batches = [rows.take(batch) for batch in dealt.held_out[:_MOST_STEPS]]
    decay *= min(1.0, (1500 / max(rows.deaths, 1)) ** 0.5)
    parameters = [array for layers in (network.shared, *network.heads) for array in layers.parameters]
    moments = [(np.zeros_like(array), np.zeros_like(array)) for array in parameters]
    for step in range(1, _MOST_STEPS + 1):
        gradients = network.gradients(batches[step % len(batches)], rng)
        rate = _STEP * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for array, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            gradient += decay * array
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            array -= rate * mean / (np.sqrt(square) + 1e-8)
            array[np.abs(array) < 1e-12] = 0  # decayed weights would become subnormal, which is very slow
        for head in network.heads:
            if lasso and head.skip is not None:
                hierarchical_threshold(head.skip, head.weights[0][:-1], _STEP * lasso)
        if step % _STEPS_PER_CHECK == 0:
            yield NeuralNet(network.shared.rounded(), [head.rounded() for head in network.heads])
