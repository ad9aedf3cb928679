"""`coase lsp`."""

from typing import Annotated

import typer


def command(
    stdio: Annotated[
        bool, typer.Option("--stdio", help="The only transport. Some editors always pass it.")
    ] = False,
) -> None:
    """Run the language server on standard input and output."""
    from coase_lsp.main import serve  # Slow to import, and `--help` does not need it.

    raise typer.Exit(serve())
