"""A model as plain text, for the terminal."""

from collections.abc import Iterator

from survpath import words
from survpath.charts import map_words
from survpath.files.tables import text_table
from survpath.maps.map import ROOT, Card, SurvivalMap
from survpath.model.vocabulary import Vocabulary
from survpath.prognosis.model import Model


def map_text(model: Model, horizons: list[float]) -> str:
    survival_map, vocabulary = model.map, model.map.vocabulary
    flags, unit = survival_map.flags, vocabulary.unit
    in_order = sorted(range(len(flags)), key=lambda index: survival_map.nodes[index].order)
    indented = ((index, "") for index in in_order) if survival_map.card else _tree(survival_map, ROOT, "", "")
    titles = list(map_words.shares(survival_map, survival_map.nodes[ROOT].prognosis, horizons))
    headers = "Node", "Patients", vocabulary.count_title, *titles, f"Median {unit} (95% CI)", ""
    rows = []
    for index, indent in indented:
        node = survival_map.nodes[index]
        if node.borrowed_from is None:
            shares = map_words.shares(survival_map, node.prognosis, horizons, limits=False)
            outlook = *shares.values(), map_words.median(node.prognosis.median, unit)
        else:
            outlook = *[""] * len(titles), f"too few: as {survival_map.nodes[node.borrowed_from].name}"
        label = f"{indent}{node.name} {map_words.condition(survival_map, node)}"
        if node.patients or not survival_map.card:
            rows.append((label, f"{node.patients:,}", f"{node.deaths:,}", *outlook, flags[index] or ""))
    footer = ["", "Time counts from each visit. NR: not reached. Add --node NAME for the reasons at one node."]
    footer += [f"{map_words.MODELLED} --node gives the observed ones too."] * bool(survival_map.card)
    card = _card(survival_map.card, vocabulary) if survival_map.card else []
    table = text_table(rows, headers, flush_right=headers[1:-2])
    return "\n".join([*card, table, *footer, *filter(None, [vocabulary.definition])])


def node_text(model: Model, name: str, horizons: list[float]) -> str:
    index = model.map.position_of(name)
    node, facts = model.map.nodes[index], map_words.facts(model.map, index, horizons)
    lines = [node.name, *(f"{heading}: {fact}" for heading, fact in facts.items())]
    for candidate in node.decision.candidates if node.decision else ():
        lines.append(
            f"  {model.map.vocabulary.rule(candidate.rule)}; screen p {candidate.logrank_p:.2g} (adjusted "
            f"{candidate.adjusted_p:.2g}), importance {words.number(candidate.importance, 1)}, {candidate.outcome}"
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


def _card(card: Card, vocabulary: Vocabulary) -> Iterator[str]:
    parts = map_words.card_parts(card, vocabulary)
    for title, lines in parts.items():
        yield title
        for line in lines:
            bands = "; ".join(f"{band}: {points}" for band, points in zip(line.bands, line.points, strict=True))
            yield f"  {line.title} — {bands}; unknown: {line.unknown_points}"
    yield f"{map_words.using_the_card(card) if parts else map_words.NO_CARD}\n"
