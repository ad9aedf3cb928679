"""The entry point. It imports only the command that was asked for, so that each starts quickly."""

import importlib
import sys

import typer

from coase.records.errors import CoaseError

COMMANDS = ("check", "merge-file", "lsp")


def main() -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
    app.callback()(lambda: None)
    for name in [name for name in COMMANDS if name in sys.argv[1:2]] or COMMANDS:
        module = importlib.import_module(f"coase.cli.commands.{name.replace('-', '_')}")
        app.command(name)(module.command)
    try:
        app()
    except CoaseError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
