"""Normalizes a file's encoding and line endings before a merge, and restores them afterwards."""

from dataclasses import dataclass

from coase.records.text import Decoded
from coase.syntax.merging.regions import pick_changed

_LATIN_1 = ("latin-1", b"")
_UTF_8 = ("utf-8", b"")


@dataclass(frozen=True, slots=True)
class FileFormat:
    """The encoding and line endings of the merged file."""

    encoding: str
    mark: bytes
    crlf: bool
    final_newline: bool

    def encode(self, text: bytes) -> bytes:
        if not self.final_newline:
            text = text.removesuffix(b"\n")
        if self.crlf:
            text = text.replace(b"\n", b"\r\n")
        return self.mark + text.decode().encode(self.encoding)


def encodings_conflict(ours: Decoded, theirs: Decoded) -> bool:
    """Whether one side is in a legacy encoding and the other in Unicode.

    A legacy encoding is only a guess, so nothing is converted to or from it.
    """
    encodings = {_encoding(side) for side in (ours, theirs) if side.mark or not side.text.isascii()}
    return _LATIN_1 in encodings and len(encodings) > 1


def normalize(base: Decoded, ours: Decoded, theirs: Decoded) -> tuple[FileFormat, list[bytes]]:
    """Returns the merged file's format, and the three texts in UTF-8 with a final newline."""
    if encodings_conflict(ours, theirs):
        encoding = _UTF_8
    elif _LATIN_1 in (_encoding(ours), _encoding(theirs)):
        encoding = _LATIN_1
    else:
        encoding = pick_changed(*map(_encoding, (base, ours, theirs)))
    texts = [_text(version).encode() for version in (base, ours, theirs)]
    crlf = False
    if any(b"\r" in text for text in texts) and all(map(_has_uniform_line_endings, texts)):
        was_crlf = b"\r\n" in texts[0]
        crlf = pick_changed(*(b"\r\n" in text if b"\n" in text else was_crlf for text in texts))
        texts = [text.replace(b"\r\n", b"\n") for text in texts]
    ended = [not text or text.endswith(b"\n") for text in texts]
    texts = [text if done else text + b"\n" for text, done in zip(texts, ended, strict=True)]
    return FileFormat(*encoding, crlf, pick_changed(*ended)), texts


def _encoding(version: Decoded) -> tuple[str, bytes]:
    return (version.encoding, version.mark) if version.is_unicode else _LATIN_1


def _text(version: Decoded) -> str:
    """Legacy text is merged byte for byte, since the guess can differ from version to version."""
    return version.text if version.is_unicode else (version.mark + version.body).decode("latin-1")


def _has_uniform_line_endings(text: bytes) -> bool:
    return text.count(b"\r\n") in (0, text.count(b"\n"))
