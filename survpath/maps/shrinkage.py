"""The curves of a fused slice: each node's own experience, drawn towards a model where patients are few."""

from functools import cached_property

import numpy as np

from survpath.maps.summaries import Estimate
from survpath.stats.curves import Curve, incidence_from_hazards, product_limit
from survpath.stats.outcome import Outcome

PRIOR_PATIENTS = 60  # the model's curve counts for this many patients


class _ShrunkCurve(Curve):
    @cached_property
    def log_variance(self) -> np.ndarray:
        """Greenwood's, as its counts are of patients already."""
        return self.greenwood

    @cached_property
    def band(self) -> tuple[np.ndarray, np.ndarray]:
        # With a fraction of one death the log-log limits span nearly everything; later limits bound them.
        lower, upper = super().band
        return np.fmax.accumulate(lower[::-1])[::-1], upper


def shrunk_curves(outcomes: list[Outcome], prior: np.ndarray, times: np.ndarray) -> list[Estimate]:
    """`outcomes` are from every visit of each node, best node first, and `prior` is (nodes, times) survival."""
    counts = np.array([_counts(outcome, times) for outcome in outcomes])
    prior = np.where(times > 0, prior, 1)  # deaths at time zero itself fall in the first interval
    at_risk, deaths, competing = counts.transpose(1, 0, 2)
    imagined = PRIOR_PATIENTS * np.maximum(prior, 1e-9)
    exposed = at_risk + imagined[:, :-1]
    survival = product_limit((deaths - np.diff(imagined)) / exposed)
    # Pooling puts the nodes in order; the trace of the prior then keeps pooled ones apart.
    survival = 0.95 * _in_order(survival, exposed[:, 0]) + 0.05 * prior
    hazard = 1 - survival[:, 1:] / np.maximum(survival[:, :-1], 1e-300)
    usual = competing.sum(axis=0) / np.maximum(at_risk.sum(axis=0), 1e-9)
    competing_hazard = np.minimum((competing + usual * imagined[:, :-1]) / exposed, 1 - hazard)
    return [
        Estimate(
            _ShrunkCurve(times, survival[node], np.append(exposed[node, 0], exposed[node]), np.append(0, died), own),
            None if own.competing is None else incidence_from_hazards(hazard[node], competing_hazard[node]),
        )
        for node, (own, died) in enumerate(zip(outcomes, hazard * exposed, strict=True))
    ]


def _counts(outcome: Outcome, times: np.ndarray) -> np.ndarray:
    """At risk, dying and meeting a competing event in each interval, scaled from visits down to patients."""
    interval = (times.searchsorted(outcome.time - 1e-9) - 1).clip(0, len(times) - 1)
    leaving, deaths, ended = (
        np.bincount(interval, weights, len(times)) for weights in (None, outcome.event, outcome.ended)
    )
    scale = outcome.effective_patients / max(len(outcome), 1)
    return scale * np.array([leaving[::-1].cumsum()[::-1], deaths, ended - deaths])[:, :-1]


def _in_order(curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """At each time, the nearest values that fall from the first curve to the last."""
    from scipy.optimize import isotonic_regression

    ordered = curves.copy()
    for time in np.flatnonzero((np.diff(curves, axis=0) > 0).any(axis=0)):
        ordered[:, time] = isotonic_regression(curves[:, time], weights=weights, increasing=False).x
    return ordered
