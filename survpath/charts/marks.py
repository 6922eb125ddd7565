"""Pieces of Altair charts: marks placed in pixels from the top left, and colour keys."""

from collections.abc import Iterable, Mapping
from typing import Any

import altair as alt

from survpath.charts.theme import Text, values

OWN_COLOUR = alt.Color("colour:N", scale=None)
OWN_WIDTH = alt.Size("width:Q", scale=None)


def placed(rows: list[dict[str, Any]]) -> Any:
    return alt.Chart(values(rows)).encode(alt.X("x:Q", scale=None), alt.Y("y:Q", scale=None))


def spanned(rows: list[dict[str, Any]]) -> Any:
    """For boxes and rules, which reach to `x2` and `y2`."""
    return placed(rows).encode(x2="x2:Q", y2="y2:Q")


def texts(rows: Iterable[Text], **style: Any) -> Any:
    return placed([{"x": x, "y": y, "text": text} for x, y, text in rows]).mark_text(**style).encode(text="text:N")


def colour_key(field: str, colours: Mapping[str, str]) -> alt.Color:
    """A colour for each of the field's values, with a legend in that order."""
    return alt.Color(f"{field}:N", title=None).scale(domain=list(colours), range=list(colours.values()))


def shape_key(field: str, shapes: Mapping[str, str]) -> alt.Shape:
    return alt.Shape(f"{field}:N", title=None).scale(domain=list(shapes), range=list(shapes.values()))
