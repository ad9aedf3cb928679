"""Converts a web page's text to Markdown."""

import re
from collections.abc import Callable, Set
from html.parser import HTMLParser
from typing import NamedTuple

from coase.spec.conversion import Conversion

HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_HIDDEN = {"script", "style", "title", "nav", "template", "svg", "noscript"}
_SKIPPED_ROLES = {"navigation", "search", "contentinfo"}  # Repeated on each page of a site.
# Elements whose end tag is never left out.
_CLOSED_TAGS = {"div", "aside", "footer", "form", "section", "ul"}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "blockquote", "section", "article", "hr", "figure"}
_LINES = {"br", "div", "tr", "dt", "dd", "caption", "header", "footer", "main"}
_PERMALINK = re.compile(r"\s*(?:[¶§\uf0c1🔗]|(?<=\s)#)$")


class Line(NamedTuple):
    text: str
    tags: Set[str]  # Those that start in it.
    links_within_page: bool


def convert_html(source: str, keeps: Callable[[Line], bool] = lambda _: True) -> Conversion:
    """Each line's origin is its line number in the HTML."""
    converter = _HtmlConverter(keeps)
    converter.feed(source)
    converter.close()
    converter.end_line()
    return converter.conversion


class _HtmlConverter(HTMLParser):
    def __init__(self, keeps: Callable[[Line], bool]) -> None:
        super().__init__()
        self._keeps = keeps
        self._tags: set[str] = set()  # Those that have started in the current line.
        self._links_within_page = False
        self.conversion = Conversion()
        self._text = ""
        self._origin = 1
        self._prefix = ""
        self._level = 0  # The level of the current heading, or 0.
        self._hidden: list[str] = []  # The tag that hides the text, once for each nesting.
        self._lists: list[int | None] = []  # For a numbered list, its last number.
        self._verbatim = False
        self._in_cell = False
        self._images: list[str] = []  # The addresses of those in the current line.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        hides = tag in _HIDDEN or (
            tag in _CLOSED_TAGS and dict(attrs).get("role") in _SKIPPED_ROLES
        )
        if tag in self._hidden or (hides and not self._hidden):
            self._hidden.append(tag)
        if self._hidden:
            return
        self._boundary(tag)
        self._in_cell |= tag in ("td", "th")
        self._level = HEADING_LEVELS.get(tag, self._level)
        self._verbatim |= tag == "pre"
        match tag:
            case "ul" | "ol":
                self._lists.append(0 if tag == "ol" else None)
            case "li":
                self._start_item()
            case "td" | "th" if self._text.strip():
                self.handle_data(" | ")
            case "img":
                self.handle_data(dict(attrs).get("alt") or "")
                self._images += filter(None, [dict(attrs).get("src")])
            case "a":
                self._links_within_page |= (dict(attrs).get("href") or "").startswith("#")
            case "sup":
                self.handle_data("^")
        self._tags.add(tag)

    def handle_endtag(self, tag: str) -> None:
        if self._hidden:
            if tag in self._hidden:
                self._hidden.pop()
            return
        self._boundary(tag)
        self._verbatim &= tag != "pre"
        if tag in ("ul", "ol") and self._lists:
            self._lists.pop()

    def handle_data(self, data: str) -> None:
        if self._hidden:
            return
        if not self._text.strip():
            skipped = data[: len(data) - len(data.lstrip())]
            self._origin = self.getpos()[0] + skipped.count("\n")
        self._text += data

    def end_line(self) -> None:
        text, self._text = self._text, ""
        if text.strip():
            line = Line(" ".join(text.split()), self._tags, self._links_within_page)
            self._tags, self._links_within_page = set(), False
            if self._keeps(line):
                self._add_text(text)
            else:
                self._prefix, self._images = "", []
        while self._images:
            self.conversion.add_image(self._images.pop(0).strip())

    def _add_text(self, text: str) -> None:
        if self._verbatim:
            self.conversion.add_code(text.strip("\r\n"), self._origin)
        elif self._level:
            self.conversion.add_heading(self._level, _PERMALINK.sub("", text.strip()), self._origin)
        else:
            self.conversion.add_prose(self._prefix + " ".join(text.split()), self._origin)
        self._prefix, self._level = "", 0

    def _boundary(self, tag: str) -> None:
        self._in_cell &= tag not in ("tr", "table")
        if tag == "br" and (self._verbatim or self._level):
            self.handle_data("\n")
        elif tag == "p" and self._in_cell and not self._level:
            self.handle_data(" ")  # Word puts each cell's text in paragraphs.
        elif self._level and tag in _LINES:
            return  # Pages often wrap a heading's text in other elements.
        elif tag == "pre" or (
            not self._verbatim and tag in (*HEADING_LEVELS, *_LINES, *_PARAGRAPHS)
        ):
            self.end_line()
            if tag in HEADING_LEVELS:
                self._level = 0
            if tag in _PARAGRAPHS and not self._lists:
                self.conversion.add_blank_line()
        elif tag == "code" and not self._verbatim:
            self.handle_data("`")

    def _start_item(self) -> None:
        self.end_line()
        marker = "-"
        if self._lists and (last := self._lists[-1]) is not None:
            self._lists[-1] = last + 1
            marker = f"{last + 1}."
        self._prefix = f"{'   ' * (len(self._lists) - 1)}{marker} "
