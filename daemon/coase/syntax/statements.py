"""Statements: a quick guess from the text at where they are, and the parser's word on it."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from tree_sitter import Node

from coase.syntax.source import Source, TextPosition

_LONG_STRING = re.compile(r'"""(?:[^"]++|"(?!""))*+(?:"""|\Z)')
# Never cut short: alone, an open comment can pass for a regular expression.
_LONG_COMMENT = re.compile(r"/\*.*?(?:(?<!/)\*/(?!\*)|\Z)", re.DOTALL)


def split_statements(text: str, indent: int, python: bool) -> list[str]:
    """The text, cut where a statement with this indent seems to start."""
    skipped = (_LONG_STRING if python else _LONG_COMMENT).finditer(text)
    edges = [0, *(edge for each in skipped for edge in each.span()), len(text)]
    seams = [
        found.start() + 1
        for start, end in zip(edges[::2], edges[1::2], strict=True)
        for found in _seam(indent).finditer(text, start, end + 1)
    ]
    return [text[start:end] for start, end in pairwise([0, *seams, len(text)])]


def split_blocks(statement: str, indent: int) -> list[str]:
    """A Python statement's own lines and, at the odd positions, what seem to be its blocks."""
    parts: list[str] = _block(indent).split(statement)
    return parts


def statement_rows(source: Source) -> list[int] | None:
    """The rows, from 0, that a top-level node starts. None unless the file parses cleanly."""
    if source.root is None or source.root.has_error:
        return None
    starts = (child.start_point for child in source.root.children)
    return [row for row, column in starts if column == 0]


def member_rows(source: Source, indent: int) -> list[int] | None:
    """The rows that statements start in the body of a Python file's only statement.

    None unless the file parses cleanly and they line up: the grammar lets wrong indentation pass.
    """
    if source.root is None or source.root.has_error or len(owners := _code(source.root)) != 1:
        return None
    body = owners[0].child_by_field_name("body")
    starts = [each.start_point for each in _code(body)] if body else []
    if all(source.lines[row][:column] == " " * indent for row, column in starts):
        return [row for row, _ in starts] or None
    return None


def are_whole_blocks(source: Source, places: Iterable[TextPosition]) -> bool:
    """Whether at each place there is a `pass` that has a block to itself."""
    for place in places:
        word = source.node_at(place)
        block = word.parent.parent if word and word.type == "pass" and word.parent else None
        if not (block and block.type == "block" and len(_code(block)) == 1):
            return False
        if block.parent and block.parent.type == "match_statement":
            return False
    return True


def _code(parent: Node) -> list[Node]:
    return [child for child in parent.named_children if not child.is_extra]


@cache
def _seam(indent: int) -> re.Pattern[str]:
    """A statement starts with a word or a decorator, since a bracket could continue the last."""
    line = f"\n{' ' * indent}"
    start = rf"{line}(?=[A-Za-z_@])(?<!\\{line})"
    decorators = rf"(?:@.{{0,2000}}?{line})?"
    word = r"""(?!(?:else|elif|except|finally)\b)[A-Za-z_]\w*+(?!['"])"""  # Not the `r` of `r"`.
    return re.compile(start + decorators + word, re.DOTALL)


@cache
def _block(indent: int) -> re.Pattern[str]:
    further_in, blank = rf" {{{indent + 1},}}+[^\s#].*\n", r" *+(?:#.*)?\n"
    return re.compile(rf"(?<=:\n)((?:{blank})*+{further_in}(?:{further_in}|{blank})*+)")
