"""Why one patient's estimate is what it is, and where patients like them went next."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from survpath import words
from survpath.cohort import Cohort
from survpath.durations import span
from survpath.maps.card import LineReader
from survpath.maps.levers import columns_on, levers
from survpath.maps.map import OFF_MAP, ROOT, Onward, SurvivalMap
from survpath.maps.rules import number
from survpath.prognosis.changes import parts_of_change
from survpath.prognosis.design import TIMING_TITLE
from survpath.prognosis.model import Model
from survpath.prognosis.restage import Restaged

_FAR_APART = 0.05  # between the node's figure and the individual's
_LEAST_PART = 0.002
_TEXT, _NUMBER, _COUNT = pl.String, pl.Float64, pl.Int64


@dataclass(frozen=True, eq=False)
class Why:
    """It holds one patient's own values, in words. Survival is at `horizon`, and counts from its own visit."""

    horizon: float
    changes: pl.DataFrame  # finding, before, now, and its `part` of the change in survival
    points: pl.DataFrame  # card, finding, value, band, points, previous_points
    onward: pl.DataFrame  # slice, month, patients, and the shares better, same, worse, event, competing, unseen
    moves: pl.DataFrame  # direction, change, now, node, and that node's survival, lower, upper and median
    sentences: dict[str, list[str]]  # to stand above each of those, by its name; and under "answer" and "trust"


def explain(model: Model, restaged: Restaged) -> Why:
    """For the last of the re-staged visits."""
    cohort, row = restaged.cohort, int(restaged.rows[-1])
    own = cohort.take(cohort.patient[[row]])
    own = replace(own, visits=own.visits.head(row - cohort.first_visit[cohort.patient[row]] + 1))
    rows = np.flatnonzero(own.slice >= min(1, own.slice[-1]))[-2:]
    found = model.assess(own, rows, replace(restaged.question, alive_on=None))
    horizon, node, prepared = found.question.horizons[0], int(found.nodes[-1]), model.schema.prepare(own)
    changes, onward, moves = _changes(found), _onward(model.map, node), _moves(model, prepared, node, horizon)
    asked = model.assess(own, rows[-1:], restaged.question)
    sentences = {
        "answer": list(_answer(asked)),
        "changes": list(_on_changes(found, changes)),
        "points": _on_points(model.map, node),
        "onward": _on_onward(model, node, onward),
        "moves": _on_moves(model.map, node, moves),
        "trust": list(_on_trust(model, asked)),
    }
    return Why(horizon, changes, _points(model.map, prepared, rows), onward, moves, sentences)


def _value(survival_map: SurvivalMap, name: str, value: Any) -> str:
    if value is None or value != value:
        return "unknown"
    if isinstance(value, str):
        return value
    return ("no", "yes")[bool(value)] if name in survival_map.schema.flags else number(float(f"{value:.6g}"))


def _recorded(survival_map: SurvivalMap, cohort: Cohort, name: str, row: int) -> str | None:
    """With its sign, if the result was only a limit."""
    if name not in cohort.columns:
        listed = cohort.study.features.get(name, "auto")
        answers = [] if listed == "auto" else [cohort.visits[f"_rule:{sql}"][row] for sql in listed]
        return ", ".join("unknown" if each is None else ("no", "yes")[each] for each in answers) or None
    value, far = (
        cohort.visits[name][row],
        cohort.visits[f"_far:{name}"][row] if f"_far:{name}" in cohort.visits else None,
    )
    return ("" if far is None else "<" if far < value else ">") + _value(survival_map, name, value)


def _changes(found: Restaged) -> pl.DataFrame:
    """A finding that is as it was can still have a part, through its history."""
    schema = {"finding": _TEXT, "before": _TEXT, "now": _TEXT, "part": _NUMBER}
    if len(found.rows) < 2:
        return pl.DataFrame(schema=schema)
    cohort, vocabulary, rows = found.cohort, found.map.vocabulary, []
    parts, rest = parts_of_change(found.outlook, found.question.horizons[0]) if found.outlook else ({}, np.nan)
    for name in dict.fromkeys([*cohort.feature_inputs, *parts]):
        before, now = (_recorded(found.map, cohort, name, row) for row in found.rows.tolist())
        if before != now or abs(parts.get(name, 0)) >= _LEAST_PART:
            title = vocabulary.with_unit(name) if name in cohort.columns else vocabulary.label(name)
            rows.append((title + ", its history" * bool(before == now and now), before, now, parts.get(name)))
        else:
            rest += parts.get(name, 0)
    table = pl.DataFrame(rows, schema=schema, orient="row").sort(-pl.col("part").abs(), nulls_last=True)
    others = [("everything else, and findings in combination", None, None, rest)] * words.known(rest)
    return pl.concat([table, pl.DataFrame(others, schema=schema, orient="row")])


def _on_changes(found: Restaged, changes: pl.DataFrame) -> Iterator[str]:
    if len(found.rows) < 2:
        yield "There is no earlier visit to compare with."
        return
    horizon, vocabulary = found.question.horizons[0], found.map.vocabulary
    before, now = found.best_curves(np.array([horizon])).survival[:, 0]
    if words.known(now - before):
        source = "The individual estimate" if found.outlook else "The node's figure"
        yield (
            f"{source} of {vocabulary.survival} at {span(horizon)} went from {words.percent(before, 1)} to "
            f"{words.percent(now, 1)}, each counted from its own visit."
        )
    if changes["part"].count():
        yield "Effects are in percentage points and add up to that change. They say what moved the estimate, not why."
    if vocabulary.label(TIMING_TITLE) in changes["finding"]:
        yield (
            f"“{words.capital(TIMING_TITLE)}” is the time since time zero, the gap since the visit before, and the "
            "number of visits so far. In the cohort these told of the outlook too. Moving a visit would not change it."
        )


def _points(survival_map: SurvivalMap, cohort: Cohort, rows: np.ndarray) -> pl.DataFrame:
    card, reader, found = survival_map.card, LineReader(cohort), []
    for cause, lines in zip(survival_map.vocabulary.causes, [card.lines, card.competing] if card else [], strict=False):
        for line, points in zip(lines, reader.points(lines)[0][:, rows].tolist(), strict=True):
            value = reader.values(line.source, line.lookback)[-1]
            band = "unknown" if np.isnan(value) else line.bands[np.searchsorted(line.cuts, value)]
            shown = _value(survival_map, line.source, value) if isinstance(line.source, str) else band
            found.append((cause, line.title, shown, band, points[-1], points[0] if len(rows) > 1 else None))
    schema = {"card": _TEXT, "finding": _TEXT, "value": _TEXT, "band": _TEXT, "points": _COUNT}
    return pl.DataFrame(found, schema=schema | {"previous_points": _COUNT}, orient="row")


def _on_points(survival_map: SurvivalMap, node: int) -> list[str]:
    if not survival_map.card or node <= ROOT:
        return []
    own = survival_map.nodes[node]
    return [f"More points mean a higher risk. {own.name} holds the patients with {own.condition}."]


def _onward(survival_map: SurvivalMap, node: int) -> pl.DataFrame:
    rows = [] if node == OFF_MAP else map(msgspec.structs.astuple, survival_map.nodes[node].onward)
    schema = dict.fromkeys(Onward.__struct_fields__, _NUMBER) | dict.fromkeys(("slice", "patients"), _COUNT)
    month = (pl.col("slice") - 1) * survival_map.schema.study.slices.months
    return pl.DataFrame(list(rows), schema=schema, orient="row").insert_column(1, month.alias("month"))


def _on_onward(model: Model, node: int, onward: pl.DataFrame) -> list[str]:
    survival_map, whose = model.map, "the recalibration" if model.recalibrations else "the"
    study, own = survival_map.schema.study, survival_map.nodes[node]
    if node <= ROOT or not study.has_visit_times:
        return []
    if onward.height:
        same = "the node that unchanged points lead to" if survival_map.card else "a node with a like outlook"
        return [
            f"Where {whose} cohort's patients in {own.name} were at the end of each later slice, in months from "
            f"time zero. The same means {same}. The shares allow for patients whose follow-up ended first."
        ]
    if own.slice >= study.slices.count:
        return ["The map has no later slice, so it cannot say where such patients went next."]
    if not any(each.onward for each in survival_map.nodes):
        return ["This model does not hold where its patients went next. One that is fitted again does."]
    return [f"Too few patients in {own.name} were followed to the next slice to say where they went."]


def _moves(model: Model, cohort: Cohort, node: int, horizon: float) -> pl.DataFrame:
    survival_map, vocabulary, rows = model.map, model.schema.vocabulary, []
    for lever in [] if node == OFF_MAP else levers(survival_map, cohort, node, _changing(model)):
        there = survival_map.nodes[lever.node]
        change = words.listed(f"{vocabulary.with_unit(each.column)}: {each.in_words}" for each in lever.settings)
        now = words.listed(_recorded(survival_map, cohort, each.column, -1) or "" for each in lever.settings)
        change = vocabulary.rule(lever.condition) if lever.condition else change or "Findings unchanged"
        figures = there.prognosis.at(horizon)
        limits = map(float, (figures.survival, figures.lower, figures.upper))
        median = there.prognosis.median.in_words(vocabulary.unit)
        rows.append((lever.direction, change, now or None, there.name, *limits, median))
    schema = dict.fromkeys(("direction", "change", "now", "node"), _TEXT)
    schema_of_figures = dict.fromkeys(("survival", "lower", "upper"), _NUMBER) | {"median": _TEXT}
    return pl.DataFrame(rows, schema={**schema, **schema_of_figures}, orient="row").fill_nan(None)


def _changing(model: Model) -> set[str]:
    """The columns that changed between training visits, other than with the calendar."""
    schema, lines = model.schema, model.map.card.lines if model.map.card else []
    seen = {name for line in lines if line.can_fall for name in columns_on(line)}
    if not schema.profiles:
        return seen
    if model.individual:
        seen |= {each.covariate.column for each in model.individual.design.series if each.changes}
    elif not model.map.card:
        seen = set(schema.columns)
    steady = {name for name, profile in schema.profiles.items() if profile.steadiness}
    return {name for name in seen & set(schema.columns) if not steady.issuperset(schema.columns[name].inputs or [name])}


def _on_moves(survival_map: SurvivalMap, node: int, moves: pl.DataFrame) -> list[str]:
    if node == OFF_MAP or not survival_map.schema.study.has_visit_times:
        return []
    if not moves.height:
        return ["No change in a finding would move this patient to another node."]
    none_better = ["No finding that can improve would lead to a better node."] * ("better" not in moves["direction"])
    return [
        "The node that each change would lead to at a later visit, with the other findings unchanged, and the outlook "
        "from there. This is an association: patients with such values did better or worse, and a treatment that "
        "changes a value need not change the outlook.",
        *none_better,
    ]


def _answer(found: Restaged) -> Iterator[str]:
    """The figures, and everything that `restage` notes beside them."""
    months, vocabulary = np.array(found.question.horizons[:1]), found.map.vocabulary
    own, of_node = (words.percent(curves(months).survival.item()) for curves in (found.best_curves, found.node_curves))
    figures = [f"{own} by the individual estimate"] * bool(found.outlook)
    figures += [f"{of_node} in node {name}" for name in found.node_names.drop_nulls()]
    yield f"{words.capital(vocabulary.survival)} at {span(months[0])}: {words.listed(figures) or 'no estimate'}."
    yield from map(words.sentence, found.notes.of_row(0, vocabulary.say, without=["median not reached"]))


def _on_trust(model: Model, found: Restaged) -> Iterator[str]:
    months = np.array(found.question.horizons[:1])
    gap = (found.best_curves(months).survival - found.node_curves(months).survival).item()
    if not (words.known(gap) and abs(gap) >= _FAR_APART):
        return
    scores = {each.system: each.c_index for each in model.held_out}
    own, of_map = scores.get("individual"), scores.get(model.map.method)
    evidence = f" On held-out patients its C-index was {own:.2f}, and the map's {of_map:.2f}." if own and of_map else ""
    if own and of_map and own < of_map - 0.01:
        yield f"The two figures differ. Prefer the node's: the individual estimate did worse in this cohort.{evidence}"
        return
    yield (
        "The two figures differ because the node's is an average over everyone in it. For this patient prefer the "
        f"individual estimate, which uses their exact values and history.{evidence}"
    )
