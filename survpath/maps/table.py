"""The map as a table."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from survpath.durations import MONTHS, Length, TimeUnit, suffix
from survpath.maps.map import Node, SurvivalMap
from survpath.model.curves import Curves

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


def node_table(survival_map: SurvivalMap, horizons: Length | Iterable[Length] | None = None) -> pl.DataFrame:
    """One row per node. In a cascade, the `split_` columns and `reason` say what became of it at the next slice."""
    months, unit = np.array(survival_map.schema.horizons_for(horizons)), survival_map.vocabulary.unit
    rows = [
        {
            **_own(node, months, unit),
            "curve_from": None if node.borrowed_from is None else survival_map.nodes[node.borrowed_from].name,
            "key_node": flag,
            **(_next_slice(node) if survival_map.method == "cascade" else _observed(node, months, unit)),
        }
        for node, flag in zip(survival_map.nodes, survival_map.flags, strict=True)
    ]
    return pl.DataFrame(rows, schema={name: _TYPES.get(name, pl.Float64) for name in rows[0]}).fill_nan(None)


def by_horizon(curves: Curves, months: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
    """Columns such as `survival_12m`, horizon by horizon."""
    return {
        f"{prefix}{name}_{suffix(horizon)}": values[..., position]
        for position, horizon in enumerate(months.tolist())
        for name, values in curves.figures.items()
    }


def median_columns(months: Any, unit: TimeUnit, prefix: str = "") -> dict[str, Any]:
    """In months, and in days too where that is the study's scale."""
    return {f"{prefix}median_{each}": months * each.per_month for each in dict.fromkeys([MONTHS, unit])}


def _own(node: Node, months: np.ndarray, unit: TimeUnit) -> dict[str, object]:
    median = node.prognosis.median
    figures = by_horizon(node.prognosis.ahead(months, np.zeros(1))[0], months)
    return {
        "node": node.name,
        "slice": node.slice,
        "condition": node.condition,
        "patients": node.patients,
        "deaths": node.deaths,
        "visits": node.visits,
        **{name: float(value) for name, value in figures.items()},
        **median_columns(np.nan if median.months is None else median.months, unit),
        "median_lower": median.lower,
        "median_upper": median.upper,
        "follow_up_months": median.follow_up,
    }


def _observed(node: Node, months: np.ndarray, unit: TimeUnit) -> dict[str, object]:
    """Kaplan-Meier's figures, to set beside the model's. Files of format 2 and before have none."""
    own = node.prognosis.observed if node.slice else node.prognosis
    survival = own.ahead(months, np.zeros(1)).survival[0] if own else np.full(len(months), np.nan)
    median = np.nan if own is None or own.median.months is None else own.median.months
    shares = {
        f"observed_survival_{suffix(each)}": float(share) for each, share in zip(months.tolist(), survival, strict=True)
    }
    return shares | median_columns(median, unit, "observed_")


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
