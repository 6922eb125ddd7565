"""What a reader must know about an answer: what is missing and why, what was carried, what is new to the model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort, Column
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
        if unnamed:
            changes.append(pl.when(~pl.any_horizontal(unnamed).fill_null(False)).then(pl.col(f"_rule:{sql}")))
    return replace(cohort, visits=cohort.visits.with_columns(changes))


def notes(model: "Model", cohort: Cohort, routes: Routes, rows: np.ndarray) -> pl.Series:
    nodes, slices = routes.by_visit[rows], cohort.slice[rows]
    waiting = np.array([node.slice for node in model.map.nodes])[nodes] < slices
    visits = cohort.visits[rows].with_columns(
        _off_map=nodes == OFF_MAP,
        _waiting=by_node([_needed(node) for node in model.map.nodes], np.where(waiting, nodes, OFF_MAP)),
        _limits=by_node([_limits(model.map, node) for node in model.map.nodes], nodes),
    )
    parts = [_off_map(model), pl.col("_waiting"), *_about_values(model, cohort), pl.col("_limits")]
    if model.individual and model.individual.follow_up < 12:
        parts.append(pl.lit(f"individual estimates end at {model.individual.follow_up:.1f} months, with follow-up"))
    return visits.select(note=joined(parts, "; "))["note"]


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
    carried, missing, outside = [], [], []
    for name in cohort.feature_inputs:
        value, column = pl.col(name), model.columns[name]
        if f"_carried:{name}" in cohort.visits.columns:
            days = pl.col(f"_carried:{name}")
            text = pl.concat_str(pl.lit(f"{name} ("), days.round().cast(pl.Int64), pl.lit(" days old)"))
            carried.append(pl.when((days > 0) & value.is_not_null()).then(text))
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
    lists = {"outside the range seen in training: ": outside, "carried forward: ": carried, "not known: ": missing}
    yield from (pl.lit(title) + joined(items, ", ") for title, items in lists.items() if items)


def _is_unseen(name: str, column: Column) -> pl.Expr:
    return ~pl.col(name).is_in(column.levels)
