"""What a reader must know about an answer: what is missing and why, what was carried, what is new to the model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from survpath.cohort.cells.words import name_key
from survpath.cohort.cohort import DAYS_PER_MONTH, Cohort, Column
from survpath.cohort.expressions import columns_of, decide
from survpath.cohort.history import Histories
from survpath.maps.cascade import splitting_rule
from survpath.maps.map import OFF_MAP, Node, Routes, SurvivalMap
from survpath.maps.rules import number
from survpath.maps.wording import by_node, joined

if TYPE_CHECKING:
    from survpath.prognosis.model import Model


def without_unseen_levels(cohort: Cohort, columns: dict[str, Column]) -> Cohort:
    """Make unknown each text value that training never saw, and each listed rule that reads it without naming it."""
    unseen = {name: _is_unseen(name, columns[name]) for name in cohort.feature_inputs if columns[name].levels}
    if not unseen:
        return cohort
    changes = [pl.when(~is_new).then(pl.col(name)) for name, is_new in unseen.items()]
    for sql, names in cohort.rule_columns.items():
        unnamed = [
            unseen[name] & ~pl.lit(sql.lower()).str.contains("'" + pl.col(name).str.to_lowercase() + "'", literal=True)
            for name in names
            if name in unseen
        ]
        if unnamed and "like" not in sql.lower():  # a pattern is meant for text that nobody listed
            changes.append(pl.when(~pl.any_horizontal(unnamed).fill_null(False)).then(pl.col(f"_rule:{sql}")))
    return replace(cohort, visits=cohort.visits.with_columns(changes))


def notes(model: "Model", cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
    nodes, slices = routes.by_visit[rows], cohort.slice[rows]
    waiting = np.array([node.slice for node in model.map.nodes])[nodes] < slices
    blank_before = {
        f"_blank_before:{name}": _at_an_earlier_visit(cohort, given.is_null().to_numpy())[rows]
        for name in model.study.treatments
        if (given := cohort.visits[f"_treated:{name}"]).has_nulls()
    }
    visits = cohort.visits[rows].with_columns(
        **blank_before,
        _excluded=_excluded(model, cohort)[rows],
        _off_map=nodes == OFF_MAP,
        _waiting=by_node([_needed(node) for node in model.map.nodes], np.where(waiting, nodes, OFF_MAP)),
        _limits=by_node([_limits(model.map, node) for node in model.map.nodes], nodes),
    )
    outside = pl.when("_excluded").then(
        pl.lit(f"the model was fitted only on patients with {model.study.data.include}")
    )
    parts = [outside, _off_map(model), pl.col("_waiting"), *_about_values(model, cohort), pl.col("_limits")]
    if model.study.data.competing_values:
        parts.append(
            pl.lit("survival is as if competing events could not happen, while the incidence columns count them")
        )
    return visits.select(note=joined([*parts, *_about_individual(model, cohort)], "; "))["note"]


def _at_an_earlier_visit(cohort: Cohort, happened: np.ndarray) -> np.ndarray:
    before = happened.cumsum() - happened
    return before > before[cohort.first_visit[cohort.patient]]


def _excluded(model: "Model", cohort: Cohort) -> np.ndarray:
    """For each visit, whether the patient's visits by then fail the study's `include`, if they hold its columns."""
    include = model.study.data.include
    if not include or not {*map(name_key, columns_of(include))} <= {*map(name_key, cohort.columns)}:
        return np.zeros(len(cohort.patient), dtype=bool)
    baseline = np.where(cohort.slice >= 1, decide(cohort, include), np.nan)
    return Histories(cohort.patient).look_back(baseline, "first") == 0


def _about_individual(model: "Model", cohort: Cohort) -> Iterator[pl.Expr]:
    if not (estimator := model.individual):
        return
    if estimator.follow_up < 12:
        yield pl.lit(f"individual estimates end at {estimator.follow_up:.1f} months, with follow-up")
    late = pl.col("_day") > (estimator.latest_month + model.study.slices.months) * DAYS_PER_MONTH
    yield pl.when(late).then(pl.lit(f"later than any training visit (month {estimator.latest_month})"))
    blank = [name for name in model.study.treatments if cohort.visits[f"_treated:{name}"].has_nulls()]
    earlier = [pl.when(pl.col(f"_blank_before:{name}")).then(pl.lit(name)) for name in blank]
    if earlier:
        yield pl.lit("left blank at an earlier visit, and taken as not given: ") + joined(earlier, ", ")


def _off_map(model: "Model") -> pl.Expr:
    slices = model.study.slices
    after = (
        f"seen after the map's last slice (slice {slices.count}, which ends at month "
        f"{(slices.count - 1) * slices.months:g}), so there is no node"
    )
    return (
        pl.when(pl.col("_slice") > slices.count)
        .then(pl.lit(after))
        .when(pl.col("_slice") < 1)
        .then(pl.lit("seen only before slice 1, which starts a month before time zero"))
        .when("_off_map")
        .then(pl.lit('the path ended at a missed slice, as the study sets gaps = "stop"'))
    )


def _needed(node: Node) -> str:
    rule = splitting_rule(node)
    if rule is None:
        return "none of the findings on the points card is known, so this is the prognosis of all patients at the start"
    return (
        f"needs {' and '.join(rule.columns)} to decide {rule.text} (slice {node.slice + 1}); "
        "this is the prognosis before that split"
    )


def _limits(survival_map: SurvivalMap, node: Node) -> str | None:
    prognosis, found = node.prognosis, []
    if node.borrowed_from is not None:
        lender = survival_map.nodes[node.borrowed_from].name
        found.append(f"{node.name} had too few patients ({node.patients}) for a curve, so this is that of {lender}")
    if prognosis.survival_12m is None:
        found.append(f"12-month survival is not estimable: follow-up ends at {prognosis.median.follow_up:.1f} months")
    if prognosis.median.months is None:
        found.append(f"the node's median was {prognosis.median.in_words()}")
    return "; ".join(found) or None


def _about_values(model: "Model", cohort: Cohort) -> Iterator[pl.Expr]:
    carried, missing, outside, limits = [], [], [], []
    for name in cohort.feature_inputs:
        value, column = pl.col(name), model.columns[name]
        if f"_carried:{name}" in cohort.visits.columns:
            days = pl.col(f"_carried:{name}")
            text = pl.concat_str(pl.lit(f"{name} ("), days.round().cast(pl.Int64), pl.lit(" days old)"))
            carried.append(pl.when((days > 0) & value.is_not_null()).then(text))
        if f"_far:{name}" in cohort.visits.columns and (model.individual or model.map.card):
            limits.append(pl.when(pl.col(f"_far:{name}").is_not_null()).then(pl.lit(name)))
        if cohort.visits[name].has_nulls():
            missing.append(pl.when(value.is_null()).then(pl.lit(name)))
        if column.levels:
            known = pl.lit(f"' was not seen in training (known: {', '.join(column.levels)}) and counts as unknown")
            yield pl.when(_is_unseen(name, column)).then(pl.concat_str(pl.lit(f"{name} '"), value, known))
        elif name in model.ranges:
            low, high = model.ranges[name]
            slack = 1e-9 * max(abs(low), abs(high))
            beyond = ~value.is_between(low - slack, high + slack)
            outside.append(pl.when(beyond).then(pl.lit(f"{name} ({number(low)} to {number(high)})")))
    lists = {
        "outside the range seen in training: ": outside,
        "known only as a limit, and scored as just past it: ": limits,
        "carried forward: ": carried,
        "not known: ": missing,
    }
    yield from (pl.lit(title) + joined(items, ", ") for title, items in lists.items() if items)


def _is_unseen(name: str, column: Column) -> pl.Expr:
    return ~pl.col(name).is_in(column.levels)
