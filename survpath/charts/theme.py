"""One look for every chart. It is applied to each chart, so a user's own Altair theme is left alone."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

# Okabe and Ito's colours without the pale yellow, then two of Paul Tol's; all read apart with colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PINK, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
PALETTE = [BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, "#332288", "#882255"]
INK, GREY, FAINT = "#1c2530", "#66707c", "#e6e9ed"
FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
WIDTH = 640  # of a plot that fills the text column, with room for its axis
HALF_WIDTH = 290
Text = tuple[float, float, str]  # x and y in pixels, and what is written there

_TEXT = {"labelColor": INK, "titleColor": INK, "labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal"}
CONFIG: dict[str, Any] = {
    "font": FONT,
    "background": "white",
    "padding": 8,
    "view": {"stroke": None, "continuousWidth": WIDTH, "continuousHeight": 260},
    "axis": {**_TEXT, "domainColor": INK, "tickColor": INK, "grid": False, "gridColor": FAINT, "labelLimit": 260},
    "legend": {**_TEXT, "orient": "top", "labelLimit": 320, "symbolStrokeWidth": 2},
    "header": {**_TEXT, "labelFontSize": 12, "labelFontWeight": "bold"},
    "title": {"color": INK, "fontSize": 12, "anchor": "start", "frame": "group", "subtitleColor": GREY},
    "range": {"category": PALETTE},
    "mark": {"color": BLUE},
    "text": {"color": INK, "fontSize": 11},
    "rule": {"color": GREY},
    "line": {"strokeWidth": 1.8},
}


def themed(chart: Any) -> Any:
    """The finished chart, for a notebook. A report applies the theme itself. A themed chart cannot be nested."""
    return chart.configure(**CONFIG).properties(usermeta={"embedOptions": {"actions": {"editor": False}}})


def values(rows: pl.DataFrame | Iterable[Mapping[str, Any]]) -> Any:
    """Data for `alt.Chart`, of any length. Every column is embedded: pass aggregates, under fixed column names.

    Encodings must state their type, as in "months:Q". Users' text goes in cells, never in a field name or expression.
    """
    table = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(list(rows), infer_schema_length=None)
    # As one JSON string, since Altair would otherwise copy and validate each row at every step.
    return {"values": table.write_json(), "format": {"type": "json"}}
