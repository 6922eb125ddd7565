"""The map as GraphML (Cytoscape, Gephi, yEd) and DOT (Graphviz)."""

import io
from itertools import groupby

import networkx as nx

from survpath import words
from survpath.charts import map_words
from survpath.charts.map_layout import node_colours, text_colour
from survpath.maps.graph import to_graph
from survpath.maps.map import SurvivalMap
from survpath.prognosis.model import Model, map_of


def to_graphml(survival_map: Model | SurvivalMap) -> str:
    survival_map = map_of(survival_map)
    graph = to_graph(survival_map)
    nx.set_node_attributes(graph, dict(zip(graph, node_colours(survival_map), strict=True)), "colour")
    buffer = io.BytesIO()
    nx.write_graphml_xml(graph, buffer, named_key_ids=True)
    return buffer.getvalue().decode()


def to_dot(survival_map: Model | SurvivalMap) -> str:
    survival_map = map_of(survival_map)
    nodes = survival_map.nodes
    lines = ["rankdir=LR", 'node [shape=box, style="rounded,filled", fontname=Helvetica]', "edge [fontname=Helvetica]"]
    for node, colour, flag in zip(nodes, node_colours(survival_map), survival_map.flags(), strict=True):
        median = f"median {map_words.median(node.prognosis.median)}" if node.borrowed_from is None else None
        label = _quoted(node.name, node.condition, words.counted(node.patients, "patient"), median, flag)
        lines.append(f'{_quoted(node.name)} [label={label}, fillcolor="{colour}", fontcolor="{text_colour(colour)}"]')
    for _, in_slice in groupby(nodes, key=lambda node: node.slice):
        lines.append(f"{{rank=same; {'; '.join(_quoted(node.name) for node in in_slice)}}}")
    for edge in survival_map.edges:
        lines.append(
            f"{_quoted(nodes[edge.source].name)} -> {_quoted(nodes[edge.target].name)} [label={edge.patients}]"
        )
    return "digraph survpath {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quoted(*lines: str | None) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " "})
    return '"' + "\\n".join(line.translate(escapes) for line in lines if line) + '"'
