"""From a node's patients to the prognosis that is saved with the map."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from survpath.cohort.cohort import Cohort
from survpath.maps.map import Median, Prognosis
from survpath.stats.curves import Curve, cumulative_incidence, kaplan_meier

_MOST_GRID_POINTS = 360


class Estimate(NamedTuple):
    curve: Curve
    incidence: np.ndarray | None  # (2, the curve's times): of the event, and of competing events


def observed(cohort: Cohort, rows: np.ndarray) -> Estimate:
    """Kaplan-Meier and, if the study declares competing events, Aalen-Johansen."""
    time, event = cohort.months_left[rows], cohort.event[rows]
    curve = kaplan_meier(time, event)
    if not cohort.study.data.competing_values:
        return Estimate(curve, None)
    return Estimate(curve, np.array(cumulative_incidence(time, event, cohort.competing[rows], curve.times)))


def month_grid(cohort: Cohort) -> np.ndarray:
    """The times at which curves are kept: monthly, finer for short slices, and coarser past thirty years."""
    longest = float(cohort.months_left.max())
    step = 1 / math.ceil(3 / cohort.study.slices.months)
    step *= max(1, math.ceil(longest / step / _MOST_GRID_POINTS))
    return np.arange(math.ceil(longest / step) + 1) * step


def shared_horizon(curves: Sequence[Curve], times: np.ndarray) -> float:
    """As far as every curve is known, but within the median and the 95th centile of the slice's ordered `times`."""
    known = min(curve.defined_until for curve in curves)
    if not len(times):
        return min(curve.follow_up for curve in curves)
    return float(min(max(known, times[len(times) // 2]), times[int(0.95 * (len(times) - 1))]))


def summarise(
    estimate: Estimate, grid: np.ndarray, horizons: list[float], cohort: Cohort, rows: np.ndarray
) -> Prognosis:
    """`rows` are the visits of the node's own patients."""
    curve, times = estimate.curve, cohort.months_left[rows]
    died_out = curve.survival[-1] == 0
    months = grid[: grid.searchsorted(curve.follow_up, side="left" if died_out else "right") + died_out]
    survival, lower, upper = curve.at(months, np.array([curve.survival, *curve.band])).round(5)
    if len(survival) > 1 and survival[1] == 1:  # no death yet is no certainty: use the exact binomial limit
        waiting = (survival == 1) & (months > 0)
        lower[waiting] = (0.025 ** (1 / np.maximum(curve.number_at_risk(months[waiting]), 1))).round(5)
    median, at_one_year = curve.median(), float(curve.at(12.0))
    # A shrunk curve runs on after its own patients, but its median is claimed only as far as they were seen.
    if median and len(times) and median > times.max() and kaplan_meier(times, cohort.event[rows]).median() is None:
        median = None
    follow_up = min(curve.follow_up, float(times.max())) if median is None and len(times) else curve.follow_up
    at_risk = int(np.count_nonzero(times >= (follow_up if median is None else median) - 1e-9))
    incidence, competing = (None, None) if estimate.incidence is None else curve.at(months, estimate.incidence).round(5)
    return Prognosis(
        months=months,
        survival=survival,
        lower=lower,
        upper=upper,
        survival_12m=None if math.isnan(at_one_year) else at_one_year,
        median=Median(median, *curve.median_interval(), at_risk, follow_up),
        restricted_means=curve.restricted_mean(horizons).tolist(),
        incidence=incidence,
        competing_incidence=competing,
    )
