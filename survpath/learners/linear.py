"""Cox learners: plain, elastic-net, and a sparse one whose arms share what they have in common."""

from collections.abc import Iterator

import msgspec
import numpy as np

from survpath.learners.arms import Sample
from survpath.learners.penalised import STRENGTHS, Basis, elastic_net, sparse_fits


class Linear(msgspec.Struct, frozen=True, eq=False, tag="linear"):
    coefficients: np.ndarray  # (terms, 2)
    basis: Basis = Basis()

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.basis.expand(x) @ self.coefficients


def cox(rows: Sample, ridge: float = 0.25) -> Linear:
    """One Cox model per arm. The default ridge only keeps a separating column finite."""
    coefficients = np.zeros((rows.x.shape[1], 2))
    for arm, (chosen, likelihood) in enumerate(zip(rows.arms, rows.likelihoods, strict=True)):
        if likelihood:
            coefficients[:, arm] = likelihood.solve(rows.x[chosen], ridge)
    return Linear(coefficients)


def elastic_net_path(rows: Sample) -> Iterator[Linear]:
    """One elastic-net Cox model per arm, under ever weaker penalties."""
    x = np.hstack([rows.x * ~rows.treated[:, None], rows.x * rows.treated[:, None]])
    unit = np.sqrt([rows.event[chosen].sum() + 1 for chosen in rows.arms]).repeat(rows.x.shape[1]) / 2
    beta = np.zeros(x.shape[1])
    for strength in STRENGTHS:
        beta = elastic_net(x, rows.loss, strength * unit, strength * unit, beta)
        yield Linear(beta.reshape(2, -1).T)


def sparse_path(rows: Sample, flexible: bool) -> Iterator[Linear]:
    """Terms that act on prognosis in both arms, and terms that change the treatment's effect, each under a lasso."""
    share = rows.treated.mean()
    side = (rows.treated - share) / np.sqrt(share * (1 - share))
    basis = Basis()
    if flexible:
        residuals = rows.loss(rows.own(cox(rows, ridge=10).scores(rows.x)))[1]
        basis = Basis.screen(rows.x, residuals, residuals * side)
    terms = basis.expand(rows.x)
    x = np.hstack([terms, terms * side[:, None]])
    for beta in sparse_fits(x, rows.loss, np.tile(basis.costs(rows.x), 2), information=rows.event.sum()):
        shared, modifying = beta.reshape(2, -1)
        yield Linear(shared[:, None] + np.outer(modifying, [side.min(), side.max()]), basis)
