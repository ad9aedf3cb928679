"""Credentials that must not reach a commit."""

import re
from collections.abc import Collection, Iterator

_SHORTEST_VALUE = 8  # A local server's key is often a word such as `none`.
_SHAPES = {
    # Each starts with a literal, which `re` finds many times faster than one of several.
    "a private key": rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.{0,200}?)[A-Za-z0-9+/]{60,}",
    "an Anthropic API key": rb"sk-ant-[a-z]+\d\d-[\w-]{40,}",
    "an OpenAI API key": rb"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48}\b)",
    "an OpenRouter API key": rb"sk-or-v1-[0-9a-f]{64}",
    "a Google API key": rb"AIza[\w-]{35}(?![\w-])",
    "an AWS access key": rb"A[KS]IA[A-Z2-7]{16}\b",
    "a GitHub token": rb"g(?:h[pousr]_[A-Za-z0-9]{36,}|ithub_pat_\w{60,})",
    "a GitLab token": rb"glpat-[\w-]{20,}",
    "a Hugging Face token": rb"hf_[A-Za-z]{34}\b",
    "a Slack token": rb"xox[abprs]-\d{8,}-[\w-]{16,}",
    "a Stripe key": rb"[sr]k_live_[A-Za-z0-9]{24,}",
    "an npm token": rb"npm_[A-Za-z0-9]{36}\b",
    "a PyPI token": rb"pypi-AgE[\w-]{50,}",
}
_PATTERNS = {kind: re.compile(shape) for kind, shape in _SHAPES.items()}
_PLACEHOLDER = re.compile(rb"(?i:example|x{8})|0{8}")


class Secrets:
    """Finds well-known shapes of key, and the given values."""

    def __init__(self, values: Collection[str]) -> None:
        encoded = (value.strip().encode(errors="surrogateescape") for value in values)
        self._values = [value for value in encoded if len(value) >= _SHORTEST_VALUE]

    def find(self, content: bytes) -> Iterator[tuple[str, bytes]]:
        """What each secret is, and its value."""
        for value in self._values:
            if value in content:
                yield "one of this run's keys", value
        for kind, pattern in _PATTERNS.items():
            for match in pattern.finditer(content):
                before = content[match.start() - 1 : match.start()] if match.start() else b""
                if not before.isalnum() and not _PLACEHOLDER.search(match[0]):
                    yield kind, match[0]

    def redact(self, text: str) -> str:
        """Text that is safe to show or to commit."""
        content = text.encode(errors="replace")
        for _, value in list(self.find(content)):
            content = content.replace(value, b"[secret]")
        return content.decode(errors="replace")
