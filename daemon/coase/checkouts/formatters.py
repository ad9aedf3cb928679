"""Which of a draft's changed files a formatter can take."""

import re

from coase.records.files import EXECUTABLE, REGULAR, Edits
from coase.records.text import decode

_SCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_WEB = (*_SCRIPT, ".json", ".css", ".scss", ".less", ".html", ".vue", ".md", ".yaml", ".yml")
_SUFFIXES = {
    "ruff|black|isort|yapf|autopep8": (".py", ".pyi"),
    "prettier": _WEB,
    "biome|deno": (*_SCRIPT, ".json", ".css"),
    "eslint": _SCRIPT,
    "rustfmt|cargo": (".rs",),
    "gofmt|gofumpt|goimports|go": (".go",),
    "clang-format": (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp"),
    "google-java-format": (".java",),
    "ktlint|ktfmt": (".kt", ".kts"),
    "rubocop|standardrb": (".rb",),
    "swiftformat|swift-format": (".swift",),
    "mix": (".ex", ".exs"),
    "shfmt": (".sh", ".bash"),
}
_WHOLE_PROJECT = re.compile(
    r"(?:^|&&|;)\s*(?:cargo|go|make|just|mvn|gradle|\./gradlew|(?:npm|pnpm|yarn|bun) run) [^&;]*$"
)


def formattable(command: str, edits: Edits) -> list[str]:
    """A formatter that is not known here gets every changed text file."""
    words = set(re.findall(r"[\w-]+", command))
    suffixes = tuple(
        suffix
        for programs, taken in _SUFFIXES.items()
        if words.intersection(programs.split("|"))
        for suffix in taken
    )
    return [
        path
        for path, file in edits.items()
        if file and file.mode in (REGULAR, EXECUTABLE)
        if path.endswith(suffixes or "") and decode(file.content)
    ]


def takes_paths(command: str) -> bool:
    """`cargo fmt` and `make format` take none, and format the whole project."""
    return not _WHOLE_PROJECT.search(command)
