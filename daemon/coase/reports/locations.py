"""Finds the lines that a check's output names, and the line on which a named test is written."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

# As Python's tracebacks, most compilers and test runners, and tsc or MSBuild name a line.
_LOCATION = re.compile(r'File "([^"\n]+)", line (\d+)|(?<![\w./@+-])([\w./@+-]+\.\w+)[:(](\d+)')
_REPEAT = re.compile(r" #\d+$")


def locations_in(output: str, exists: Callable[[str], object]) -> dict[str, set[int]]:
    """Finds files by the longest suffix of each path, since the check ran in another folder."""
    found = defaultdict(set)
    for match in _LOCATION.finditer(output):
        parts = [part for part in (match[1] or match[3]).split("/") if part not in ("", ".", "..")]
        ends = ("/".join(parts[start:]) for start in range(len(parts)))
        if path := next(filter(exists, ends), None):
            found[path].add(int(match[2] or match[4]))
    return found


def find_test(name: str, texts: Mapping[str, str]) -> tuple[str, int] | None:
    """The path and line of a test that is a function of its name, or has its name in quotes."""
    *groups, title = _REPEAT.sub("", name).split("::")
    function = re.split(r"[\[(/ ]", title)[0]  # Without its parameters or subtest.
    written = re.compile(rf"""["'`]{re.escape(title)}["'`]|\b{re.escape(function or title)}\s*\(""")
    group = groups[-1].rpartition(".")[2] if groups else ""
    named = set(re.findall(r"[\w-]+", " ".join(groups)))
    for path in sorted(texts, key=lambda path: _stem(path) not in named):
        text = texts[path]
        # Two classes or suites of one file may each have a test of this name.
        opening = re.search(rf"\b{re.escape(group)}\b", text)
        if found := written.search(text, opening.start() if opening else 0) or written.search(text):
            return path, text.count("\n", 0, found.start()) + 1
    return None


def _stem(path: str) -> str:
    return PurePosixPath(path).name.partition(".")[0]
