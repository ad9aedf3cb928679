"""Finds the lines in the workspace that given tasks wrote: the reverse of `why`."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from coase.git.porcelain import Git
from coase.git.repository import Repository
from coase.journal.state import RunState
from coase.records.tasks import Task
from coase.records.text import decode

_BLAME_HEADER = re.compile(r"^([0-9a-f]{40}) \d+ (\d+) (\d+)$", re.MULTILINE)
_GAP = 3  # A task's lines that are closer than this count as one range.


@dataclass(frozen=True, slots=True)
class LineRange:
    """Consecutive lines that one task wrote, counted from 1. `opening` is the first's text."""

    path: str
    first: int
    last: int
    opening: str
    task: Task


class TaskLines:
    """Matches lines by their content, so it does not matter how a run was applied."""

    def __init__(self, repository: Repository, unsaved: Mapping[str, str]) -> None:
        self._repository = repository
        self._git = Git(repository.root)
        self._unsaved = unsaved
        self._lines: dict[str, list[str]] = {}
        self._authors: dict[tuple[str, int], Task] = {}

    def add(self, state: RunState, tasks: Collection[str]) -> None:
        """Add the lines that these tasks wrote. Of two runs that claim a line, the later wins."""
        landings = [
            each
            for each in state.landings.oldest_first()
            if each.task in tasks and each.changed and each.kind != "undo"
        ]
        authors = {each.commit: state.tasks[each.task].task for each in landings}
        tip, renames = self._repository.snapshot(state.tip), self._renames(state.tip)
        for path in {path for each in landings for path in each.changed}:
            now, file = renames.get(path, path), tip.file(path)
            kept = file and surviving_lines(_lines_of(file.content), self._current_lines(now))
            if kept:
                for line, commit in self._blame(state, path):
                    if commit in authors and line in kept:
                        self._authors[now, kept[line]] = authors[commit]

    def ranges(self) -> list[LineRange]:
        found: list[LineRange] = []
        for (path, line), task in sorted(self._authors.items(), key=lambda each: each[0]):
            if not (text := self._lines[path][line - 1].strip()):
                continue
            last = found[-1] if found else None
            if last and (last.path, last.task) == (path, task) and line - last.last <= _GAP:
                found[-1] = replace(last, last=line)
            else:
                found.append(LineRange(path, line, line, text, task))
        return found

    def _blame(self, state: RunState, path: str) -> Iterator[tuple[int, str]]:
        options = ("--incremental", "--ignore-revs-file=", f"{state.base}..{state.tip}")
        for commit, first, size in _BLAME_HEADER.findall(self._git("blame", *options, "--", path)):
            yield from ((line, commit) for line in range(int(first), int(first) + int(size)))

    def _renames(self, commit: str) -> dict[str, str]:
        options = ("--find-renames", "--diff-filter=R", "--name-status", commit, "--")
        fields = self._git.fields("diff-index", *options)
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def _current_lines(self, path: str) -> list[str]:
        if path not in self._lines:
            file = self._repository.root / path
            if path in self._unsaved:
                self._lines[path] = _lines_of(self._unsaved[path].encode(errors="replace"))
            else:
                self._lines[path] = _lines_of(file.read_bytes()) if file.is_file() else []
        return self._lines[path]


def _lines_of(content: bytes) -> list[str]:
    decoded = decode(content)
    return [line.rstrip() for line in decoded.text.split("\n")] if decoded else []


def surviving_lines(old: Sequence[object], new: Sequence[object]) -> dict[int, int]:
    """Map the old number of each line that still exists to its new number."""
    blocks = difflib.SequenceMatcher(None, old, new).get_matching_blocks()
    return {a + n: b + n for a, b, size in blocks for n in range(1, size + 1)}
