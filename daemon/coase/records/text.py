"""Decodes files so that unedited bytes are written back unchanged, and formats text for display."""

import codecs
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # Before UTF-16, whose mark is a prefix of this one.
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SNIFFED_BYTES = 8000  # As far as git looks for a zero byte.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Decoded:
    """A file's text with its line endings untouched, and the encoding to write it back in."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""

    @property
    def newline(self) -> str:
        """The line ending that most lines have."""
        return "\r\n" if 2 * self.text.count("\r\n") > self.text.count("\n") else "\n"

    def encode(self, text: str) -> bytes:
        """Raises `UnicodeEncodeError` for a character that the file's encoding lacks."""
        return self.mark + text.encode(self.encoding)


def decode(content: bytes) -> Decoded | None:
    """The text in a file, or None if the file is binary."""
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            try:
                return Decoded(content[len(mark) :].decode(encoding), encoding, mark)
            except UnicodeDecodeError:
                break
    if b"\0" in content[:_SNIFFED_BYTES]:
        return None
    try:
        return Decoded(content.decode())
    except UnicodeDecodeError:
        return Decoded(content.decode("latin-1"), "latin-1")


def text_of(content: bytes | None) -> str:
    """The text in a file, or "" if the file is missing or binary."""
    return decoded.text if content and (decoded := decode(content)) else ""


def printable(text: str) -> str:
    """Remove terminal escape codes and control characters."""
    return _CONTROL.sub("", _ESCAPE.sub("", text))


def one_line(text: str, limit: int | None = 100) -> str:
    line = " ".join(printable(text).split())
    return line if limit is None or len(line) <= limit else f"{line[: limit - 1].rstrip()}…"


def abridge(text: str, limit: int) -> str:
    """Shorten text to about `limit` characters, keeping more of the end, where failures are."""
    if len(text) <= limit:
        return text
    head = limit // 3
    gap = f"\n[... {len(text) - limit:,} characters left out ...]\n"
    return text[:head] + gap + text[head - limit :]


def count(number: int, noun: str) -> str:
    """`1 task`, `2 tasks`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def first_few(names: Sequence[str], limit: int = 5) -> str:
    """The first names, for a sentence: `a, b and 3 more`."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def short_list(names: Collection[str]) -> str:
    """The first few names in sorted order."""
    return first_few(sorted(names))


def fence_for(text: str) -> str:
    """A Markdown code fence that is longer than any inside the text."""
    return max(re.findall("`{2,}", text), key=len, default="``") + "`"
