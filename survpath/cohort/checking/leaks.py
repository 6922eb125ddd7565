"""Columns that give the outcome away: no real prognostic factor comes near these figures."""

import numpy as np
import polars as pl

MIN_PATIENTS = 20
SEPARATION = 0.95  # the area under the ROC curve of a baseline value
LAST_SEPARATION = 0.98  # a last value is recorded close to the death, and may well foretell it
CORRELATION = 0.9


def giveaway(first: pl.Series, last: pl.Series, event: np.ndarray, follow_up: np.ndarray | None) -> str | None:
    """Why a column seems to be part of the outcome, given each patient's first and last value; or None."""
    if len(event) < MIN_PATIENTS:
        return None
    filled = last.is_not_null().to_numpy()
    for group, who in ((event, "with"), (~event, "without")):
        if filled.any() and group[filled].all() and group.mean() ** filled.sum() < 1e-6:
            return f"it is filled only for patients {who} the event"
    if _separation(first, event) >= SEPARATION:
        return "its first value all but tells who had the event"
    if _separation(last, event) >= LAST_SEPARATION:
        return "its last value all but tells who had the event"
    if follow_up is not None and first.dtype.is_numeric():
        # Among the censored, the year of entry fixes the follow-up quite innocently.
        pairs = pl.DataFrame({"value": first, "time": follow_up}).filter(event).fill_nan(None).drop_nulls()
        correlation = pairs.select(pl.corr("value", "time", method="spearman")).item()
        if pairs.height >= 12 and abs(correlation or 0) >= CORRELATION:
            return "its first value all but gives the survival time"
    return None


def _separation(values: pl.Series, event: np.ndarray) -> float:
    known = pl.DataFrame({"value": values, "event": event}).drop_nulls()
    events = int(known["event"].sum())
    others = known.height - events
    if min(events, others) < 8:
        return 0.0
    if not values.dtype.is_numeric():
        if known["value"].n_unique() > known.height / 10:
            return 0.0
        known = known.with_columns(value=pl.col("event").mean().over("value"))
    area = (float(known["value"].rank().filter(known["event"]).sum()) - events * (events + 1) / 2) / (events * others)
    return max(area, 1 - area)
