"""Syntax errors, for a gate that must not refuse valid code."""

import ast
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from tree_sitter import Node

from coase.syntax.languages import language_for
from coase.syntax.source import Source, text_of

_MOST_ISSUES = 50
_QUOTED_CHARACTERS = 40
_LOOSE_JSON = re.compile(r"(?:^|/)(?:[tj]sconfig[^/]*|\.[^/]+/[^/]+|\.[^/]+)\.json$")
_MODULE = "<syntax check>"

# Remarks on a user's code are not ours to print, and `catch_warnings` is not safe in threads.
warnings.filterwarnings("ignore", module=_MODULE)


@dataclass(frozen=True, slots=True)
class SyntaxIssue:
    """The message names no position, so an issue that only moved keeps its message."""

    line: int
    column: int
    message: str


def syntax_errors(path: str, content: bytes) -> list[SyntaxIssue]:
    """What the file's grammar cannot parse. Nothing, for a file without a grammar."""
    has_grammar = language_for(path) or content.startswith(b"#!")
    source = Source.of(path, content) if has_grammar else None
    return syntax_errors_of(source) if source else []


def syntax_errors_of(source: Source) -> list[SyntaxIssue]:
    # Editors' and compilers' settings allow trailing commas, which the grammar does not.
    if _LOOSE_JSON.search(source.path) or source.root is None or not source.root.has_error:
        return []
    if _is_valid_after_all(source, source.root):
        return []
    faults = (node for node in _faults(source.root) if not _is_ampersand_in_markup(node))
    return [_issue(source, node) for node in islice(faults, _MOST_ISSUES)]


def _is_valid_after_all(source: Source, root: Node) -> bool:
    """A second opinion, where the grammar is known to refuse some valid files."""
    language = source.language.name if source.language else None
    if language in ("c", "cpp") and "#" in source.text:
        return _brackets_balance(root)  # Macros can make almost anything else valid.
    try:
        if language == "python":
            ast.parse(source.text, _MODULE)
        elif language == "toml":
            tomllib.loads(source.text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return language in ("python", "toml")


def _is_ampersand_in_markup(fault: Node) -> bool:
    """JSX allows a bare `&` in text and in attributes, which the grammar takes for an entity."""
    in_markup = fault.parent is not None and fault.parent.type in ("jsx_element", "string")
    return in_markup and text_of(fault).startswith("&")


def _brackets_balance(root: Node) -> bool:
    tokens: Counter[str] = Counter()
    pending = [root]
    while pending:
        node = pending.pop()
        tokens[node.type] += not node.is_missing
        pending += node.children
    return all(tokens[left] == tokens[right] for left, right in ("{}", "()"))


def _faults(root: Node) -> Iterator[Node]:
    """The innermost faulty nodes, in order: an outer one may span the whole file."""
    pending = [root]
    while pending:
        node = pending.pop()
        if inner := [child for child in node.children if child.has_error]:
            pending += reversed(inner)
        else:
            yield node


def _issue(source: Source, node: Node) -> SyntaxIssue:
    row, column = source.start_of(node)
    if node.is_missing:
        return SyntaxIssue(row + 1, column + 1, f"missing `{node.type}`")
    quoted = text_of(node).strip().partition("\n")[0][:_QUOTED_CHARACTERS]
    return SyntaxIssue(row + 1, column + 1, f"cannot parse `{quoted}`")
