"""A patient's place on the map, in words: how they got there, and what would move them next."""

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.maps.map import Node, Routes, SurvivalMap


def paths_so_far(survival_map: SurvivalMap, cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
    paths: list[str] = []
    for node in survival_map.nodes:
        before = f"{paths[node.parent]}, then " if node.parent else ""
        paths.append(before + _with_condition(node))
    return by_node(paths, routes.by_visit[rows])


def next_steps(survival_map: SurvivalMap, cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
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
