"""Kaplan-Meier curves and what is read from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from survpath.stats.normal import Z95
from survpath.stats.risk_sets import TIE_TOLERANCE, risk_sets, sum_from_each


@dataclass(frozen=True, eq=False)
class Curve:
    """A step function: a first entry for the start (time 0, survival 1), then one per distinct observed time."""

    times: np.ndarray
    survival: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray

    @property
    def follow_up(self) -> float:
        return float(self.times[-1])

    @property
    def defined_until(self) -> float:
        """Beyond follow-up nothing is known, unless the curve has reached zero."""
        return np.inf if self.survival[-1] == 0 else self.follow_up

    @cached_property
    def log_variance(self) -> np.ndarray:
        """Greenwood's variance of log survival. It does not hold for a weighted curve."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return (self.events / (self.at_risk * (self.at_risk - self.events))).cumsum()

    @cached_property
    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """Pointwise 95% limits on the log-log scale; NaN once the curve is zero."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            spread = np.exp(Z95 * np.sqrt(self.log_variance) / -np.log(self.survival))
            return self.survival**spread, self.survival ** (1 / spread)

    def at(self, times: ArrayLike, values: np.ndarray | None = None) -> np.ndarray:
        """Survival (or other `values` on the same steps) just after each time; NaN where it is not estimable."""
        times = np.asarray(times, dtype=float)
        steps = self.times.searchsorted(times * (1 + TIE_TOLERANCE), side="right") - 1
        found = (self.survival if values is None else values)[..., np.maximum(steps, 0)]
        return np.where(times * (1 - TIE_TOLERANCE) > self.defined_until, np.nan, found)

    def number_at_risk(self, times: ArrayLike) -> np.ndarray:
        """Those whose follow-up is at least each time."""
        steps = self.times.searchsorted(np.asarray(times, dtype=float) * (1 - TIE_TOLERANCE))
        return np.append(self.at_risk, 0)[steps]

    def median(self) -> float | None:
        """None if not reached."""
        return median_of_steps(self.times, self.survival)

    def median_interval(self) -> tuple[float | None, float | None]:
        lower, upper = self.band
        return median_of_steps(self.times, lower), median_of_steps(self.times, upper)

    def restricted_mean(self, horizons: ArrayLike) -> np.ndarray:
        """The area under the curve up to each horizon. As in R, the last value is held beyond follow-up."""
        horizons = np.asarray(horizons, dtype=float)
        area = np.zeros(len(self.times))
        area[1:] = ((self.times[1:] - self.times[:-1]) * self.survival[:-1]).cumsum()
        steps = self.times.searchsorted(horizons, side="right") - 1
        return area[steps] + (horizons - self.times[steps]) * self.survival[steps]


def kaplan_meier(time: np.ndarray, event: np.ndarray, weights: np.ndarray | None = None) -> Curve:
    sets = risk_sets(time)
    if weights is None:
        at_risk, events = sets.at_risk, sets.total(event)
    else:
        at_risk, events = sum_from_each(sets.total(weights)), sets.total(weights * event)
    hazard = np.divide(events, at_risk, out=np.zeros(len(events)), where=at_risk > 0)
    return Curve(
        times=np.concatenate([[0.0], sets.times]),
        survival=np.concatenate([[1.0], np.maximum(1 - hazard, 0).cumprod()]),
        at_risk=np.concatenate([at_risk[:1] if len(at_risk) else [0], at_risk]),
        events=np.concatenate([[0.0], events]),
    )


def median_of_steps(times: np.ndarray, survival: np.ndarray) -> float | None:
    """R's rule: the first time at or under one half; where the curve rests at one half, the middle of that stretch."""
    reached = survival <= 0.5 + 1e-10
    if not reached.any():
        return None
    passed = survival < 0.5 - 1e-10
    return float(times[reached.argmax()] + times[passed.argmax() if passed.any() else -1]) / 2


def median_follow_up(time: np.ndarray, event: np.ndarray) -> float | None:
    """By reverse Kaplan-Meier: the median time that patients would have been followed had they lived."""
    return kaplan_meier(time, ~event).median()


def cumulative_incidence(
    time: np.ndarray, event: np.ndarray, competing: np.ndarray, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Aalen-Johansen estimates, at the given times, for the event and for the events that compete with it."""
    free, sets = kaplan_meier(time, event | competing), risk_sets(time)
    incidence, other = free.at(
        at, incidence_from_hazards(*(sets.total(kind) / sets.at_risk for kind in (event, competing)))
    )
    return incidence, other


def incidence_from_hazards(hazard: np.ndarray, competing_hazard: np.ndarray) -> np.ndarray:
    """(2, steps + 1): the cumulative incidence of each kind of event, from zero, given their hazards at each step."""
    free_before = np.append(1.0, (1 - hazard - competing_hazard).cumprod()[:-1])
    return np.pad((free_before * np.array([hazard, competing_hazard])).cumsum(axis=1), ((0, 0), (1, 0)))
