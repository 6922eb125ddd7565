"""Who is at risk at each time: the sorted view of follow-up that every statistic starts from."""

from typing import NamedTuple

import numpy as np

TIE_TOLERANCE = 1e-9  # relative: 0.1 + 0.2 and 0.3 are one time


class RiskSets(NamedTuple):
    order: np.ndarray  # the rows, by time
    starts: np.ndarray  # where each distinct time starts in that order
    times: np.ndarray

    @property
    def at_risk(self) -> np.ndarray:
        return len(self.order) - self.starts

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum of a value over the rows that end at each distinct time."""
        return np.add.reduceat(values[self.order], self.starts, dtype=float) if len(self.order) else np.zeros(0)


def risk_sets(time: np.ndarray) -> RiskSets:
    time = np.asarray(time, dtype=float)
    order = time.argsort(kind="stable")
    ordered = time[order]
    if len(ordered) and not (ordered[0] >= 0 and np.isfinite(ordered[-1])):
        raise ValueError("follow-up times must be finite and not negative")
    is_new = np.ones(len(ordered), dtype=bool)
    is_new[1:] = ordered[1:] > ordered[:-1] * (1 + TIE_TOLERANCE)
    starts = is_new.nonzero()[0]
    return RiskSets(order, starts, ordered[starts])


def sum_from_each(values: np.ndarray) -> np.ndarray:
    """Along the last axis, the sum of each entry and all after it."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]
