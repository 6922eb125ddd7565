"""The log-rank test, for many two-group splits at once."""

from typing import NamedTuple

import numpy as np

from survpath.stats.outcome import Outcome
from survpath.stats.risk_sets import risk_sets, sum_from_each

_CELLS_AT_ONCE = 2_000_000


class LogRank(NamedTuple):
    """For each split. Both statistics have one degree of freedom."""

    observed: np.ndarray  # (2, splits): deaths on the side marked 1, and on the other
    expected: np.ndarray
    variance: np.ndarray  # corrected for ties

    @property
    def chi_square(self) -> np.ndarray:
        return self._over_variance((self.observed[0] - self.expected[0]) ** 2)

    @property
    def deviance(self) -> np.ndarray:
        """The Poisson deviance, on the chi-square's scale.

        The two agree for large groups. A small group expects few deaths, and the chi-square then takes an early
        death or two for strong evidence.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = np.where(self.observed > 0, self.observed * np.log(self.observed / self.expected), 0)
            return self._over_variance(2 * terms.sum(axis=0) * self.expected.prod(axis=0) / self.observed.sum(axis=0))

    def _over_variance(self, values: np.ndarray) -> np.ndarray:
        return np.divide(values, self.variance, out=np.zeros(len(values)), where=self.variance > 1e-12)


def logrank(outcome: Outcome, groups: np.ndarray) -> LogRank:
    """`groups` is (splits, rows), or one split: 1, 0, or -1 for a row that this split leaves out."""
    groups = np.atleast_2d(groups)
    sets = risk_sets(outcome.time)
    event = outcome.event[sets.order]
    deaths = np.add.reduceat(event, sets.starts, dtype=np.int32) if event.any() else np.zeros(0)
    if not deaths.any():
        return LogRank(np.zeros((2, len(groups))), np.zeros((2, len(groups))), np.zeros(len(groups)))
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
        observed, expected = yes.take(dead, axis=1).sum(axis=1), (share * died).sum(axis=1)
        variance = (share * (1 - share) * (died * ((total - died) / np.maximum(total - 1, 1)))).sum(axis=1)
        all_deaths = died.sum(axis=-1)
        return np.array([observed, all_deaths - observed, expected, all_deaths - expected, variance])

    step = max(1, _CELLS_AT_ONCE // len(event))
    sums = np.hstack([test(groups[i : i + step].take(sets.order, axis=1)) for i in range(0, len(groups), step)])
    return LogRank(sums[:2], sums[2:4], sums[4])
