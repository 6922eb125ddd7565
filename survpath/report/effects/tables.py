"""What the tables of the treatment report share."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from survpath import words
from survpath.analyses.effects import EffectsAnalysis
from survpath.report.frame import Section

Row = dict[str, Any]


def with_labels(table: pl.DataFrame, column: str, analysis: EffectsAnalysis) -> pl.DataFrame:
    """With the study's labels for the names in one column. Names that would then read alike stay as they are."""
    shown = {name: words.labelled(name, analysis.study.labels) for name in table[column]}
    texts = list(shown.values())
    return table.with_columns(pl.col(column).replace({n: text for n, text in shown.items() if texts.count(text) == 1}))


def add_table(
    section: Section,
    name: str,
    data: pl.DataFrame,
    caption: str,
    columns: Mapping[str, Callable[[Row], Any]],
    **more: Any,
) -> None:
    shown = pl.DataFrame([{title: cell(row) for title, cell in columns.items()} for row in data.to_dicts()])
    section.table(name, shown, caption, data=data, **more)
