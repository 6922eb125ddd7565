"""Growing a map: a grower finds the nodes and their curves, then each gets its prognosis, name and flags."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from survpath.cohort.cohort import Cohort
from survpath.errors import NotEstimableError, StudyError
from survpath.maps.cascade import grow_branches
from survpath.maps.fused import Teacher, band_names, band_step, choose_bands, make_card, totals_of
from survpath.maps.key_nodes import find_key_nodes
from survpath.maps.map import OFF_MAP, ROOT, Card, Edge, Node, SurvivalMap
from survpath.maps.shrinkage import shrunk_curves
from survpath.maps.summaries import Estimate, month_grid, observed, shared_horizon, summarise
from survpath.maps.walk import grouped, walk_slices
from survpath.parallel import one_thread

_FINE_STEPS = 10  # shrunk curves are worked out this much finer than they are kept
_FEWEST_NODES_WORTH_BANDS = 3


class Draft(NamedTuple):
    fields: dict[str, Any]  # of the Node
    estimate: Estimate | int  # or the node up the path that lends its own


def grow(cohort: Cohort, teacher: Teacher | None = None) -> SurvivalMap:
    """The cascade or, given a score for its card to imitate, the fused map."""
    require_basics(cohort)
    with one_thread():
        return _cascade(cohort) if teacher is None else _fused(cohort, teacher)


def require_basics(cohort: Cohort) -> None:
    if not cohort.study.features:
        raise StudyError('The study lists no features. Add a [features] table, with lines such as age = "auto".')
    starting, needed = len(cohort.rows_with_time_left(1)), cohort.study.map.min_node
    if starting < needed:
        raise NotEstimableError(
            f"Only {starting} patients have a visit in slice 1 and follow-up after it; a map needs {needed}. "
            "Run `survpath check` to see who was left out."
        )


def node_members(cohort: Cohort, by_slice: np.ndarray, slices: list[int]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each node's visits (the newest of those seen in its slice, with time left), and each slice's ordered times."""
    members, times = [cohort.rows_with_time_left(1)], []
    for slice_, nodes in enumerate(by_slice, start=1):
        rows = cohort.rows_with_time_left(slice_)
        rows = rows[nodes[cohort.patient[rows]] != OFF_MAP]
        rows = rows[cohort.months_left[rows].argsort()]
        groups = grouped(nodes[cohort.patient[rows]], len(slices))
        members += [rows[group] for group, own in zip(groups, slices, strict=True) if own == slice_]
        times.append(cohort.months_left[rows])
    return members, times


def _cascade(cohort: Cohort) -> SurvivalMap:
    branches, by_slice = grow_branches(cohort)
    members, times = node_members(cohort, by_slice, [branch.slice for branch in branches])
    drafts = [
        Draft(vars(branch), observed(cohort, rows) if len(rows) >= cohort.study.map.min_node else branch.parent or ROOT)
        for branch, rows in zip(branches, members, strict=True)
    ]
    edges = [Edge(b.parent, i, len(members[i])) for i, b in enumerate(branches) if b.parent is not None]
    return _finish(cohort, drafts, edges, None, by_slice, members, times)


def _fused(cohort: Cohort, teacher: Teacher) -> SurvivalMap:
    card, smallest = make_card(teacher), cohort.study.map.min_node
    totals, taught = totals_of(card.lines, cohort), totals_of(card.lines, teacher.cohort)[teacher.rows]
    scores, taught_slice = (
        teacher.scores[taught >= 0],
        teacher.cohort.slice[teacher.rows][taught >= 0],
    )
    taught = taught[taught >= 0]
    # The teacher's score as a straight line in the points, with its own level in each slice.
    slices = np.arange(1, cohort.study.slices.count + 1)
    slope, *levels = np.linalg.lstsq(np.column_stack([taught, taught_slice[:, None] == slices]), scores)[0]
    on_path = walk_slices(cohort, lambda _slice, previous, _rows: previous) != OFF_MAP
    grid = month_grid(cohort)
    fine = np.linspace(0, grid[-1], _FINE_STEPS * (len(grid) - 1) + 1).round(10)

    drafts = [Draft({"slice": 0, "condition": "all patients"}, observed(cohort, cohort.rows_with_time_left(1)))]
    bands: list[list[int]] = []
    for slice_ in slices.tolist():
        rows = np.flatnonzero((cohort.slice == slice_) & (cohort.months_left > 0) & (totals >= 0))
        rows = rows[on_path[slice_ - 1, cohort.patient[rows]]]
        newest = np.sort(cohort.months_left[rows[cohort.newest[rows]]])
        estimates: list[Estimate | int]
        if len(newest) < smallest * (_FEWEST_NODES_WORTH_BANDS if bands else 1):  # too few: repeat the slice before
            bands.append(bands[-1] if bands else [])
            estimates = [*range(len(drafts) - len(bands[-1]) - 1, len(drafts))]
        else:
            survival = partial(_by_points, teacher, levels[slice_ - 1], slope)
            typical = np.minimum(np.median(newest), grid[-1] / 2)[None]
            bands.append(choose_bands(totals[rows], cohort.newest[rows], smallest, partial(survival, typical)))
            band = np.searchsorted(bands[-1], totals[rows], side="right")
            visits = [rows[group] for group in grouped(band, len(bands[-1]) + 1)]
            prior = survival(fine, np.array([totals[own].mean() for own in visits]))
            known = (fine <= newest[-1]) & ~np.isnan(prior[0])
            known[:2] = True
            estimates = [*shrunk_curves(cohort, visits, prior[:, known], fine[known])]
        drafts += [
            Draft({"slice": slice_, "condition": condition, "lowest_points": lowest}, estimate)
            for condition, lowest, estimate in zip(band_names(bands[-1]), [None, *bands[-1]], estimates, strict=True)
        ]
    by_slice = walk_slices(cohort, band_step(bands, totals))
    members, times = node_members(cohort, by_slice, [draft.fields["slice"] for draft in drafts])
    return _finish(cohort, drafts, _transitions(cohort, drafts, by_slice, members), card, by_slice, members, times)


def _by_points(teacher: Teacher, level: float, slope: float, months: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return teacher.survival(level + slope * totals, months)


def _transitions(cohort: Cohort, drafts: list[Draft], by_slice: np.ndarray, members: list[np.ndarray]) -> list[Edge]:
    edges = []
    for target, (draft, rows) in enumerate(zip(drafts, members, strict=True)):
        if (slice_ := draft.fields["slice"]) == 1:
            edges.append(Edge(ROOT, target, len(rows)))
        elif slice_ > 1:
            sources = np.bincount(by_slice[slice_ - 2, cohort.patient[rows]]).tolist()
            edges += [Edge(source, target, count) for source, count in enumerate(sources) if count and source != ROOT]
    return edges


def _finish(
    cohort: Cohort,
    drafts: list[Draft],
    edges: list[Edge],
    card: Card | None,
    by_slice: np.ndarray,
    members: list[np.ndarray],
    times: list[np.ndarray],
) -> SurvivalMap:
    source: list[int] = []  # the node whose curve each node gives
    for index, draft in enumerate(drafts):
        source.append(source[draft.estimate] if isinstance(draft.estimate, int) else index)
    estimates = {i: draft.estimate for i, draft in enumerate(drafts) if not isinstance(draft.estimate, int)}
    starts = np.searchsorted([draft.fields["slice"] for draft in drafts], np.arange(1, len(by_slice) + 2))
    in_slice = [range(start, end) for start, end in pairwise(starts.tolist())]
    horizons = [
        shared_horizon([estimates[source[i]].curve for i in nodes], t) for nodes, t in zip(in_slice, times, strict=True)
    ]
    grid = month_grid(cohort)
    prognoses = {i: summarise(estimate, grid, horizons, cohort, members[i]) for i, estimate in estimates.items()}
    names = {ROOT: "root"}
    for position, nodes in enumerate(in_slice):
        ranked = sorted(nodes, key=lambda i: (source[i] != i, -prognoses[source[i]].restricted_means[position]))
        names |= {index: _node_name(position + 1, rank) for rank, index in enumerate(ranked)}
    finished = [
        Node(
            name=names[index],
            patients=len(rows),
            deaths=int(np.count_nonzero(cohort.event[rows])),
            prognosis=prognoses[source[index]],
            borrowed_from=None if source[index] == index else source[index],
            **draft.fields,
        )
        for index, (draft, rows) in enumerate(zip(drafts, members, strict=True))
    ]
    grown = SurvivalMap("fused" if card else "cascade", finished, edges, horizons, card)
    return msgspec.structs.replace(grown, key_nodes=find_key_nodes(grown, cohort, by_slice, members))


def _node_name(slice_: int, rank: int) -> str:
    """S3A is the best node of slice 3; after Z come AA, AB and so on."""
    letters = ""
    while rank >= 0:
        letters, rank = chr(ord("A") + rank % 26) + letters, rank // 26 - 1
    return f"S{slice_}{letters}"
