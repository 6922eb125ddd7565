"""A patient's place on the map, in words: how they got there, and what would move them next."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.maps.card import LineReader
from survpath.maps.fused import bands_of
from survpath.maps.map import OFF_MAP, ROOT, Card, Node, Routes, SurvivalMap


def paths_so_far(survival_map: SurvivalMap, cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
    if survival_map.card:
        return _bands_so_far(survival_map, cohort, routes, rows)
    paths: list[str] = []
    for node in survival_map.nodes:
        before = f"{paths[node.parent]}, then " if node.parent else ""
        paths.append(before + _with_condition(node))
    return by_node(paths, routes.by_visit[rows])


def next_steps(survival_map: SurvivalMap, cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
    if survival_map.card:
        return _next_bands(survival_map, survival_map.card, cohort, routes, rows)
    return by_node([_next_split(survival_map, node) for node in survival_map.nodes], routes.by_visit[rows])


def by_node(texts: list[str] | list[str | None], nodes: np.ndarray) -> pl.Series:
    """Each node's text; null off the map."""
    return pl.Series([*texts, None], dtype=pl.String).gather(nodes)


def _with_condition(node: Node) -> str:
    return f"{node.name} ({node.condition})"


def _next_split(survival_map: SurvivalMap, node: Node) -> str:
    nodes = survival_map.nodes
    while len(node.children) == 1:
        node = nodes[node.children[0]]
    if not node.children:
        return "this path does not split again"
    up, down = sorted(
        (nodes[i] for i in node.children), key=lambda child: -child.prognosis.restricted_means[node.slice]
    )
    return f"at slice {up.slice}: " + "; ".join(
        f"{way} to {child.name} (median {child.prognosis.median.in_words()}) if {child.condition}"
        for way, child in (("up", up), ("down", down))
    )


def _bands_so_far(survival_map: SurvivalMap, cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
    patients, slices, nodes = cohort.patient[rows], cohort.slice[rows], routes.by_visit[rows]
    texts = [_with_condition(node) for node in survival_map.nodes]
    seen_before = (cohort.slice_rows[:, patients] >= 0) & (np.arange(1, len(routes.by_slice) + 1)[:, None] < slices)
    earlier = np.where(seen_before & (nodes != OFF_MAP), routes.by_slice[:, patients], ROOT)
    steps = [by_node([None, *texts[1:]], step) for step in earlier]
    return pl.select(joined([pl.lit(step) for step in (*steps, by_node(texts, nodes))], ", then ")).to_series()


def _next_bands(survival_map: SurvivalMap, card: Card, cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
    """Where today's total would lead at the next slice, the totals that would change that, and the points at stake."""
    nodes, slices = routes.by_visit[rows], cohort.slice[rows]
    if not card.lines:
        return by_node(["this map does not split"] * len(survival_map.nodes), nodes)
    points = LineReader(cohort).points(card.lines)[0][:, rows]
    totals, bands = points.sum(axis=0), bands_of(survival_map)
    cases, case = np.unique(np.where(nodes > ROOT, slices.astype(int) * 2**16 + totals, -1), return_inverse=True)
    texts = [None if key < 0 else _next_band(survival_map, bands, *divmod(key, 2**16)) for key in cases.tolist()]
    can_fall = points * np.array([line.can_fall for line in card.lines])[:, None]
    most = np.where((can_fall.max(axis=0) > 0) & (nodes > ROOT), can_fall.argmax(axis=0), -1)
    levers = by_node([f"most points to shed: {line.title}" for line in card.lines], most)
    return pl.select(joined([pl.lit(by_node(texts, case)), pl.lit(levers)], "; ")).to_series()


def _next_band(survival_map: SurvivalMap, bands: list[list[int]], slice_: int, total: int) -> str:
    if slice_ == len(bands):
        return f"{total} points today, at the map's last slice"
    lowest, names = bands[slice_], [node.name for node in survival_map.nodes if node.slice == slice_ + 1]
    band = int(np.searchsorted(lowest, total, side="right"))
    moves = [f"{total} points today would be {names[band]} at slice {slice_ + 1}"]
    moves += [f"up to {names[band - 1]} with {lowest[band - 1] - 1} or fewer"] if band else []
    moves += [f"down to {names[band + 1]} with {lowest[band]} or more"] if band < len(lowest) else []
    return "; ".join(moves)


def joined(parts: Sequence[pl.Expr], separator: str) -> pl.Expr:
    """The parts that are not null; null if none is."""
    return pl.concat_str(parts, separator=separator, ignore_nulls=True).replace("", None)
