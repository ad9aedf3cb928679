"""The merge of one file's content."""

from dataclasses import dataclass, replace
from typing import Literal

from coase.records.text import decode
from coase.syntax.languages import language_for
from coase.syntax.merging.documents import Document
from coase.syntax.merging.faults import Fault, Versions, line_fault, tree_fault
from coase.syntax.merging.forms import encodings_clash, unwrap
from coase.syntax.merging.lines import Lines, joined, line_regions, marked
from coase.syntax.merging.order import Doubt
from coase.syntax.merging.seams import words
from coase.syntax.merging.trees import merge_trees

_LARGEST_PARSED = 1_000_000
_LONGEST_SHEBANG = 256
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
    """Merge two changes to `base`, which is empty if both sides added the file. Pure."""
    if theirs in (base, ours):
        return Merged(ours, "line")
    if ours == base:
        return Merged(theirs, "line")
    old, our, their = decode(base), decode(ours), decode(theirs)
    if old is None or our is None or their is None:
        return FileConflict(None, "both sides changed a binary file")
    form, texts = unwrap(old, our, their)
    parts = line_regions(*texts)
    if encodings_clash(our, their):
        outcome: Merged | Fault = Fault("the two sides are saved in different encodings")
    else:
        outcome = _merge_text(_parse_lazily(path, texts), parts)
    if isinstance(outcome, Merged):
        return replace(outcome, content=form.save(outcome.content))
    with_markers = marked(parts, _suspects(parts, outcome))
    return FileConflict(replace(form, final_newline=True).save(with_markers), outcome.reason)


def _parse_lazily(path: str, texts: list[bytes]) -> Versions | None:
    language = language_for(path, texts[1][:_LONGEST_SHEBANG].decode(errors="replace"))
    if language is None or max(map(len, texts)) > _LARGEST_PARSED:
        return None
    return Versions(path, *(Document(language, text) for text in texts))


def _merge_text(versions: Versions | None, parts: list[Lines]) -> Merged | Fault:
    text = joined(parts)
    if text is None:
        fault = Fault("both sides changed the same lines")
    elif versions and (found := line_fault(versions, replace(versions.ours, source=text), parts)):
        fault = found
    else:
        return Merged(text, "line")
    if not any(part.base for part in parts):
        return Fault("both sides added the file")
    # A lock file is one solution of a whole graph, and half of each of two is none.
    if versions is None or versions.path.endswith(_LOCK_FILES):
        return fault
    documents = versions.base, versions.ours, versions.theirs
    if any(each.root.has_error for each in documents):
        language = versions.ours.language.name
        return replace(fault, reason=f"{fault.reason}, and a version does not parse as {language}")
    if (text := _merge_trees(documents)) is None:
        return fault
    return tree_fault(versions, replace(versions.ours, source=text)) or Merged(text, "syntax")


def _merge_trees(documents: tuple[Document, ...]) -> bytes | None:
    base, ours, theirs = (each.top for each in documents)
    if base is None or ours is None or theirs is None:
        return None
    try:
        return merge_trees(base, ours, theirs)
    except Doubt:
        return None


def _suspects(parts: list[Lines], fault: Fault) -> list[Lines]:
    """The regions to mark: those in conflict, or else the changes behind the fault."""
    changed = [part for part in parts if part.ours != part.theirs]
    name = words(fault.name)
    return (
        [part for part in changed if part.contested]
        or [part for part in changed if name and name <= words(b"".join(part.result))]
        or changed
        or parts
    )
