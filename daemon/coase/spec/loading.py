"""Loads a spec from the files, line ranges, folders and standard input that a user names."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from coase.records.errors import CoaseError, did_you_mean
from coase.records.runs import Document
from coase.records.text import count, decode
from coase.spec.conversion import Conversion
from coase.spec.headings import split_lines
from coase.spec.html import convert_html

STDIN = "stdin"
MAX_CHARACTERS = 20_000_000  # About 6,000 pages.
MAX_FILE_BYTES = 100_000_000  # Pictures make a PDF far larger than its text.
MAX_FILES = 5000

_USAGE = "A spec is a file, FILE:FIRST-LAST, a folder, or - for standard input."
_STDIN_HINT = 'To pass the text itself, use `echo "..." | coase run -`.'
_WEB_PAGES = (".html", ".htm", ".xhtml")
_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst", ".rest", ".pdf", *_WEB_PAGES)
_RANGE = re.compile(r"(.+):(\d{1,9})(?:-(\d{1,9}))?", re.DOTALL)

Span = tuple[int, int]


def load_documents(
    arguments: Sequence[str], cwd: Path, root: Path, stdin: Callable[[], bytes]
) -> tuple[Document, ...]:
    """Loads the documents that the arguments name. Paths inside `root` are made relative."""
    if not (arguments and all(arguments)):
        raise CoaseError(f"Name a spec. {_USAGE}")
    documents: list[Document] = []
    size = 0
    for argument in dict.fromkeys(arguments):
        is_stdin = argument == "-"
        for each in [parse_document(STDIN, stdin())] if is_stdin else _load(argument, cwd, root):
            documents.append(each)
            if (size := size + len(each.text)) > MAX_CHARACTERS:
                raise CoaseError(
                    f"With {each.path}, the spec has more than {MAX_CHARACTERS:,} characters. "
                    "Split it, and build it in several runs."
                )
    return tuple(documents)


def parse_document(path: str, content: bytes, span: Span | None = None) -> Document:
    """Reads a file's content as a spec. HTML and PDF become Markdown; a PDF's `span` is pages."""
    source = _decode_or_convert(path, content)
    text = source.text if isinstance(source, Conversion) else source
    if not text.strip():
        raise _EmptyError(f"{path} is empty. Write what you want built in it.")
    return Document(path=path, text=text, selection=span and _validate_range(path, source, span))


class _EmptyError(CoaseError):
    """A document is empty. In a folder, such a file is skipped."""


def _load(argument: str, cwd: Path, root: Path) -> Iterator[Document]:
    name, span = argument, None
    if not os.path.lexists(cwd / argument) and (match := _RANGE.fullmatch(argument)):
        name, span = match[1], (int(match[2]), int(match[3] or match[2]))
    path = cwd / name
    if not os.path.lexists(path):
        siblings = path.parent.glob("*") if os.path.lexists(path.parent) else ()
        nearest = did_you_mean(path.name, [each.name for each in siblings])
        advice = f"{_USAGE} {_STDIN_HINT}" if " " in name else _USAGE
        raise CoaseError(f"The spec {name[:200]} does not exist.{nearest} {advice}")
    try:
        if not path.is_dir():
            yield _load_file(path, root, span)
        elif span:
            raise CoaseError(f"{name} is a folder, so it has no lines. Name a file in it.")
        else:
            yield from _load_folder(path, root)
    except OSError as error:
        raise CoaseError(f"Cannot read {error.filename or name}: {error.strerror}.") from error


def _load_folder(folder: Path, root: Path) -> Iterator[Document]:
    found = False
    for path in sorted(_documents_below(folder), key=_reading_order):
        with suppress(_EmptyError):
            yield _load_file(path, root, None)
            found = True
    if not found:
        kinds = "Markdown, text, reStructuredText, HTML or PDF"
        raise CoaseError(f"{_display_path(folder, root)} has no {kinds} file with text in it.")


def _documents_below(folder: Path) -> list[Path]:
    paths: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        wanted = (name for name in names if name[0] != "." and name.lower().endswith(_SUFFIXES))
        files = filter(Path.is_file, (Path(parent, name) for name in wanted))
        # A link in a cloned folder must not send some other file of the user's to a model.
        paths += [each for each in files if each.resolve().is_relative_to(folder.resolve())]
        if len(paths) > MAX_FILES:
            raise CoaseError(f"{folder} has more than {MAX_FILES:,} documents. Name fewer.")
    return paths


def _reading_order(path: Path) -> list[str]:
    """A sort key that puts a folder's introduction first, and `2-b` before `10-a`."""
    names = [*path.parent.parts, "" if path.stem.lower() in ("readme", "index") else path.name]
    return [re.sub(r"\d+", lambda number: number[0].zfill(12), name.lower()) for name in names]


def _load_file(path: Path, root: Path, span: Span | None) -> Document:
    with path.open("rb") as file:
        return parse_document(_display_path(path, root), file.read(MAX_FILE_BYTES + 1), span)


def _display_path(path: Path, root: Path) -> str:
    path, root = path.parent.resolve() / path.name, root.resolve()
    return os.path.normpath(path.relative_to(root) if path.is_relative_to(root) else path)


def _decode_or_convert(path: str, content: bytes) -> str | Conversion:
    if len(content) > MAX_FILE_BYTES:
        raise CoaseError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB. Split it.")
    if content.startswith(b"%PDF-"):
        from coase.spec.pdf import convert_pdf  # Slow to import, and seldom needed.

        try:
            return convert_pdf(content)
        except ValueError as error:
            raise CoaseError(f"Cannot read {path} as a PDF: {error}.") from error
    if (decoded := decode(content)) is None:
        raise CoaseError(f"{path} is not text. Save it as Markdown, plain text, HTML or PDF.")
    text = decoded.text
    is_page = path.lower().endswith(_WEB_PAGES) or text[:14].lower() == "<!doctype html"
    return convert_html(text) if is_page else text


def _validate_range(path: str, source: str | Conversion, span: Span) -> Span:
    first, last = span
    where = f"{path}:{first}-{last}"
    if not 1 <= first <= last:
        raise CoaseError(f"{where} is not a range. Write FIRST-LAST, counting from 1.")
    if isinstance(source, Conversion):
        lines, selection = source.lines, source.span(first, last)
    else:
        lines = split_lines(source)
        if first > len(lines):
            raise CoaseError(f"{where} is past the end: {path} has {count(len(lines), 'line')}.")
        selection = first, min(last, len(lines))
    if not selection or not any(map(str.strip, lines[selection[0] - 1 : selection[1]])):
        raise CoaseError(f"{where} has no text. Choose the lines that say what to build.")
    return selection
