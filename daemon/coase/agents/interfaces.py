"""Outlines what source files make public, so that an agent need not read them to use them."""

import re
from collections.abc import Callable, Iterable, Iterator

import anyio.to_thread

from coase.records.files import File
from coase.records.paths import is_test_path
from coase.records.text import one_line, text_of
from coase.syntax.languages import language_for
from coase.syntax.outline import Definition
from coase.trunk.parsing import parse_outline

_MAX_CHARACTERS = 16_000
_MAX_FILES = 20
_UNLISTED_KINDS = ("heading", "table")
_PACKAGE_FILE = re.compile(r"(?:^|/)(?:__init__\.py|index\.m?[jt]sx?|(?:lib|mod)\.rs)$")
_PRIVATE = re.compile(r"(?:file)?private |pub\((?:self|super)\) ")
_EMPTY_IMPL = re.compile(r"^impl\b(?!.* for ).*\n(?! )", re.MULTILINE)  # Rust's, with no trait.
_REEXPORTS = {
    (".rs",): r"pub(?:\(crate\))? use [^;]{1,4000}",
    (".js", ".jsx", ".mjs", ".ts", ".tsx", ".mts"): r"export (?:type )?(?:\*|\{[^}]{1,4000}\}).*",
    ("__init__.py",): r"from \S+ import (?:\([^)]{1,4000}\)|.*)",
}
_COMMENT = re.compile(r"\s(?://|#).*")


async def interfaces_of(
    paths: Iterable[str], read: Callable[[str], File | None], limit: int = _MAX_CHARACTERS
) -> dict[str, str]:
    """Public definitions by path. If not all fit, the deepest and then the last are left out."""
    sources = (path for path in dict.fromkeys(paths) if language_for(path))
    sources = (path for path in sources if not is_test_path(path))
    room, fitting = min(limit, _MAX_CHARACTERS), {}
    for path in sorted(sources, key=_depth)[:_MAX_FILES]:
        if file := read(path):
            text = await anyio.to_thread.run_sync(_interface, path, file.content)
            if text and len(text) <= room:
                fitting[path], room = text, room - len(text)
    return dict(sorted(fitting.items()))


def _interface(path: str, content: bytes) -> str:
    definitions = map(_row, _public(parse_outline(path, content), path))
    rows = "".join(f"{row}\n" for row in (*_reexports(path, content), *definitions))
    return _EMPTY_IMPL.sub("", rows).rstrip()


def _reexports(path: str, content: bytes) -> Iterator[str]:
    """The statements that make public what is defined elsewhere."""
    for endings, pattern in _REEXPORTS.items():
        if path.endswith(endings):
            statements = re.findall(f"(?m)^{pattern}", text_of(content))
            yield from (one_line(_COMMENT.sub("", each), None) for each in statements)


def _depth(path: str) -> int:
    """A package's own file stands where its folder does."""
    return path.count("/") - bool(_PACKAGE_FILE.search(path))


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
