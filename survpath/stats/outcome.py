"""Follow-up as every statistic takes it: a time and what happened then, on rows that may share a patient."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from survpath.stats.risk_sets import risk_sets

Times = TypeVar("Times", float, np.ndarray)

# A study that closes at "12 months" may mean 365 days, 52 weeks or twelve months of 30 days.
_LONGEST_OVER_SHORTEST_MONTH = 365.25 / 360 + 1e-9


def reach(follow_up: Times) -> Times:
    """The furthest horizon that so much follow-up speaks for."""
    return follow_up * _LONGEST_OVER_SHORTEST_MONTH


@dataclass(frozen=True, eq=False)
class Outcome:
    """Index it as an array, to get the outcome of some rows."""

    time: np.ndarray
    event: np.ndarray
    patient: np.ndarray | None = None  # a number from 0; None if every row is a patient of its own
    competing: np.ndarray | None = None  # None if no event competes
    weight: np.ndarray | None = None
    entry: np.ndarray | None = None  # at risk only after this time, unless it is zero

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray | slice) -> "Outcome":
        columns = (getattr(self, field.name) for field in fields(Outcome))
        time, event, *others = (None if column is None else column[rows] for column in columns)
        return Outcome(np.asarray(time), np.asarray(event), *others)

    @cached_property
    def patients(self) -> int:
        return len(self) if self.patient is None else count_patients(self.patient)

    @cached_property
    def deaths(self) -> int:
        """The patients who had the event, however many rows each has."""
        return int(np.count_nonzero(self.event)) if self.patient is None else count_patients(self.patient[self.event])

    @property
    def effective_patients(self) -> float:
        """How many patients with equally many rows would say as much (Kish): fewer, if a few have most of the rows."""
        if self.patient is None or not len(self):
            return len(self)
        rows = np.bincount(self.patient).astype(float)
        return len(self) ** 2 / float(rows @ rows)

    @property
    def repeats_patients(self) -> bool:
        return self.patients < len(self)

    @property
    def ended(self) -> np.ndarray:
        """By the event or by a competing one."""
        return self.event if self.competing is None else self.event | self.competing

    @cached_property
    def uncensored(self) -> tuple[np.ndarray, np.ndarray]:
        """Reverse Kaplan-Meier: the distinct times, and the share not censored before each and after the last."""
        sets = risk_sets(np.minimum(self.time, 1e300))  # follow-up may be infinite
        exposed = sets.at_risk - sets.total(self.ended)
        return sets.times, np.append(1, np.cumprod(1 - (exposed - np.append(sets.at_risk[1:], 0)) / exposed.clip(1)))

    def until(self, horizon: float) -> "Outcome":
        """With events after the horizon counted as censored."""
        by_then = self.time <= horizon
        competing = None if self.competing is None else self.competing & by_then
        return replace(self, event=self.event & by_then, competing=competing)

    def as_one(self) -> "Outcome":
        """With a competing event counted as the event."""
        return replace(self, event=self.ended, competing=None)

    def swapped(self) -> "Outcome":
        """With the competing event as the event."""
        return replace(self, event=self.ended & ~self.event, competing=self.event)

    def read_at(self, horizon: float) -> float:
        """The time that stands for a horizon: itself, or the end of follow-up just short of it. NaN if neither does."""
        if not len(self):
            return math.nan
        longest = float(self.time.max())
        if longest >= horizon or self.ended[self.time == longest].all():
            return horizon
        return longest if horizon <= reach(longest) else math.nan

    def reaches(self, horizon: float) -> bool:
        """Whether survival to the horizon is estimable: someone was followed that far, or the last one died."""
        return not math.isnan(self.read_at(horizon))


def count_patients(patient: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(patient)))
