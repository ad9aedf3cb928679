"""Converts a PDF's text to Markdown. Headings come from its bookmarks, or else its pages."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from coase.spec.conversion import Conversion
from coase.spec.splitter import slug

MAX_PAGES = 5000

_NUMBERING = re.compile(r"^(?:(?:chapter|part|section|appendix)-)?(?:(?:\d+|[a-z])-)*")
_BROKEN_WORD = re.compile("[\x02\ufffe]")  # PDFium's output for a hyphen at a line's end.
_HEIGHT_INDEX = {raw.PDFDEST_VIEW_XYZ: 1, raw.PDFDEST_VIEW_FITH: 0, raw.PDFDEST_VIEW_FITBH: 0}
_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe.


class _Bookmark(NamedTuple):
    level: int
    title: str
    height: float = 0.0  # From the bottom of the page, or 0 if it points only to the page.


class _Heading(NamedTuple):
    level: int
    title: str
    line: int  # The approximate number of lines above it on its page.


def convert_pdf(content: bytes) -> Conversion:
    """Converts a PDF. Each line's origin is its page. Raises `ValueError` if it has no text."""
    try:
        with _PDFIUM_LOCK, closing(pdfium.PdfDocument(content)) as document:
            pages = list(_pages(document))
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise ValueError("it needs a password. Save a copy without one") from error
        raise ValueError("it is damaged. Export it again") from error
    if not any(line.strip() for lines, _ in pages for line in lines):
        raise ValueError("it has no text, and may be a scan. Run it through OCR first")
    conversion = Conversion()
    for number, (lines, headings) in enumerate(pages, 1):
        _add_page(conversion, number, lines, headings)
    return conversion


def _pages(document: pdfium.PdfDocument) -> Iterator[tuple[list[str], list[_Heading]]]:
    if len(document) > MAX_PAGES:
        raise ValueError(f"it has more than {MAX_PAGES:,} pages. Split it")
    bookmarks = _bookmarks(document)
    for index in range(len(document)):
        here = bookmarks.get(index, []) if bookmarks else [_Bookmark(1, f"Page {index + 1}")]
        with closing(document[index]) as page:
            text = page.get_textpage()
            above = (text.get_text_bounded(bottom=m.height) if m.height else "" for m in here)
            headings = [
                _Heading(mark.level, mark.title, len(before.splitlines()))
                for mark, before in zip(here, above, strict=True)
            ]
            yield _BROKEN_WORD.sub("-", text.get_text_bounded()).splitlines(), headings


def _bookmarks(document: pdfium.PdfDocument) -> dict[int, list[_Bookmark]]:
    """Returns the bookmarks by page index."""
    found = defaultdict(list)
    for each in document.get_toc():
        if (target := each.get_dest()) and (index := target.get_index()) is not None:
            view, coords = target.get_view()
            at = _HEIGHT_INDEX.get(view, len(coords))
            found[index].append(_Bookmark(each.level + 1, each.get_title(), *coords[at : at + 1]))
    return found


def _add_page(
    conversion: Conversion, number: int, lines: list[str], headings: Sequence[_Heading]
) -> None:
    """Adds a page. A heading replaces the nearest line with its title, or goes where it points."""
    done = 0
    for level, title, line in headings:
        named = [at for at in range(done, len(lines)) if _title_key(lines[at]) == _title_key(title)]
        start = min(named, key=lambda at: abs(at - line), default=max(done, line))
        for each in lines[done:start]:
            conversion.add_prose(each, number)
        conversion.add_heading(level, title, number)
        done = start + bool(named)
    for each in lines[done:]:
        conversion.add_prose(each, number)
    conversion.add_blank_line()


def _title_key(title: str) -> str:
    """Normalizes a title, dropping its number, which a bookmark often leaves out."""
    return _NUMBERING.sub("", slug(title))
