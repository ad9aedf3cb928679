"""`coase merge-file`: the merge of one file, as a git merge driver."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from coase.records.errors import CoaseError
from coase.records.text import printable
from coase.syntax.merging.files import FileConflict, Merged, merge_file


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
    match merge_file(name, _read(base), _read(ours), _read(theirs)):
        case Merged(content):
            _write(ours, content)
        case FileConflict(marked, reason):
            if marked is not None:
                _write(ours, marked)
            print(printable(f"{name}: conflict: {reason}."), file=sys.stderr)
            raise typer.Exit(1)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise CoaseError(
            f"Cannot read {file}: {error.strerror}. Give three files: BASE OURS THEIRS."
        ) from error


def _write(file: Path, content: bytes) -> None:
    """Replace the file in one step, so that a full disk leaves our side as it was."""
    file = file.resolve()
    draft = file.with_name(f".{file.name}.{os.getpid()}.merging")
    try:
        draft.write_bytes(content)
        shutil.copymode(file, draft)
        draft.replace(file)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise CoaseError(
            f"Cannot write {file}: {error.strerror}. It is unchanged; check the folder and disk."
        ) from error
