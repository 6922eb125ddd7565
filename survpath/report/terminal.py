"""A model as plain text, for the terminal."""

from collections.abc import Iterator

from survpath import words
from survpath.charts import map_words
from survpath.files.tables import text_table
from survpath.maps.map import ROOT, Card, Node, SurvivalMap
from survpath.model.notes import worded
from survpath.prognosis.model import Model

_NET = "Survival and medians are as if competing events could not happen; the incidences count them."


def map_text(model: Model) -> str:
    survival_map = model.map
    flags = survival_map.flags()
    labelled = _slices(survival_map) if survival_map.card else _tree(survival_map, ROOT, "", "")
    competes = bool(model.study.data.competing_values)
    at_one_year = "Event / competing by 12 m" if competes else "Alive at 12 m"
    headers = "Node", "Patients", "Deaths", at_one_year, "Median months (95% CI)", ""
    rows = []
    for label, index in labelled:
        node = survival_map.nodes[index]
        prognosis = node.prognosis
        if node.borrowed_from is None:
            at_one_year = map_words.incidences_12m(prognosis) if competes else words.percent(prognosis.survival_12m)
            outlook = at_one_year, map_words.median(prognosis.median)
        else:
            outlook = "", f"too few: as {survival_map.nodes[node.borrowed_from].name}"
        rows.append((label, f"{node.patients:,}", f"{node.deaths:,}", *outlook, flags[index] or ""))
    footer = "\nSurvival counts from each visit. NR: not reached. Add --node NAME for the reasons at one node."
    footer += f"\n{_NET}" if competes else ""
    card = _card(survival_map.card) if survival_map.card else []
    return "\n".join([*card, text_table(rows, headers, flush_right=headers[1:4]), footer])


def node_text(model: Model, name: str) -> str:
    index = model.map.position_of(name)
    node = model.map.nodes[index]
    prognosis = node.prognosis
    at_one_year = (words.percent(prognosis.at(12, curve)) for curve in (None, prognosis.lower, prognosis.upper))
    lines = [
        f"{node.name}: {node.condition}",
        f"{node.patients:,} patients, {node.deaths:,} deaths, {node.visits:,} visits",
    ]
    if node.borrowed_from is not None:
        lines.append(f"Too few for a curve; these are the figures of {model.map.nodes[node.borrowed_from].name}.")
    lines += [
        "Survival at 12 months: {} ({} to {})".format(*at_one_year),
        f"Median months: {map_words.median(prognosis.median)}, with {prognosis.median.at_risk:,} then at risk",
    ]
    if prognosis.incidence is not None:
        lines += [_NET, f"Event / competing event by 12 months: {map_words.incidences_12m(prognosis)}"]
    for key in (key for key in model.map.key_nodes if key.node == index):
        lacks = f" (nearest; it lacks {words.listed(worded(key.lacks))})" if key.lacks else ""
        lines.append(f"{map_words.KEY_NODES[key.kind]}{lacks}: {key.in_words()}")
    return "\n".join([*lines, *_decision(node)])


def _decision(node: Node) -> Iterator[str]:
    if (decision := node.decision) is None:
        return
    yield f"\nAt slice {node.slice + 1}: {decision.patients:,} patients, {decision.deaths:,} deaths"
    if split := decision.split:
        yield f"Split on {split.rule.text}: {decision.reason}."
        yield f"Hazard ratio {map_words.hazard_ratio(split.hazard_ratio)}, inflated by selection."
    else:
        yield f"Not split: {decision.reason}."
    for candidate in decision.candidates:
        yield (
            f"  {candidate.rule}: log-rank p {candidate.logrank_p:.2g} (adjusted {candidate.adjusted_p:.2g}), "
            f"importance {words.number(candidate.importance, 1)}, {candidate.outcome}"
        )


def _tree(survival_map: SurvivalMap, index: int, lead: str, indent: str) -> Iterator[tuple[str, int]]:
    """A node and those after it. Slices without a split are left out, unless they hold a key node."""
    nodes = survival_map.nodes
    yield f"{lead}{nodes[index].name} {nodes[index].condition}", index
    urgent = {key.node for key in survival_map.key_nodes if not key.lacks and key.kind != "long-term"}
    while len(nodes[index].children) == 1:
        index = nodes[index].children[0]
        if index in urgent:
            yield f"{indent}{nodes[index].name} {nodes[index].condition}", index
    children = sorted(nodes[index].children, key=lambda child: (len(nodes[child].name), nodes[child].name))
    for child, branch, below in zip(children, ("├─ ", "└─ "), ("│  ", "   "), strict=False):
        yield from _tree(survival_map, child, indent + branch, indent + below)


def _slices(survival_map: SurvivalMap) -> Iterator[tuple[str, int]]:
    return ((f"{node.name} {node.condition}", index) for index, node in enumerate(survival_map.nodes))


def _card(card: Card) -> Iterator[str]:
    yield "Points card"
    for line in card.lines:
        bands = "; ".join(f"{band}: {points}" for band, points in zip(line.bands, line.points, strict=True))
        yield f"  {line.title} — {bands}; unknown: {line.unknown_points}"
    yield f"{map_words.USING_THE_CARD if card.lines else map_words.NO_CARD}\n"
