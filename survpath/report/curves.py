"""Kaplan-Meier panels with numbers at risk."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from survpath.charts.marks import OWN_COLOUR, colour_key, texts
from survpath.charts.plot import month_ticks
from survpath.charts.theme import GREY, HALF_WIDTH, PALETTE, values
from survpath.stats.curves import Curve

_STEPS = 300  # finer than print; it keeps any cohort's chart small, and each patient's own time out of it
_ROW = 14
_DASHES = [[1, 0], [5, 2], [1.5, 2]]


def useful_months(curves: Iterable[Curve]) -> float:
    """Where to end the time axis: at the tick after the last 2% of patients, whose tails say little."""
    curves = list(curves)
    longest = max(curve.follow_up for curve in curves) or 1.0
    ticks = month_ticks(longest, 12)
    at_risk = np.sum([curve.number_at_risk(ticks) for curve in curves], axis=0)
    remaining = np.maximum.accumulate(at_risk[::-1])[::-1]  # where patients enter late, the first ticks have few too
    return next((tick for tick, left in zip(ticks, remaining, strict=True) if left < 0.02 * remaining[0]), longest)


def survival_panel(
    curves: Mapping[str, Curve],
    *,
    title: str = "",
    x_title: str = "Months from the visit",
    until: float | None = None,
    bands: bool | None = None,
    colours: Sequence[str] = PALETTE,
    width: int = 520,
    height: int = 240,
) -> Any:
    """Curves (in months) by label, above their numbers at risk, which are also the key.

    95% bands are drawn for up to three curves unless `bands` says otherwise.
    """
    until = until or useful_months(curves.values())
    ticks = month_ticks(until, max(4, width // 40))
    bands = len(curves) <= 3 if bands is None else bands
    steps, counts = [], []
    keys: list[dict[str, Any]] = []
    for row, (label, curve) in enumerate(curves.items()):
        own = colours[row % len(colours)]
        look = {"colour": own, "dash": sum(key["colour"] == own for key in keys), "y": height + 62 + _ROW * row}
        steps.append(_steps(curve, until).with_columns(row=row, colour=pl.lit(own), dash=look["dash"]))
        keys.append({**look, "label": label})
        numbers = curve.number_at_risk(ticks)
        counts += [{**look, "months": tick, "count": f"{n:,.0f}"} for tick, n in zip(ticks, numbers, strict=True)]

    x = _months(x_title, until, ticks)
    dash = alt.expr(f"{_DASHES}[datum.dash % {len(_DASHES)}]")  # tells apart curves of one colour
    in_row = alt.expr("datum.y")
    gap = 10 + 3 * max(len(str(count["count"])) for count in counts)
    drawn = alt.Chart(values(pl.concat(steps))).encode(x, OWN_COLOUR, detail="row:N")
    key = alt.Chart(values(keys))
    layers = [
        drawn.mark_line(interpolate="step-after", strokeDash=dash, aria=False).encode(_share("survival", "Survival")),
        alt.Chart(values(counts)).mark_text(y=in_row, fontSize=10, aria=False).encode(x, text="count:N"),
        key.mark_rule(strokeWidth=3, strokeDash=dash, aria=False).encode(
            OWN_COLOUR, x=alt.value(-gap - 14), x2=alt.value(-gap), y=alt.value(in_row)
        ),
        key.mark_text(x=-gap - 19, y=in_row, align="right", fontSize=10, limit=220, aria=False).encode(text="label:N"),
        texts([(-gap - 14, height + 47, "Number at risk")], align="left", fontSize=10, color=GREY, aria=False),
    ]
    if bands:
        band = drawn.mark_area(interpolate="step-after", opacity=0.14, aria=False)
        layers.insert(0, band.encode(_share("lower", "Survival"), y2="upper:Q"))
    return alt.layer(*layers, width=width, height=height, **({"title": title} if title else {}))


def incidence_panel(lines: Mapping[str, tuple[np.ndarray, np.ndarray]], colours: Mapping[str, str], title: str) -> Any:
    """Cumulative incidence by label, each as its months and shares."""
    rows = pl.concat(
        pl.DataFrame({"label": label, "months": months, "share": shares}) for label, (months, shares) in lines.items()
    )
    until = max(float(months[-1]) for months, _ in lines.values()) or 1.0
    return (
        alt.Chart(values(rows), title=title, width=HALF_WIDTH, height=170)
        .mark_line(interpolate="step-after", aria=False)
        .encode(
            _months("Months from the visit", until, month_ticks(until, 6)),
            _share("share", "Cumulative incidence"),
            colour_key("label", colours).legend(orient="bottom", columns=6),
        )
    )


def panel_grid(panels: Sequence[Any], columns: int = 2) -> Any:
    """Panels side by side, as one figure."""
    return alt.concat(*panels, columns=columns, spacing=32).resolve_scale(color="independent")


def _months(title: str, until: float, ticks: list[float]) -> alt.X:
    axis = alt.Axis(values=ticks, format=".4~f", labelFlush=False)
    return alt.X("months:Q", title=title, scale=alt.Scale(domain=[0, until], nice=False), axis=axis)


def _share(field: str, title: str) -> alt.Y:
    return alt.Y(f"{field}:Q", title=title).scale(domain=[0, 1]).axis(format="%", tickCount=5, grid=True)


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
