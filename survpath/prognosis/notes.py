"""What a reader must know about an answer: what is missing and why, what was carried, what is new to the model."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from survpath.cohort import DAYS_PER_MONTH, Cohort, columns_of, decide, name_key
from survpath.cohort.history import Histories
from survpath.maps.cascade import splitting_rule
from survpath.maps.map import OFF_MAP, Node, SurvivalMap
from survpath.model.notes import Note, RowNotes
from survpath.model.schema import Schema
from survpath.prognosis.individual import Individual


def notes_on(
    survival_map: SurvivalMap, individual: Individual | None, cohort: Cohort, rows: np.ndarray, nodes: np.ndarray
) -> RowNotes:
    """For some visits and their nodes. `cohort` is as it was read, with the values that the model does not know."""
    schema, notes = survival_map.schema, RowNotes(len(rows))
    notes.add(_excluded(schema, cohort)[rows], "excluded", condition=schema.study.data.include)
    _add_place(notes, survival_map, cohort.slice[rows], nodes)
    _add_values(notes, schema, cohort.feature_inputs, cohort.visits[rows], scored=bool(individual or survival_map.card))
    for each_node in zip(*(_limits(survival_map, node) for node in survival_map.nodes), strict=True):
        notes.choose(each_node, nodes)
    notes.add(bool(schema.study.data.competing_values), "net survival")
    if individual:
        _add_individual(notes, individual, cohort, rows)
    return notes


def _excluded(schema: Schema, cohort: Cohort) -> np.ndarray:
    """For each visit, whether the patient's visits by then fail the study's `include`, if they hold its columns."""
    include = schema.study.data.include
    if not include or not {*map(name_key, columns_of(include))} <= {*map(name_key, cohort.columns)}:
        return np.zeros(len(cohort.patient), dtype=bool)
    baseline = np.where(cohort.slice >= 1, decide(cohort.visits, include), np.nan)
    return Histories(cohort.patient).look_back(baseline, "first") == 0


def _add_place(notes: RowNotes, survival_map: SurvivalMap, slices: np.ndarray, nodes: np.ndarray) -> None:
    last, width = survival_map.schema.study.slices.count, survival_map.schema.study.slices.months
    notes.add(slices > last, "after last slice", slice=last, month=(last - 1) * width)
    notes.add(slices < 1, "before first slice")
    notes.add((nodes == OFF_MAP) & (slices >= 1) & (slices <= last), "path ended")
    waiting = (np.array([node.slice for node in survival_map.nodes])[nodes] < slices) & (nodes != OFF_MAP)
    if waiting.any():
        notes.choose([_needed(node) for node in survival_map.nodes], np.where(waiting, nodes, OFF_MAP))


def _needed(node: Node) -> Note:
    if rule := splitting_rule(node):
        return Note.of("rule unknown", columns=" and ".join(rule.columns), rule=rule.text, slice=node.slice + 1)
    return Note("card unknown")


def _add_values(notes: RowNotes, schema: Schema, names: list[str], visits: pl.DataFrame, *, scored: bool) -> None:
    for name in names:
        if levels := schema.columns[name].levels:
            unseen = visits.select(schema.is_unseen(name)).to_series()
            notes.add(unseen, "unseen level", name=name, value=visits[name], levels=levels)
    schema.note_ranges(notes, visits[names])
    for name in names:
        if scored and f"_far:{name}" in visits:
            notes.add(visits[f"_far:{name}"].is_not_null(), "limit only", name=name)
    for name in names:
        if f"_carried:{name}" in visits:
            days = visits[f"_carried:{name}"]
            notes.add((days > 0) & visits[name].is_not_null(), "carried", name=name, days=days.round().cast(pl.Int64))
    for name in names:
        notes.add(visits[name].is_null(), "unknown", name=name)


def _limits(survival_map: SurvivalMap, node: Node) -> Iterator[Note | None]:
    """For each thing that a node's curve can lack, its note or None."""
    median = node.prognosis.median
    lender = None if node.borrowed_from is None else survival_map.nodes[node.borrowed_from].name
    yield Note.of("borrowed curve", node=node.name, patients=node.patients, lender=lender) if lender else None
    yield Note.of("short follow-up", months=median.follow_up) if node.prognosis.survival_12m is None else None
    yield Note.of("median not reached", months=int(median.follow_up)) if median.months is None else None


def _add_individual(notes: RowNotes, estimator: Individual, cohort: Cohort, rows: np.ndarray) -> None:
    notes.add(estimator.follow_up < 12, "individual ends", months=estimator.follow_up)
    late = cohort.day[rows] > (estimator.latest_month + cohort.study.slices.months) * DAYS_PER_MONTH
    notes.add(late, "later than training", month=estimator.latest_month)
    for name in cohort.study.treatments:
        if (given := cohort.visits[f"_treated:{name}"]).has_nulls():
            notes.add(cohort.earlier(given.is_null().to_numpy())[rows] > 0, "blank treatment", name=name)
