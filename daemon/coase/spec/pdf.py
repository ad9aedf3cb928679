"""A PDF's text, as Markdown. Its bookmarks are the headings; without any, its pages are."""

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
_BROKEN_WORD = re.compile("[\x02\ufffe]")  # What PDFium makes of a hyphen that ends a line.
_HEIGHT_AT = {raw.PDFDEST_VIEW_XYZ: 1, raw.PDFDEST_VIEW_FITH: 0, raw.PDFDEST_VIEW_FITBH: 0}
_PDFIUM = threading.Lock()  # It serves one thread at a time.


class _Bookmark(NamedTuple):
    level: int
    title: str
    height: float = 0.0  # Above the foot of its page, or 0 if it names only the page.


class _Heading(NamedTuple):
    level: int
    title: str
    line: int  # About how many lines of its page are above it.


def convert_pdf(content: bytes) -> Conversion:
    """Each line's origin is its page. Raises `ValueError` with the reason if there is no text."""
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(content)) as document:
            pages = list(_pages(document))
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise ValueError("it needs a password. Save a copy without one") from error
        raise ValueError("it is damaged. Export it again") from error
    if not any(line.strip() for lines, _ in pages for line in lines):
        raise ValueError("it has no text, as a scan has none. Run it through OCR first")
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
    """By the index of their page."""
    found = defaultdict(list)
    for each in document.get_toc():
        if (target := each.get_dest()) and (index := target.get_index()) is not None:
            view, place = target.get_view()
            at = _HEIGHT_AT.get(view, len(place))
            found[index].append(_Bookmark(each.level + 1, each.get_title(), *place[at : at + 1]))
    return found


def _add_page(
    conversion: Conversion, number: int, lines: list[str], headings: Sequence[_Heading]
) -> None:
    """A heading replaces the nearest line that has its title, or else goes where it points."""
    done = 0
    for level, title, line in headings:
        named = [at for at in range(done, len(lines)) if _words(lines[at]) == _words(title)]
        start = min(named, key=lambda at: abs(at - line), default=max(done, line))
        for each in lines[done:start]:
            conversion.prose(each, number)
        conversion.heading(level, title, number)
        done = start + bool(named)
    for each in lines[done:]:
        conversion.prose(each, number)
    conversion.gap()


def _words(title: str) -> str:
    """Without its number, which a bookmark often leaves out."""
    return _NUMBERING.sub("", slug(title))
