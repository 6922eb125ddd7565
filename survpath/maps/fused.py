"""The fused map: one points card for all slices, and at each slice bands of points as its nodes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from survpath.cohort import Cohort
from survpath.maps.bands import Alive, Bands, choose_bands, choose_tiers
from survpath.maps.card import LineReader, candidate_lines, make_lines
from survpath.maps.map import OFF_MAP, Card, CardLine
from survpath.maps.shrinkage import shrunk_curves
from survpath.maps.walk import grouped, walk_slices
from survpath.model.horizons import month_grid
from survpath.model.vocabulary import Vocabulary
from survpath.stats.association import any_association, centred_ranks
from survpath.stats.curves import Curve, product_limit, step_hazards
from survpath.stats.outcome import Outcome, reach

_VISITS_AT_ONCE = 100_000
_FINE_STEPS = 10  # shrunk curves are worked out this much finer than they are kept
_MOST_AVERAGED = 200  # of a node's visits, for what the models expect of it
_FEWEST_NODES_WORTH_BANDS = 3
_FEWEST_WORTH_TIERS = 50  # competing events; fewer do not repay a second card


class Teacher(NamedTuple):
    """One cause's score for the card to imitate, on the visits that it was trained on."""

    cohort: Cohort  # with that cause as its event
    rows: np.ndarray
    scores: np.ndarray  # higher is worse
    survival: Callable[[np.ndarray, np.ndarray], np.ndarray]  # (scores, months) -> (scores, months), by it alone


class Column(NamedTuple):
    """A slice's nodes. With too few patients it has no curves, and repeats the slice before."""

    bands: Bands
    curves: list[Curve] | None


def fuse(cohort: Cohort, teachers: list[Teacher], vocabulary: Vocabulary) -> tuple[Card, list[Column]]:
    """`teachers` has the event's and, if there is one, the competing event's. `cohort` may have an open last slice."""
    card = Card(*(_lines(vocabulary, teacher) for teacher in teachers))
    totals, count = totals_of(card, cohort), cohort.study.slices.count
    models = [_ByPoints(teacher, totals_of(card, teacher.cohort)[k], count) for k, teacher in enumerate(teachers)]
    on_path = walk_slices(cohort, lambda _slice, previous, _rows: previous) != OFF_MAP
    smallest, grid = cohort.study.map.min_node, month_grid(cohort)
    fine = np.interp(np.arange(_FINE_STEPS * (len(grid) - 1) + 1) / _FINE_STEPS, np.arange(len(grid)), grid)
    columns: list[Column] = []
    tiers = 1
    for slice_ in range(1, count + 1):
        rows = cohort.visits_in(slice_)
        rows = rows[(totals[0, rows] >= 0) & on_path[slice_ - 1, cohort.patient[rows]]]
        is_first = np.diff(cohort.patient[rows], prepend=-1) != 0
        if is_first.sum() < smallest * (_FEWEST_NODES_WORTH_BANDS if columns else 1):
            columns.append(Column(columns[-1].bands if columns else Bands([], [[]]), None))
            continue
        typical = np.minimum(np.median(cohort.months_left[rows]), grid[-1] / 2)[None]
        alive: list[Alive] = [partial(model.survival, slice_, typical) for model in models]
        if card.competing and not columns and cohort.fates["competing"] >= _FEWEST_WORTH_TIERS:
            tiers = choose_tiers(totals[:, rows], is_first, smallest, alive)
        bands = choose_bands(totals[:, rows], is_first, smallest, alive, tiers)
        members = [rows[group] for group in grouped(bands.place(totals[:, rows]), len(bands.starts))]
        priors = np.stack([_prior(models, slice_, fine, totals[:, own]) for own in members], axis=1)
        columns.append(Column(bands, _curves(cohort, bands, members, priors, fine)))
    return card if tiers > 1 else Card(card.lines), columns


def totals_of(card: Card, cohort: Cohort) -> np.ndarray:
    """(2, visits): the points for the event, and for a competing one; -1 if none of the findings is known."""
    totals = np.empty((2, cohort.visits.height), dtype=np.int32)
    for block in cohort.blocks(_VISITS_AT_ONCE):
        reader = LineReader(replace(cohort, visits=cohort.visits[block]))
        (own, own_known), (competing, competing_known) = reader.points(card.lines), reader.points(card.competing)
        known = own_known if card.lines else competing_known
        totals[:, block] = np.where(known, [own.sum(axis=0), competing.sum(axis=0)], -1)
    return totals


def _lines(vocabulary: Vocabulary, teacher: Teacher) -> list[CardLine]:
    """None, unless the findings taken together are related to the cause."""
    cohort = teacher.cohort
    in_slices = cohort.slice[teacher.rows] <= cohort.study.slices.count
    rows, scores = teacher.rows[in_slices], teacher.scores[in_slices]
    candidates = list(candidate_lines(cohort, rows))
    today = [centred_ranks(candidate.values) for candidate in candidates if candidate.lookback == "now"]
    outcome = _until_next(cohort.outcome(rows), cohort.patient[rows])
    p = any_association(outcome, np.array(today), cohort.slice[rows], cohort.patient[rows]) if today else 1
    return make_lines(cohort, rows, scores, candidates, vocabulary) if p < cohort.study.map.alpha else []


def _until_next(outcome: Outcome, patient: np.ndarray) -> Outcome:
    """Each event is then counted once, against the newest findings, which is the more powerful test."""
    is_last = np.diff(patient, append=-1) != 0
    time = np.where(is_last, outcome.time, outcome.time - np.roll(outcome.time, -1))
    return Outcome(time.round(9), outcome.event & is_last)


class _ByPoints:
    """A teacher's score as a straight line in the points, with its own level in each slice."""

    def __init__(self, teacher: Teacher, totals: np.ndarray, slices: int) -> None:
        self.teacher = teacher
        known = totals[teacher.rows] >= 0
        rows = teacher.rows[known]
        in_slice = np.minimum(teacher.cohort.slice[rows], slices)[:, None] == np.arange(1, slices + 1)
        self.slope, *self.levels = np.linalg.lstsq(np.column_stack([totals[rows], in_slice]), teacher.scores[known])[0]

    def survival(self, slice_: int, months: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return self.teacher.survival(self.levels[slice_ - 1] + self.slope * totals, months)


def _prior(models: list[_ByPoints], slice_: int, months: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """(2, months): what the models expect of a node, by each cause alone. Its sickest patients leave it first."""
    pairs, visits = np.unique(totals[:, :: 1 + totals.shape[1] // _MOST_AVERAGED], axis=1, return_counts=True)
    alone = np.ones((2, len(visits), len(months)))
    for cause, model in enumerate(models):
        alone[cause, :, 1:] = np.maximum(model.survival(slice_, months[1:], pairs[cause]), 1e-100)
    remaining = visits[:, None] * alone.prod(axis=0)[:, :-1]
    return product_limit((remaining * step_hazards(alone)).sum(axis=1) / remaining.sum(axis=0))


def _curves(
    cohort: Cohort, bands: Bands, members: list[np.ndarray], priors: np.ndarray, months: np.ndarray
) -> list[Curve]:
    """Nodes are put in order within each tier."""
    known = (months <= reach(max(cohort.months_left[rows].max() for rows in members))) & ~np.isnan(priors[0, 0])
    known[:2] = True
    tiers = np.split(np.arange(len(members)), np.cumsum([len(lowest) + 1 for lowest in bands.lowest])[:-1])
    return [
        curve
        for nodes in tiers
        for curve in shrunk_curves(
            [cohort.outcome(members[node]) for node in nodes], priors[:, nodes][..., known], months[known]
        )
    ]
