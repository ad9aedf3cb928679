"""Decodes files so that unedited bytes are written back unchanged, and formats text for display."""

import codecs
import logging
import re
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from coase.records.affixes import common_prefix_and_suffix

GAP = re.compile(r"\[\.\.\. (\d[\d,]{0,20}) characters left out \.\.\.\]")
_SNIFFED_CHARACTERS = 8000  # As far as git looks for a zero byte.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

logging.getLogger("bs4.dammit").disabled = True  # It warns about each binary file.


@dataclass(frozen=True, slots=True)
class Decoded:
    """A file's text with its line endings untouched, and the encoding to write it back in."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    body: bytes = b""  # The bytes after the byte order mark.

    @property
    def newline(self) -> str:
        """The line ending that most lines have."""
        if "\r" in self.text and "\n" not in self.text:
            return "\r"
        return "\r\n" if 2 * self.text.count("\r\n") > self.text.count("\n") else "\n"

    @property
    def is_unicode(self) -> bool:
        return self.encoding.startswith("utf")

    def encode(self, text: str, errors: str = "strict") -> bytes:
        """Raises `UnicodeEncodeError` for a character that the file's encoding lacks."""
        if self.is_unicode:
            return self.mark + text.encode(self.encoding, errors)
        # Shift-JIS and Big5 have two codes for some characters, so unedited text is copied.
        start, tail = common_prefix_and_suffix(self.text, text)
        known = dict(zip(self.text.split("\n"), self.body.split(b"\n"), strict=False))
        lines = text[start : len(text) - tail].split("\n")
        newline = "\n".encode(self.encoding)
        edited = newline.join(known.get(x) or x.encode(self.encoding, errors) for x in lines)
        first, last = self._offset(start), self._offset(len(self.text) - tail)
        return self.mark + self.body[:first] + edited + self.body[last:]

    def _offset(self, characters: int) -> int:
        """The number of bytes that the text's first characters take."""
        decoder, sizes = codecs.getincrementaldecoder(self.encoding), range(len(self.body))
        return bisect_left(sizes, characters, key=lambda n: len(decoder().decode(self.body[:n])))


def decode(content: bytes) -> Decoded | None:
    """The text in a file, or None if the file is binary.

    The library goes by a byte order mark, then by valid UTF-8, and only then has chardet guess.
    """
    from bs4 import UnicodeDammit  # Slow to import, and the quickest commands read no file.

    found = UnicodeDammit(content, user_encodings=["utf-8"])
    text, body = found.unicode_markup or "", found.markup
    if "\0" in text[:_SNIFFED_CHARACTERS] or (text and found.contains_replacement_characters):
        return None
    return Decoded(
        text, found.original_encoding or "utf-8", content[: len(content) - len(body)], body
    )


def text_of(content: bytes | None) -> str:
    """The text in a file, or "" if the file is missing or binary."""
    return decoded.text if content and (decoded := decode(content)) else ""


def with_line_feeds(text: str) -> str:
    """A carriage return by itself ends a line only in a text that has no line feed."""
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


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
    missing = len(text) - limit
    for earlier in GAP.finditer(text, head, head + missing):  # The text was shortened before.
        missing += int(earlier[1].replace(",", "")) - len(f"\n{earlier[0]}\n")
    return f"{text[:head]}\n{gap(missing)}\n{text[head - limit :]}"


def abridge_longest(texts: Sequence[str], limit: int) -> list[str]:
    """Shorten the longest texts to one length, so that together they have about `limit`."""
    for shorter, length in enumerate(sorted(map(len, texts))):
        if length > (share := limit // (len(texts) - shorter)):
            return [abridge(each, share) for each in texts]
        limit -= length
    return list(texts)


def gap(characters: int) -> str:
    """The mark that stands for text which was cut. `GAP` matches it."""
    return f"[... {characters:,} characters left out ...]"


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
