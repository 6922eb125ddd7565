"""`fit`, `show` and `restage`."""

from pathlib import Path
from typing import Any

import click

import survpath
from survpath.cli import options
from survpath.cli.results import save_fitted, write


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
def fit(data: Path, study: Path, output: Path, **settings: Any) -> None:
    """Fit a survival map to visit histories, and save the model."""
    save_fitted(survpath.fit(data, study, **settings), output, f"See it with: survpath show {output}")


@click.command(cls=options.Command)
@click.argument("model", type=options.INPUT)
@click.option("--table", is_flag=True, help="One CSV row per node, instead of the tree.")
@click.option("--node", metavar="NAME", help="Explain one node: its prognosis, and why it was or was not split.")
@options.table_output
def show(model: Path, table: bool, node: str | None, output: Path | None) -> None:
    """Show a model's map as a tree or a table."""
    from survpath.report.cards import card
    from survpath.report.terminal import map_text, node_text

    loaded = survpath.Model.load(model)
    if node is not None and (table or output):
        raise click.UsageError("--node prints to the terminal; leave out --table and --output.")
    if table or output:
        write(loaded.nodes(), output)
    else:
        click.echo("\n".join([*card(loaded), "", map_text(loaded)]) if node is None else node_text(loaded, node))


@click.command(cls=options.Command)
@click.argument("model", type=options.INPUT)
@click.argument("visits", type=options.INPUT)
@click.option("--history", is_flag=True, help="One row per patient and slice, not only the latest visit.")
@options.as_of
@options.layout
@options.table_output
def restage(model: Path, visits: Path, output: Path | None, **settings: Any) -> None:
    """Place patients on a saved map, and give their prognosis from the latest visit."""
    write(survpath.Model.load(model).restage(visits, **settings), output)
