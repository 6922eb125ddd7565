"""Where a node's patients were at the end of each of the next slices."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from survpath.cohort import Cohort
from survpath.cohort.follow_up import months_after
from survpath.cohort.slicing import landmark_day
from survpath.maps.bands import band_step, bands_of
from survpath.maps.fused import totals_of
from survpath.maps.map import OFF_MAP, Onward, Routes, SurvivalMap
from survpath.stats.curves import uncensored_share

FATES = BETTER, SAME, WORSE, EVENT, COMPETING, UNSEEN = range(6)  # in the order of `Onward`
SLICES_AHEAD = 4
_ALIKE = 1.25  # two nodes' hazards of the event by the first horizon, as a ratio


def with_onward(survival_map: SurvivalMap, cohort: Cohort, routes: Routes) -> SurvivalMap:
    """A node gets shares for a slice if enough of its patients' fates by then are known."""
    found: list[list[Onward]] = [[] for _ in survival_map.nodes]
    size, patients = len(survival_map.nodes), len(cohort)
    for slice_, rows, fate, weight in fates(survival_map, cohort, routes):
        node = routes.by_visit[rows].astype(int)
        sums = np.bincount(node * len(FATES) + fate, weight, size * len(FATES)).reshape(size, -1)
        pairs = np.sort((node * patients + cohort.patient[rows])[weight > 0])
        known = np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] // patients, minlength=size)
        for index in np.flatnonzero(known >= cohort.study.map.min_node):
            shares = (sums[index] / sums[index].sum()).round(3).tolist()
            found[index].append(Onward(slice_, int(known[index]), *shares))
    nodes = [replace(node, onward=own) for node, own in zip(survival_map.nodes, found, strict=True)]
    return replace(survival_map, nodes=nodes)


def fates(
    survival_map: SurvivalMap, cohort: Cohort, routes: Routes
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """A later slice, the visits of an earlier one, each one's fate, and its weight for censoring."""
    study, count = survival_map.schema.study, survival_map.schema.study.slices.count
    slice_of = np.array([*(node.slice for node in survival_map.nodes), OFF_MAP])
    placed = np.where(slice_of[routes.by_visit] == cohort.slice, routes.by_visit, OFF_MAP)
    # A row that records the outcome comes with it, and so places nobody.
    placed[(cohort.months_left == 0) & (cohort.event | cohort.competing) & (cohort.day > 0)] = OFF_MAP
    towards = _directions(survival_map)
    as_today = survival_map.card and band_step(bands_of(survival_map), totals_of(survival_map.card, cohort))
    for start in range(1, count if study.has_visit_times else 1):
        rows = cohort.visits_in(start)
        if not len(rows := rows[placed[rows] != OFF_MAP]):
            continue
        outcome, ends = cohort.outcome(rows), range(start + 1, min(start + SLICES_AHEAD, count) + 1)
        left = np.array([months_after(cohort, rows, landmark_day(study, end)) for end in ends])
        followed = uncensored_share(outcome, outcome.time - np.maximum(left, 0))
        for end, own_left, share in zip(ends, left, followed, strict=True):
            newest = cohort.slice_rows[end - 1, cohort.patient[rows]]
            there = np.where(newest >= 0, placed[newest], OFF_MAP)
            ended = outcome.ended & (own_left <= 0)
            cases = [ended & outcome.event, ended, there == OFF_MAP]
            here = as_today(end, rows, rows) if as_today else placed[rows]
            fate = np.select(cases, [EVENT, COMPETING, UNSEEN], towards[here, there])
            yield end, rows, fate, (ended | (own_left >= 0)) / np.maximum(share, 1e-9)


def _directions(survival_map: SurvivalMap) -> np.ndarray:
    """(from, to). A fused map's are asked within a slice, from the node that the earlier points would give there.

    A cascade has no such node, so "the same" is one with a like outlook, or else the nearest.
    """
    horizon, slices = survival_map.schema.horizons[0], np.array([node.slice for node in survival_map.nodes])
    hazards = []
    for prognosis in (node.prognosis for node in survival_map.nodes):
        risk = 1 - prognosis.survival if prognosis.incidence is None else prognosis.incidence
        hazards.append(-np.log1p(-np.interp(horizon, prognosis.months, risk).clip(1e-3, 1 - 1e-3)))
    rise = np.log(np.divide.outer(hazards, hazards)).T
    if card := survival_map.card:
        order = np.arange(len(slices))
        rise = rise if card.competing else order - order[:, None]
        return np.where(order == order[:, None], SAME, np.where(rise < 0, BETTER, WORSE))
    same = np.abs(rise) <= np.log(_ALIKE)
    for own in (slices == slice_ for slice_ in np.unique(slices)):
        same[:, own] |= np.abs(rise[:, own]) <= np.abs(rise[:, own]).min(axis=1, keepdims=True)
    return np.where(same, SAME, np.where(rise < 0, BETTER, WORSE))
