"""Elastic-net fitting for any smooth loss, and the bends, steps and products that make a linear model flexible."""

from collections.abc import Callable, Iterator
from typing import Self

import msgspec
import numpy as np

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # linear predictor -> value and gradient
STRENGTHS = np.geomspace(8, 0.25, 14)  # penalties, in standard errors of a column's score
_KNOTS = np.array([-0.7, 0.0, 0.7])  # in standard deviations: about the quartiles
_MOST_PRODUCTS = 12


def elastic_net(
    x: np.ndarray, loss: Loss, lasso: float | np.ndarray, ridge: float | np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Minimise loss(x b) + sum(lasso |b|) + sum(ridge b²) / 2."""
    from scipy.optimize import fmin_l_bfgs_b

    lasso, ridge = np.broadcast_to(lasso, start.shape), np.broadcast_to(ridge, start.shape)
    # Only columns that are in the model, or pull hard enough to enter it, are fitted; the rest are checked after.
    beta, active = start.copy(), np.zeros(len(start), dtype=bool)
    linear = x[:, beta != 0] @ beta[beta != 0]
    while (entering := ~active & ((beta != 0) | (np.abs(loss(linear)[1] @ x) > lasso))).any():
        active |= entering
        columns, l1, l2 = x[:, active], lasso[active], ridge[active]

        def objective(parts: np.ndarray, x: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> tuple[float, np.ndarray]:
            # With b = plus - minus, both at least zero, the penalty is smooth.
            plus, minus = parts.reshape(2, -1)
            b = plus - minus
            value, gradient = loss(x @ b)
            slope = gradient @ x + l2 * b
            value += l1 @ (plus + minus) + l2 @ b**2 / 2
            return value / len(x), np.concatenate([l1 + slope, l1 - slope]) / len(x)

        parts = np.maximum(np.concatenate([beta[active], -beta[active]]), 0)
        bounds = [(0, None)] * len(parts)
        parts = fmin_l_bfgs_b(objective, parts, args=(columns, l1, l2), bounds=bounds, pgtol=1e-4, maxiter=100)[0]
        beta[active] = np.subtract(*parts.reshape(2, -1))
        linear = columns @ beta[active]
    return beta


def sparse_fits(
    x: np.ndarray, loss: Loss, costs: np.ndarray, information: float, ridge: float = 5.0
) -> Iterator[np.ndarray]:
    """Coefficients under ever weaker lassos. `information` is the loss's curvature for one standardised column."""
    unit, beta = np.sqrt(max(information, 1)), np.zeros(x.shape[1])
    x = np.asfortranarray(x)  # columns are picked out of it at every step
    for strength in STRENGTHS:
        # A term that has proved itself is penalised less, so that large coefficients are not shrunk.
        beta = elastic_net(x, loss, strength * unit * costs / (1 + np.abs(beta) * unit / 3), ridge, beta)
        yield beta


def last_linear_fit(x: np.ndarray, loss: Loss, fitted: np.ndarray) -> np.ndarray:
    """Coefficients to add to `fitted` so that what stays unexplained is unrelated to every column.

    The penalty that predicts best leaves part of the confounding in, which would bias a small cohort's effects.
    """
    return elastic_net(x, lambda linear: loss(fitted + linear), 0.0, 1 + x.shape[1] / 4, np.zeros(x.shape[1]))


class Basis(msgspec.Struct, frozen=True):
    """Standardised columns, followed by bends and soft steps of the `curved` ones and products of `pairs`."""

    curved: list[int] = []
    pairs: list[tuple[int, int]] = []

    @classmethod
    def screen(cls, x: np.ndarray, *residuals: np.ndarray) -> Self:
        """Curve every column with several values, and keep the products that follow some residuals most closely."""
        curved = [j for j in range(x.shape[1]) if len(np.unique(x[:2000, j])) > 2]
        left, right = np.triu_indices(x.shape[1], k=1)
        pairs: set[tuple[int, int]] = set()
        for residual in residuals:
            weighted = _tame(x) * residual[:, None]
            z = np.abs(weighted.T @ _tame(x)) / np.sqrt(weighted.T**2 @ _tame(x) ** 2 + 1)
            best = np.argsort(-z[left, right], kind="stable")[:_MOST_PRODUCTS]
            pairs.update(zip(left[best].tolist(), right[best].tolist(), strict=True))
        return cls(curved, sorted(pairs))

    def expand(self, x: np.ndarray) -> np.ndarray:
        """Each added term is scaled to about the spread of a standardised column, so one penalty suits all."""
        if not self.curved and not self.pairs:
            return x
        curved, tame = x[:, self.curved], _tame(x)
        bends = [2.5 * np.maximum(_KNOTS[0] - curved, 0) - 0.35, 2.5 * np.maximum(curved - _KNOTS[2], 0) - 0.35]
        steps = [np.tanh(8 * (curved - knot)) + 0.7 * knot for knot in _KNOTS]
        products = [tame[:, [i]] * tame[:, [j]] for i, j in self.pairs]
        return np.hstack([x, 1.6 * (np.abs(curved) - 0.8), *bends, *steps, *products])

    def costs(self, x: np.ndarray) -> np.ndarray:
        """Each term's relative penalty: there are many added terms, so they must show more to get in."""
        return np.where(np.arange(self.expand(x[:1]).shape[1]) < x.shape[1], 1, 1.3)


def _tame(x: np.ndarray) -> np.ndarray:
    """Nearly x, but bounded: a product of two extreme values would otherwise swamp the rest."""
    return 2.4 * np.tanh(x / 2)
