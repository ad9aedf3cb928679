"""Checks a merged file for problems, by comparing it with the three input versions."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from coase.records.text import printable
from coase.syntax.errors import syntax_errors
from coase.syntax.merging import prechecks
from coase.syntax.merging.parsed_file import ParsedFile, Versions, count_definitions
from coase.syntax.merging.regions import LineRegion

_WORD = re.compile(rb"\w+")
_MAX_BOUNDARIES = 8  # With more, one walk of the whole tree is cheaper than checking each.


@dataclass(frozen=True, slots=True)
class MergeProblem:
    reason: str
    name: bytes = b""
    """The name that causes the problem, if any."""


Problems = Iterator[MergeProblem]
_SYNTAX_ERROR = MergeProblem("together the changes make a syntax error")


def line_merge_problems(versions: Versions, text: bytes, parts: list[LineRegion]) -> Problems:
    """Yields the problems with a clean line merge. Parses only when necessary."""
    merged = replace(versions.ours, source=text)
    changes = prechecks.one_sided_changes(parts)
    if prechecks.moves_into_other_block(text, changes):
        yield MergeProblem("one side's lines would end up in another block")
    if prechecks.could_restore_removed(parts, changes):
        yield from _check_moved_names(versions, merged)
        yield from _check_moved_lines(versions, merged)
    # Data files have keys that are not words, and several spellings of one dependency.
    is_data = merged.language.name in ("json", "toml")
    could_duplicate = is_data or prechecks.could_duplicate_name(text, changes)
    if could_duplicate and _may_duplicate(merged, changes):
        yield from _check_duplicates(versions, merged)
    if is_data or not prechecks.are_independent(text, changes):
        yield from _check_syntax(versions, merged)


def tree_merge_problems(versions: Versions, text: bytes) -> Problems:
    merged = replace(versions.ours, source=text)
    if merged.root.has_error:
        yield _SYNTAX_ERROR
    for check in (_check_syntax, _check_duplicates, _check_comments, _check_moved_lines):
        yield from check(versions, merged)
    base, ours, theirs = map(_line_counts, versions)
    if not base <= ours & theirs:
        yield from _check_used_names(versions, merged)
        yield from _check_moved_names(versions, merged)


def _may_duplicate(merged: ParsedFile, changes: list[prechecks.SideChange]) -> bool:
    boundaries = prechecks.side_boundaries(changes)
    spans = [(max(first.end - 1, 0), second.start) for first, second in boundaries]
    if len(spans) > _MAX_BOUNDARIES:
        return bool(merged.duplicates)
    around = {each.node.id: each for span in spans for each in merged.containers_around(*span)}
    repeated = {
        name for each in around.values() for name, n in count_definitions(each).items() if n > 1
    }
    written = _letter_runs(b"".join(change.new for change in changes))
    return any(_letter_runs(name) <= written for name in repeated)


def _letter_runs(text: bytes) -> set[bytes]:
    """Returns the runs of letters, which are the same in all spellings of a name."""
    return set(re.findall(rb"[a-z]+", text.lower()))


def _check_duplicates(versions: Versions, merged: ParsedFile) -> Problems:
    if not merged.duplicates:
        return
    for _, name in merged.duplicates - (versions.ours.duplicates | versions.theirs.duplicates):
        if name.startswith(b"= "):
            value = _quoted(name.removeprefix(b"= "))
            yield MergeProblem(f"both sides give an enum member the value {value}", name)
        else:
            yield MergeProblem(f"both sides define {_quoted(name)}", name)


def _check_syntax(versions: Versions, merged: ParsedFile) -> Problems:
    if merged.is_valid:
        return
    sides = versions.ours, versions.theirs
    were_valid = all(side.is_valid for side in sides)
    if were_valid or _error_count(merged) > max(map(_error_count, sides)):
        yield _SYNTAX_ERROR


def _check_comments(versions: Versions, merged: ParsedFile) -> Problems:
    base, ours, theirs = (each.comments for each in versions)
    least = (ours + theirs - base) & (ours | theirs)
    most = base + (ours - base) + (theirs - base)
    if not least <= merged.comments <= most:
        yield MergeProblem("a comment would be lost or repeated")


def _check_used_names(versions: Versions, merged: ParsedFile) -> Problems:
    """Finds a name that one side removed and the other started to use."""
    kept = {name for _, name in merged.names}
    base, now = _word_counts(versions.base), _word_counts(merged)
    for side in (versions.ours, versions.theirs):
        uses = _word_counts(side)
        for name in sorted({name for _, name in side.names} - kept):
            if now[name] and uses[name] > base[name]:
                yield MergeProblem(f"one side removes {_quoted(name)}, which the other uses", name)


def _check_moved_names(versions: Versions, merged: ParsedFile) -> Problems:
    """Finds a name that one side removed and the other moved.

    A line merge misses this: it sees a removal by both sides, plus an addition.
    """
    removed = versions.base.names - (versions.ours.names & versions.theirs.names)
    for _, name in sorted(removed & merged.names):
        yield MergeProblem(f"one side removes {_quoted(name)}, which the other moves", name)


def _check_moved_lines(versions: Versions, merged: ParsedFile) -> Problems:
    """Finds a line that one side moved to another block, and the other moved or removed."""
    base, ours, theirs = map(_line_counts, versions)
    for line, times in _line_counts(merged).items():
        if base[line] == 1 and times > max(ours[line] + theirs[line] - 1, 0) and _WORD.search(line):
            yield MergeProblem(f"both sides move or remove {_quoted(line)}, in different ways")


def _error_count(file: ParsedFile) -> int:
    return len(syntax_errors(file.path, file.source))


def _line_counts(file: ParsedFile) -> Counter[bytes]:
    return Counter(line.strip(b" \t,") for line in file.source.splitlines())


def _word_counts(file: ParsedFile) -> Counter[bytes]:
    return Counter(_WORD.findall(file.source))


def _quoted(name: bytes) -> str:
    return f"`{printable(name.decode(errors='replace'))[:80]}`"
