"""The map as a networkx graph."""

import networkx as nx

from survpath.maps.map import SurvivalMap


def to_graph(survival_map: SurvivalMap) -> nx.DiGraph:
    """Nodes are keyed by name. Attributes are plain text and numbers; one that is not estimable is left out."""
    graph = nx.DiGraph(method=survival_map.method)
    flags = survival_map.flags()
    for node, flag in zip(survival_map.nodes, flags, strict=True):
        attributes = {
            "slice": node.slice,
            "condition": node.condition,
            "patients": node.patients,
            "deaths": node.deaths,
            "median_months": node.prognosis.median.months,
            "survival_12m": node.prognosis.survival_12m,
            "own_curve": node.borrowed_from is None,
            "key_node": flag,
        }
        graph.add_node(node.name, **{key: value for key, value in attributes.items() if value is not None})
    for edge in survival_map.edges:
        source, target = survival_map.nodes[edge.source], survival_map.nodes[edge.target]
        graph.add_edge(source.name, target.name, patients=edge.patients, condition=target.condition)
    return graph
