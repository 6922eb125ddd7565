"""`fit`, `show` and `restage`."""

import importlib
import sys
from pathlib import Path
from typing import Literal

import click

from survpath.cli import options


@click.command(cls=options.Command)
@options.data
@options.study
@click.option(
    "--method",
    type=click.Choice(["cascade", "fused"]),
    help="The fused map (the default), or the published cascade, which is less accurate on new patients.",
)
@click.option("--individual/--no-individual", default=True, help="Also fit the individual estimator (the default).")
@click.option("--validate", is_flag=True, help="Also cross-validate, and save the held-out accuracy in the model.")
@options.scheduler
@options.model_output
def fit(
    data: Path,
    study: Path,
    method: Literal["cascade", "fused"] | None,
    individual: bool,
    validate: bool,
    scheduler: str | None,
    output: Path,
) -> None:
    """Fit a survival map to visit histories, and save the model."""
    from survpath.report.terminal import model_summary
    from survpath.workflows import fitting
    from survpath.workflows.reading import read

    cohort = read(data, study)
    if individual or method != "cascade":
        _import_lightgbm_alone()
    fitted = fitting.fit(cohort, method=method, individual=individual, validate=validate, scheduler=scheduler)
    fitted.save(output)
    click.echo(f"{model_summary(fitted)}\nSaved {output}. See it with: survpath show {output}", err=True)


@click.command(cls=options.Command)
@click.argument("model", type=options.INPUT)
@click.option("--table", is_flag=True, help="One CSV row per node, instead of the tree.")
@click.option("--node", metavar="NAME", help="Explain one node: its prognosis, and why it was or was not split.")
@options.table_output
def show(model: Path, table: bool, node: str | None, output: Path | None) -> None:
    """Show a model's map as a tree or a table."""
    from survpath.files.tables import write_table
    from survpath.prognosis.model import load
    from survpath.report.terminal import map_text, model_summary, node_text

    loaded = load(model)
    if node is not None and (table or output):
        raise click.UsageError("--node prints to the terminal; leave out --table and --output.")
    if table or output:
        write_table(loaded.nodes(), output)
    else:
        click.echo(f"{model_summary(loaded)}\n\n{map_text(loaded)}" if node is None else node_text(loaded, node))


@click.command(cls=options.Command)
@click.argument("model", type=options.INPUT)
@click.argument("visits", type=options.INPUT)
@click.option("--history", is_flag=True, help="One row per patient and slice, not only the latest visit.")
@click.option("--as-of", metavar="WHEN", help="Ignore visits after this date, or number on the study's clock.")
@options.layout
@options.table_output
def restage(
    model: Path, visits: Path, history: bool, as_of: str | None, study: Path | None, output: Path | None
) -> None:
    """Place patients on a saved map, and give their prognosis from the latest visit."""
    from survpath.files.tables import write_table
    from survpath.prognosis.model import load

    write_table(load(model).restage(visits, history=history, as_of=as_of, study=study), output)


def _import_lightgbm_alone() -> None:
    """Its optional scikit-learn and pandas interfaces are a third of a fit's time, and no command uses them."""
    hidden = [name for name in ("sklearn", "pandas") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]


COMMANDS = [fit, show, restage]
