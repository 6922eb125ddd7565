"""The map as a table."""

import polars as pl

from survpath.maps.map import Node, SurvivalMap

_TYPES = {
    "node": pl.String,
    "slice": pl.Int64,
    "path": pl.String,
    "condition": pl.String,
    "patients": pl.Int64,
    "deaths": pl.Int64,
    "visits": pl.Int64,
    "curve_from": pl.String,
    "key_node": pl.String,
    "split_rule": pl.String,
    "split_patients": pl.Int64,
    "split_deaths": pl.Int64,
    "split_patients_yes": pl.Int64,
    "reason": pl.String,
}


def node_table(survival_map: SurvivalMap) -> pl.DataFrame:
    """One row per node. In a cascade, the `split_` columns and `reason` say what became of it at the next slice."""
    rows = [
        {
            **_own(node),
            "curve_from": None if node.borrowed_from is None else survival_map.nodes[node.borrowed_from].name,
            "key_node": flag,
            **(_next_slice(node) if survival_map.method == "cascade" else {}),
        }
        for node, flag in zip(survival_map.nodes, survival_map.flags(), strict=True)
    ]
    return pl.DataFrame(rows, schema={name: _TYPES.get(name, pl.Float64) for name in rows[0]}).fill_nan(None)


def _own(node: Node) -> dict[str, object]:
    prognosis = node.prognosis
    row: dict[str, object] = {
        "node": node.name,
        "slice": node.slice,
        "condition": node.condition,
        "patients": node.patients,
        "deaths": node.deaths,
        "visits": node.visits,
        "survival_12m": prognosis.survival_12m,
        "lower_12m": prognosis.at(12, prognosis.lower),
        "upper_12m": prognosis.at(12, prognosis.upper),
        "median_months": prognosis.median.months,
        "median_lower": prognosis.median.lower,
        "median_upper": prognosis.median.upper,
        "follow_up_months": prognosis.median.follow_up,
    }
    if prognosis.incidence is not None:
        row["incidence_12m"] = prognosis.at(12, prognosis.incidence)
        row["competing_incidence_12m"] = prognosis.at(12, prognosis.competing_incidence)
    return row


def _next_slice(node: Node) -> dict[str, object]:
    decision = node.decision
    split = decision.split if decision else None
    return {
        "path": node.path or "root",
        "split_rule": split and split.rule.text,
        "split_patients": decision and decision.patients,
        "split_deaths": decision and decision.deaths,
        "split_patients_yes": split and split.patients_yes,
        "split_hazard_ratio": split and split.hazard_ratio.ratio,
        "split_lower": split and split.hazard_ratio.lower,
        "split_upper": split and split.hazard_ratio.upper,
        "reason": decision and str(decision.reason),
    }
