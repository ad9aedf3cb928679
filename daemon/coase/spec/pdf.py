"""A PDF's text, as Markdown. Its bookmarks are the headings; without any, its pages are."""

import io
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pypdf import PdfReader

from coase.spec.conversion import Conversion
from coase.spec.cutting import slug

MAX_PAGES = 5000

_NUMBERING = re.compile(r"^(?:(?:chapter|part|section|appendix)-)?(?:(?:\d+|[a-z])-)*")


def convert_pdf(content: bytes) -> Conversion:
    """Each line's origin is its page. Raises `ValueError` with the reason if there is no text."""
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It reports each flaw that it mends.
    pages, bookmarks = _read(content)
    if not any(map(str.strip, pages)):
        raise ValueError("it has no text, as a scan has none. Run it through OCR first")
    conversion = Conversion()
    for number, page in enumerate(pages, 1):
        headings = bookmarks[number] if any(bookmarks.values()) else [(1, f"Page {number}")]
        _add_page(conversion, number, page.splitlines(), headings)
    return conversion


def _read(content: bytes) -> tuple[list[str], defaultdict[int, list[tuple[int, str]]]]:
    bookmarks = defaultdict(list)
    try:
        reader = PdfReader(io.BytesIO(content))
        if reader.is_encrypted and not reader.decrypt(""):
            raise ValueError("it needs a password. Save a copy without one")
        if len(reader.pages) > MAX_PAGES:
            raise ValueError(f"it has more than {MAX_PAGES:,} pages. Split it")
        for level, bookmark in _flattened(reader.outline, 1):
            if (index := reader.get_destination_page_number(bookmark)) is not None:
                bookmarks[index + 1].append((level, str(bookmark.title or "")))
        return [page.extract_text() for page in reader.pages], bookmarks
    except ValueError:
        raise
    except Exception as error:  # A damaged file raises errors of any kind.
        raise ValueError(f"{error}. Export it again") from error


def _flattened(outline: Sequence[Any], level: int) -> Iterator[tuple[int, Any]]:
    for item in outline:
        if isinstance(item, list):
            yield from _flattened(item, level + 1)
        else:
            yield level, item


def _add_page(
    conversion: Conversion, number: int, lines: list[str], headings: Sequence[tuple[int, str]]
) -> None:
    """A heading replaces the line that has its title; failing that, it goes as early as it can."""
    for level, title in headings:
        titles = [_words(line) for line in lines]
        if _words(title) in titles:
            at = titles.index(_words(title))
            for line in lines[:at]:
                conversion.prose(line, number)
            lines = lines[at + 1 :]
        conversion.heading(level, title, number)
    for line in lines:
        conversion.prose(line, number)
    conversion.gap()


def _words(title: str) -> str:
    """Without its number, which a bookmark often leaves out."""
    return _NUMBERING.sub("", slug(title))
