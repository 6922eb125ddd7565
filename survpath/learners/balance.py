"""The Sinkhorn divergence, by which BITES draws the two arms' representations together."""

import numpy as np


def sinkhorn_divergence(
    first: np.ndarray, second: np.ndarray, smoothing: float = 0.5, rounds: int = 10
) -> tuple[float, np.ndarray, np.ndarray]:
    """Its value between two clouds of points, and its gradient for each. Cost is half the squared distance."""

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
