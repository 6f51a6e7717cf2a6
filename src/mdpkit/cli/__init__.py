"""The command line: arguments in, library calls, text out."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module

import click

from mdpkit import __version__
from mdpkit.cli.guard import guarded
from mdpkit.errors import Error

#: Each is a module of this package that defines ``command``. Only the one that runs is imported.
COMMANDS = (
    "solve",
    "evaluate",
    "frontier",
    "estimate",
    "sensitivity",
    "learn",
    "compare",
    "check",
    "convert",
    "problems",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            return guarded(import_module(f"mdpkit.cli.{cmd_name}").command)
        if not ctx.resilient_parsing and (near := get_close_matches(cmd_name.lower(), COMMANDS, 1)):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {near[0]!r}?")
        return None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mdpkit")
@click.pass_context
def program(context: click.Context) -> None:
    """Plan and learn in Markov decision processes.

    \b
    Try:  mdpkit solve beam-grid
          mdpkit solve model.csv --discount 0.95
    """
    from mdpkit.cli.messages import showing_progress

    context.with_resource(showing_progress())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input, 130 after Ctrl-C."""
    if arguments is None:
        # Importing Numba, and compiling, make many objects. Searching them for garbage, then and at
        # exit, would be a fifth of a short run.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = program.main(arguments, "mdpkit", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        return 130
    except BrokenPipeError:
        # Python flushes standard output again on exit, and would report the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Error, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        return 2
    except MemoryError:
        click.echo("Error: this needs more memory than the machine has free.", err=True)
        return 2
    return status or 0
