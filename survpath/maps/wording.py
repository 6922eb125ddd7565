"""A patient's place on the map, in words: how they got there, and what would move them next."""

from itertools import zip_longest

import numpy as np
import polars as pl

from survpath.cohort import Cohort
from survpath.maps.card import LineReader
from survpath.maps.fused import bands_of
from survpath.maps.map import OFF_MAP, ROOT, Card, Node, Routes, SurvivalMap
from survpath.model.notes import Note, RowNotes, joined


def paths_so_far(survival_map: SurvivalMap, cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
    if survival_map.card:
        return _bands_so_far(survival_map, cohort, routes, rows)
    paths: list[str] = []
    for node in survival_map.nodes:
        before = f"{paths[node.parent]}, then " if node.parent else ""
        paths.append(before + _with_condition(node))
    return _by_node(paths, routes.by_visit[rows])


def next_steps(survival_map: SurvivalMap, cohort: Cohort, routes: Routes, rows: np.ndarray) -> RowNotes:
    steps = RowNotes(len(rows))
    nodes = routes.by_visit[rows]
    if not survival_map.card:
        _add_cases(steps, [_next_split(survival_map, node) for node in survival_map.nodes], nodes)
    elif not survival_map.card.lines:
        steps.add(nodes != OFF_MAP, "map does not split")
    else:
        _add_next_bands(steps, survival_map, survival_map.card, cohort, nodes, rows)
    return steps


def _add_cases(steps: RowNotes, cases: list[list[Note]], case: np.ndarray) -> None:
    for notes in zip_longest(*cases):
        steps.choose(notes, case)


def _by_node(texts: list[str] | list[str | None], nodes: np.ndarray) -> pl.Series:
    """Each node's text; null off the map."""
    return pl.Series([*texts, None], dtype=pl.String).gather(nodes)


def _with_condition(node: Node) -> str:
    return f"{node.name} ({node.condition})"


def _next_split(survival_map: SurvivalMap, node: Node) -> list[Note]:
    nodes = survival_map.nodes
    while len(node.children) == 1:
        node = nodes[node.children[0]]
    if not node.children:
        return [Note("path does not split")]
    up, down = sorted(
        (nodes[i] for i in node.children), key=lambda child: -child.prognosis.restricted_means[node.slice]
    )
    return [
        Note.of(
            code, slice=up.slice, node=child.name, median=child.prognosis.median.in_words(), condition=child.condition
        )
        for code, child in (("up if", up), ("down if", down))
    ]


def _bands_so_far(survival_map: SurvivalMap, cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
    patients, slices, nodes = cohort.patient[rows], cohort.slice[rows], routes.by_visit[rows]
    texts = [_with_condition(node) for node in survival_map.nodes]
    seen_before = (cohort.slice_rows[:, patients] >= 0) & (np.arange(1, len(routes.by_slice) + 1)[:, None] < slices)
    earlier = np.where(seen_before & (nodes != OFF_MAP), routes.by_slice[:, patients], ROOT)
    steps = [_by_node([None, *texts[1:]], step) for step in earlier]
    return joined([*steps, _by_node(texts, nodes)], ", then ")


def _add_next_bands(
    steps: RowNotes, survival_map: SurvivalMap, card: Card, cohort: Cohort, nodes: np.ndarray, rows: np.ndarray
) -> None:
    """Where today's total would lead at the next slice, the totals that would change that, and the points at stake."""
    points = LineReader(cohort).points(card.lines)[0][:, rows]
    bands = bands_of(survival_map)
    slice_and_total = cohort.slice[rows].astype(int) * 2**16 + points.sum(axis=0)
    keys, case = np.unique(np.where(nodes > ROOT, slice_and_total, -1), return_inverse=True)
    cases = [[] if key < 0 else _next_band(survival_map, bands, *divmod(key, 2**16)) for key in keys.tolist()]
    _add_cases(steps, cases, case)
    can_fall = points * np.array([line.can_fall for line in card.lines])[:, None]
    most = np.where((can_fall.max(axis=0) > 0) & (nodes > ROOT), can_fall.argmax(axis=0), -1)
    steps.choose([Note.of("most points", line=line.title) for line in card.lines], most)


def _next_band(survival_map: SurvivalMap, bands: list[list[int]], slice_: int, total: int) -> list[Note]:
    if slice_ == len(bands):
        return [Note.of("points at last slice", points=total)]
    lowest = bands[slice_]
    names = [node.name for node in survival_map.nodes if node.slice == slice_ + 1]
    band = int(np.searchsorted(lowest, total, side="right"))
    moves = [Note.of("points lead to", points=total, node=names[band], slice=slice_ + 1)]
    if band:
        moves.append(Note.of("up with", node=names[band - 1], points=lowest[band - 1] - 1))
    if band < len(lowest):
        moves.append(Note.of("down with", node=names[band + 1], points=lowest[band]))
    return moves
