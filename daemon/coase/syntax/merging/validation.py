"""Checks a merged file for problems, by comparing it with the three input versions."""

import re
from collections import Counter
from dataclasses import dataclass

from coase.records.text import printable
from coase.syntax.errors import syntax_errors
from coase.syntax.merging import prechecks
from coase.syntax.merging.parsed_file import ParsedFile, count_definitions
from coase.syntax.merging.regions import LineRegion

_WORD = re.compile(rb"\w+")
_MAX_BOUNDARIES = 8  # With more, one walk of the whole tree is cheaper than checking each.


@dataclass(frozen=True, slots=True)
class MergeProblem:
    reason: str
    name: bytes = b""
    """The name that causes the problem, if any."""


_SYNTAX_ERROR = MergeProblem("together the changes make a syntax error")


@dataclass(frozen=True, slots=True)
class Versions:
    path: str
    base: ParsedFile
    ours: ParsedFile
    theirs: ParsedFile


def check_line_merge(
    versions: Versions, merged: ParsedFile, parts: list[LineRegion]
) -> MergeProblem | None:
    """Returns the problem with a clean line merge, if any. Parses only when necessary."""
    changes = prechecks.one_sided_changes(parts)
    if prechecks.moves_into_other_block(merged.source, changes):
        return MergeProblem("one side's lines would end up in another block")
    if prechecks.could_restore_removed(parts, changes) and (
        problem := _check_moved_names(versions, merged) or _check_moved_lines(versions, merged)
    ):
        return problem
    # Data files have keys that are not words, and several spellings of one dependency.
    is_data = merged.language.name in ("json", "toml")
    could_duplicate = is_data or prechecks.could_duplicate_name(merged.source, changes)
    worth_checking = could_duplicate and _may_duplicate(merged, changes)
    if worth_checking and (problem := _check_duplicates(versions, merged)):
        return problem
    needs_parse = is_data or not prechecks.are_independent(merged.source, changes)
    return _check_syntax(versions, merged) if needs_parse else None


def check_tree_merge(versions: Versions, merged: ParsedFile) -> MergeProblem | None:
    """Returns the problem with a merge by syntax tree, if any."""
    if merged.root.has_error:
        return _SYNTAX_ERROR
    checks = [_check_syntax, _check_duplicates, _check_comments, _check_moved_lines]
    base, ours, theirs = map(_line_counts, (versions.base, versions.ours, versions.theirs))
    if not base <= ours & theirs:
        checks += [_check_used_names, _check_moved_names]
    return next(filter(None, (check(versions, merged) for check in checks)), None)


def _may_duplicate(merged: ParsedFile, changes: list[prechecks.OneSidedChange]) -> bool:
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


def _check_duplicates(versions: Versions, merged: ParsedFile) -> MergeProblem | None:
    if not merged.duplicates:
        return None
    for _, name in merged.duplicates - (versions.ours.duplicates | versions.theirs.duplicates):
        if name.startswith(b"= "):
            value = _quoted(name.removeprefix(b"= "))
            return MergeProblem(f"both sides give an enum member the value {value}", name)
        return MergeProblem(f"both sides define {_quoted(name)}", name)
    return None


def _check_syntax(versions: Versions, merged: ParsedFile) -> MergeProblem | None:
    if merged.is_valid:
        return None
    if versions.ours.is_valid and versions.theirs.is_valid:
        return _SYNTAX_ERROR
    files = (merged, versions.ours, versions.theirs)
    now, *before = (len(syntax_errors(versions.path, each.source)) for each in files)
    return _SYNTAX_ERROR if now > max(before) else None


def _check_comments(versions: Versions, merged: ParsedFile) -> MergeProblem | None:
    base, ours, theirs = versions.base.comments, versions.ours.comments, versions.theirs.comments
    least = (ours + theirs - base) & (ours | theirs)
    most = base + (ours - base) + (theirs - base)
    if least <= merged.comments <= most:
        return None
    return MergeProblem("a comment would be lost or repeated")


def _check_used_names(versions: Versions, merged: ParsedFile) -> MergeProblem | None:
    """Finds a name that one side removed and the other started to use."""
    kept = {name for _, name in merged.names}
    base, now = _word_counts(versions.base), _word_counts(merged)
    for side in (versions.ours, versions.theirs):
        uses = _word_counts(side)
        for name in sorted({name for _, name in side.names} - kept):
            if now[name] and uses[name] > base[name]:
                return MergeProblem(f"one side removes {_quoted(name)}, which the other uses", name)
    return None


def _check_moved_names(versions: Versions, merged: ParsedFile) -> MergeProblem | None:
    """Finds a name that one side removed and the other moved.

    A line merge misses this: it sees a removal by both sides, plus an addition.
    """
    removed = versions.base.names - (versions.ours.names & versions.theirs.names)
    for _, name in sorted(removed & merged.names):
        return MergeProblem(f"one side removes {_quoted(name)}, which the other moves", name)
    return None


def _check_moved_lines(versions: Versions, merged: ParsedFile) -> MergeProblem | None:
    """Finds a line that one side moved to another block, and the other moved or removed."""
    base, ours, theirs = map(_line_counts, (versions.base, versions.ours, versions.theirs))
    for line, times in _line_counts(merged).items():
        if base[line] == 1 and times > max(ours[line] + theirs[line] - 1, 0) and _WORD.search(line):
            return MergeProblem(f"both sides move or remove {_quoted(line)}, in different ways")
    return None


def _line_counts(file: ParsedFile) -> Counter[bytes]:
    return Counter(line.strip(b" \t,") for line in file.source.splitlines())


def _word_counts(file: ParsedFile) -> Counter[bytes]:
    return Counter(_WORD.findall(file.source))


def _quoted(name: bytes) -> str:
    return f"`{printable(name.decode(errors='replace'))[:80]}`"
