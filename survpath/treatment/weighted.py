"""Two groups compared under weights. Errors are robust, count each patient once, and take the weights as known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survpath.learners.arms import Sample
from survpath.stats.concordance import Estimate
from survpath.stats.curves import kaplan_meier
from survpath.stats.hazard_ratio import robust_log_ratio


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
    found = robust_log_ratio(replace(rows.outcome, weight=weights), rows.treated)
    return Estimate(found.value, np.bincount(rows.patient, found.influence))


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
