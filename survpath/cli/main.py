"""The `survpath` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import io
import os
import sys
import warnings

import click

from survpath.cli import compare, data, effects, model, network, report, serve, simulate
from survpath.errors import SurvpathError, SurvpathWarning


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        first = ["demo", "init", "check", "fit", "show", "restage", "compare", "report", "serve"]
        return list(dict.fromkeys([*first, *self.commands]))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):  # whole first sentences, wrapped rather than cut short
            formatter.write_dl(
                [(name, self.commands[name].get_short_help_str(200)) for name in self.list_commands(ctx)]
            )


@click.group(cls=_InOrderOfUse, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="survpath")
def survpath() -> None:
    """Dynamic prognosis from visit histories. Start with `survpath demo`."""


for module in (data, simulate, model, compare, report, serve, effects, network):
    for command in module.COMMANDS:
        survpath.add_command(command)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # cores are shared out by job; idle threads only slow the start
    warnings.simplefilter("default", SurvpathWarning)
    warnings.showwarning = lambda message, *_: click.echo(f"Warning: {message}", err=True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as the tables are, whatever the console's code page
    try:
        survpath()
    except SurvpathError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'the output'}: {error.strerror or error}.")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer patients or features, or a larger machine.")
