"""The log-rank test, for many two-group splits at once."""

import numpy as np

from survpath.stats.risk_sets import risk_sets, sum_from_each

_CELLS_AT_ONCE = 2_000_000


def logrank(time: np.ndarray, event: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The chi-square statistic (1 df, tie-corrected variance) of each split.

    `groups` is (splits, rows), or one split: 1, 0, or -1 for a row that this split leaves out.
    """
    groups = np.atleast_2d(groups)
    sets = risk_sets(time)
    event = event[sets.order]
    deaths = np.add.reduceat(event, sets.starts, dtype=np.int32) if event.any() else np.zeros(0)
    if not deaths.any():
        return np.zeros(len(groups))
    starts, deaths = sets.starts[deaths > 0], deaths[deaths > 0]
    dead, first_deaths = event.nonzero()[0], deaths.cumsum() - deaths

    def at_risk(member: np.ndarray) -> np.ndarray:
        return sum_from_each(np.add.reduceat(member, starts, axis=1, dtype=np.int32).astype(float))

    def test(block: np.ndarray) -> np.ndarray:
        yes = block == 1
        total, died = len(event) - starts, deaths
        if block.min() < 0:
            known = block >= 0
            total = np.maximum(at_risk(known), 1)
            died = np.add.reduceat(known.take(dead, axis=1), first_deaths, axis=1, dtype=np.int32)
        share = at_risk(yes) / total
        excess = yes.take(dead, axis=1).sum(axis=1) - (share * died).sum(axis=1)
        variance = (share * (1 - share) * (died * ((total - died) / np.maximum(total - 1, 1)))).sum(axis=1)
        return np.divide(excess**2, variance, out=np.zeros(len(block)), where=variance > 1e-12)

    step = max(1, _CELLS_AT_ONCE // len(event))
    return np.concatenate([test(groups[i : i + step].take(sets.order, axis=1)) for i in range(0, len(groups), step)])
