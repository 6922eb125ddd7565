"""One patient's explanation as headed tables of text, for the terminal and the clinic page."""

import textwrap
from typing import NamedTuple

import polars as pl

from survpath import words
from survpath.durations import span
from survpath.files.tables import text_table
from survpath.model.vocabulary import Vocabulary
from survpath.prognosis.why import Why
from survpath.report.columns import Cell, Columns, tabulate


class Part(NamedTuple):
    title: str
    sentences: list[str]
    table: pl.DataFrame  # of text; it may have no rows


def why_parts(why: Why, vocabulary: Vocabulary) -> list[Part]:
    """Only those that have something to say."""
    changes: Columns = {"Finding": lambda row: words.capital(row["finding"]), "Before": "before", "Now": "now"}
    if why.changes["part"].count():
        changes = {**changes, "Effect": lambda row: words.number(row["part"] and 100 * row["part"], 1, signed=True)}
    ends = {"event": vocabulary.had} | ({"competing": vocabulary.had_competing} if vocabulary.competes else {})
    states = {"better": "better node", "same": "the same", "worse": "worse node", **ends, "unseen": "not seen"}
    onward: Columns = {
        "By": lambda row: words.capital(vocabulary.unit.moment(row["month"])),
        **{words.capital(title): _share(name) for name, title in states.items()},
        "Patients": lambda row: f"{row['patients']:,}",
    }
    moves: Columns = {
        "If": "change",
        "Now": "now",
        "Node": lambda row: f"{row['node']} ({row['direction']})" if row["direction"] != "same" else row["node"],
        words.capital(f"{vocabulary.survival} at {span(why.horizon)}"): lambda row: (
            "{} ({} to {})".format(*(words.percent(row[name]) for name in ("survival", "lower", "upper")))
            if row["survival"] is not None
            else words.DASH
        ),
        "Median": "median",
    }
    tables = {
        "trust": ("Which figure to trust", pl.DataFrame()),
        "changes": ("What changed since the visit before", tabulate(why.changes, changes)),
        "points": ("Points", _points(why.points)),
        "onward": ("Where such patients went next", tabulate(why.onward, onward)),
        "moves": ("What would move the patient", tabulate(why.moves, moves)),
    }
    return [
        Part(title, why.sentences[name], table.cast(pl.String).fill_null(""))
        for name, (title, table) in tables.items()
        if why.sentences[name] or table.height
    ]


def why_text(why: Why, vocabulary: Vocabulary) -> str:
    parts = ["\n".join(textwrap.fill(sentence, 110) for sentence in why.sentences["answer"])]
    for title, sentences, table in why_parts(why, vocabulary):
        shown = [text_table(table.rows(), table.columns, [])] if table.height else []
        parts.append("\n".join([title, *textwrap.wrap(" ".join(sentences), 110), *shown]))
    return "\n\n".join(parts)


def _share(name: str) -> Cell:
    return lambda row: words.percent(row[name])


def _points(points: pl.DataFrame) -> pl.DataFrame:
    """With each card's total."""
    several = points["card"].n_unique() > 1
    totals = points.group_by("card", maintain_order=True).agg(
        pl.col("points").sum(),
        pl.when(pl.col("previous_points").count() > 0).then(pl.col("previous_points").sum()),
        finding=pl.format("Total for {}", pl.col("card").first()) if several else pl.lit("Total"),
    )
    rows = pl.concat([points, totals], how="diagonal").sort(
        pl.col("card") != pl.col("card").first(), maintain_order=True
    )
    before = {"Before": "previous_points"} if points["previous_points"].count() else {}
    return rows.select(Finding="finding", Value="value", Range="band", Points="points", **before)
