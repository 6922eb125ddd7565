"""Looking back along each patient's visits. Nothing here reads a later visit or another patient."""

from collections.abc import Callable
from typing import Literal

import numpy as np

Lookback = Literal["now", "first", "highest", "lowest", "smoothed", "previous"]

# From the running figure at the visit before, and today's value. NaN is "never measured yet".
_UPDATES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "first": lambda before, today: np.where(np.isnan(before), today, before),
    "highest": np.fmax,
    "lowest": np.fmin,
    "smoothed": lambda before, today: np.where(np.isnan(before), today, 0.7 * before + 0.3 * today),
}


class Histories:
    """The order of visits within patients, given the patient of each visit, sorted by patient and time."""

    def __init__(self, patient: np.ndarray) -> None:
        rows = np.arange(len(patient))
        self.is_first = np.diff(patient, prepend=-1) != 0
        self.earlier_visits = rows - np.maximum.accumulate(rows * self.is_first)
        self.before = rows - ~self.is_first  # a first visit stands for its own predecessor
        self._by_position = np.split(
            self.earlier_visits.argsort(kind="stable"), np.bincount(self.earlier_visits).cumsum()[:-1]
        )

    def look_back(self, values: np.ndarray, how: Lookback) -> np.ndarray:
        """For values with one row per visit, the figure over that patient's visits up to and including each."""
        if how == "now":
            return values
        if how == "previous":
            return _UPDATES["first"](values[self.before], values)
        running = values.copy()
        for rows in self._by_position[1:]:
            running[rows] = _UPDATES[how](running.take(rows - 1, axis=0), values.take(rows, axis=0))
        return running
