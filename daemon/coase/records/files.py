"""A file's content, and a set of changes to files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000
SUBMODULE = 0o160000


@dataclass(frozen=True, slots=True)
class File:
    """What git stores for a path. A symlink's content is its target; a submodule's, its commit."""

    content: bytes
    mode: int = REGULAR


Edits: TypeAlias = Mapping[str, File | None]
"""New content by path. None deletes."""


def content_of(file: File | None) -> bytes:
    return file.content if file else b""
