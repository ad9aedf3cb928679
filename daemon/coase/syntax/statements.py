"""Finds statement boundaries: guesses them quickly from the text, or reads them from a parse."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from tree_sitter import Node

from coase.syntax.source import Source, TextPosition

_LONG_STRING = re.compile(r'"""(?:[^"]++|"(?!""))*+(?:"""|\Z)')
# Never split inside a comment: on its own, an unclosed one can parse as a regular expression.
_LONG_COMMENT = re.compile(r"/\*.*?(?:(?<!/)\*/(?!\*)|\Z)", re.DOTALL)


def split_statements(text: str, indent: int, python: bool) -> list[str]:
    """Split the text wherever a statement with this indent seems to start."""
    skipped = (_LONG_STRING if python else _LONG_COMMENT).finditer(text)
    edges = [0, *(edge for each in skipped for edge in each.span()), len(text)]
    starts = [
        found.start() + 1
        for start, end in zip(edges[::2], edges[1::2], strict=True)
        for found in _statement_start(indent).finditer(text, start, end + 1)
    ]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]


def split_blocks(statement: str, indent: int) -> list[str]:
    """Split a Python statement into its own lines and, at odd indexes, its likely blocks."""
    return _block_pattern(indent).split(statement)


def statement_rows(source: Source) -> list[int] | None:
    """The rows, from 0, where top-level nodes start. None unless the file parses cleanly."""
    if source.root is None or source.root.has_error:
        return None
    starts = (child.start_point for child in source.root.children)
    return [row for row, column in starts if column == 0]


def member_rows(source: Source, indent: int) -> list[int] | None:
    """The rows where statements start in the body of a Python file's only statement.

    None unless the file parses cleanly and they line up, since the grammar accepts wrong indents.
    """
    root = source.root
    if root is None or root.has_error or len(top_level := _without_comments(root)) != 1:
        return None
    body = top_level[0].child_by_field_name("body")
    starts = [each.start_point for each in _without_comments(body)] if body else []
    if all(source.lines[row][:column] == " " * indent for row, column in starts):
        return [row for row, _ in starts] or None
    return None


def are_whole_blocks(source: Source, places: Iterable[TextPosition]) -> bool:
    """Whether each place holds a `pass` that is the only statement of its block."""
    for place in places:
        word = source.node_at(place)
        block = word.parent.parent if word and word.type == "pass" and word.parent else None
        if not (block and block.type == "block" and len(_without_comments(block)) == 1):
            return False
        if block.parent and block.parent.type == "match_statement":
            return False
    return True


def _without_comments(parent: Node) -> list[Node]:
    return [child for child in parent.named_children if not child.is_extra]


@cache
def _statement_start(indent: int) -> re.Pattern[str]:
    """A statement starts with a word or a decorator, since a bracket could continue the last."""
    line = f"\n{' ' * indent}"
    start = rf"{line}(?=[A-Za-z_@])(?<!\\{line})"
    decorators = rf"(?:@.{{0,2000}}?{line})?"
    word = r"""(?!(?:else|elif|except|finally)\b)[A-Za-z_]\w*+(?!['"])"""  # Not the `r` of `r"`.
    return re.compile(start + decorators + word, re.DOTALL)


@cache
def _block_pattern(indent: int) -> re.Pattern[str]:
    indented, blank = rf" {{{indent + 1},}}+[^\s#].*\n", r" *+(?:#.*)?\n"
    return re.compile(rf"(?<=:\n)((?:{blank})*+{indented}(?:{indented}|{blank})*+)")
