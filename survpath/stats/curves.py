"""Kaplan-Meier and Aalen-Johansen curves, and what is read from them. A competing event ends survival too."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from survpath.stats.limits import log_log_limits, patients_behind, share_limits
from survpath.stats.outcome import Outcome, reach
from survpath.stats.risk_sets import TIE_TOLERANCE, risk_sets, sum_from_each


@dataclass(frozen=True, eq=False)
class Curve:
    """A step function: a first entry for the start (time 0, survival 1), then one per distinct observed time."""

    times: np.ndarray
    survival: np.ndarray
    at_risk: np.ndarray  # rows, or their weight
    events: np.ndarray  # of either kind
    outcome: Outcome  # that it was estimated from
    competing: np.ndarray | None = None  # those of `events` that compete

    @property
    def follow_up(self) -> float:
        return float(self.times[-1])

    @property
    def defined_until(self) -> float:
        """Beyond follow-up nothing is known, unless the curve has reached zero."""
        return np.inf if self.survival[-1] == 0 else reach(self.follow_up)

    @cached_property
    def greenwood(self) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.events > 0, self.events / (self.at_risk * (self.at_risk - self.events)), 0).cumsum()

    @cached_property
    def log_variance(self) -> np.ndarray:
        """Of log survival: Greenwood's or, where rows share patients or have weights, the jackknife's by patient."""
        if not self.outcome.repeats_patients and self.outcome.weight is None:
            return self.greenwood
        with np.errstate(divide="ignore", invalid="ignore"):
            return _variance_by_patient(self)

    @cached_property
    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """Pointwise 95% limits on the log-log scale; NaN once the curve is zero."""
        return log_log_limits(self.survival, self.log_variance)

    @cached_property
    def incidence(self) -> np.ndarray:
        """(2, times): the cumulative incidence of the event, and of the events that compete with it."""
        share = (
            np.zeros(len(self.times)) if self.competing is None else self.competing / np.maximum(self.events, 1e-300)
        )
        return (-np.diff(self.survival, prepend=1) * np.array([1 - share, share])).cumsum(axis=1)

    @cached_property
    def incidence_band(self) -> tuple[np.ndarray, np.ndarray]:
        patients = patients_behind(self.survival, self.log_variance)
        # Before the first event and after the last patient, survival has no variance to go by.
        return share_limits(self.incidence[0], np.where(np.isnan(patients), self.outcome.effective_patients, patients))

    def at(self, times: ArrayLike, values: np.ndarray | None = None) -> np.ndarray:
        """Survival (or other `values` on the same steps) just after each time; NaN where it is not estimable."""
        times = np.asarray(times, dtype=float)
        steps = self.times.searchsorted(times * (1 + TIE_TOLERANCE), side="right") - 1
        found = (self.survival if values is None else values)[..., np.maximum(steps, 0)]
        return np.where(times * (1 - TIE_TOLERANCE) > self.defined_until, np.nan, found)

    def number_at_risk(self, times: ArrayLike) -> np.ndarray:
        """The patients who are under observation at each time."""
        times = np.asarray(times, dtype=float) * (1 - TIE_TOLERANCE)
        followed, yet_to_enter = (len(ends) - ends.searchsorted(times) for ends in self._exits_and_entries)
        return followed - yet_to_enter

    @cached_property
    def _exits_and_entries(self) -> tuple[np.ndarray, np.ndarray]:
        """In order: each patient's longest time, and the late entries."""
        outcome, longest = self.outcome, self.outcome.time
        if outcome.patient is not None and outcome.repeats_patients:
            longest = np.full(outcome.patient.max() + 1, -1.0)
            np.maximum.at(longest, outcome.patient, outcome.time)
        late = np.zeros(0) if outcome.entry is None else outcome.entry[outcome.entry > 0]
        return np.sort(longest[longest >= 0]), np.sort(late)

    def support(self, times: np.ndarray) -> np.ndarray:
        """The patients whom the curve rests on from each time. Just past follow-up, those at its end."""
        return self.number_at_risk(np.minimum(times, self.follow_up))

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


def kaplan_meier(outcome: Outcome) -> Curve:
    """Rows may be weighted, share patients, or enter late (left truncation, with one row a patient)."""
    time, event = outcome.time, outcome.ended
    weight = np.ones(len(outcome)) if outcome.weight is None else outcome.weight
    if outcome.entry is not None:  # one who enters late is taken out of every risk set up to then
        late = outcome.entry > 0
        time = np.append(time, outcome.entry[late])
        event = np.append(event, np.zeros(late.sum(), dtype=bool))
        weight = np.append(weight, -weight[late])
    sets = risk_sets(time)
    competing = None
    if outcome.competing is not None:
        competing = np.append(0.0, sets.total(weight * np.pad(outcome.competing, (0, len(time) - len(outcome)))))
    at_risk, events = sum_from_each(sets.total(weight)), sets.total(weight * event)
    hazard = np.divide(events, at_risk, out=np.zeros(len(events)), where=at_risk > 0)
    return Curve(
        times=np.concatenate([[0.0], sets.times]),
        survival=product_limit(hazard),
        at_risk=np.concatenate([at_risk[:1] if len(at_risk) else [0], at_risk]),
        events=np.concatenate([[0.0], events]),
        outcome=outcome,
        competing=competing,
    )


def product_limit(hazard: np.ndarray) -> np.ndarray:
    """Survival from 1 on, given the hazard of each step along the last axis."""
    return np.cumulative_prod(np.maximum(1 - hazard, 0), axis=-1, include_initial=True)


def step_hazards(survival: np.ndarray) -> np.ndarray:
    """The inverse of `product_limit`."""
    return 1 - survival[..., 1:] / np.maximum(survival[..., :-1], 1e-300)


def _variance_by_patient(curve: Curve) -> np.ndarray:
    """The sum over patients of their squared influence on log survival, at every step, in n log n time.

    A patient's influence is `settled` from their rows that have ended, less `exposure` for each that is still `open`.
    The square has three terms, and each changes only when one of the patient's rows ends.
    """
    outcome, exposure = curve.outcome, curve.greenwood
    patient = np.arange(len(outcome)) if outcome.patient is None else outcome.patient
    order = np.lexsort((outcome.time, patient))
    patient, event = patient[order], outcome.ended[order]
    weight = np.ones(len(order)) if outcome.weight is None else outcome.weight[order]
    step = curve.times.searchsorted(outcome.time[order] * (1 + TIE_TOLERANCE), side="right") - 1
    own = weight * (event / (curve.at_risk - curve.events)[step] - exposure[step])
    own[~np.isfinite(own)] = 0  # the curve has reached zero there, and has no variance
    first = np.maximum.accumulate(np.arange(len(order)) * (np.diff(patient, prepend=-1) != 0))

    def so_far(values: np.ndarray) -> np.ndarray:
        totals = values.cumsum()
        return totals - (totals - values)[first]

    weight_by_patient = np.bincount(patient, weight)
    settled = so_far(own)
    open_ = weight_by_patient[patient] - so_far(weight)

    def running(change: np.ndarray) -> np.ndarray:
        return np.bincount(step, change, len(curve.times)).cumsum()

    settled_squares = running(settled**2 - (settled - own) ** 2)
    products = running(settled * open_ - (settled - own) * (open_ + weight))
    open_squares = weight_by_patient @ weight_by_patient + running(open_**2 - (open_ + weight) ** 2)
    return np.maximum(settled_squares - 2 * exposure * products + exposure**2 * open_squares, 0)


def median_of_steps(times: np.ndarray, survival: np.ndarray) -> float | None:
    """R's rule: the first time at or under one half; where the curve rests at one half, the middle of that stretch."""
    reached = survival <= 0.5 + 1e-10
    if not reached.any():
        return None
    passed = survival < 0.5 - 1e-10
    return float(times[reached.argmax()] + times[passed.argmax() if passed.any() else -1]) / 2


def median_follow_up(outcome: Outcome) -> float | None:
    """By reverse Kaplan-Meier: the median time that patients would have been followed had they lived."""
    return kaplan_meier(replace(outcome, event=~outcome.ended, competing=None)).median()


def uncensored_share(outcome: Outcome, at: np.ndarray | float) -> np.ndarray:
    """The chance of not being censored before `at`, by reverse Kaplan-Meier. In a tie, events come first."""
    times, shares = outcome.uncensored
    return shares[times.searchsorted(np.asarray(at) * (1 - TIE_TOLERANCE))]
