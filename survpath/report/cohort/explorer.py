"""What the page says about a node when the reader chooses it on the map."""

from typing import Any

from survpath import words
from survpath.analyses.nodes import reading_order
from survpath.charts import map_words
from survpath.charts.map_layout import node_colours
from survpath.charts.plot import Line, Plot
from survpath.maps.map import Node, SurvivalMap


def explorer(survival_map: SurvivalMap, figure: str) -> dict[str, Any]:
    """The content of `explorer.html`, for the map drawn in the figure of that name."""
    nodes, colours = survival_map.nodes, node_colours(survival_map)
    lines = [Line.of(node, colour) for node, colour in zip(nodes, colours, strict=True)]
    plot = Plot(lines[:1], max(float(line.months[-1]) for line in lines) or 1.0)
    onward: list[list[str]] = [[] for _ in nodes]
    for edge in survival_map.edges:
        onward[edge.source].append(f"{nodes[edge.target].name} ({edge.patients:,})")
    cards = [
        {
            "name": node.name,
            "condition": node.condition,
            "path": " ".join(step.name for step in _path(nodes, node)),
            "facts": _facts(survival_map, i, onward[i]),
            "colour": colours[i],
            "line": plot.curve(lines[i]),
            "band": plot.band(lines[i]),
        }
        for i, node in sorted(enumerate(nodes), key=lambda pair: reading_order(pair[1]))
        if node.patients
    ]
    return {"figure": figure, "nodes": cards, "plot": plot}


def _path(nodes: list[Node], node: Node) -> list[Node]:
    return [node] if node.parent is None else [*_path(nodes, nodes[node.parent]), node]


def _facts(survival_map: SurvivalMap, index: int, onward: list[str]) -> dict[str, str]:
    nodes, node = survival_map.nodes, survival_map.nodes[index]
    median, decision = node.prognosis.median, node.decision
    asked = [f"S{step.slice}: {step.condition}" for step in _path(nodes, node) if step.path.endswith(("y", "n"))]
    facts = {
        "Reached by": "; ".join(asked) or node.condition,
        "Patients": f"{node.patients:,}, of whom {node.deaths:,} died"
        + (f"; {node.visits:,} visits" if node.visits > node.patients else ""),
        "Median, months": map_words.median(median) + (f"; {median.at_risk:,} at risk then" if median.months else ""),
        map_words.survival_12m_title(node.prognosis): map_words.survival_12m(node.prognosis),
    }
    if node.borrowed_from is not None:
        facts["Patients"] += f". Too few for a curve: these figures are those of {nodes[node.borrowed_from].name}"
    if decision and (split := decision.split):
        facts["Next slice"] = (
            f"Split on {split.rule.text}: {decision.reason}. Hazard ratio "
            f"{map_words.hazard_ratio(split.hazard_ratio)}, inflated by selection."
        )
    elif decision:
        facts["Next slice"] = f"No split: {decision.reason}."
    if onward:
        facts["Leads to"] = words.listed(onward)
    keys = (key for key in survival_map.key_nodes if key.node == index and not key.lacks)
    return facts | {map_words.KEY_NODES[key.kind]: key.in_words() for key in keys}
