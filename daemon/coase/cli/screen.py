"""Prints lines and JSON to a terminal or a pipe."""

import json
import os
import sys
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from coase.records.amounts import null_unknown_costs
from coase.reports.lines import Line, Span, plain_text, spans

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text


class Screen:
    """Only a terminal loads rich, so that commands start quickly in scripts and prompts."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        no_color = os.environ.get("NO_COLOR")  # rich's own handling of it keeps bold and dim.
        return Console(file=self._stream, color_system=None if no_color else "auto")

    def say(self, *line: str | Span) -> None:
        self.show([list(line)])

    def show(self, lines: Iterable[Line]) -> None:
        if not self.is_terminal:
            print(plain_text(lines), end="", file=self._stream, flush=True)
        elif texts := list(map(rich_text, lines)):
            self.console.print(*texts, sep="\n", soft_wrap=True)


def rich_text(line: Line) -> "Text":
    from rich.text import Text

    text = Text.assemble(*spans(line))
    text.rstrip()
    return text


def show(lines: Iterable[Line]) -> None:
    Screen(sys.stdout).show(lines)


def say(*line: str | Span) -> None:
    Screen(sys.stdout).say(*line)


def warn(text: str) -> None:
    Screen(sys.stderr).say(text)


def show_json(value: object) -> None:
    indent = 2 if sys.stdout.isatty() else None
    print(json.dumps(null_unknown_costs(value), indent=indent), flush=True)
