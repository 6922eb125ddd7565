"""A Bayesian network drawn in layers, with every arc pointing down."""

import math
import textwrap
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from survpath.charts.marks import OWN_COLOUR, OWN_WIDTH, placed, spanned, texts
from survpath.charts.theme import BLUE, GREY, INK, WIDTH, Text
from survpath.networks.core.network import Network

_FILLS = {"finding": "#eef1f5", "treatment": "#fde9c8", "outcome": "#d9f0e8", "survival": "#d5e8f5"}
_LAYER, _BOX, _LETTER, _LANE = 74, 32, 6.3, 26
Slot = tuple[str, int]  # a node in its own layer, or the lane that its arcs take through a later one


def network_chart(network: Network, strengths: pl.DataFrame | None = None) -> Any:
    """`strengths` (parent, child, bits) sets the arcs' widths. Nodes without any arc are left out."""
    linked = {name for arc in network.arcs for name in arc} or set(network.names)
    nodes = {node.name: node for node in network.nodes if node.name in linked}
    layer = _layers(network, nodes)
    lines = {
        name: textwrap.wrap(node.label or name, 24, max_lines=2, placeholder="…") or [""]
        for name, node in nodes.items()
    }
    widths = {name: _LETTER * max(map(len, text)) + 18 for name, text in lines.items()}
    routes = {(a, b): [*((a, level) for level in range(layer[a], layer[b])), (b, layer[b])] for a, b in network.arcs}
    slots = {(name, layer[name]): widths[name] + 30 for name in nodes}
    slots |= {slot: _LANE for route in routes.values() for slot in route if slot not in slots}
    x, width = _spread_out(slots, routes.values())
    bits = {} if strengths is None else {(parent, child): value for parent, child, value in strengths.iter_rows()}

    paths, heads = [], []
    for number, ((parent, child), route) in enumerate(routes.items()):
        arriving = sorted(nodes[child].parents, key=lambda name: x[name, layer[child] - 1])
        offset = (arriving.index(parent) - (len(arriving) - 1) / 2) * min(13, widths[child] / len(arriving))
        along = [x[slot] for slot in route[:-1]] + [x[route[-1]] + offset]
        style = {"arc": number, "colour": BLUE if nodes[child].months else GREY}
        style["width"] = 0.6 + 0.6 * math.log1p(bits.get((parent, child), 0.01) / 0.003)
        for step, (start, end) in enumerate(pairwise(along)):
            top = (layer[parent] + step) * _LAYER + _BOX
            bottom = top + _LAYER - _BOX - 6 * (step == len(along) - 2)
            paths += [style | {"x": across, "y": down} for down, across in bend(top, bottom, start, end)]
        heads.append(style | {"x": along[-1], "y": layer[child] * _LAYER - 4})
    boxes, labels = [], []
    for name, node in nodes.items():
        centre, top = x[name, layer[name]], layer[name] * _LAYER
        half = widths[name] / 2
        boxes.append({"x": centre - half, "x2": centre + half, "y": top, "y2": top + _BOX, "colour": _FILLS[node.role]})
        labels += centred(lines[name], centre, top + _BOX / 2)
    arcs = [
        placed(paths).mark_line(opacity=0.6).encode(OWN_COLOUR, OWN_WIDTH, detail="arc:N", order="y:Q"),
        placed(heads).mark_point(shape="triangle-down", filled=True, size=70, opacity=1).encode(OWN_COLOUR),
    ]
    return alt.layer(
        *(arcs if paths else []),
        spanned(boxes).mark_rect(cornerRadius=6, stroke=INK, strokeWidth=0.7).encode(OWN_COLOUR),
        texts(labels),
    ).properties(width=width, height=max(layer.values()) * _LAYER + _BOX)


def centred(lines: list[str], x: float, y: float) -> list[Text]:
    """Lines of text, one under another, around a point."""
    return [(x, y + 12 * (row - (len(lines) - 1) / 2), line) for row, line in enumerate(lines)]


def bend(start: float, end: float, first: float, last: float) -> list[tuple[float, float]]:
    """Points of a smooth step from `first` to `last` while moving from `start` to `end`."""
    steps = np.linspace(0, 1, 13 if first != last else 2).tolist()
    return [
        (round(start + (end - start) * t, 1), round(first + (last - first) * t * t * (3 - 2 * t), 1)) for t in steps
    ]


def _layers(network: Network, names: Iterable[str]) -> dict[str, int]:
    layer: dict[str, int] = {}
    for node in map(network.__getitem__, names):
        earlier = [other for other in layer if network[other].months < node.months]
        layer[node.name] = 1 + max((layer[name] for name in (*node.parents, *earlier)), default=-1)
    for name in layer:  # a root moves down to just above its first child
        below = [layer[child] for parent, child in network.arcs if parent == name]
        if below and not network[name].parents:
            layer[name] = min(below) - 1
    return layer


def _spread_out(slots: dict[Slot, float], routes: Iterable[list[Slot]]) -> tuple[dict[Slot, float], float]:
    """Each slot's centre, drawn towards its neighbours in the layers above and below; and the width of the whole."""
    neighbours: dict[Slot, list[Slot]] = {slot: [] for slot in slots}
    for upper, lower in dict.fromkeys(pair for route in routes for pair in pairwise(route)):
        neighbours[upper].append(lower)
        neighbours[lower].append(upper)
    rows = [[slot for slot in slots if slot[1] == level] for level in sorted({level for _, level in slots})]
    width = max(WIDTH, *(sum(slots[slot] for slot in row) for row in rows))
    x = dict.fromkeys(slots, width / 2)
    for row in (rows + rows[::-1]) * 6:
        wanted = {slot: float(np.mean([x[other] for other in neighbours[slot] or [slot]])) for slot in row}
        row.sort(key=wanted.__getitem__)
        sizes = np.array([slots[slot] for slot in row])
        packed = sizes.cumsum() - sizes / 2
        shifts = np.array([wanted[slot] for slot in row]) - packed
        # Shifts that never fall from left to right keep the slots apart.
        shifts = (np.maximum.accumulate(shifts) + np.minimum.accumulate(shifts[::-1])[::-1]) / 2
        x |= zip(row, (packed + shifts.clip(0, width - sizes.sum())).tolist(), strict=True)
    return x, width
