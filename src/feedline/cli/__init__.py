"""The `feedline` command: one file a command, with no logic of its own."""

import os
import sys
import warnings
from typing import Annotated

import typer

from feedline.cli import bench, cache, check, convert, fetch, head, info, packing, prepare, tsp, vrp
from feedline.cli.output import complain
from feedline.cli.source import TwoSourcesCommand
from feedline.runtime.errors import StoreError, WrongArgument
from feedline.version import __version__

app = typer.Typer(
    name="feedline",
    help="Read, check and convert sparse and variable-length records.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(cls=TwoSourcesCommand)(info.info)
app.command()(head.head)
app.command()(check.check)
app.command()(convert.convert)
app.command()(bench.bench)
app.command()(fetch.fetch)
app.command(cls=TwoSourcesCommand)(prepare.prepare)
app.command()(cache.cache)
app.add_typer(tsp.app, name="tsp")
app.add_typer(vrp.app, name="vrp")
app.add_typer(packing.app, name="packing")


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"feedline {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0, with 1 for bad data, or with 2 for a wrong call."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                app(arguments, prog_name="feedline")
            finally:
                sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; Python would complain again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, StoreError, OSError, ImportError, MemoryError) as error:
        complain("error", error)
        sys.exit(2 if isinstance(error, WrongArgument) else 1)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    complain("warning", message)
