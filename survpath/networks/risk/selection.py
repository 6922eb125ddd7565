"""Which effects enter the survival tables.

An effect enters when the data favour it, judged by its Bayes factor under a normal prior, which the quadratic
approximation of the partial likelihood gives without refitting.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from survpath.errors import StudyError
from survpath.networks.risk.hazard import Beliefs, Effect, Periods, columns_of_each

MAX_ROWS = 2**15  # combinations of a survival node's parents
_WIDEST_PAIR = 12


def choose(
    effects: Sequence[Effect], b: np.ndarray, information: np.ndarray, penalty: float, entry: float, max_rows: int
) -> list[int]:
    """Which effects to keep: the forced, then each with a log Bayes factor above `entry` for which there is room."""
    columns, ridged = columns_of_each(effects), information + penalty * np.eye(len(b))
    chosen: list[int] = []
    barred: set[int] = set()
    while True:
        left, curvature = b.copy(), ridged.copy()

        def absorb(index: int, left: np.ndarray = left, curvature: np.ndarray = curvature) -> None:
            block = columns[index]
            weights = np.linalg.solve(curvature[np.ix_(block, block)], curvature[block]).T
            left -= weights @ left[block]
            curvature -= weights @ curvature[block]

        chosen = chosen or [index for index, effect in enumerate(effects) if effect.forced]
        for index in chosen:
            absorb(index)
        waiting = [index for index in range(len(effects)) if index not in chosen and index not in barred]
        while waiting:
            gains = [_gain(left[columns[i]], curvature[columns[i]][:, columns[i]], penalty) for i in waiting]
            if max(gains) <= entry:
                break
            index = waiting.pop(int(np.argmax(gains)))
            if table_rows([effects[i] for i in (*chosen, index)]) <= max_rows:
                chosen.append(index)
                absorb(index)

        # An early choice may only have stood in for later ones.
        kept = _joined(columns, chosen)
        covariance = np.linalg.inv(ridged[np.ix_(kept, kept)])
        beta, losses = covariance @ b[kept], {}
        for index, block in zip(chosen, columns_of_each([effects[i] for i in chosen]), strict=True):
            if not effects[index].forced:
                precision = np.linalg.inv(covariance[np.ix_(block, block)])
                losses[index] = _gain(precision @ beta[block], precision, penalty)
        if not losses or min(losses.values()) > entry:
            return sorted(chosen)
        weakest = min(losses, key=losses.__getitem__)
        chosen.remove(weakest)
        barred.add(weakest)


def held_out_fit(
    train: Periods, test: Periods, effects: Sequence[Effect], beliefs: Beliefs, settings: Sequence[tuple[float, float]]
) -> list[float]:
    """The held-out log likelihood of the effects that each (penalty, entry) chooses."""
    x, held_out, columns = train.design(effects, beliefs), test.design(effects, beliefs), columns_of_each(effects)
    b, information = train.quadratic(x, train.solve(x, float(np.median([penalty for penalty, _ in settings]))))
    scores = []
    for penalty, entry in settings:
        kept = _joined(columns, choose(effects, b, information, penalty, entry, room(len(train.rows))))
        beta = np.linalg.solve(information[np.ix_(kept, kept)] + penalty * np.eye(len(kept)), b[kept])
        scores.append(test.log_likelihood(held_out[:, kept] @ beta))
    return scores


def select(periods: Periods, effects: Sequence[Effect], beliefs: Beliefs, penalty: float, entry: float) -> list[Effect]:
    """The main effects, and then any interaction or change over time for which the evidence is strong."""
    count, x = len(periods.rows), periods.design(effects, beliefs)
    if table_rows([effect for effect in effects if effect.forced]) > room(count):
        raise StudyError(
            f"The parents required for survival have more than {room(count):,} combinations of states. Require fewer, "
            "or give them fewer states."
        )
    picked = choose(effects, *periods.quadratic(x, periods.solve(x, penalty)), penalty, entry, room(count))
    kept = [effects[index] for index in picked]
    for candidates in (_interactions, _changes_over_time):
        kept = [replace(effect, forced=True) for effect in kept]
        if extras := list(candidates(kept)):
            offered = kept + extras
            x, width = periods.design(offered, beliefs), sum(effect.basis.shape[-1] for effect in kept)
            beta = np.concatenate([periods.solve(x[:, :width], penalty), np.zeros(x.shape[1] - width)])
            strict = 1 + math.log(len(extras))  # pays for the number of candidates
            kept = [offered[i] for i in choose(offered, *periods.quadratic(x, beta), penalty, strict, room(count))]
    return kept


def _interactions(effects: Sequence[Effect]) -> Iterator[Effect]:
    for one, other in combinations(effects, 2):
        shared = tuple(period for period in one.periods if period in other.periods)
        if shared and one.lead * other.lead <= _WIDEST_PAIR:
            basis = np.einsum("ai,bj->abij", one.basis[:, : one.lead], other.basis[:, : other.lead])
            basis = basis.reshape(*basis.shape[:2], -1)
            yield Effect(one.parents + other.parents, 1.5 * basis / np.abs(basis).max(), shared, basis.shape[-1])


def _changes_over_time(effects: Sequence[Effect]) -> Iterator[Effect]:
    for effect in effects:
        for period in effect.periods if len(effect.periods) > 1 else ():
            yield Effect(effect.parents, effect.basis[..., : effect.lead], (period,), effect.lead)


def room(periods: int) -> int:
    """The most rows that each survival table may have."""
    return MAX_ROWS if periods <= 6 else MAX_ROWS * 6 // periods


def table_rows(effects: Sequence[Effect]) -> int:
    sizes: dict[int, dict[str, int]] = {}
    for effect in effects:
        for period in effect.periods:
            sizes.setdefault(period, {}).update(zip(effect.parents, effect.basis.shape, strict=False))
    return max((math.prod(parents.values()) for parents in sizes.values()), default=1)


def _gain(b: np.ndarray, curvature: np.ndarray, penalty: float) -> float:
    if len(b) == 1:
        return float(b[0] ** 2 / curvature[0, 0] - math.log(curvature[0, 0] / penalty)) / 2
    return float(b @ np.linalg.solve(curvature, b) - np.linalg.slogdet(curvature / penalty)[1]) / 2


def _joined(columns: list[np.ndarray], chosen: Sequence[int]) -> np.ndarray:
    return np.concatenate([np.zeros(0, dtype=int), *(columns[index] for index in chosen)])
