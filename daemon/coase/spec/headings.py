"""Finds a document's headings, in Markdown, reStructuredText, plain text and contracts."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from markdown_it import MarkdownIt

from coase.spec.contracts import contract_parts, is_contract

_LINE_END = re.compile(r"\r\n?|\n")
_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark")
_ANCHOR = re.compile(r"\s*\{#[\w-]+\}$")
_FIELD = re.compile(r"[\w-]+\s*[:=]")
_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1+")
_ROLE = re.compile(r":[\w:-]+:`[~!]?([^`]*)`")
_NUMBERED = re.compile(
    r"(?:(?i:chapter|part|section|appendix) +(?:\d+|[A-Z]|[IVX]+)\b[.:]?"
    r"|(?P<number>(?:\d{1,3}|[A-Z](?=\.\d))(?:\.\d{1,3})*)\.?(?= +[^\W\d_a-z]))"
    r"(?: .{0,80}[^.,;:])?"
)


class HeadingSpan(NamedTuple):
    first: int  # Index of its first line.
    body: int  # Index of the line after its last.
    level: int
    title: str


def split_lines(text: str) -> list[str]:
    """Splits lines as an editor does. Unlike in `str.splitlines`, a form feed ends no line."""
    lines = _LINE_END.split(text.removeprefix("\ufeff"))
    return lines if lines[-1] else lines[:-1]


def find_headings(path: str, lines: Sequence[str]) -> list[HeadingSpan]:
    if is_contract(path):  # It has no lines that are only headings.
        parts = (HeadingSpan(at, at, 2, title) for at, title in contract_parts(path, lines))
        return [HeadingSpan(0, 0, 1, PurePosixPath(path).stem), *parts]
    match PurePosixPath(path).suffix.lower():
        case ".rst" | ".rest":
            return list(_underlined(lines))
        case ".md" | ".markdown" | ".mdx" | ".docx":
            return list(_markdown(lines))
    # Plain text has no single convention, so use the one that finds the most headings.
    return max(list(_markdown(lines)), list(_underlined(lines)), _numbered(lines), key=len)


def front_matter_length(lines: Sequence[str]) -> int:
    """Returns the number of lines of YAML or TOML front matter."""
    fence = lines[0].rstrip() if len(lines) > 2 else ""
    if fence not in ("---", "+++") or not _FIELD.match(lines[1]):
        return 0
    return next((n for n, line in enumerate(lines[1:], 2) if line.rstrip() == fence), 0)


def _markdown(lines: Sequence[str]) -> Iterator[HeadingSpan]:
    skipped = front_matter_length(lines)
    text = "\n".join(lines[skipped:]).replace("#\xa0", "# ")  # As pasted from a web page.
    tokens = _BLOCKS.parse("\n" * skipped + text)
    for opening, inline in pairwise(tokens):
        if opening.type == "heading_open" and opening.level == 0 and opening.map:
            first, body = opening.map
            yield HeadingSpan(first, body, int(opening.tag[1]), _without_markup(inline.content))


def _without_markup(title: str) -> str:
    [inline] = _INLINE.parseInline(_ANCHOR.sub("", title).replace("\n", " "))
    kept = [each for each in inline.children or () if each.type in ("text", "code_inline", "image")]
    return " ".join("".join(each.content for each in kept).split())


def _underlined(lines: Sequence[str]) -> Iterator[HeadingSpan]:
    """Yields underlined titles. As in reStructuredText, each new style is one level deeper."""
    levels: dict[tuple[str, bool], int] = {}
    unused = 0
    for index in range(1, len(lines)):
        title, rule = lines[index - 1].rstrip(), lines[index].rstrip()
        if index <= unused or not _ADORNMENT.fullmatch(rule) or not any(map(str.isalnum, title)):
            continue
        overlined = index - 2 >= unused and lines[index - 2].rstrip() == rule
        first = index - 1 - overlined
        after_gap = first == unused or not lines[first - 1].strip()
        if after_gap and len(rule) >= min(len(title), 4) and (overlined or not title[0].isspace()):
            level = levels.setdefault((rule[0], overlined), len(levels) + 1)
            unused = index + 1
            plain = _ROLE.sub(r"\1", title.strip()).replace("``", "")
            yield HeadingSpan(first, unused, level, plain)


def _numbered(lines: Sequence[str]) -> list[HeadingSpan]:
    """Returns standalone lines such as `2.1  Syntax` or `Chapter 3`, as in an RFC."""
    blank = [True, *(not line.strip() for line in lines), True]
    found = []
    for index, line in enumerate(lines):
        if blank[index] and blank[index + 2] and (match := _NUMBERED.fullmatch(line.rstrip())):
            level = (match["number"] or "").count(".") + 1
            found.append(HeadingSpan(index, index + 1, level, " ".join(line.split())))
    # Drops list items: a heading is followed by text or a subheading, an item by the next item.
    items = {
        each
        for one, following in pairwise(found)
        if following.level == one.level and all(blank[one.body + 1 : following.first + 1])
        for each in (one, following)
    }
    return [heading for heading in found if heading not in items]
