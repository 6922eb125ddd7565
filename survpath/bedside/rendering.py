"""The page's templates. All text is escaped, and a name that a template lacks is an error."""

import math
import operator
from typing import Any

import jinja2

from survpath import words
from survpath.report import map_layout, map_words, theme


def _chance(share: float) -> str:
    """A rare outcome is not rounded away, nor a likely one up to certainty."""
    nearest_end = min(share, 1 - share)
    return words.percent(
        share, min(1 - math.floor(math.log10(100 * nearest_end)), 6) if 1e-9 < nearest_end < 0.01 else 1
    )


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("survpath.bedside"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(
    percent=words.percent,
    chance=_chance,
    number=words.number,
    sentence=words.sentence,
    of_100=lambda share: round(100 * share),
)
templates.tests.update(known=words.known, holding=operator.contains)
templates.globals.update(
    {name: getattr(theme, name) for name in ("INK", "GREY", "FAINT", "BLUE")},
    NODE_HEIGHT=map_layout.NODE_HEIGHT,
    SIGNS={"chance": "◆", "incurable": "■", "long-term": "★"},
    KEY_NODES=map_words.KEY_NODES,
    text_colour=map_layout.text_colour,
    window=map_words.window,
)


def render(template: str, /, **context: Any) -> str:
    return templates.get_template(template).render(context)
