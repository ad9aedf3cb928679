"""`coase merge-file`: the merge of one file, as a git merge driver."""

from pathlib import Path
from typing import Annotated

import typer

from coase.cli.screen import warn
from coase.service.file_merging import merge_files


def command(
    base: Annotated[Path, typer.Argument(help="The version that both sides started from.")],
    ours: Annotated[Path, typer.Argument(help="One side. The result replaces it.")],
    theirs: Annotated[Path, typer.Argument(help="The other side.")],
    path: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The file's real name, which gives its language."),
    ] = None,
) -> None:
    """Merge by line, then by syntax tree. Exit 1 leaves conflict markers in OURS."""
    name = path or str(ours)
    if conflict := merge_files(name, base, ours, theirs):
        warn(f"{name}: conflict: {conflict}.")
        raise typer.Exit(1)
