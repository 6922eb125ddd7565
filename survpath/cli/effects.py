"""`survpath effects`: who gains from a treatment."""

from pathlib import Path
from typing import Any

import click

from survpath.cli import options
from survpath.cli.report import export_option, save_report, spare_inputs

_LEARNERS = "auto, cox, elastic-net, sparse-cox, flexible-cox, forest, dart, deepsurv, bites or bsl"
_treatment = click.option("--treatment", required=True, metavar="NAME", help="One of the study's [treatments].")
_horizon = click.option(
    "--horizon", type=float, metavar="MONTHS", help="Count survival to here.  [default: up to 60, as follow-up allows]"
)


@click.group()
def effects() -> None:
    """Estimate who gains from a treatment, adjusted for who gets it."""


@effects.command(cls=options.Command)
@options.data
@options.study
@_treatment
@_horizon
@click.option("--learner", default="auto", show_default=True, metavar="NAME", help=f"{_LEARNERS}.")
@options.seed
@options.model_output
def fit(data: Path, output: Path, **settings: Any) -> None:
    """Fit and save a model of each patient's gain from a treatment."""
    from survpath.treatment.model import fit_effects

    options.save_fitted(
        fit_effects(data, **settings), output, "`survpath effects report` tests it on held-out patients."
    )


@effects.command(cls=options.Command)
@click.argument("effects", type=options.INPUT)
@click.argument("patients", type=options.INPUT)
@click.option("--as-of", metavar="WHEN", help="Ignore visits after this date, or number on the study's clock.")
@options.layout
@click.option(
    "--curves",
    type=options.Output(".csv", ".parquet", ".json", ".xlsx"),
    help="Also write both survival curves to this table.",
)
@options.table_output
def recommend(
    effects: Path, patients: Path, study: Path | None, as_of: str | None, curves: Path | None, output: Path | None
) -> None:
    """Give each patient's gain if treated, its 95% interval and a recommendation.

    With visit histories, the decision is the one at each patient's latest visit.
    """
    from survpath.files.tables import write_table
    from survpath.treatment.model import load_effects

    if curves and output and curves.resolve() == output.resolve():
        raise click.UsageError(f"--curves and --output both name {output}. Give each a file of its own.")
    advice = load_effects(effects).advise(patients, as_of=as_of, study=study)
    if curves:
        write_table(advice.curve_table(), curves)
    write_table(advice.table, output)


@effects.command(cls=options.Command)
@options.data
@options.study
@_treatment
@_horizon
@click.option(
    "--learner",
    multiple=True,
    default=["auto"],
    metavar="NAME",
    help=f"{_LEARNERS}; repeat it to compare learners.",
)
@click.option(
    "--model", "-m", type=options.INPUT, help="Give effects at this model's nodes.  [default: grow a cascade]"
)
@options.tests
@options.seed
@export_option
@options.report_output
def report(data: Path, model: Path | None, export: Path | None, output: Path, **settings: Any) -> None:
    """Write one HTML report: average, node and individual effects, tested on held-out patients."""
    from survpath.analyses.effects import analyse_effects
    from survpath.prognosis.model import Model
    from survpath.report.effects import effects_report

    spare_inputs(export, data, *settings["tests"].values())
    found = analyse_effects(data, model=Model.load(model) if model else None, **settings)
    save_report(effects_report(found), output, export)


COMMANDS = [effects]
