"""Charts of the comparison: concordance overall and by slice, and calibration."""

from typing import Any

import altair as alt
import polars as pl

from survpath.analyses.compare import Comparison
from survpath.charts.theme import BLUE, GREEN, INK, ORANGE, PINK, SKY, VERMILION, colour_scale, values
from survpath.report.curves import panel_grid
from survpath.report.shared import calibration_panel
from survpath.validation.predictors import TRAINING

_MODELS = {"cascade": VERMILION, "fused": BLUE, "individual": GREEN}
_STAGING = [ORANGE, PINK, SKY, "#332288", "#882255", "#999933"]
_SHAPES = ["circle", "square", "diamond", "cross", "triangle-up", "triangle-down", "triangle-left", "triangle-right"]


def overall_chart(comparison: Comparison, cohorts: list[str]) -> Any:
    """Each system's mean C: with its interval in the first cohort, and as a pointer in training."""
    rows = _labelled(comparison, comparison.overall.filter(pl.col("cohort").is_in(cohorts)).drop_nulls("c_index"))
    base = alt.Chart(values(rows.select("label", "cohort", "c_index", "lower", "upper", "colour")))
    base = base.encode(
        alt.Y("label:N", sort=rows["label"].unique(maintain_order=True).to_list(), title=None, axis=alt.Axis(grid=True))
    )
    x = alt.X(
        "c_index:Q",
        title="Mean C-index over slices",
        scale=alt.Scale(zero=False, padding=12),
        axis=alt.Axis(tickCount=7, labelFlush=False),
    )
    colour = alt.Color("colour:N", scale=None)
    shape = alt.Shape("cohort:N", title=None, scale=alt.Scale(domain=cohorts, range=["circle", "triangle-up"]))
    shape = shape if len(cohorts) > 1 else shape.legend(None)
    below = alt.expr(f"datum.cohort == '{TRAINING}' ? 7 : 0")
    first = base.transform_filter(alt.FieldEqualPredicate(field="cohort", equal=cohorts[0]))
    return alt.layer(
        first.mark_rule(strokeWidth=2).encode(colour, x="lower:Q", x2="upper:Q"),
        base.mark_point(filled=True, size=60, opacity=1, yOffset=below).encode(x, colour, shape),
        width=440,
        height=26 * rows["label"].n_unique(),
    )


def slices_chart(comparison: Comparison, cohort: str) -> Any:
    """C by slice, where there are enough deaths for an interval. Models are solid lines and the rest dashed."""
    rows = _labelled(comparison, comparison.scores.filter(cohort=cohort).drop_nulls("lower"))
    looks = rows.unique("label", maintain_order=True)
    labels = looks["label"].to_list()
    shapes = [_SHAPES[i % len(_SHAPES)] for i in range(len(labels))]
    base = alt.Chart(values(rows.select("label", "slice", "c_index", "is_model"))).encode(
        alt.X("slice:O", title="Time slice", axis=alt.Axis(labelAngle=0, labelOverlap=True)),
        alt.Y(
            "c_index:Q", title="C-index", scale=alt.Scale(zero=False, padding=8), axis=alt.Axis(grid=True, tickCount=6)
        ),
        alt.Color(
            "label:N", title=None, scale=colour_scale(labels, looks["colour"]), legend=alt.Legend(orient="right")
        ),
    )
    shape = alt.Shape(
        "label:N", title=None, scale=alt.Scale(domain=labels, range=shapes), legend=alt.Legend(orient="right")
    )
    return alt.layer(
        base.mark_line(strokeDash=alt.expr("datum.is_model ? [1, 0] : [4, 3]"), aria=False),
        base.mark_point(filled=True, size=45, opacity=1, aria=False).encode(shape),
        width=500,
        height=260,
    )


def calibration_chart(comparison: Comparison, cohort: str) -> Any:
    rows = _labelled(comparison, comparison.calibration.filter(cohort=cohort).drop_nulls("observed")).filter("is_model")
    errors = dict(comparison.overall.filter(cohort=cohort).select("system", "calibration_error").rows())
    panels = []
    for (system, label, colour), groups in rows.group_by("system", "label", "colour", maintain_order=True):
        error = [] if errors[system] is None else [f"Calibration error {errors[system]:.3f}"]
        panels.append(calibration_panel(groups, alt.Title(label, subtitle=error), comparison.horizon, {system: colour}))
    return panel_grid(panels, columns=3)


def _labelled(comparison: Comparison, rows: pl.DataFrame) -> pl.DataFrame:
    staging = [name for name, kind in comparison.kinds.items() if kind == "staging"]
    colours = _MODELS | {name: _STAGING[i % len(_STAGING)] for i, name in enumerate(staging)}
    system = pl.col("system")
    return rows.with_columns(
        label=system.replace(comparison.labels),
        colour=system.replace_strict(colours, default=INK),
        is_model=system.is_in(list(_MODELS)),
    )
