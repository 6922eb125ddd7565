"""The frame of every report: one HTML file that needs no network, prints well and exports what it shows.

report = Report("Title", "2,360 patients", findings=["The main finding, in plain words."])
section = report.section("Accuracy")
section.text("...").figure("c-index", chart, "Caption.").table("c-index", frame, "Caption.", {"p": words.p_value})
report.save("report.html", export="figures")
"""

import base64
import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import metadata, resources
from itertools import product
from pathlib import Path
from typing import Any, Self

import polars as pl

from survpath.analyses.suppression.rule import EXACT, CountRule
from survpath.analyses.suppression.tables import published_table
from survpath.charts.pages import templates_of
from survpath.errors import FileError
from survpath.files.atomic import PathLike, write_file
from survpath.files.tables import table_bytes, workbook_bytes
from survpath.parallel import run_jobs
from survpath.report import figures
from survpath.report.blocks import Block, Bullets, Figure, Format, Part, Table, Text
from survpath.report.columns import Columns, tabulate
from survpath.report.paper.manuscript import Manuscript, Outline


@dataclass
class Section:
    """A numbered part of a report. Each method appends a block and returns the section."""

    title: str
    report: "Report" = field(repr=False)
    own_page: bool = False
    blocks: list[Block] = field(default_factory=list)

    def text(self, text: str) -> Self:
        return self._add(Text("text", text))

    def note(self, text: str) -> Self:
        """Small print."""
        return self._add(Text("note", text))

    def caution(self, text: str) -> Self:
        """A boxed warning against a wrong reading."""
        return self._add(Text("caution", text))

    def heading(self, text: str) -> Self:
        return self._add(Text("heading", text))

    def bullets(self, lines: Iterable[str]) -> Self:
        return self._add(Bullets(list(lines)))

    def figure(self, name: str, chart: Any, caption: str) -> Self:
        """An Altair chart of aggregates. `name` is the stem of its exported files."""
        return self._add(Figure(self._stem(name, self.report.figures), chart, caption))

    def table(
        self,
        name: str,
        shown: pl.DataFrame,
        caption: str,
        formats: Mapping[str, Format] | None = None,
        *,
        note: str = "",
        data: pl.DataFrame | None = None,
        folded: bool = False,
    ) -> Self:
        """A table whose column names are its headers.

        `formats` gives a column a format such as ".3f" or ".0%", or a function. Exports hold unrounded values: those
        of `shown`, or `data` if given. A `folded` table is closed until clicked, and printed only if open.
        Every column of whole numbers is put under the report's rule on counts.
        """
        stem, rule = self._stem(name, self.report.tables), self.report.rule
        data = published_table(shown if data is None else data, rule)
        shown = published_table(shown, rule, on_page=True)
        return self._add(Table(stem, shown, caption, formats or {}, note, data, folded))

    def table_of(self, name: str, data: pl.DataFrame, caption: str, columns: Columns, **options: Any) -> Self:
        """A table with a row for each of `data`, which is what it exports."""
        return self.table(name, tabulate(data, columns), caption, data=data, **options)

    def part(self, template: str, content: Any) -> Self:
        return self._add(Part(template, content))

    def extend(self, blocks: Iterable[Block]) -> Self:
        """Blocks that were made elsewhere. Their tables come under the rule on counts like any other."""
        for each in blocks:
            if isinstance(each, Table):
                options: dict[str, Any] = {"note": each.note, "data": each.data, "folded": each.folded}
                self.table(each.name, each.shown, each.caption, each.formats, **options)
            else:
                self._add(each)
        return self

    def _add(self, block: Block) -> Self:
        self.blocks.append(block)
        return self

    @staticmethod
    def _stem(name: str, others: Iterable[Figure | Table]) -> str:
        """A name that is safe for a file, a sheet and a page, whatever a user called the thing."""
        taken = {other.name for other in others}
        stem = unique = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:27] or "item"
        copies = 1
        while unique in taken:
            copies += 1
            unique = f"{stem}-{copies}"
        return unique


@dataclass(repr=False)
class Report:
    title: str
    subtitle: str = ""
    findings: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    attachments: dict[str, str] = field(default_factory=dict)  # further files to export, by name
    rule: CountRule = EXACT
    outline: Outline = field(default_factory=Outline)  # of the Word file

    def __post_init__(self) -> None:
        if self.rule:  # the exports travel without the page
            self.attachments["suppression.txt"] = f"{self.rule.sentence}\n"

    def __repr__(self) -> str:
        heading = [self.title, self.subtitle, *[self.rule.sentence] * bool(self.rule)]
        return "\n".join([*heading, *(f"- {finding}" for finding in self.findings)])

    def section(self, title: str, *, own_page: bool = False) -> Section:
        self.sections.append(Section(title, self, own_page))
        return self.sections[-1]

    @property
    def figures(self) -> list[Figure]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Figure)]

    @property
    def tables(self) -> list[Table]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Table)]

    def html(self) -> str:
        style, script = (
            resources.files("survpath.report").joinpath("templates", name).read_text(encoding="utf-8")
            for name in ("report.css", "report.js")
        )
        policy = (
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data: blob:; "
            "base-uri 'none'; form-action 'none'"
        )
        return (
            templates_of("survpath.report")
            .get_template("report.html")
            .render(
                report=self,
                style=style,
                script=script,
                policy=policy,
                version=metadata.version("survpath"),
                numbers=self._numbers(),
                csv_link=lambda table: "data:text/csv;base64," + _base64(_csv(table)),
            )
        )

    def _numbers(self) -> dict[Figure | Table, str]:
        """Folded tables are not printed, so they have a series of their own and leave no gaps in the other."""
        shown, folded = ([table for table in self.tables if table.folded == state] for state in (False, True))
        series: list[tuple[str, Iterable[Figure | Table]]] = [("", self.figures), ("", shown), ("A", folded)]
        return {block: f"{prefix}{i}" for prefix, blocks in series for i, block in enumerate(blocks, 1)}

    def save(self, path: PathLike, *, export: PathLike | None = None) -> None:
        """Write the page and, into the folder `export`, its figures and tables."""
        page = self.html()
        if export is not None:
            self.export(export)
        write_file(path, page)

    def export(self, folder: PathLike) -> list[Path]:
        """Write each figure as SVG, PNG (300 dpi) and PDF, the tables as CSV and a workbook, and all as Word."""
        files = {Path(folder, name): content for name, content in self._files()}
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(f"{folder}: cannot be made a folder ({error.strerror}). Choose another name.") from error
        for path, content in files.items():
            write_file(path, content)
        return list(files)

    def _files(self) -> Iterator[tuple[str, str | bytes]]:
        from survpath.report.paper.word import word_file

        wanted = list(product(self.figures, figures.SUFFIXES))
        drawn = run_jobs(_converted, [(figure.svg, suffix) for figure, suffix in wanted], label="Figures")
        files = dict(zip(wanted, drawn, strict=True))
        yield from ((f"figure-{figure.name}{suffix}", content) for (figure, suffix), content in files.items())
        pictures = {figure: files[figure, ".png"] for figure in self.figures}
        for table in self.tables:
            yield f"table-{table.name}.csv", _csv(table)
        if self.tables:
            yield "tables.xlsx", workbook_bytes({table.name: table.exported for table in self.tables})
        manuscript = Manuscript(((section.title, section.blocks) for section in self.sections), self.outline)
        opening = [self.subtitle, *[self.rule.sentence] * bool(self.rule)]
        yield "paper.docx", word_file(self.title, opening, self.findings, manuscript, pictures)
        if manuscript.checklist:
            yield "tripod-ai.csv", _csv(manuscript.checklist)
        yield from self.attachments.items()


def versions(*packages: str) -> str:
    """For a methods paragraph: "survpath 0.1.0, numpy 2.4.0, ..."."""
    return ", ".join(f"{name} {metadata.version(name)}" for name in ("survpath", *packages))


def _converted(job: tuple[str, str]) -> bytes:
    return figures.convert(*job)


def _csv(table: Table) -> bytes:
    # Without the mark, Excel garbles dashes and names.
    return BOM_UTF8 + table_bytes(table.exported, ".csv").removeprefix(BOM_UTF8)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _digest(text: str) -> str:
    return f"'sha256-{_base64(hashlib.sha256(text.encode()).digest())}'"
