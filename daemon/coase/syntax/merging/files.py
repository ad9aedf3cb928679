"""Merges two changes to one file: by line first, then by syntax tree."""

from dataclasses import dataclass, replace
from typing import Literal

from coase.records.text import decode
from coase.syntax.languages import language_for
from coase.syntax.merging.file_format import encodings_conflict, normalize
from coase.syntax.merging.order import AmbiguousMerge
from coase.syntax.merging.parsed_file import ParsedFile, Versions
from coase.syntax.merging.prechecks import words
from coase.syntax.merging.regions import LineRegion, join_regions, line_regions
from coase.syntax.merging.trees import merge_trees
from coase.syntax.merging.validation import MergeProblem, line_merge_problems, tree_merge_problems

_MAX_PARSED_BYTES = 1_000_000
_MAX_SHEBANG_BYTES = 256
_LOCK_FILES = ("-lock.json", ".lock.json", "npm-shrinkwrap.json")


@dataclass(frozen=True, slots=True)
class Merged:
    content: bytes
    method: Literal["line", "syntax"]


@dataclass(frozen=True, slots=True)
class FileConflict:
    marked: bytes | None
    """The file with both sides between git's conflict markers. None for a binary file."""
    reason: str


# @design(doubt-is-conflict v1)
def merge_file(path: str, base: bytes, ours: bytes, theirs: bytes) -> Merged | FileConflict:
    """Merges two changes to `base`, which is empty if both sides added the file. Does no I/O."""
    if theirs in (base, ours):
        return Merged(ours, "line")
    if ours == base:
        return Merged(theirs, "line")
    old, our, their = decode(base), decode(ours), decode(theirs)
    if old is None or our is None or their is None:
        return FileConflict(None, "both sides changed a binary file")
    file_format, texts = normalize(old, our, their)
    parts = line_regions(*texts)
    outcome: Merged | MergeProblem
    if encodings_conflict(our, their):
        outcome = MergeProblem("the two sides are saved in different encodings")
    else:
        outcome = _merge_text(_parse_lazily(path, texts), parts)
    if isinstance(outcome, Merged):
        return replace(outcome, content=file_format.encode(outcome.content))
    marked = _with_conflict_markers(parts, outcome)
    return FileConflict(replace(file_format, final_newline=True).encode(marked), outcome.reason)


def _parse_lazily(path: str, texts: list[bytes]) -> Versions | None:
    language = language_for(path, texts[1][:_MAX_SHEBANG_BYTES].decode(errors="replace"))
    if language is None or max(map(len, texts)) > _MAX_PARSED_BYTES:
        return None
    return Versions(*(ParsedFile(path, language, text) for text in texts))


def _merge_text(versions: Versions | None, parts: list[LineRegion]) -> Merged | MergeProblem:
    text = join_regions(parts)
    if text is None:
        problem = MergeProblem("both sides changed the same lines")
    elif versions and (found := next(line_merge_problems(versions, text, parts), None)):
        problem = found
    else:
        return Merged(text, "line")
    if not any(part.base for part in parts):
        return MergeProblem("both sides added the file")
    # A lock file solves a whole dependency graph, so a mix of two is not a valid solution.
    if versions is None or versions.ours.path.endswith(_LOCK_FILES):
        return problem
    if any(each.root.has_error for each in versions):
        note = f"a version does not parse as {versions.ours.language.name}"
        return replace(problem, reason=f"{problem.reason}, and {note}")
    try:
        text = merge_trees(*(each.top for each in versions))
    except AmbiguousMerge:
        return problem
    return next(tree_merge_problems(versions, text), Merged(text, "syntax"))


def _with_conflict_markers(parts: list[LineRegion], problem: MergeProblem) -> bytes:
    """Marks the regions in conflict or, if there are none, the changes that cause the problem."""
    changed = [part for part in parts if part.ours != part.theirs]
    name = words(problem.name)
    conflicts = [part for part in changed if part.is_conflict]
    causes = (part for part in changed if name and name <= words(b"".join(part.result)))
    marked = set(map(id, conflicts or list(causes) or changed or parts))
    lines: list[bytes] = []
    for part in parts:
        if id(part) in marked:
            lines += [b"<<<<<<< ours\n", *part.ours, b"=======\n"]
            lines += [*part.theirs, b">>>>>>> theirs\n"]
        else:
            lines += part.result
    return b"".join(lines)
