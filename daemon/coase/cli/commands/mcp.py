"""`coase mcp`."""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer

from coase.records.errors import CoaseError


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The workspace. By default the current folder.")
    ] = Path(),
) -> None:
    """Let your own assistant start and watch runs: an MCP server on standard input and output."""
    if not importlib.util.find_spec("mcp"):
        raise CoaseError("`coase mcp` needs Coase's `mcp` extra. Run `pip install 'coase[mcp]'`.")
    if not folder.is_dir():
        raise CoaseError(f"{folder} is not a folder. Name one inside the repository.")
    from coase.mcp.server import build_server

    build_server(folder.resolve()).run()
