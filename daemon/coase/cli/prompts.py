"""Questions for the user. Without a terminal, nothing is asked."""

import os
import sys
from collections.abc import Callable
from typing import TypeVar

import typer

from coase.config.consent import grant
from coase.records.errors import CoaseError, ConsentError
from coase.records.text import printable

T = TypeVar("T")


def can_ask() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, *, default: bool) -> bool:
    """Asks on standard error, which leaves standard output to `--json`."""
    while True:
        print(printable(question), "[Y/n] " if default else "[y/N] ", end="", file=sys.stderr)
        sys.stderr.flush()
        if not (answer := sys.stdin.readline()):
            raise typer.Abort
        match answer.strip().lower():
            case "":
                return default
            case "y" | "yes" | "n" | "no" as word:
                return word.startswith("y")


def with_consent(attempt: Callable[[], T]) -> T:
    """Calls `attempt`, asking for each consent that it needs and then retrying."""
    while True:
        try:
            return attempt()
        except ConsentError as needed:
            if not can_ask():
                raise
            if not confirm(needed.question, default=False):
                raise CoaseError("Nothing was started.") from None
            grant(needed.key, os.environ)
