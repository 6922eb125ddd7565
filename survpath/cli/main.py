"""The `survpath` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import sys
import warnings

import click

from survpath.errors import SurvpathError, SurvpathWarning


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="survpath")
def survpath() -> None:
    """Dynamic prognosis from visit histories. Start with `survpath demo`."""


def _register() -> None:
    import importlib

    for name in ("data", "simulate", "model", "compare", "report", "serve", "effects", "network"):
        try:
            module = importlib.import_module(f"survpath.cli.{name}")
        except ModuleNotFoundError:
            continue
        for command in module.COMMANDS:
            survpath.add_command(command)


_register()


def main() -> None:
    warnings.simplefilter("default", SurvpathWarning)
    warnings.showwarning = lambda message, *_: click.echo(f"Warning: {message}", err=True)
    try:
        survpath()
    except SurvpathError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer patients or features, or a larger machine.")
