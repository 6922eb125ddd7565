"""The fused map: one points card for all slices, and at each slice up to eight bands of points as its nodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from survpath.cohort.cohort import Cohort
from survpath.maps.card import CardMaker, LineReader
from survpath.maps.map import ROOT, Card, CardLine, SurvivalMap
from survpath.maps.walk import Step
from survpath.stats.cox import CoxLikelihood

MOST_NODES = 8
_EVIDENCE_NEEDED = 1.96  # z, above which the findings are taken to tell anything about held-out patients
INSTRUCTIONS = (
    "At each visit, add the points of every line, using the newest recorded values. "
    "The total and the slice give the node. An unknown finding scores as the average patient does."
)


class Teacher(NamedTuple):
    """A cross-fitted score for the card to imitate, on the patients that it was trained on."""

    cohort: Cohort
    rows: np.ndarray
    folds: np.ndarray  # of each row; member k never saw fold k
    member_scores: np.ndarray  # (rows, members); higher is worse
    survival: Callable[[np.ndarray, np.ndarray], np.ndarray]  # (scores, months) -> (scores, months)


def make_card(teacher: Teacher) -> Card:
    """An empty card, and so one node a slice, unless the findings predict for patients that a card has not seen."""
    maker = CardMaker(teacher.cohort, teacher.rows, teacher.member_scores.mean(axis=1))
    scores = maker.within_slices(teacher.member_scores)
    held_out = np.zeros(len(scores))
    for member, score in enumerate(scores.T):
        steps, sizes = maker.steps(score, teacher.folds != member)
        held_out[teacher.folds == member] = maker.x[:, steps][teacher.folds == member] @ sizes
    if _evidence(teacher, held_out) < _EVIDENCE_NEEDED:
        return Card([], "No finding predicted survival in held-out patients, so each slice is one node.")
    return Card(maker.lines(scores.mean(axis=1)), INSTRUCTIONS)


def _evidence(teacher: Teacher, score: np.ndarray) -> float:
    """The robust score test, as z, within slices and folds and with each patient counted once."""
    cohort, terms = teacher.cohort, np.zeros(len(score))
    strata = cohort.slice[teacher.rows] * teacher.member_scores.shape[1] + teacher.folds
    for stratum in np.unique(strata):
        rows = teacher.rows[members := strata == stratum]
        likelihood = CoxLikelihood(cohort.months_left[rows], cohort.event[rows])
        terms[members] = likelihood.of_log_hazards(np.zeros(len(rows)))[1] * (score[members] - score[members].mean())
    by_patient = np.bincount(cohort.patient[teacher.rows], terms)
    return float(by_patient.sum() / max(np.linalg.norm(by_patient - by_patient.mean()), 1e-9))


def choose_bands(totals: np.ndarray, counts_as_patient: np.ndarray, smallest: int) -> list[int]:
    """The lowest total of each band but the first: the bands that lose least, by least squares, and are big enough."""
    values, position = np.unique(totals, return_inverse=True)
    running = [np.append(0, np.bincount(position, weights).cumsum()) for weights in (None, totals, counts_as_patient)]
    visits, sums, patients = (figure - figure[:, None] for figure in running)  # [i, j]: of values i to j - 1
    kept = np.where(patients >= smallest, sums**2 / np.maximum(visits, 1), -np.inf)
    best, starts = kept[0], []
    while len(starts) < MOST_NODES - 1 and np.isfinite((options := best[:, None] + kept)[:, -1].max()):
        best = options.max(axis=0)
        starts.append(options.argmax(axis=0))
    edges = [len(values)]
    for start in reversed(starts):
        edges.append(start[edges[-1]])
    return values[edges[:0:-1]].tolist()


def band_names(lowest: list[int]) -> list[str]:
    if not lowest:
        return ["all patients"]
    ranges = [f"{a}" if b == a + 1 else f"{a} to {b - 1}" for a, b in zip([0, *lowest], lowest, strict=False)]
    return [*(f"{text} point{'s' * (text != '1')}" for text in ranges), f"{lowest[-1]} or more points"]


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
