"""`survpath compare`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from survpath.cli import options

if TYPE_CHECKING:
    from survpath.workflows.compare import Comparison

MODELS = ("cascade", "fused", "individual")
TABLES = (
    "scores",
    "differences",
    "overall",
    "overall_differences",
    "calibration",
    "split_ratios",
    "card_lines",
    "baseline",
)


@click.command(cls=options.Command)
@options.data
@options.study
@options.tests
@options.table_output
@click.option(
    "--table",
    type=click.Choice(TABLES, case_sensitive=False),
    default="scores",
    show_default=True,
    help="Which table to write. An .xlsx file gets the others too, as further sheets.",
)
@click.option("--folds", type=click.IntRange(2, 100), default=5, show_default=True, help="Folds of cross-validation.")
@click.option(
    "--horizon",
    type=click.FloatRange(0, min_open=True),
    default=12.0,
    show_default=True,
    metavar="MONTHS",
    help="Months after the visit, for Uno's C, AUC, Brier score and calibration.",
)
@click.option(
    "--only",
    type=click.Choice(MODELS, case_sensitive=False),
    multiple=True,
    help="Judge only this model; repeatable. The cascade alone is by far the quickest.",
)
@options.seed
@options.scheduler
def compare(
    data: Path,
    study: Path,
    tests: dict[str, Path],
    output: Path | None,
    table: str,
    folds: int,
    horizon: float,
    only: tuple[str, ...],
    seed: int,
    scheduler: str | None,
) -> None:
    """Measure the models against the staging systems, on held-out patients.

    Writes one row per cohort, system and slice. A summary in words goes to standard error.
    """
    from survpath.files.atomic import write_file
    from survpath.files.tables import workbook_bytes, write_table
    from survpath.workflows.cohorts import read_cohorts
    from survpath.workflows.compare import run_comparison

    cohort, external = read_cohorts(data, study, tests)
    found = run_comparison(
        cohort, tests=external, folds=folds, seed=seed, horizon=horizon, models=only or MODELS, scheduler=scheduler
    )
    tables = found.tables() | {"scores": found.table()}
    if output and output.suffix.lower() == ".xlsx":
        write_file(output, workbook_bytes({table: tables[table]} | tables))
    else:
        write_table(tables[table], output)
    click.echo("\n".join(_summary(found)), err=True)


def _summary(found: "Comparison") -> Iterator[str]:
    def figure(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    training = dict(found.overall.filter(cohort="training").select("system", "c_index").rows())
    width = max(map(len, found.labels.values()))
    yield f"\nHeld out ({found.folds} folds), mean over slices; AUC and Brier score at {found.horizon:g} months"
    yield f"{'':{width}}  {'C':>5}  {'95% interval':>14}  {'AUC':>5}  {'Brier':>5}  {'patients':>8}  training C"
    for row in found.overall.filter(cohort="held-out").iter_rows(named=True):
        label = f"{found.labels[row['system']]:{width}}"
        if row["c_index"] is None:
            yield f"{label}  {row['note']}"
            continue
        interval = "-" if row["lower"] is None else f"{row['lower']:.3f} to {row['upper']:.3f}"
        yield (
            f"{label}  {figure(row['c_index'])}  {interval:>14}  {figure(row['auc']):>5}  {figure(row['brier']):>5}"
            f"  {row['patients']:>8,}  {figure(training[row['system']]):>10}  {row['note'] or ''}"
        ).rstrip()
    for paragraph in (
        found.verdict.sentences,
        [f"{found.labels[name]}: {' '.join(notes)}" for name, notes in found.notes.items() if notes and training[name]],
    ):
        yield from [""] * bool(paragraph)
        yield from (click.wrap_text(sentence, width=110, subsequent_indent="  ") for sentence in paragraph)


COMMANDS = [compare]
