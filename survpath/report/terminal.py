"""A model as plain text, for the terminal."""

from collections.abc import Iterator

from survpath import words
from survpath.charts import map_words
from survpath.files.tables import text_table
from survpath.maps.map import ROOT, Card, SurvivalMap
from survpath.prognosis.model import Model

_NET = "Survival and medians are as if competing events could not happen; the incidences count them."


def map_text(model: Model) -> str:
    survival_map = model.map
    flags = survival_map.flags()
    indented = enumerate([""] * len(flags)) if survival_map.card else _tree(survival_map, ROOT, "", "")
    competes = bool(model.study.data.competing_values)
    at_one_year = "Event / competing by 12 m" if competes else "Alive at 12 m"
    headers = "Node", "Patients", "Deaths", at_one_year, "Median months (95% CI)", ""
    rows = []
    for index, indent in indented:
        node = survival_map.nodes[index]
        prognosis = node.prognosis
        if node.borrowed_from is None:
            at_one_year = map_words.incidences_12m(prognosis) if competes else words.percent(prognosis.survival_12m)
            outlook = at_one_year, map_words.median(prognosis.median)
        else:
            outlook = "", f"too few: as {survival_map.nodes[node.borrowed_from].name}"
        label = f"{indent}{node.name} {node.condition}"
        rows.append((label, f"{node.patients:,}", f"{node.deaths:,}", *outlook, flags[index] or ""))
    footer = "\nSurvival counts from each visit. NR: not reached. Add --node NAME for the reasons at one node."
    footer += f"\n{_NET}" if competes else ""
    card = _card(survival_map.card) if survival_map.card else []
    return "\n".join([*card, text_table(rows, headers, flush_right=headers[1:4]), footer])


def node_text(model: Model, name: str) -> str:
    index = model.map.position_of(name)
    node = model.map.nodes[index]
    lines = [node.name, *(f"{heading}: {fact}" for heading, fact in map_words.facts(model.map, index).items())]
    for candidate in node.decision.candidates if node.decision else ():
        lines.append(
            f"  {candidate.rule}: screen p {candidate.logrank_p:.2g} (adjusted {candidate.adjusted_p:.2g}), "
            f"importance {words.number(candidate.importance, 1)}, {candidate.outcome}"
        )
    return "\n".join(lines)


def _tree(survival_map: SurvivalMap, index: int, lead: str, indent: str) -> Iterator[tuple[int, str]]:
    """A node and those after it. Slices without a split are left out, unless they hold a key node."""
    nodes = survival_map.nodes
    yield index, lead
    urgent = {key.node for key in survival_map.key_nodes if not key.lacks and key.kind != "long-term"}
    while len(nodes[index].children) == 1:
        index = nodes[index].children[0]
        if index in urgent:
            yield index, indent
    children = sorted(nodes[index].children, key=lambda child: (len(nodes[child].name), nodes[child].name))
    for child, branch, below in zip(children, ("├─ ", "└─ "), ("│  ", "   "), strict=False):
        yield from _tree(survival_map, child, indent + branch, indent + below)


def _card(card: Card) -> Iterator[str]:
    yield "Points card"
    for line in card.lines:
        bands = "; ".join(f"{band}: {points}" for band, points in zip(line.bands, line.points, strict=True))
        yield f"  {line.title} — {bands}; unknown: {line.unknown_points}"
    yield f"{map_words.USING_THE_CARD if card.lines else map_words.NO_CARD}\n"
