"""`survpath simulate`."""

from pathlib import Path
from typing import Literal

import click

from survpath.cli import options


@click.command(cls=options.Command)
@click.option("--patients", "-n", type=click.IntRange(min=1), default=2000, show_default=True, help="How many.")
@options.seed
@click.option(
    "--kind",
    type=click.Choice(["hcc", "null", "planted"]),
    default="hcc",
    show_default=True,
    help="Liver cancer follow-up; the same with death left to chance; or a cohort drawn from a known map.",
)
@click.option("--parquet", is_flag=True, help="Write visits.parquet instead of visits.csv.")
@click.option("--force", is_flag=True, help="Replace files that are not from an earlier simulation.")
@click.option("--output", "-o", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder.")
def simulate(
    patients: int, seed: int, kind: Literal["hcc", "null", "planted"], parquet: bool, force: bool, output: Path
) -> None:
    """Write a simulated cohort: visits.csv and its study.toml."""
    from survpath.cohort import simulate as simulator

    simulation = simulator.simulate(patients, seed=seed, kind=kind)
    visits, study = simulation.write(output, parquet=parquet, force=force)
    click.echo(
        f"Wrote {simulation.visits.height:,} visits of {patients:,} patients to {visits}, and {study}.", err=True
    )


COMMANDS = [simulate]
