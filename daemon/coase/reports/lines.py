"""Lines of styled text and their layout, for any front end to draw.

Models write much of the text, so it is never parsed as markup, and `spans` strips escape codes.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from coase.records.text import printable

Style: TypeAlias = Literal["", "bold", "dim", "red", "green", "yellow", "cyan"]


class Span(NamedTuple):
    text: str
    style: Style = ""


Line: TypeAlias = list[str | Span]


def spans(line: Line) -> Iterator[Span]:
    """Yields the line's pieces, made safe to print."""
    for piece in line:
        text, style = Span(piece) if isinstance(piece, str) else piece
        yield Span(printable(text), style)


def plain_text(lines: Iterable[Line]) -> str:
    return "".join("".join(span.text for span in spans(line)).rstrip(" ") + "\n" for line in lines)


def table(rows: Sequence[Line], right: Collection[int] = ()) -> Iterator[Line]:
    """Aligns rows that have one piece for each column. Those in `right` are right-aligned."""
    cells = [list(spans(row)) for row in rows]
    widths = [max(width(cell.text) for cell in column) for column in zip(*cells, strict=True)]
    for row in cells:
        line: Line = []
        for index, (cell, column_width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (column_width - width(cell.text))
            if column_width:
                line += [gap, cell, "  "] if index in right else [cell, gap + "  "]
        yield line


def header(*names: str) -> Line:
    return [Span(name, "dim") for name in names]


def fact_table(facts: Mapping[str, str | None]) -> Iterator[Line]:
    """Puts each label beside its text, and leaves out the empty ones."""
    rows: list[Line] = [
        [Span("" if index else label, "dim"), line]
        for label, text in facts.items()
        for index, line in enumerate((text or "").splitlines())
    ]
    return table(rows)


def indented(lines: Iterable[Line], by: int = 2) -> Iterator[Line]:
    return ([" " * by, *line] for line in lines)


def paragraph(text: str, style: Style = "") -> Iterator[Line]:
    return ([Span(line, style)] for line in text.splitlines())


def section(title: str, lines: Iterable[Line]) -> list[Line]:
    """Returns a titled block after an empty line, or nothing if there are no lines."""
    body = list(indented(lines))
    return [[], [Span(title, "bold")], *body] if body else []


def width(text: str) -> int:
    """Counts terminal cells: two for Korean or an emoji, none for a combining mark."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Imported late, to keep `coase status` quick to start.

    return cell_len(text)
