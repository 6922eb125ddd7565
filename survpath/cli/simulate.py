"""`survpath simulate`."""

from pathlib import Path
from typing import Any

import click

import survpath
from survpath.cli import options
from survpath.cli.results import say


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
@click.option("--output", "-o", type=options.FOLDER, required=True, help="The folder.")
def simulate(patients: int, parquet: bool, force: bool, output: Path, **settings: Any) -> None:
    """Write a simulated cohort: visits.csv and its study.toml."""
    simulation = survpath.simulate(patients, **settings)
    visits, study = simulation.write(output, parquet=parquet, force=force)
    say(f"Wrote {simulation.visits.height:,} visits of {patients:,} patients to {visits}, and {study}.")
