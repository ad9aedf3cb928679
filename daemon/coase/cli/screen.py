"""Lines for a terminal or a pipe. All text passes `printable`, since models write much of it."""

import json
import os
import sys
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TextIO, TypeAlias

from coase.records.amounts import null_unknown_costs
from coase.records.text import printable

Style: TypeAlias = Literal["", "bold", "dim", "red", "green", "yellow", "cyan"]
_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


class Span(NamedTuple):
    text: str
    style: Style = ""


Piece: TypeAlias = str | Span
Line: TypeAlias = list[Piece]


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._coloured = self.is_terminal and not os.environ.get("NO_COLOR")

    def say(self, *line: Piece) -> None:
        self.show([list(line)])

    def show(self, lines: Iterable[Line]) -> None:
        self.stream.write("".join(f"{self._paint(line).rstrip(' ')}\n" for line in lines))
        self.stream.flush()

    def _paint(self, line: Line) -> str:
        return "".join(
            f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and self._coloured else text
            for text, style in spans(line)
        )


def show(lines: Iterable[Line]) -> None:
    Screen(sys.stdout).show(lines)


def say(*line: Piece) -> None:
    Screen(sys.stdout).say(*line)


def show_json(value: object) -> None:
    indent = 2 if sys.stdout.isatty() else None
    print(json.dumps(null_unknown_costs(value), indent=indent), flush=True)


def spans(line: Line) -> Iterator[Span]:
    """The line's pieces, made safe to print."""
    for piece in line:
        text, style = Span(piece) if isinstance(piece, str) else piece
        yield Span(printable(text), style)


def table(rows: Sequence[Line], right: Collection[int] = ()) -> Iterator[Line]:
    """Rows with one piece to a column, lined up; the columns in `right` to the right."""
    cells = [list(spans(row)) for row in rows]
    widths = [max(_width(cell.text) for cell in column) for column in zip(*cells, strict=True)]
    for row in cells:
        line: Line = []
        for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (width - _width(cell.text))
            if width:
                line += [gap, cell, "  "] if index in right else [cell, gap + "  "]
        yield line


def indented(lines: Iterable[Line], by: int = 2) -> Iterator[Line]:
    return ([" " * by, *line] for line in lines)


def paragraph(text: str, style: Style = "") -> Iterator[Line]:
    return ([Span(line, style)] for line in text.splitlines())


def section(title: str, lines: Iterable[Line]) -> list[Line]:
    """A titled block after an empty line; or nothing, if it has no lines."""
    body = list(indented(lines))
    return [[], [Span(title, "bold")], *body] if body else []


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = [each for each in text if not unicodedata.combining(each)]
    return len(visible) + sum(unicodedata.east_asian_width(each) in "WF" for each in visible)
