"""Two groups compared under weights. Errors are robust, count each patient once, and take the weights as known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survpath.learners.arms import Sample
from survpath.stats.concordance import Estimate
from survpath.stats.curves import kaplan_meier


def restricted_mean_difference(rows: Sample, weights: np.ndarray, horizon: float) -> Estimate:
    """Between the arms' weighted Kaplan-Meier curves."""
    value, influence = 0.0, np.zeros(len(rows))
    for sign, chosen in zip((-1, 1), rows.arms, strict=True):
        time, event = rows.time[chosen], rows.event[chosen]
        curve = kaplan_meier(replace(rows.outcome, weight=weights)[chosen])
        mean = float(curve.restricted_mean(horizon))
        survivors = curve.at_risk - curve.events
        at_stake = mean - curve.restricted_mean(np.minimum(curve.times, horizon))
        loss = np.divide(at_stake, survivors, out=np.zeros(len(survivors)), where=survivors > 1e-9)
        expected = (loss * curve.events / curve.at_risk).cumsum()
        influence[chosen] = sign * weights[chosen] * (curve.at(time, expected) - event * curve.at(time, loss))
        value += sign * mean
    return Estimate(value, np.bincount(rows.patient, influence))


def log_hazard_ratio(rows: Sample, weights: np.ndarray) -> Estimate:
    """Treated against untreated, with Breslow's ties; NaN if one arm's events all come after the other has left."""
    from scipy.optimize import brentq

    pooled = kaplan_meier(replace(rows.outcome, weight=weights))
    treated = kaplan_meier(replace(rows.outcome, weight=weights * rows.treated))
    untreated = np.maximum(pooled.at_risk - treated.at_risk, 0)

    def shares(beta: float) -> np.ndarray:
        return treated.at_risk * np.exp(beta) / (untreated + treated.at_risk * np.exp(beta))

    def score(beta: float) -> float:
        return treated.events.sum() - pooled.events @ shares(beta)

    if not score(-10) > 0 > score(10):
        return Estimate.missing(int(rows.patient.max()) + 1)
    beta = brentq(score, -10, 10)
    share, hazard = shares(beta), pooled.events / (untreated + treated.at_risk * np.exp(beta))
    expected = np.where(
        rows.treated,
        np.exp(beta) * pooled.at(rows.time, (hazard * (1 - share)).cumsum()),
        -pooled.at(rows.time, (hazard * share).cumsum()),
    )
    residuals = weights * (rows.event * (rows.treated - pooled.at(rows.time, share)) - expected)
    return Estimate(beta, np.bincount(rows.patient, residuals) / (pooled.events @ (share * (1 - share))))


class Drift(NamedTuple):
    """The hazard ratio over the earlier and the later half of the events, and the test that they are equal."""

    split_months: float
    early: float
    late: float
    p_value: float


def hazard_ratio_drift(rows: Sample, weights: np.ndarray) -> Drift | None:
    """A test of proportional hazards. The usual one, on Schoenfeld residuals, rejects far too often under weights."""
    split = float(np.median(rows.time[rows.event]))
    halves = rows.time <= split, rows.time > split
    early, late = (log_hazard_ratio(replace(rows, event=rows.event & half), weights) for half in halves)
    if not (early.estimable and late.estimable):
        return None
    return Drift(split, float(np.exp(early.value)), float(np.exp(late.value)), (late - early).p_value)
