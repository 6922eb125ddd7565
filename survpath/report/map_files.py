"""The map as GraphML (Cytoscape, Gephi, yEd) and DOT (Graphviz)."""

import io
from itertools import groupby

import networkx as nx
import polars as pl

from survpath import words
from survpath.analyses.suppression.rule import Few
from survpath.charts import map_words
from survpath.charts.map_layout import node_colours, text_colour
from survpath.maps.map import SurvivalMap
from survpath.maps.table import node_table
from survpath.prognosis.model import Model, map_of

_ATTRIBUTES = pl.col(
    "slice",
    "condition",
    "patients",
    "deaths",
    "median_months",
    "^(survival|incidence|competing_incidence)_[0-9].*$",
    "key_node",
)


def to_graphml(survival_map: Model | SurvivalMap) -> str:
    survival_map = map_of(survival_map)
    nodes = survival_map.nodes
    graph = nx.DiGraph(method=survival_map.method)
    figures = node_table(survival_map).select(_ATTRIBUTES, own_curve=pl.col("curve_from").is_null())
    for node, colour, row in zip(nodes, node_colours(survival_map), figures.to_dicts(), strict=True):
        graph.add_node(node.name, **_known(row | {"patients": node.patients, "deaths": node.deaths}), colour=colour)
    for edge in survival_map.edges:
        target = nodes[edge.target]
        attributes = _known({"patients": edge.patients, "condition": target.condition})
        graph.add_edge(nodes[edge.source].name, target.name, **attributes)
    buffer = io.BytesIO()
    nx.write_graphml_xml(graph, buffer, named_key_ids=True)
    return buffer.getvalue().decode()


def to_dot(survival_map: Model | SurvivalMap) -> str:
    survival_map = map_of(survival_map)
    nodes, unit = survival_map.nodes, survival_map.vocabulary.unit
    lines = ["rankdir=LR", 'node [shape=box, style="rounded,filled", fontname=Helvetica]', "edge [fontname=Helvetica]"]
    for node, colour, flag in zip(nodes, node_colours(survival_map), survival_map.flags, strict=True):
        median = (
            f"median {map_words.median(node.prognosis.median, unit)} {unit}" if node.borrowed_from is None else None
        )
        label = _quoted(
            node.name, map_words.condition(survival_map, node), words.counted(node.patients, "patient"), median, flag
        )
        lines.append(f'{_quoted(node.name)} [label={label}, fillcolor="{colour}", fontcolor="{text_colour(colour)}"]')
    for _, in_slice in groupby(nodes, key=lambda node: node.slice):
        lines.append(f"{{rank=same; {'; '.join(_quoted(node.name) for node in in_slice)}}}")
    for edge in survival_map.edges:
        label = _quoted(str(edge.patients)) if isinstance(edge.patients, Few) else str(edge.patients)
        lines.append(f"{_quoted(nodes[edge.source].name)} -> {_quoted(nodes[edge.target].name)} [label={label}]")
    return "digraph survpath {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _known(attributes: dict[str, object]) -> dict[str, object]:
    """An attribute has one type, so a suppressed count is left out."""
    return {key: value for key, value in attributes.items() if not isinstance(value, Few | None)}


def _quoted(*lines: str | None) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " "})
    return '"' + "\\n".join(line.translate(escapes) for line in lines if line) + '"'
