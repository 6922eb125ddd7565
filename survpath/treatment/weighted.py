"""Two groups compared under weights. Errors are robust, count each patient once, and take the weights as known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survpath.learners.arms import Sample
from survpath.stats.concordance import Estimate
from survpath.stats.curves import kaplan_meier
from survpath.stats.hazard_ratio import robust_log_ratio


def restricted_mean_difference(rows: Sample, horizon: float) -> Estimate:
    """Between the arms' weighted Kaplan-Meier curves."""
    value, influence = 0.0, np.zeros(len(rows))
    for sign, chosen in zip((-1, 1), rows.arms, strict=True):
        arm = rows[chosen]
        curve = kaplan_meier(arm)
        mean = float(curve.restricted_mean(horizon))
        survivors = curve.at_risk - curve.events
        at_stake = mean - curve.restricted_mean(np.minimum(curve.times, horizon))
        loss = np.divide(at_stake, survivors, out=np.zeros(len(survivors)), where=survivors > 1e-9)
        expected = (loss * curve.events / curve.at_risk).cumsum()
        influence[chosen] = sign * (curve.at(arm.time, expected) - arm.event * curve.at(arm.time, loss))
        value += sign * mean
    weights = 1 if rows.weight is None else rows.weight
    return Estimate(value, weights * influence).by_patient(rows.patient, rows.patients)


def log_hazard_ratio(rows: Sample) -> Estimate:
    """Treated against untreated, with Breslow's ties; NaN if one arm's events all come after the other has left."""
    return robust_log_ratio(rows, rows.treated).by_patient(rows.patient, rows.patients)


class Drift(NamedTuple):
    """The hazard ratio over the earlier and the later half of the events, and the test that they are equal."""

    split_months: float
    early: float
    late: float
    p_value: float


def hazard_ratio_drift(rows: Sample) -> Drift | None:
    """A test of proportional hazards. The usual one, on Schoenfeld residuals, rejects far too often under weights."""
    split = float(np.median(rows.time[rows.event]))
    halves = rows.time <= split, rows.time > split
    early, late = (log_hazard_ratio(replace(rows, event=rows.event & half)) for half in halves)
    if not (early.estimable and late.estimable):
        return None
    return Drift(split, float(np.exp(early.value)), float(np.exp(late.value)), (late - early).p_value)
