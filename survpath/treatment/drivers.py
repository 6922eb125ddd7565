"""What drives a model's predictions and recommendations, over many patients."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from survpath.learners.propensity import logistic
from survpath.treatment.explain import Explanation
from survpath.treatment.model import NOT_COMPARABLE, Advice
from survpath.treatment.trial import Trial


def drivers(trial: Trial, advice: Advice) -> pl.DataFrame:
    """A logistic model of who is predicted to gain: each column's log odds per standard deviation, and the mean size
    of coefficient times (value less mean). Empty if all but a few go the same way."""
    comparable = (advice.table["recommendation"] != NOT_COMPARABLE).to_numpy()
    x, gains = trial.rows.x[comparable], advice.table["effect_months"].to_numpy()[comparable] > 0
    if not trial.labels or min(gains.sum(), (~gains).sum()) < max(10, 0.02 * len(gains)):
        return pl.DataFrame(schema={"finding": pl.String, "log_odds": pl.Float64, "importance": pl.Float64})
    beta = logistic(x, gains, ridge=len(x) / 200).coefficients
    columns = {
        "finding": trial.labels,
        "log_odds": beta * x.std(axis=0),
        "importance": np.abs(beta * (x - x.mean(axis=0))).mean(axis=0),
    }
    return pl.DataFrame(columns).sort("importance", descending=True)


def summarise(explanations: Sequence[Explanation]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Over the explained patients: each finding's importance and ranks, and its mean absolute curve."""
    each, over_time = [], []
    for explanation in explanations:
        findings, months = explanation.findings, explanation.months
        grid = pl.DataFrame({"finding": np.repeat(findings, len(months)), "months": np.tile(months, len(findings))})
        importance, on_gain = explanation.importance, np.abs(explanation.on_gain)
        for row in np.flatnonzero(~np.isnan(explanation.values).any(axis=(1, 2, 3))):
            untreated, treated = importance[row].T
            rank = np.argsort(np.argsort(-(untreated + treated))) + 1
            columns = {"untreated": untreated, "treated": treated, "gain": on_gain[row], "rank": rank}
            each.append(pl.DataFrame({"finding": findings, **columns}))
            over_time.append(grid.with_columns(survival=np.abs(explanation.values[row]).mean(axis=1).ravel()))
    if not any(part.height for part in each):
        return pl.DataFrame(), pl.DataFrame()
    ranks = {name: (pl.col("rank") == rank).sum() for rank, name in enumerate(("first", "second", "third"), 1)}
    importance_table = pl.concat(each).group_by("finding").agg(pl.col("untreated", "treated", "gain").mean(), **ranks)
    return (
        importance_table.sort(pl.col("untreated") + pl.col("treated"), "finding", descending=True),
        pl.concat(over_time).group_by("finding", "months", maintain_order=True).mean(),
    )
