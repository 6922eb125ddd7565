"""Fisher's exact test for two groups and any number of outcomes (Freeman and Halton)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_MOST_TABLES = 4_000_000
_DRAWS = 100_000
_AS_LIKELY = 1e-7  # tables whose log probabilities differ by less are tied


class TableTest(NamedTuple):
    p_value: float
    exact: bool  # otherwise there were too many tables to list, and random ones with the same margins were drawn


def exact_test(table: ArrayLike) -> TableTest:
    """The chance, given the margins of a (2, outcomes) table of counts, of one that is no more likely than it."""
    counts = np.asarray(table, dtype=np.int64)
    counts = counts[:, counts.any(axis=0)]
    if counts.shape[1] < 2 or not counts.any(axis=1).all():
        return TableTest(1.0, True)
    first, totals = counts[:, np.argsort(counts.sum(axis=0))][0], np.sort(counts.sum(axis=0))
    size, share = int(first.sum()), first.sum() / totals.sum()
    observed = sum(float(_log_ways(total, cell)) for total, cell in zip(totals, first, strict=True))

    # Cells further than this from their expectation have a joint chance under 1e-12.
    reach = 8 * np.sqrt(totals * share * (1 - share)) + 16
    low, high = np.maximum(totals * share - reach, 0), np.minimum(totals * share + reach, totals)
    cells = [np.arange(int(a), math.ceil(b) + 1) for a, b in zip(low[:-1], high[:-1], strict=True)]
    if math.prod(map(len, cells)) > _MOST_TABLES:
        drawn = np.random.default_rng(0).multivariate_hypergeometric(totals, size, _DRAWS)
        ways = sum(_log_ways(total, column) for total, column in zip(totals, drawn.T, strict=True))
        return TableTest((1 + int(np.count_nonzero(ways <= observed + _AS_LIKELY))) / (1 + _DRAWS), False)

    left, ways = np.array([size]), np.zeros(1)
    for total, column in zip(totals[:-1], cells, strict=True):
        left, ways = np.subtract.outer(left, column).ravel(), np.add.outer(ways, _log_ways(total, column)).ravel()
    possible = (left >= 0) & (left <= totals[-1])
    ways = ways[possible] + _log_ways(totals[-1], left[possible])
    every = float(_log_ways(totals.sum(), size))
    chance = np.exp(ways[ways <= observed + _AS_LIKELY] - every).sum()
    return TableTest(float(np.clip(chance, math.exp(observed - every), 1)), True)


def _log_ways(total: int, chosen: ArrayLike) -> np.ndarray:
    """The log of the binomial coefficient."""
    chosen = np.asarray(chosen)
    span = range(chosen.min(), chosen.max() + 1)
    table = [math.lgamma(total + 1) - math.lgamma(k + 1) - math.lgamma(total - k + 1) for k in span]
    return np.array(table)[chosen - span.start]
