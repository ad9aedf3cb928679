"""`coase mcp`."""

from pathlib import Path
from typing import Annotated

import typer

from coase.config.packages import require_package
from coase.records.errors import CoaseError


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The workspace. By default the current folder.")
    ] = Path(),
) -> None:
    """Let your own assistant start and watch runs: an MCP server on standard input and output."""
    require_package("`coase mcp`", "coase[mcp]", "mcp")
    if not folder.is_dir():
        raise CoaseError(f"{folder} is not a folder. Name one inside the repository.")
    from coase.mcp.server import build_server

    build_server(folder.resolve()).run()
