"""The maps, the points card and the nodes' curves."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from survpath import words
from survpath.analyses.cohort_report import CohortAnalysis
from survpath.analyses.nodes import Curves, reading_order
from survpath.charts import map_words
from survpath.charts.map_chart import map_chart
from survpath.charts.map_layout import LEAST_SHARE, lay_out, node_colours, rank_colours
from survpath.charts.theme import HALF_WIDTH
from survpath.maps.fused import band_ranges, bands_of
from survpath.maps.growing import SPURIOUS_SPLITS
from survpath.maps.map import Card, Node, SurvivalMap
from survpath.maps.table import node_table
from survpath.report.cohort.explorer import explorer
from survpath.report.curves import incidence_panel, panel_grid, survival_panel, useful_months
from survpath.report.frame import Report, Section
from survpath.report.map_files import to_dot, to_graphml
from survpath.validation.predictors import TRAINING

_ABOUT = {
    "cascade": (
        "At each slice, every group of patients is split on the one finding that best separates their survival, if "
        "any does so convincingly. Paths branch and never rejoin, so a node stands for a patient's whole history."
    ),
    "fused": (
        "A points card scores each visit, and bands of points are the nodes. All slices share the card, so late "
        "slices borrow strength from early ones, and paths rejoin as patients get better or worse."
    ),
}
_SHRUNK = "Where patients are few, a node's curve is drawn towards a model of the whole cohort."
_LINES = {
    "cascade": "Each path has one colour, or grey if minor; a rule stands beside the node where it holds.",
    "fused": f"Colour gives the rank. Moves made by under {LEAST_SHARE:.0%} of a node's patients are not drawn. "
    + _SHRUNK,
}


def findings(analysis: CohortAnalysis) -> Iterator[str]:
    if "fused" not in analysis.maps:
        yield "There are too few deaths for a fused map or an individual estimate."
    if analysis.study.slices.origin == "visit":
        yield SPURIOUS_SPLITS
    nodes = analysis.maps["cascade"].map.nodes
    splits = [node for node in nodes if len(node.children) == 2]
    if not splits:
        yield "The cascade finds no split: no single finding separates survival convincingly at any slice."
        return
    no, yes = (nodes[child] for child in splits[0].children)
    yield (
        f"The cascade has {words.counted(len(splits), 'split')} and {len(splits) + 1} paths. The first, at slice "
        f"{yes.slice}, is on {yes.condition}: median survival is {yes.prognosis.median.in_words()} where that holds, "
        f"and {no.prognosis.median.in_words()} where it does not."
    )


def add_maps(report: Report, analysis: CohortAnalysis) -> None:
    for method, results in analysis.maps.items():
        section = report.section(f"The {map_words.METHODS[method]}").text(_ABOUT[method])
        add_map(section, method, results.map)
        if (card := results.map.card) and card.lines:
            own_page = report.section("The points card", own_page=True)
            _add_card(own_page, results.map, card, analysis.study.slices.months)
        elif card:
            section.caution(map_words.NO_CARD)


def add_map(section: Section, name: str, survival_map: SurvivalMap) -> None:
    nodes, method = survival_map.nodes, survival_map.method
    caption = [
        f"The {map_words.METHODS[method]}. Node B of slice S3 is S3B.",
        "Letters go by restricted mean survival, best first.",
        "Height is median survival from the visit, on a square-root scale. Thicker lines carry more patients.",
        _LINES[method],
    ]
    if any(node.prognosis.median.months is None for node in nodes if node.borrowed_from is None):
        caption.append("A median that is not reached is at least (≥) the months of follow-up.")
    if not all(place.label for place in lay_out(survival_map).places.values()):
        caption.append("Smaller nodes that have no room for a label are dots, black if they are key nodes.")
    if nodes[0].prognosis.incidence is not None:
        caption.append("Survival and medians are net: as if competing events could not happen.")
    if small := sum(node.borrowed_from is not None for node in nodes if node.patients):
        caption.append(f"Not drawn: {words.counted(small, 'node')} with too few patients for a curve.")
    section.figure(f"{name}-map", map_chart(survival_map), " ".join(caption))
    section.part("explorer.html", explorer(survival_map, section.report.figures[-1].name))
    flagged = sorted(zip(nodes, survival_map.flags(), strict=True), key=lambda pair: reading_order(pair[0]))
    rows = [_node_row(survival_map, node, flag) for node, flag in flagged if node.patients]
    shown = pl.DataFrame(rows, infer_schema_length=None)
    caption_ = f"Every node of the {map_words.METHODS[method]}."
    note = "Intervals are 95%. NR: not reached. A patient who moved within a slice counts in each node they were in."
    section.table(f"{name}-nodes", shown, caption_, note=note, data=node_table(survival_map), folded=True)
    section.report.attachments |= {f"{name}.graphml": to_graphml(survival_map), f"{name}.dot": to_dot(survival_map)}


def add_curves(report: Report, analysis: CohortAnalysis) -> None:
    section = report.section("Survival by node" + (" and by stage" if analysis.stage_curves else ""))
    section.text(
        "These are the patients whom the maps were grown on, so the nodes stand further apart than they will in new "
        "patients. Every visit of the slice counts, in the group that it had on the day, and time runs from it. The "
        "numbers at risk and the intervals count each patient once a group. A panel shows its eight largest groups "
        f"at most, and none of fewer than {analysis.study.map.min_node} patients."
    )
    for method, results in analysis.maps.items():
        caption = f"Kaplan-Meier curves of the nodes of the {map_words.METHODS[method]}."
        section.figure(f"{method}-curves", node_panels(results.map, results.curves[TRAINING]), caption)
    if stages := analysis.stage_curves:
        panels = [
            _panel(curves, analysis.comparison.labels[name], rank_colours(len(curves.curves)), _until(stages))
            for name, curves in stages.items()
        ]
        caption = f"Kaplan-Meier curves by stage at slice {analysis.stage_slice}."
        section.figure("stage-curves", panel_grid(panels), caption)
    if analysis.study.data.competing_values:
        section.heading("Competing events").text(
            "The curves above treat a competing event as the end of follow-up. Cumulative incidence gives the share "
            "of patients who really die, and the share who have a competing event first."
        )
        for method, results in analysis.maps.items():
            caption = f"Cumulative incidence (Aalen-Johansen) in the {map_words.METHODS[method]}."
            caption += f" {_SHRUNK}" if method == "fused" else ""
            section.figure(f"{method}-incidence", _incidence(results.map, results.curves[TRAINING]), caption)


def node_panels(survival_map: SurvivalMap, by_slice: Mapping[int, Curves]) -> Any:
    colours, until = _colours_by_name(survival_map), _until(by_slice)
    return panel_grid(
        [
            _panel(curves, f"Slice {k}", [colours[name] for name in curves.curves], until)
            for k, curves in by_slice.items()
        ]
    )


def _panel(curves: Curves, title: str, colours: list[str], until: float) -> Any:
    return survival_panel(curves.curves, title=title, colours=colours, until=until, width=HALF_WIDTH, height=180)


def _incidence(survival_map: SurvivalMap, by_slice: Mapping[int, Curves]) -> Any:
    colours, nodes = _colours_by_name(survival_map), {node.name: node.prognosis for node in survival_map.nodes}
    panels = []
    for slice_ in list(by_slice)[:2]:
        names = list(by_slice[slice_].curves)
        for title, field in [("death", "incidence"), ("competing event", "competing_incidence")]:
            lines = {name: (nodes[name].months, getattr(nodes[name], field)) for name in names}
            panels.append(incidence_panel(lines, {name: colours[name] for name in names}, f"Slice {slice_}: {title}"))
    return panel_grid(panels)


def _until(panels: Mapping[Any, Curves]) -> float:
    return useful_months(curve for curves in panels.values() for curve in curves.curves.values())


def _colours_by_name(survival_map: SurvivalMap) -> dict[str, str]:
    return {node.name: colour for node, colour in zip(survival_map.nodes, node_colours(survival_map), strict=True)}


def _node_row(survival_map: SurvivalMap, node: Node, flag: str | None) -> dict[str, Any]:
    prognosis, own = node.prognosis, node.borrowed_from is None
    row: dict[str, Any] = {"Node": node.name}
    if survival_map.method == "cascade":
        row["From"] = None if node.parent is None else survival_map.nodes[node.parent].name
    row |= {
        "Reached by": node.condition,
        "Patients": node.patients,
        "Deaths": node.deaths,
        "Visits": node.visits,
        map_words.survival_12m_title(prognosis): map_words.survival_12m(prognosis) if own else None,
        "Median, months": map_words.median(prognosis.median) if own else None,
    }
    if prognosis.incidence is not None:
        row["Death / competing event by 12 months"] = map_words.incidences_12m(prognosis) if own else None
    return row | {"Key node": flag or ""}


def _add_card(section: Section, survival_map: SurvivalMap, card: Card, months: float) -> None:
    section.text(map_words.USING_THE_CARD)
    lines = [
        {"finding": line.title, "band": band, "points": points}
        for line in card.lines
        for band, points in [*zip(line.bands, line.points, strict=True), ("unknown", line.unknown_points)]
    ]
    section.part("card.html", card)
    section.table("card", pl.DataFrame(lines), "The card as a table.", folded=True)
    cells: dict[str, dict[str, str]] = {}
    own = [node for node in survival_map.nodes[1:] if node.borrowed_from is None]
    bands = [band_ranges(lowest) for lowest in bands_of(survival_map)]
    for node in own:
        slice_, survival, median = f"S{node.slice}", node.prognosis.survival_12m, node.prognosis.median
        points = bands[node.slice - 1].pop(0)
        alive = ">99%" if (survival or 0) > 0.99 else words.percent(survival)
        row = cells.setdefault(slice_, {"Slice": slice_, "Months": map_words.window(node.slice, months)})
        row[node.name.removeprefix(slice_)] = f"{points}\n{alive}, {'≥' * (median.months is None)}{median.at_least:.0f}"
    shown = pl.DataFrame(list(cells.values()), infer_schema_length=None).fill_null("")
    caption = "From points to a node. Under the points: survival at 12 months, and the median in months."
    note = "A slice that is not listed had too few patients, and uses the row before it."
    data = node_table(survival_map)[1:].select("node", "slice", "condition", "survival_12m", "median_months")
    section.table("card-bands", shown, caption, note=note if len(own) < data.height else "", data=data)
