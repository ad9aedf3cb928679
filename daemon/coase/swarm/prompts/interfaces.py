"""Outlines the code that earlier tasks wrote, which an author would otherwise read first."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

import anyio.to_thread

from coase.git.snapshot import CommitSnapshot
from coase.journal.progress import TaskProgress
from coase.records.paths import is_test_path
from coase.syntax.languages import language_for
from coase.syntax.outline import Definition
from coase.trunk.parsing import parse_outline

_MAX_CHARACTERS = 16_000
_MAX_FILES = 20
_UNLISTED_KINDS = ("heading", "table")
_PACKAGE_FILES = ("__init__", "index", "lib", "mod")
_PRIVATE = re.compile(r"(?:file)?private |pub\((?:self|super)\) ")


async def interfaces_of(tasks: Iterable[TaskProgress], tip: CommitSnapshot) -> dict[str, str]:
    """Public definitions by path. Where not all fit, those deepest in a package are left out."""
    changed = (each.receipts[-1].changed for each in tasks if each.on_trunk)
    paths = {p for each in changed for p in each if language_for(p) and not is_test_path(p)}
    room, fitting = _MAX_CHARACTERS, {}
    for path in sorted(paths, key=lambda each: (_depth(each), each))[:_MAX_FILES]:
        if file := tip.file(path):
            definitions = await anyio.to_thread.run_sync(parse_outline, path, file.content)
            text = "\n".join(map(_row, _public(definitions, path)))
            if text and len(text) <= room:
                fitting[path], room = text, room - len(text)
    return dict(sorted(fitting.items()))


def _depth(path: str) -> int:
    """A package's own file stands where its folder does."""
    return path.count("/") - (PurePosixPath(path).stem in _PACKAGE_FILES)


def _public(definitions: Iterable[Definition], path: str) -> Iterator[Definition]:
    """The members of a private type are private too."""
    in_private = False
    for each in definitions:
        is_public = _is_public(each, path)
        in_private = in_private if each.depth else not is_public
        if is_public and not in_private:
            yield each


def _is_public(definition: Definition, path: str) -> bool:
    name, signature = definition.name, definition.signature
    if definition.depth > 1 or definition.kind in _UNLISTED_KINDS or _PRIVATE.match(signature):
        return False
    if path.endswith(".rs"):
        return signature.startswith(("pub", "impl"))
    return name.endswith("__") or not name.startswith("_")


def _row(definition: Definition) -> str:
    return f"{'  ' * definition.depth}{definition.description}"
