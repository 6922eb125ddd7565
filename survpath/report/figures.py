"""Charts as SVG, PNG and PDF, drawn without a browser or a network."""

import re
from pathlib import Path
from typing import Any

from survpath.charts.theme import CONFIG
from survpath.errors import FileError
from survpath.files.atomic import PathLike, write_file

SUFFIXES = (".svg", ".png", ".pdf")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_PNG_PIXELS = 40e6


def to_svg(chart: Any) -> str:
    """Draw an Altair chart in the theme."""
    import vl_convert

    spec = chart.to_dict(validate=False)
    spec["config"] = CONFIG
    return _NOT_XML.sub(" ", vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))


def size_of(svg: str) -> list[float]:
    """Width and height, in pixels."""
    return [float(side) for side in re.findall(r'(?:width|height)="([\d.]+)"', svg[:400])[:2]]


def convert(svg: str, suffix: str, ppi: float = 300) -> bytes:
    import vl_convert

    if suffix == ".png":
        width, height = size_of(svg)
        return vl_convert.svg_to_png(svg, ppi=min(ppi, 72 * (_PNG_PIXELS / (width * height)) ** 0.5))
    return vl_convert.svg_to_pdf(svg) if suffix == ".pdf" else svg.encode()


def save_chart(chart: Any, path: PathLike, *, ppi: float = 300) -> None:
    """Write a chart as SVG, PNG or PDF, whichever the name ends with."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise FileError(f"{path}: unknown kind of picture. End the name with one of {', '.join(SUFFIXES)}.")
    if not hasattr(chart, "to_dict"):
        raise FileError(f"{path}: only a chart can be saved as a picture. Make one with survpath.chart.")
    write_file(path, convert(to_svg(chart), suffix, ppi))
