"""Finds and redacts credentials, which must not reach a commit."""

import re
import string
from collections.abc import Collection, Iterator

_MIN_VALUE_LENGTH = 8  # A local server's key is often a word such as `none`.
_MIN_TOKEN_LENGTH = 20
_TOKENS = {
    "an Anthropic API key": rb"sk-ant-[a-z]+\d\d-[\w-]{40,}",
    "an OpenAI API key": rb"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48}\b)",
    "an OpenRouter API key": rb"sk-or-v1-[0-9a-f]{64}",
    "a Google API key": rb"AIza[\w-]{35}$",
    "an AWS access key": rb"A[KS]IA[A-Z2-7]{16}\b",
    "a GitHub token": rb"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,}",
    "a GitLab token": rb"glpat-[\w-]{20,}",
    "a Hugging Face token": rb"hf_[A-Za-z]{34}\b",
    "a Slack token": rb"xox[abprs]-\d{8,}-[\w-]{16,}",
    "a Stripe key": rb"[sr]k_live_[A-Za-z0-9]{24,}",
    "an npm token": rb"npm_[A-Za-z0-9]{36}\b",
    "a PyPI token": rb"pypi-AgE[\w-]{50,}",
}
_TOKEN = re.compile(b"(?<![A-Za-z0-9])(?:(%b))" % b")|(".join(_TOKENS.values()))
# Code that parses keys contains the header too, so only a header with a body is a secret.
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY[A-Z ]*-----.{0,200}?[A-Za-z0-9+/]{60,}", re.DOTALL)
_PLACEHOLDER = re.compile(rb"(?i:example|x{8})|0{8}")
_WORD_CHARACTERS = (string.ascii_letters + string.digits + "_-").encode()
_WORD_MASK = bytes(ord("w" if byte in _WORD_CHARACTERS else " ") for byte in range(256))


class SecretFinder:
    """Finds well-known key formats, and the given secret values."""

    def __init__(self, values: Collection[str]) -> None:
        encoded = (value.strip().encode(errors="surrogateescape") for value in values)
        self._values = [value for value in encoded if len(value) >= _MIN_VALUE_LENGTH]

    def find(self, content: bytes) -> Iterator[tuple[str, bytes]]:
        """Yield a description and the value of each secret."""
        for value in self._values:
            if value in content:
                yield "one of this run's keys", value
        for kind, value in _pattern_matches(content):
            if not _PLACEHOLDER.search(value):
                yield kind, value

    def redact(self, text: str) -> str:
        """Replace each secret in the text, making it safe to show or commit."""
        content = text.encode(errors="replace")
        for _, value in list(self.find(content)):
            content = content.replace(value, b"[secret]")
        return content.decode(errors="replace")


def _pattern_matches(content: bytes) -> Iterator[tuple[str, bytes]]:
    if b"PRIVATE KEY" in content:
        yield from (("a private key", match[0]) for match in _PRIVATE_KEY.finditer(content))
    for word in _long_words(content):
        for match in _TOKEN.finditer(word):
            yield list(_TOKENS)[match.groups().index(match[0])], match[0]


def _long_words(content: bytes) -> Iterator[bytes]:
    """Yield the words that are long enough to be tokens.

    Code has few, and finding them first is ten times as fast as searching for every format.
    """
    mask = content.translate(_WORD_MASK) + b" "
    end = 0
    while (start := mask.find(b"w" * _MIN_TOKEN_LENGTH, end)) >= 0:
        end = mask.index(b" ", start)
        yield content[start:end]
