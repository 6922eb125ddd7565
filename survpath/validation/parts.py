"""The same predictions scored in parts: by group of patients, by landmark, and row by row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from survpath.durations import suffix
from survpath.validation.groups import ALL, in_order, labels_by
from survpath.validation.landmarks import at_landmark, ranked_by_curve
from survpath.validation.predictors import Predicted
from survpath.validation.scoring import score


def by_group(
    cohorts: Mapping[str, Predicted], overall: pl.DataFrame, by: Sequence[str], **scoring: Any
) -> pl.DataFrame:
    """The rows of `overall`, for everyone and then for each value of each column."""
    parts = []
    for name, predicted in cohorts.items():
        parts.append(_labelled(everyone := overall.filter(cohort=name), by=None, group=ALL))
        systems = everyone["system"].to_list()
        for column in by:
            labels = labels_by(predicted.cohort, column).gather(predicted.cohort.patient[predicted.rows])
            for label in in_order(labels):
                own = predicted.among((labels == label).to_numpy())
                parts.append(_overall(name, own, systems, scoring, by=column, group=label))
    return pl.concat(parts)


def by_landmark(
    cohorts: Mapping[str, Predicted],
    systems: Sequence[str],
    curved: Sequence[str],
    landmarks: Sequence[float],
    **scoring: Any,
) -> pl.DataFrame:
    """The rows of `overall` from each landmark. The `curved` systems are ranked by their risk from then on."""
    (horizon,) = scoring.pop("horizons")
    parts = [
        _overall(name, ranked_by_curve(at_landmark(predicted, landmark).until(horizon), curved), systems, scoring)
        .drop("slices", "visits")
        .select("cohort", "system", pl.lit(landmark, pl.Float64).alias("landmark"), pl.exclude("cohort", "system"))
        for name, predicted in cohorts.items()
        for landmark in landmarks
    ]
    return pl.concat(parts)


def row_by_row(predicted: Predicted, systems: Sequence[str], horizons: Sequence[float]) -> pl.DataFrame:
    """One row for each visit and system, with what happened. These are patients' rows."""
    cohort, rows = predicted.cohort, predicted.rows
    visits = {
        "patient": cohort.patients["patient"].gather(cohort.patient[rows]),
        "visit": cohort.visits["_when"].gather(rows),
        "slice": cohort.slice[rows],
        "fold": predicted.fold + 1,
        "months_left": cohort.months_left[rows],
        "event": cohort.event[rows].astype(np.int8),
        **({"competing_event": cohort.competing[rows].astype(np.int8)} if predicted.competes else {}),
    }
    parts = []
    for system in (system for system in systems if system in predicted.systems):
        found = predicted.systems[system]
        figures = {"survival": found.survival} | ({} if found.incidence is None else {"incidence": found.incidence})
        columns = {
            f"{name}_{suffix(horizon)}": values[:, predicted.months.searchsorted(horizon)]
            for horizon in horizons
            for name, values in figures.items()
        }
        parts.append(pl.DataFrame({**visits, "system": system, "risk": found.risk, **columns}, nan_to_null=True))
    return pl.concat(parts, how="diagonal") if parts else pl.DataFrame(visits).clear()


def _overall(
    name: str, predicted: Predicted, systems: Sequence[str], scoring: dict[str, Any], **labels: str | None
) -> pl.DataFrame:
    return _labelled(score({name: predicted}, systems, brief=True, **scoring).overall, **labels)


def _labelled(overall: pl.DataFrame, **labels: str | None) -> pl.DataFrame:
    named = (pl.lit(label, pl.String).alias(key) for key, label in labels.items())
    return overall.select("cohort", "system", *named, pl.exclude("cohort", "system"))
