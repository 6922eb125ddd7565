"""The sums over risk sets that a Cox likelihood is made of, in the form that is quickest for the data's size."""

from typing import Any

import numpy as np

from survpath.stats.outcome import Outcome
from survpath.stats.risk_sets import risk_sets, sum_from_each


class RiskSums:
    """Sums over each death's risk set of a value given per pattern (or per row), for several models at once.

    Efron's method lets the k-th of d tied deaths see a risk set that has lost k/d of each of them. As in R, tied
    deaths each count for their mean weight.
    """

    def __init__(self, outcome: Outcome, efron: bool, pattern: np.ndarray | None) -> None:
        sets = risk_sets(outcome.time)
        event = np.asarray(outcome.event, dtype=bool)
        deaths = sets.total(event).astype(int)
        self.death_times = sets.times[deaths > 0]
        starts = sets.starts[deaths > 0]
        self._deaths = deaths = deaths[deaths > 0]
        self._first_deaths = deaths.cumsum() - deaths
        self.deaths = int(deaths.sum())
        self._lost = (np.arange(self.deaths) - self._first_deaths.repeat(deaths)) / deaths.repeat(deaths) * efron

        times = len(deaths)
        patterns = len(event) if pattern is None else int(pattern.max()) + 1
        rows = sets.order[starts[0] :] if times else sets.order[:0]  # those censored before any death add nothing
        last_time = np.arange(times).repeat(np.append(starts[1:], len(event))[:times] - starts)
        owner = rows if pattern is None else pattern[rows]
        dead = event[rows]
        weight = np.ones(len(rows)) if outcome.weight is None else outcome.weight[rows]
        self.deaths_by_pattern = np.bincount(owner[dead], weight[dead], patterns)
        self.death_weights = (np.bincount(last_time[dead], weight[dead], times) / deaths).repeat(deaths)
        # Two blocks of columns: who is last at risk at each death time, and who dies at it.
        cells = np.concatenate([owner, owner[dead]]), np.concatenate([last_time, times + last_time[dead]])
        weight = np.concatenate([weight, weight[dead]])
        self._counts: Any
        self._by_death: np.ndarray | None = None
        self._dense = times * patterns <= 120_000 + 4 * len(rows)
        if not self._dense:
            from scipy.sparse import csc_array

            self._counts = csc_array((weight, cells), shape=(patterns, 2 * times))
            return
        counts = np.bincount(cells[0] * (2 * times) + cells[1], weight, 2 * times * patterns)
        self._counts = counts.reshape(patterns, 2 * times).astype(float)
        self._counts[:, :times] = sum_from_each(self._counts[:, :times])
        if self.deaths <= 3 * times:  # few ties: a column for each death saves most of the steps below
            self._by_death = self._spread(self._counts[:, :times], self._counts[:, times:])

    def per_death(self, values: np.ndarray) -> np.ndarray:
        """From (models, patterns) to (models, deaths)."""
        return self._spread(*self._per_time(values)) if self._by_death is None else values @ self._by_death

    def per_pattern(self, weights: np.ndarray) -> np.ndarray:
        """The transpose: from (models, deaths), the total over the risk sets that each pattern is in."""
        if self._by_death is not None:
            return weights @ self._by_death.T
        alive, dying = self.by_time(weights), -self.by_time(weights * self._lost)
        return (self._counts @ np.hstack([alive if self._dense else alive.cumsum(axis=1), dying]).T).T

    def at_own_deaths(self, values: np.ndarray) -> np.ndarray:
        """From (models, deaths), the total over each pattern's own deaths. Tied deaths share their mean."""
        return (self._counts[:, len(self._deaths) :] @ (self.by_time(values) / self._deaths).T).T

    def products(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """From (models, columns, patterns), the sum over deaths of the outer product of weighted risk-set sums."""
        if self._by_death is not None:
            sums = (values @ self._by_death) * weights[:, None]
            return sums @ sums.mT
        alive, dying = self._per_time(values)
        square = weights * weights
        once = square * self._lost
        c0, c1, c2 = (self.by_time(part)[:, None] for part in (square, once, once * self._lost))
        # The sum over tied deaths of square * (alive - lost * dying)^2, with the square completed.
        alive = np.subtract(alive, dying * (c1 / c0), order="C")
        alive *= np.sqrt(c0)
        dying = np.multiply(dying, np.sqrt(np.maximum(c2 - c1 * (c1 / c0), 0)), order="C")
        return alive @ alive.mT + dying @ dying.mT

    def by_time(self, by_death: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_death, self._first_deaths, axis=1) if len(self._deaths) else by_death

    def _per_time(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sums over those at risk, and over those dying, at each death time."""
        times = len(self._deaths)
        sums = (values.reshape(-1, values.shape[-1]) @ self._counts).reshape(*values.shape[:-1], 2 * times)
        return sums[..., :times] if self._dense else sum_from_each(sums[..., :times]), sums[..., times:]

    def _spread(self, alive: np.ndarray, dying: np.ndarray) -> np.ndarray:
        sums = dying.repeat(self._deaths, axis=1)
        sums *= self._lost
        return np.subtract(alive.repeat(self._deaths, axis=1), sums, out=sums)
