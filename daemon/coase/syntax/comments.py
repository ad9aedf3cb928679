"""Finds comments, with the file's grammar or, if it has none, by its comment prefixes."""

import bisect
import functools
import re
from dataclasses import dataclass

from tree_sitter import Node

from coase.syntax.source import Source, TextPosition
from coase.syntax.styles import BLOCK_CLOSERS, MARKDOWN, CommentStyle, is_data, style_for

_COMMENT_NODES = {"comment", "line_comment", "block_comment", "multiline_comment"}
_COMMENT_NODES |= {"html_comment", "documentation_comment"}
_DOCSTRING_OPENER = re.compile(r"""[rRuU]?("{3}|'{3}|"|')""")
_LINE_OPENER = re.compile(r"(.)\1*!?")
_COMMON_PREFIXES = re.compile(r"^[ \t]*(?P<comment>(?:#|//|--|;|%).*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Comment:
    """A comment or a Python docstring, from its opener to its closer."""

    start: TextPosition
    end: TextPosition
    opener: str
    closer: str = ""
    """Empty for a comment that ends with its line."""
    is_docstring: bool = False


class Comments:
    """Looks up the comments of one source file by position."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._style = style_for(source.path, source.language)

    def at(self, position: TextPosition) -> Comment | None:
        """Returns the comment that contains the character at `position`."""
        node = self._source.node_at(position)
        # A grammar does not parse inside a macro's body or an error node.
        if node is None or node.is_error or node.type == "preproc_arg":
            return self._scanned_comment_at(position)
        for each in (node, node.parent):
            if each and each.type in _COMMENT_NODES:
                return self._comment(self._source.start_of(each), self._source.end_of(each))
        return self._docstring(node.parent) if node.parent else None

    def _docstring(self, node: Node) -> Comment | None:
        language = self._source.language
        if not (language and language.name == "python" and _is_docstring(node)):
            return None
        start = self._source.start_of(node)
        opener = _DOCSTRING_OPENER.match(self._source.lines[start.row], start.column)
        if opener is None:  # Bytes, or a formatted string.
            return None
        return Comment(start, self._source.end_of(node), opener[0], opener[1], is_docstring=True)

    def _comment(self, start: TextPosition, end: TextPosition) -> Comment:
        head = self._source.lines[start.row][start.column :]
        for opener, closer in BLOCK_CLOSERS.items():
            if head.startswith(opener):
                return Comment(start, end, opener, closer)
        prefix = _LINE_OPENER.match(head)
        return Comment(start, end, prefix[0] if prefix else "")

    def _scanned_comment_at(self, position: TextPosition) -> Comment | None:
        index = bisect.bisect_right(self._scanned_spans, position, key=lambda span: span[0]) - 1
        if index < 0 or position >= self._scanned_spans[index][1]:
            return None
        if self._style is MARKDOWN and position.row in self._markdown_code_rows:
            return None
        return self._comment(*self._scanned_spans[index])

    @functools.cached_property
    def _scanned_spans(self) -> list[tuple[TextPosition, TextPosition]]:
        if is_data(self._source.path):
            return []
        scanner = _scanner(self._style) if self._style else _COMMON_PREFIXES
        found = (match for match in scanner.finditer(self._source.text) if match["comment"])
        offsets = [end for each in found for end in each.span("comment")]
        ends = list(self._source.positions_of(offsets))
        return list(zip(ends[::2], ends[1::2], strict=True))

    @functools.cached_property
    def _markdown_code_rows(self) -> set[int]:
        from markdown_it import MarkdownIt  # Slow to import, and seldom needed.

        blocks = MarkdownIt().disable("inline").parse(self._source.text)
        code = (block.map for block in blocks if block.type in ("fence", "code_block"))
        return {row for rows in code if rows for row in range(*rows)}


def _is_docstring(string: Node) -> bool:
    """Whether a string opens a body or follows an attribute's assignment, as in PEP 257."""
    if string.type != "string" or string.parent is None:
        return False
    statement = string.parent if string.parent.type == "expression_statement" else string
    body = statement.parent
    if body is None or (statement is not string and statement.named_child_count > 1):
        return False
    if body.is_error:
        return statement.prev_sibling is None or statement.prev_sibling.type == ":"
    before = statement.prev_named_sibling
    while before and before.type == "comment":
        before = before.prev_named_sibling
    owner = body.parent.type if body.type == "block" and body.parent else body.type
    if before is None:
        return owner in ("module", "class_definition", "function_definition")
    if before.type == "expression_statement":
        before = before.named_children[0]
    return before.type == "assignment" and owner in ("module", "class_definition")


@functools.cache
def _scanner(style: CommentStyle) -> re.Pattern[str]:
    """Returns a pattern that matches comments, and also strings so that they are skipped."""
    comments = [
        rf"{re.escape(start)}(?s:.*?)(?:{re.escape(end)}|\Z)" for start, end in style.blocks
    ]
    for prefix in style.prefixes:
        # Inside a word these start no comment, as in a URL or `$#`.
        guard = {"#": r"(?<!\S)", "//": "(?<!:)", "..": "(?m:^)"}.get(prefix, "")
        comments.append(f"{guard}{re.escape(prefix)}.*")
    # A quote after a letter is an apostrophe.
    strings = [rf"(?<![\w\\]){quote}(?:[^{quote}\\\n]|\\.)*+{quote}" for quote in style.quotes]
    if style is MARKDOWN:
        strings = [r"(?<!`)(?P<ticks>`++).+?(?P=ticks)"]
    return re.compile("|".join([f"(?P<comment>{'|'.join(comments)})", *strings]))
