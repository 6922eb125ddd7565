"""The fused map: one points card for all slices, and at each slice up to eight bands of points as its nodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from survpath.cohort import Cohort
from survpath.maps.card import LineReader, candidate_lines, make_lines
from survpath.maps.map import ROOT, Card, CardLine, SurvivalMap
from survpath.maps.walk import Step
from survpath.stats.association import any_association, centred_ranks

MOST_NODES = 8  # in a slice; more could not be told apart in a picture


class Teacher(NamedTuple):
    """A score for the card to imitate, on the visits that it was trained on."""

    cohort: Cohort
    rows: np.ndarray
    scores: np.ndarray  # higher is worse
    survival: Callable[[np.ndarray, np.ndarray], np.ndarray]  # (scores, months) -> (scores, months)


def make_card(teacher: Teacher) -> Card:
    """An empty card, and so one node a slice, unless the findings taken together are related to survival."""
    cohort, rows = teacher.cohort, teacher.rows
    candidates = list(candidate_lines(cohort, rows))
    today = [centred_ranks(candidate.values) for candidate in candidates if candidate.lookback == "now"]
    p = any_association(cohort.outcome(rows), np.array(today), cohort.slice[rows], cohort.patient[rows]) if today else 1
    return Card(make_lines(cohort, rows, teacher.scores, candidates) if p < cohort.study.map.alpha else [])


def choose_bands(
    totals: np.ndarray, counts_as_patient: np.ndarray, smallest: int, alive: Callable[[np.ndarray], np.ndarray]
) -> list[int]:
    """The lowest total of each band but the first: the bands, each big enough, that give up least concordance.

    `alive` gives the chance of outliving a typical follow-up for each total.
    """
    values, position, visits = np.unique(totals, return_inverse=True, return_counts=True)
    survival = np.nan_to_num(alive(values).ravel(), nan=0.5).clip(1e-9, 1 - 1e-9)
    hazard = -np.log(survival)
    # Tying two patients matters if one of them dies, and by how far their order could have been foretold.
    cost = np.outer(visits, visits) * (1 - np.outer(survival, survival))
    cost *= np.abs(hazard - hazard[:, None]) / (hazard + hazard[:, None])
    below = np.pad(cost.cumsum(axis=0).cumsum(axis=1), (1, 0))
    within = below.diagonal() + below.diagonal()[:, None] - 2 * below  # [i, j]: of values i to j - 1
    patients = np.append(0, np.bincount(position, counts_as_patient).cumsum())
    lost = np.where(patients - patients[:, None] >= smallest, within, np.inf)
    least = lost[0]
    starts = []
    for _ in range(MOST_NODES - 1):
        options = least[:, None] + lost
        if np.isinf(options[:, -1].min()):
            break
        least = options.min(axis=0)
        starts.append(options.argmin(axis=0))
    edges = [len(values)]
    for start in reversed(starts):
        edges.append(start[edges[-1]])
    return values[edges[:0:-1]].tolist()


def band_ranges(lowest: list[int]) -> list[str]:
    ranges = [f"{a}" if b == a + 1 else f"{a} to {b - 1}" for a, b in zip([0, *lowest], lowest, strict=False)]
    return [*ranges, f"{lowest[-1]} or more" if lowest else "all patients"]


def band_names(lowest: list[int]) -> list[str]:
    return [f"{text} point{'s' * (text != '1')}" if lowest else text for text in band_ranges(lowest)]


def totals_of(lines: list[CardLine], cohort: Cohort) -> np.ndarray:
    """Each visit's total, or -1 if none of the card's findings is known."""
    points, any_known = LineReader(cohort).points(lines)
    return np.where(any_known, points.sum(axis=0), -1)


def band_step(bands: list[list[int]], totals: np.ndarray) -> Step:
    """Nodes are numbered slice by slice, best first, after the root."""
    first_node = np.cumsum([1, *(len(lowest) + 1 for lowest in bands)])

    def step(slice_: int, _previous: np.ndarray, rows: np.ndarray) -> np.ndarray:
        nodes = first_node[slice_ - 1] + np.searchsorted(bands[slice_ - 1], totals[rows], side="right")
        return np.where(totals[rows] < 0, ROOT, nodes)

    return step


def bands_of(survival_map: SurvivalMap) -> list[list[int]]:
    bands: list[list[int]] = [[] for _ in survival_map.horizons]
    for node in survival_map.nodes:
        if node.lowest_points is not None:
            bands[node.slice - 1].append(node.lowest_points)
    return bands
