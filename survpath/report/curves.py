"""Kaplan-Meier panels with numbers at risk."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from survpath.report.theme import GREY, PALETTE, values
from survpath.stats.curves import Curve

_STEPS = 300  # finer than print; it keeps any cohort's chart small, and each patient's own time out of it
_ROW = 14
_DASHES = [[1, 0], [5, 2], [1.5, 2]]


def month_ticks(until: float, most: int = 8) -> list[float]:
    """From zero up to `until`, in steps that suit months."""
    steps = [0.1, 0.25, 0.5, 1, 2, 3, 6, 12, 24, 36, 48, 60, 120]
    step = next((step for step in steps if until / step <= most), 120 * np.ceil(until / most / 120))
    return [round(float(i * step), 2) for i in range(int(until / step + 1e-9) + 1)]


def survival_panel(
    curves: Mapping[str, Curve],
    *,
    title: str = "",
    x_title: str = "Months from the visit",
    y_title: str = "Survival",
    until: float | None = None,
    bands: bool | None = None,
    colours: Sequence[str] = PALETTE,
    at_risk: Mapping[str, Curve] | None = None,
    width: int = 520,
    height: int = 240,
) -> Any:
    """Curves (in months) by label, above their numbers at risk, which are also the key.

    95% bands are drawn for up to three curves unless `bands` says otherwise. For weighted curves give the unweighted
    ones as `at_risk`, so that patients are counted; there are then no bands, as Greenwood's formula does not hold.
    """
    until = until or max(curve.follow_up for curve in curves.values()) or 1.0
    ticks = month_ticks(until, max(4, width // 55))
    bands = at_risk is None and (len(curves) <= 3 if bands is None else bands)
    steps, counts, keys = [], [], []
    for row, (label, curve) in enumerate(curves.items()):
        look = {"row": row, "colour": colours[row % len(colours)], "y": height + 62 + _ROW * row}
        steps.append(_steps(curve, until).with_columns(row=row, colour=pl.lit(look["colour"])))
        keys.append({**look, "label": label})
        numbers = (at_risk or curves)[label].number_at_risk(ticks)
        counts += [{**look, "months": tick, "count": f"{n:,.0f}"} for tick, n in zip(ticks, numbers, strict=True)]

    x = alt.X(
        "months:Q",
        title=x_title,
        scale=alt.Scale(domain=[0, until], nice=False),
        axis=alt.Axis(values=ticks, format=".4~f", labelFlush=False),
    )
    y: dict[str, Any] = {
        "title": y_title,
        "scale": alt.Scale(domain=[0, 1]),
        "axis": alt.Axis(format="%", tickCount=5, grid=True),
    }
    colour = alt.Color("colour:N", scale=None)
    dash = alt.expr(f"{_DASHES}[floor(datum.row / {len(colours)}) % {len(_DASHES)}]")
    in_row = alt.expr("datum.y")
    gap = 10 + 3 * max(len(str(count["count"])) for count in counts)
    drawn, key = alt.Chart(values(pl.concat(steps))).encode(x, colour, detail="row:N"), alt.Chart(values(keys))
    layers = [
        drawn.mark_line(interpolate="step-after", strokeDash=dash, aria=False).encode(alt.Y("survival:Q", **y)),
        alt.Chart(values(counts)).mark_text(y=in_row, fontSize=10, aria=False).encode(x, text="count:N"),
        key.mark_rule(strokeWidth=3, strokeDash=dash, aria=False).encode(
            colour, x=alt.value(-gap - 14), x2=alt.value(-gap), y=alt.value(in_row)
        ),
        key.mark_text(x=-gap - 19, y=in_row, align="right", fontSize=10, limit=220, aria=False).encode(text="label:N"),
        alt.Chart(values([{"label": "Number at risk"}]))
        .mark_text(x=-gap - 14, y=height + 47, align="left", fontSize=10, color=GREY, aria=False)
        .encode(text="label:N"),
    ]
    if bands:
        band = drawn.mark_area(interpolate="step-after", opacity=0.14, aria=False)
        layers.insert(0, band.encode(alt.Y("lower:Q", **y), y2="upper:Q"))
    return alt.layer(*layers, width=width, height=height, **({"title": title} if title else {}))


def panel_grid(panels: Sequence[Any], columns: int = 2) -> Any:
    """Panels side by side, as one figure."""
    return alt.concat(*panels, columns=columns, spacing=24).resolve_scale(color="independent")


def _steps(curve: Curve, until: float) -> pl.DataFrame:
    """The curve on a regular grid, where it moves. It ends with its follow-up."""
    months = np.linspace(0, until, _STEPS + 1)
    months = months[months - until / _STEPS < curve.follow_up]
    read_at = np.minimum(months, curve.follow_up)
    months, read_at = np.append(0.0, months), np.append(-1.0, read_at)
    survival, lower, upper = (curve.at(read_at, line) for line in (curve.survival, *curve.band))
    moves = np.diff(survival, prepend=2) != 0
    moves[-1] = True
    columns = {"survival": survival, "lower": np.fmin(lower, survival), "upper": np.fmax(upper, survival)}
    return pl.DataFrame({"months": months, **columns}).filter(moves).with_columns(pl.all().round(4))
