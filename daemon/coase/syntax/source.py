"""A file's text and its syntax tree, which is parsed on demand and incrementally after an edit."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node, Tree

from coase.records.affixes import common_prefix_and_suffix
from coase.records.text import decode
from coase.syntax.languages import language_for
from coase.syntax.lazy import lazy


class TextPosition(NamedTuple):
    """The position before a character. Row and column count from 0."""

    row: int
    column: int


class Source:
    """One version of a text file, with all line endings normalized to line feeds."""

    def __init__(self, path: str, text: str, previous: "Source | None" = None) -> None:
        self.path = path
        self.text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        self.language = language_for(path, self.text)
        self._root: Node | None = None
        self._parsed: tuple[bytes, Tree] | None = (
            previous._parsed if previous and previous.language is self.language else None
        )

    @classmethod
    def of(cls, path: str, content: bytes) -> "Source | None":
        """Decodes a file's content. Returns None for a binary file."""
        decoded = decode(content)
        return cls(path, decoded.text) if decoded else None

    @lazy
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def is_parsed(self) -> bool:
        return self._root is not None

    @property
    def root(self) -> Node | None:
        """The root of the syntax tree, or None if the language has no grammar."""
        if self._root is None and self.language:
            data = _utf8(self.text)
            edited = _edited_tree(*self._parsed, data) if self._parsed else None
            tree = self.language.parse(data, edited)
            self._parsed, self._root = (data, tree), tree.root_node
        return self._root

    def node_at(self, position: TextPosition) -> Node | None:
        """Returns the smallest node that contains the character at `position`."""
        if self.root is None:
            return None
        row, column = position
        byte = len(_utf8(self.lines[row][:column]))
        return self.root.descendant_for_point_range((row, byte), (row, byte + 1))

    def start_of(self, node: Node) -> TextPosition:
        return self._position(*node.start_point)

    def end_of(self, node: Node) -> TextPosition:
        """Returns a node's end, without the final line feed that some grammars include."""
        row, column = node.end_point
        if column == 0 and row > node.start_point[0]:
            return TextPosition(row - 1, len(self.lines[row - 1]))
        return self._position(row, column)

    def between(self, start: TextPosition, end: TextPosition) -> str:
        lines = self.lines[start.row : end.row + 1]
        lines[-1] = lines[-1][: end.column]
        return "\n".join(lines)[start.column :]

    def positions_of(self, offsets: list[int]) -> Iterator[TextPosition]:
        """Converts ascending offsets into the text to positions."""
        row = counted = 0
        for offset in offsets:
            row += self.text.count("\n", counted, offset)
            counted = offset
            yield TextPosition(row, offset - self.text.rfind("\n", 0, offset) - 1)

    def _position(self, row: int, byte: int) -> TextPosition:
        line = self.lines[row]
        column = byte if line.isascii() else len(_utf8(line)[:byte].decode(errors="ignore"))
        return TextPosition(row, column)


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")  # An editor's buffer can hold half a surrogate pair.


def _edited_tree(old: bytes, tree: Tree, new: bytes) -> Tree:
    """Returns a copy of the tree of `old`, marked with the range that differs in `new`."""
    start, tail = common_prefix_and_suffix(old, new)
    old_end, new_end = len(old) - tail, len(new) - tail
    tree = tree.copy()
    tree.edit(
        start, old_end, new_end, _point(old, start), _point(old, old_end), _point(new, new_end)
    )
    return tree


def _point(data: bytes, offset: int) -> tuple[int, int]:
    return data.count(b"\n", 0, offset), offset - data.rfind(b"\n", 0, offset) - 1
