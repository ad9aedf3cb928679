"""Converts a web page without the menus, contents list, footers and toggles around its text."""

import re
import warnings

from coase.spec.conversion import Conversion
from coase.spec.html import HEADING_LEVELS, Line, convert_html

with warnings.catch_warnings(action="ignore"):  # That it could not download through SOCKS.
    import trafilatura

_LONGEST_MENU_LINE = 100
_CONTENT_TAGS = {*HEADING_LEVELS, "pre"}
_FOOTER_TAGS = {"div", "footer", "aside", "section", "table", "hr"}
_TOGGLE = re.compile(r"(?:\S+: )?(?:show|hide|expand|collapse)", re.IGNORECASE)


def convert_page(source: str) -> Conversion:
    return convert_html(source, _MainText(source).keeps)


class _MainText:
    """Is shown a page's lines in order.

    The library also leaves out some headings and lists inside the main text, and a spec must lose
    none. So it is trusted only for where that text starts and ends.
    """

    def __init__(self, page: str) -> None:
        text = trafilatura.extract(page, favor_recall=True, fast=True) or ""
        lines = list(filter(None, map(_letters, text.splitlines())))
        self._lines = set(lines)
        self._last = lines[-1] if lines else None
        headings = convert_html(page, lambda line: not line.tags.isdisjoint(HEADING_LEVELS))
        self._headings = set(filter(None, map(_letters, headings.lines)))
        self._has_started = not lines
        self._has_ended = False
        self._in_footer = False
        self._has_prose = False

    def keeps(self, line: Line) -> bool:
        if "button" in line.tags and _TOGGLE.fullmatch(line.text):
            return False
        letters, is_long = _letters(line.text), len(line.text) > _LONGEST_MENU_LINE
        self._has_prose |= is_long
        if not self._has_prose and self._is_link_to_heading(line):
            return False  # A list of contents. After the prose begins, such a list may be a rule.
        if is_long or letters in self._lines or line.tags & _CONTENT_TAGS:
            self._has_started, self._has_ended, self._in_footer = True, letters == self._last, False
            return True
        if not self._has_ended:
            return self._has_started
        self._in_footer |= bool(line.tags & _FOOTER_TAGS)
        return "a" not in line.tags or ("li" in line.tags and not self._in_footer)

    def _is_link_to_heading(self, line: Line) -> bool:
        is_link = line.links_within_page and not line.tags & _CONTENT_TAGS
        return is_link and _letters(line.text) in self._headings


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text)
