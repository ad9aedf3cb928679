"""Finds likely syntax errors. A grammar also rejects some valid code, so none is certain."""

import ast
import json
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

_MAX_ISSUES = 50
_QUOTED_CHARACTERS = 40
_LOOSE_JSON = re.compile(r"(?:^|/)(?:[tj]sconfig[^/]*|\.[^/]+/[^/]+|\.[^/]+)\.json$")
_MODULE = "<syntax check>"
REAL_PARSERS = ("python", "toml")

# Silences compiler warnings about the user's code. `catch_warnings` is not thread-safe.
warnings.filterwarnings("ignore", module=_MODULE)


@dataclass(frozen=True, slots=True)
class SyntaxIssue:
    """A syntax error. The message has no position, so it stays the same when the error moves."""

    line: int
    column: int
    message: str


def syntax_errors(path: str, content: bytes) -> list[SyntaxIssue]:
    """Returns the file's syntax errors, or none if its language has no grammar."""
    has_grammar = language_for(path) or content.startswith(b"#!")
    source = Source.of(path, content) if has_grammar else None
    return syntax_errors_of(source) if source else []


def syntax_errors_of(source: Source) -> list[SyntaxIssue]:
    # Editors' and compilers' settings allow trailing commas, which the grammar does not.
    if _LOOSE_JSON.search(source.path) or source.root is None or not source.root.has_error:
        return []
    if _is_false_alarm(source, source.root):
        return []
    errors = (node for node in _error_nodes(source.root) if not _is_ampersand_in_markup(node))
    return [_issue(source, node) for node in islice(errors, _MAX_ISSUES)]


def real_parser_accepts(language: str, text: str, python_flags: int = 0) -> bool:
    """Whether Python's compiler or `tomllib` accepts text in one of the `REAL_PARSERS`."""
    try:
        if language == "python":
            compile(text, _MODULE, "exec", python_flags, dont_inherit=True)
        else:
            tomllib.loads(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _is_false_alarm(source: Source, root: Node) -> bool:
    """Whether a second check accepts the file, for grammars known to reject some valid code."""
    name = source.language.name if source.language else ""
    if name in ("c", "cpp") and "#" in source.text:
        return _brackets_balance(root)  # Macros can make almost anything else valid.
    if name == "json":
        return _is_json(source.text)
    return name in REAL_PARSERS and real_parser_accepts(name, source.text, ast.PyCF_ONLY_AST)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _is_ampersand_in_markup(error: Node) -> bool:
    """Whether this is a bare `&` in JSX, which is valid but which the grammar rejects."""
    in_markup = error.parent is not None and error.parent.type in ("jsx_element", "string")
    return in_markup and text_of(error).startswith("&")


def _brackets_balance(root: Node) -> bool:
    tokens: Counter[str] = Counter()
    pending = [root]
    while pending:
        node = pending.pop()
        tokens[node.type] += not node.is_missing
        pending += node.children
    return all(tokens[left] == tokens[right] for left, right in ("{}", "()"))


def _error_nodes(root: Node) -> Iterator[Node]:
    """Yields the innermost error nodes in order, since an outer one may span the whole file."""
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
