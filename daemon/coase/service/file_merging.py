"""Merges three versions of a file on disk, as a git merge driver does."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from coase.records.errors import CoaseError
from coase.syntax.merging.files import FileConflict, Merged, merge_file


def merge_files(name: str, base: Path, ours: Path, theirs: Path) -> str | None:
    """Writes the result over `ours`. Returns the reason for a conflict, if there is one."""
    match merge_file(name, _read(base), _read(ours), _read(theirs)):
        case Merged(content):
            _write(ours, content)
            return None
        case FileConflict(marked, reason):
            if marked is not None:
                _write(ours, marked)
            return reason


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
    temporary = file.with_name(f".{file.name}.{os.getpid()}.merging")
    try:
        temporary.write_bytes(content)
        shutil.copymode(file, temporary)
        temporary.replace(file)
    except OSError as error:
        with suppress(OSError):
            temporary.unlink()
        raise CoaseError(
            f"Cannot write {file}: {error.strerror}. It is unchanged; check the folder and disk."
        ) from error
