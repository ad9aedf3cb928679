"""A file's text with its syntax tree, parsed late and, after an edit, incrementally."""

from collections.abc import Iterator
from typing import AnyStr, NamedTuple

from tree_sitter import Node, Tree

from coase.records.text import decode
from coase.syntax.languages import language_for


class TextPosition(NamedTuple):
    """Before a character. Both parts count from 0."""

    row: int
    column: int


class Source:
    """One version of a text file. Every line ending reads as a line feed."""

    def __init__(self, path: str, text: str, previous: "Source | None" = None) -> None:
        self.path = path
        self.text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        self.language = language_for(path, self.text)
        # Cached by hand: on Python 3.11, `cached_property` makes all threads share one lock.
        self._lines: list[str] | None = None
        self._root: Node | None = None
        self._parsed: tuple[bytes, Tree] | None = (
            previous._parsed if previous and previous.language is self.language else None
        )

    @classmethod
    def of(cls, path: str, content: bytes) -> "Source | None":
        """None for a binary file."""
        decoded = decode(content)
        return cls(path, decoded.text) if decoded else None

    @property
    def lines(self) -> list[str]:
        if self._lines is None:
            self._lines = self.text.split("\n")
        return self._lines

    @property
    def is_parsed(self) -> bool:
        return self._root is not None

    @property
    def root(self) -> Node | None:
        """None where the language has no grammar."""
        if self._root is None and self.language:
            data = _utf8(self.text)
            tree = self.language.parse(data, _edited(*self._parsed, data) if self._parsed else None)
            self._parsed, self._root = (data, tree), tree.root_node
        return self._root

    def node_at(self, place: TextPosition) -> Node | None:
        """The smallest node that holds the character after `place`."""
        if self.root is None:
            return None
        column = len(_utf8(self.lines[place.row][: place.column]))
        return self.root.descendant_for_point_range((place.row, column), (place.row, column + 1))

    def start_of(self, node: Node) -> TextPosition:
        return self._place(*node.start_point)

    def end_of(self, node: Node) -> TextPosition:
        """Never past a line feed, which some grammars count as part of a node."""
        row, column = node.end_point
        if column == 0 and row > node.start_point[0]:
            return TextPosition(row - 1, len(self.lines[row - 1]))
        return self._place(row, column)

    def between(self, start: TextPosition, end: TextPosition) -> str:
        lines = self.lines[start.row : end.row + 1]
        lines[-1] = lines[-1][: end.column]
        return "\n".join(lines)[start.column :]

    def positions_of(self, offsets: list[int]) -> Iterator[TextPosition]:
        """Where ascending offsets into the text are."""
        row = counted = 0
        for offset in offsets:
            row += self.text.count("\n", counted, offset)
            counted = offset
            yield TextPosition(row, offset - self.text.rfind("\n", 0, offset) - 1)

    def _place(self, row: int, byte: int) -> TextPosition:
        line = self.lines[row]
        return TextPosition(
            row, byte if line.isascii() else len(_utf8(line)[:byte].decode(errors="ignore"))
        )


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def common_prefix_and_suffix(old: AnyStr, new: AnyStr) -> tuple[int, int]:
    """How much of the start, and then of the end, an edit left alone."""
    start = _shared_length(old, new)
    return start, _shared_length(old[start:][::-1], new[start:][::-1])


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")  # An editor's buffer can hold half a surrogate pair.


def _edited(old: bytes, tree: Tree, new: bytes) -> Tree:
    """A copy of the tree of `old` that knows which stretch differs in `new`."""
    start, tail = common_prefix_and_suffix(old, new)
    old_end, new_end = len(old) - tail, len(new) - tail
    tree = tree.copy()
    tree.edit(
        start, old_end, new_end, _point(old, start), _point(old, old_end), _point(new, new_end)
    )
    return tree


def _shared_length(one: AnyStr, other: AnyStr) -> int:
    """How far the two start alike. Bisecting keeps the comparisons in C."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one.startswith(other[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low


def _point(data: bytes, offset: int) -> tuple[int, int]:
    return data.count(b"\n", 0, offset), offset - data.rfind(b"\n", 0, offset) - 1
