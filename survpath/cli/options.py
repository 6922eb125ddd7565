"""Arguments and options that several commands share, so that they read alike everywhere."""

from functools import reduce
from pathlib import Path
from typing import Any

import click

from survpath.durations import horizons_in
from survpath.errors import StudyError
from survpath.files.atomic import keeping, require_replaceable
from survpath.files.ready import model_file
from survpath.progress import progress

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class _Model(click.Path):
    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(model_file(str(value)), param, ctx)


MODEL = _Model(exists=True, dir_okay=False, path_type=Path)


class Output(click.Path):
    """A file to write. Its faults are found before the work starts, and it is never one of the inputs."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, path_type=Path)
        self.suffixes = suffixes

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(str(super().convert(str(value), param, ctx)))
        if self.suffixes and path.suffix.lower() not in self.suffixes:
            self.fail(f"{path}: end the name with {' or '.join(self.suffixes)}.", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"{path}: the folder {path.parent} does not exist. Create it first.", param, ctx)
        return path


class Command(click.Command):
    """A command that writes over none of its inputs, and no two results to one file, and is never silent for long."""

    def invoke(self, ctx: click.Context) -> object:
        inputs: list[Path] = []
        outputs: list[Path] = []
        for param in self.params:
            value = ctx.params.get(param.name or "")
            values = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
            found = outputs if isinstance(param.type, Output) else inputs
            found += [path for path in values if isinstance(path, Path)]
        if len({path.resolve() for path in outputs}) < len(outputs):
            raise click.UsageError("Two outputs are given the same file. Give each a file of its own.")
        with progress(ctx.command_path), keeping([*inputs, *_further_tables(ctx.params.get("study"), inputs)]):
            for path in outputs:
                require_replaceable(path)
            return super().invoke(ctx)


def _further_tables(study: Path | None, inputs: list[Path]) -> list[Path]:
    if study is None or not study.is_file():  # a pipe can be read only once
        return []
    from survpath.cohort.study.loading import load_study

    return [table.beside(main) for table in load_study(study).tables.values() for main in inputs]


def _named_files(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for pair in pairs:
        name, _, file = pair.partition("=")
        if not name or not file or name in files:
            raise click.BadParameter(f"'{pair}': write NAME=FILE, with another name for each file.")
        files[name] = Path(str(INPUT.convert(file, param, ctx)))
    return files


def lengths(ctx: click.Context, param: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else horizons_in(text)
    except StudyError as error:
        raise click.BadParameter(str(error)) from None


def _for_a_model(ctx: click.Context, param: click.Parameter, path: Path) -> Path:
    from survpath.model.saved import require_no_table

    require_no_table(path)
    return path


def together(*decorators: Any) -> Any:
    """Several options as one."""
    return lambda command: reduce(lambda inner, decorator: decorator(inner), reversed(decorators), command)


data = click.argument("data", type=INPUT)
study = click.option("--study", "-s", type=INPUT, required=True, help="The study file (TOML).")
layout = click.option(
    "--study", "-s", type=INPUT, help="A study file that says how these data are laid out, if in several tables."
)
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seed of random draws.")
tests = click.option(
    "--test", "tests", multiple=True, metavar="NAME=FILE", callback=_named_files, help="An external cohort; repeatable."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run refits on this existing Dask cluster.")
folds = click.option("--folds", type=click.IntRange(2, 100), default=5, show_default=True, help="Of cross-validation.")
horizon = click.option(
    "--horizon",
    "--horizons",
    "horizon",
    metavar="MONTHS",
    callback=lengths,
    help="Time after the visit, for Uno's C, AUC, Brier score and calibration; or several, the main one first. "
    "By default the study's outcome.horizons, or 12.",
)
horizons = click.option(
    "--horizons",
    metavar="MONTHS",
    callback=lengths,
    help="Such as 6,12,60, or with a unit: 28d. By default the study's outcome.horizons, or 12.",
)
as_of = click.option("--as-of", metavar="WHEN", help="Ignore visits after this date, or time as the file counts it.")
alive_on = click.option(
    "--alive-on",
    metavar="WHEN",
    help="Count from today, a date, or a time as the file counts it, given that the patient was free of the outcome "
    "then. Later visits are ignored.",
)
by = click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Also score each value of this column, or each year of entry; repeatable.",
)
threshold = click.option(
    "--threshold",
    type=float,
    metavar="RISK",
    help="Give net benefit at this risk, such as 0.2.  [default: the observed risk]",
)
export = click.option("--export", type=FOLDER, help="Also write every figure and table into this folder.")
PICTURES = (".svg", ".png", ".pdf")
TABLE = Output(".csv", ".parquet", ".json", ".xlsx")
table_output = click.option("--output", "-o", type=TABLE, help="A .csv, .parquet, .json or .xlsx file to write to.")
model_output = click.option(
    "--output", "-o", type=Output(), required=True, callback=_for_a_model, help="The JSON file to save."
)
report_output = click.option("--output", "-o", type=Output(".html", ".htm"), required=True, help="The HTML file.")
