"""The maps, the points card and the nodes' curves."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from survpath import words
from survpath.analyses.cohort_report import CohortAnalysis, Curves
from survpath.charts import map_words
from survpath.charts.map_chart import map_chart
from survpath.charts.map_layout import LEAST_SHARE, lay_out, node_colours, rank_colours
from survpath.charts.theme import HALF_WIDTH
from survpath.durations import span
from survpath.maps.growing import SPURIOUS_SPLITS
from survpath.maps.map import Node, SurvivalMap
from survpath.maps.table import node_table
from survpath.model.vocabulary import Vocabulary
from survpath.report.cohort.card import add_card
from survpath.report.cohort.explorer import curves_table, explorer
from survpath.report.curves import incidence_panels, panel_grid, survival_panel, useful_months
from survpath.report.frame import Report, Section
from survpath.report.map_files import to_dot, to_graphml
from survpath.validation.predictors import TRAINING

_ABOUT = {
    "cascade": (
        "At each slice, every group of patients is split on the one finding that best separates their hazard of "
        "{event}, if any does so convincingly. Paths branch and never rejoin, so a node stands for a patient's whole "
        "history."
    ),
    "fused": (
        "A points card scores each visit, and bands of points are the nodes. All slices share the card, so late "
        "slices borrow strength from early ones, and paths rejoin as patients get better or worse."
    ),
}


def findings(analysis: CohortAnalysis) -> Iterator[str]:
    if "fused" not in analysis.maps:
        yield "There are too few events for a fused map or an individual estimate."
    if analysis.study.slices.origin == "visit":
        yield SPURIOUS_SPLITS
    for method, results in analysis.maps.items():
        yield from (_fused_finding if method == "fused" else _cascade_finding)(results.map, analysis)


def _fused_finding(survival_map: SurvivalMap, analysis: CohortAnalysis) -> Iterator[str]:
    first = sorted((node for node in survival_map.nodes if node.slice == 1), key=lambda node: node.order)
    if len(first) > 1:
        vocabulary = analysis.vocabulary
        best, worst = (f"{n.prognosis.median.in_words(vocabulary.unit)} in {n.name}" for n in (first[0], first[-1]))
        yield (
            f"The fused map adds up points at each visit, and has {len(first)} nodes at slice 1. By its model, median "
            f"{vocabulary.survival} is {worst}, the worst of them, and {best}."
        )


def _cascade_finding(survival_map: SurvivalMap, analysis: CohortAnalysis) -> Iterator[str]:
    nodes, vocabulary = survival_map.nodes, analysis.vocabulary
    splits = [node for node in nodes if len(node.children) == 2]
    if not splits:
        yield f"The cascade finds no split: at no slice does a single finding convincingly predict {vocabulary.event}."
        return
    no, yes = (nodes[child] for child in splits[0].children)
    medians = [side.prognosis.median.in_words(vocabulary.unit) for side in (yes, no)]
    contrast = f"median {vocabulary.survival} is {medians[0]} where that holds, and {medians[1]} where it does not"
    risks = np.array([side.prognosis.at(analysis.comparison.horizon).incidence for side in (yes, no)], dtype=float)
    if not np.isnan(risks).any():
        contrast = (
            f"the risk of {vocabulary.event} within {span(analysis.comparison.horizon)} is {risks[0]:.1%} where that "
            f"holds, and {risks[1]:.1%} where it does not"
        )
    yield (
        f"The cascade has {words.counted(len(splits), 'split')} and {len(splits) + 1} paths. The first, at slice "
        f"{yes.slice}, is on {vocabulary.rule(yes.condition).removesuffix(': yes')}: {contrast}."
    )


def add_maps(report: Report, analysis: CohortAnalysis) -> None:
    vocabulary, horizons = analysis.vocabulary, analysis.comparison.asked
    for method, results in analysis.maps.items():
        section = report.section(f"The {map_words.METHODS[method]}").text(_ABOUT[method].format(event=vocabulary.event))
        if method == analysis.comparison.verdict.map and len(analysis.maps) > 1:
            section.text("Of the two maps, this is the one to use, going by patients who were held out.")
        card = results.map.card
        if card and card.competing:
            section.text(
                f"The card has points for {vocabulary.event} and for {vocabulary.competing}, so that a node's patients "
                "are alike in both risks."
            )
        add_map(section, method, results.map, horizons)
        if card and (card.lines or card.competing):
            add_card(report.section("The points card", own_page=True), results.map, card, horizons[0])
        elif card:
            section.caution(map_words.NO_CARD)


def add_map(section: Section, name: str, survival_map: SurvivalMap, horizons: list[float]) -> None:
    nodes, method, vocabulary = survival_map.nodes, survival_map.method, survival_map.vocabulary
    rule = section.report.rule
    section.figure(f"{name}-map", map_chart(survival_map), " ".join(_caption(survival_map)))
    section.part("explorer.html", explorer(survival_map, section.report.figures[-1].name, horizons, rule))
    section.report.attachments[f"{name}-node-curves.csv"] = curves_table(survival_map, rule).write_csv()
    flagged = sorted(zip(nodes, survival_map.flags, strict=True), key=lambda pair: pair[0].order)
    rows = [_node_row(survival_map, node, flag, horizons) for node, flag in flagged if node.patients]
    shown = pl.DataFrame(rows, infer_schema_length=None)
    caption_ = f"Every node of the {map_words.METHODS[method]}."
    note = "Intervals are 95%. NR: not reached. A patient who moved within a slice counts in each node they were in."
    note += f" {map_words.MODELLED} Observed figures are Kaplan-Meier's." * (method == "fused")
    data, unit = node_table(survival_map, horizons), vocabulary.unit
    # The longest follow-up is one patient's own, so it is exported no finer than it is shown.
    follow_up = [float(unit.at_least(months)) / unit.per_month for months in data["follow_up_months"]]
    data = data.with_columns(follow_up_months=pl.Series(follow_up))
    section.table(f"{name}-nodes", shown, caption_, note=note, data=data, folded=True)
    section.report.attachments |= {f"{name}.graphml": to_graphml(survival_map), f"{name}.dot": to_dot(survival_map)}


def _caption(survival_map: SurvivalMap) -> Iterator[str]:
    nodes, vocabulary = survival_map.nodes, survival_map.vocabulary
    yield f"The {map_words.METHODS[survival_map.method]}. Node B of slice S3 is S3B."
    yield f"Letters go by restricted mean {vocabulary.survival}, best first. Thicker lines carry more patients."
    small = sum(node.borrowed_from is not None for node in nodes if node.patients)
    if survival_map.method == "cascade":
        yield "Each row is a path. At a split, those who meet the rule go down the branch, and the rest straight on."
        yield "Colour runs from brown for short medians to dark blue for long ones."
        yield from ["A grey node has too few patients for a median."] * bool(small)
    else:
        yield f"Height is median {vocabulary.survival} from the visit, on a square-root scale. Colour gives the rank."
        yield f"Moves made by under {LEAST_SHARE:.0%} of a node's patients are not drawn. {map_words.MODELLED}"
        if not all(place.label for place in lay_out(survival_map).places.values()):
            yield "Smaller nodes that have no room for a label are dots, black if they are key nodes."
        if any(node.slice == survival_map.open_slice and node.borrowed_from is None for node in nodes):
            yield "The last column holds every later visit, and is not in the figures of accuracy."
        yield from [f"Not drawn: {words.counted(small, 'node')} with too few patients for a curve."] * bool(small)
    if any(node.prognosis.median.months is None for node in nodes if node.borrowed_from is None):
        yield f"A median that is not reached is at least (≥) the {vocabulary.unit} of follow-up."
    yield from filter(None, [vocabulary.definition])


def add_curves(report: Report, analysis: CohortAnalysis) -> None:
    vocabulary = analysis.vocabulary
    section = report.section(f"{vocabulary.axis_title} by node" + (" and by stage" if analysis.stage_curves else ""))
    section.text(
        "These are the patients whom the maps were grown on, so the nodes stand further apart than they will in new "
        "patients. Every visit of the slice counts, in the group that it had on the day, and time runs from it. "
        "So where the sickest patients are seen most often, they weigh most. The "
        "numbers at risk and the intervals count each patient once a group. A panel shows the cascade's eight largest "
        f"nodes at most, and no group of fewer than {analysis.study.map.min_node} patients."
    )
    for method, results in analysis.maps.items():
        caption = f"Kaplan-Meier curves of the nodes of the {map_words.METHODS[method]}."
        section.figure(f"{method}-curves", node_panels(results.map, results.curves[TRAINING]), caption)
    if stages := analysis.stage_curves:
        labels, until = analysis.comparison.labels, _until(stages, vocabulary)
        panels = [_panel(own, vocabulary, labels[name], rank_colours(len(own)), until) for name, own in stages.items()]
        caption = f"Kaplan-Meier curves by stage at slice {analysis.stage_slice}."
        section.figure("stage-curves", panel_grid(panels), caption)
    if vocabulary.competes:
        section.heading("The risk of each event").text(
            f"The curves above fall with {vocabulary.ending}. Cumulative incidence divides that fall between them: it "
            "is the share of patients who have each one first."
        )
        for method, results in analysis.maps.items():
            groups = {f"Slice {k}": curves for k, curves in list(results.curves[TRAINING].items())[:2]}
            own = {title: _colours(results.map, curves) for title, curves in groups.items()}
            caption = f"Cumulative incidence (Aalen-Johansen) in the nodes of the {map_words.METHODS[method]}."
            section.figure(f"{method}-incidence", incidence_panels(groups, own, vocabulary, "the visit"), caption)


def node_panels(survival_map: SurvivalMap, by_slice: Mapping[int, Curves]) -> Any:
    vocabulary = survival_map.vocabulary
    until = _until(by_slice, vocabulary)
    return panel_grid(
        [
            _panel(curves, vocabulary, f"Slice {k}", _colours(survival_map, curves), until)
            for k, curves in by_slice.items()
        ]
    )


def _panel(curves: Curves, vocabulary: Vocabulary, title: str, colours: list[str], until: float) -> Any:
    return survival_panel(curves, vocabulary, title=title, colours=colours, until=until, width=HALF_WIDTH, height=180)


def _until(panels: Mapping[Any, Curves], vocabulary: Vocabulary) -> float:
    return useful_months((curve for curves in panels.values() for curve in curves.values()), vocabulary.unit)


def _colours(survival_map: SurvivalMap, curves: Curves) -> list[str]:
    """From best to worst; in a fused map, as in its picture."""
    if survival_map.method == "cascade":
        return rank_colours(len(curves))
    colours = dict(zip((node.name for node in survival_map.nodes), node_colours(survival_map), strict=True))
    return [colours[name] for name in curves]


def _node_row(survival_map: SurvivalMap, node: Node, flag: str | None, horizons: list[float]) -> dict[str, Any]:
    vocabulary = survival_map.vocabulary
    row: dict[str, Any] = {"Node": node.name}
    if survival_map.method == "cascade":
        row["From"] = None if node.parent is None else survival_map.nodes[node.parent].name
    row |= {"Reached by": map_words.condition(survival_map, node), "Patients": node.patients}
    row |= {vocabulary.count_title: node.deaths, "Visits": node.visits}
    figures = map_words.shares(survival_map, node.prognosis, horizons)
    figures[f"Median, {vocabulary.unit}"] = map_words.median(node.prognosis.median, vocabulary.unit)
    if survival_map.method == "fused":
        observed = node.prognosis.observed if node.slice else node.prognosis
        figures["Observed median"] = map_words.median(observed.median, vocabulary.unit) if observed else words.DASH
    return row | (figures if node.borrowed_from is None else dict.fromkeys(figures)) | {"Key node": flag or ""}
