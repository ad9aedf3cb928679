"""The merge of one file's content."""

from dataclasses import dataclass, replace
from typing import Literal

from coase.records.text import decode
from coase.syntax.merging.forms import encodings_clash, unwrap
from coase.syntax.merging.lines import joined, line_regions, marked


@dataclass(frozen=True, slots=True)
class Merged:
    content: bytes
    method: Literal["line", "syntax"]


@dataclass(frozen=True, slots=True)
class Conflict:
    marked: bytes | None
    """The file with both sides between git's conflict markers. None for a binary file."""
    reason: str


def merge_file(path: str, base: bytes, ours: bytes, theirs: bytes) -> Merged | Conflict:
    """Merge two changes to `base`, which is empty if both sides added the file. Pure."""
    if theirs in (base, ours):
        return Merged(ours, "line")
    if ours == base:
        return Merged(theirs, "line")
    old, our, their = decode(base), decode(ours), decode(theirs)
    if old is None or our is None or their is None:
        return Conflict(None, "both sides changed a binary file")
    form, texts = unwrap(old, our, their)
    parts = line_regions(*texts)
    if not encodings_clash(our, their) and (text := joined(parts)) is not None:
        return Merged(form.save(text), "line")
    text = replace(form, final_newline=True).save(marked(parts))
    return Conflict(text, "both sides changed the same lines")
