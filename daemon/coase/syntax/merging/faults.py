"""What can be wrong with a merge, judged from the result and not from how it was made."""

import re
from collections import Counter
from dataclasses import dataclass

from coase.records.text import printable
from coase.syntax.errors import syntax_errors
from coase.syntax.merging.documents import Document, defined
from coase.syntax.merging.lines import Lines
from coase.syntax.merging.seams import (
    Change,
    are_apart,
    changes,
    changes_owner,
    could_clash,
    could_revive,
    seams,
)

_WORD = re.compile(rb"\w+")
_MOST_SEAMS = 8  # Beyond this, one walk of the whole tree is cheaper than a look at each.


@dataclass(frozen=True, slots=True)
class Fault:
    reason: str
    name: bytes = b""
    """The name at fault, if it is a name."""


_SYNTAX_ERROR = Fault("together the changes make a syntax error")


@dataclass(frozen=True, slots=True)
class Versions:
    path: str
    base: Document
    ours: Document
    theirs: Document


def line_fault(versions: Versions, merged: Document, parts: list[Lines]) -> Fault | None:
    """What is wrong with a clean line merge. It parses only when something could be."""
    made = changes(parts)
    if changes_owner(merged.source, made):
        return Fault("one side's lines would end up in another block")
    if could_revive(parts, made) and (
        fault := _revived_name(versions, merged) or _moved_line(versions, merged)
    ):
        return fault
    # Data has keys that are no words, and several spellings of one dependency.
    is_data = merged.language.name in ("json", "toml")
    look = (is_data or could_clash(merged.source, made)) and _may_repeat(merged, made)
    if look and (fault := _new_repeat(versions, merged)):
        return fault
    return None if not is_data and are_apart(merged.source, made) else _new_error(versions, merged)


def tree_fault(versions: Versions, merged: Document) -> Fault | None:
    """What is wrong with a merge by syntax tree."""
    if merged.root.has_error:
        return _SYNTAX_ERROR
    checks = [_new_error, _new_repeat, _changed_comment, _moved_line]
    if not _lines(versions.base) <= _lines(versions.ours) & _lines(versions.theirs):
        checks += [_lost_name, _revived_name]
    return next(filter(None, (check(versions, merged) for check in checks)), None)


def _may_repeat(merged: Document, made: list[Change]) -> bool:
    spans = [(max(first.end - 1, 0), second.start) for first, second in seams(made)]
    if len(spans) > _MOST_SEAMS:
        return bool(merged.repeats)
    around = {each.node.id: each for span in spans for each in merged.around(*span)}
    repeated = {name for each in around.values() for name, n in defined(each).items() if n > 1}
    written = _letters(b"".join(change.new for change in made))
    return any(_letters(name) <= written for name in repeated)


def _letters(text: bytes) -> set[bytes]:
    """The runs of letters, which all spellings of a name share."""
    return set(re.findall(rb"[a-z]+", text.lower()))


def _new_repeat(versions: Versions, merged: Document) -> Fault | None:
    if not merged.repeats:
        return None
    for _, name in merged.repeats - (versions.ours.repeats | versions.theirs.repeats):
        if name.startswith(b"= "):
            return Fault(f"both sides give an enum member the value {_quoted(name[2:])}", name)
        return Fault(f"both sides define {_quoted(name)}", name)
    return None


def _new_error(versions: Versions, merged: Document) -> Fault | None:
    if merged.is_valid:
        return None
    if versions.ours.is_valid and versions.theirs.is_valid:
        return _SYNTAX_ERROR
    documents = (merged, versions.ours, versions.theirs)
    now, *before = (len(syntax_errors(versions.path, each.source)) for each in documents)
    return _SYNTAX_ERROR if now > max(before) else None


def _changed_comment(versions: Versions, merged: Document) -> Fault | None:
    base, ours, theirs = versions.base.comments, versions.ours.comments, versions.theirs.comments
    least = (ours + theirs - base) & (ours | theirs)
    most = base + (ours - base) + (theirs - base)
    if least <= merged.comments <= most:
        return None
    return Fault("a comment would be lost or repeated")


def _lost_name(versions: Versions, merged: Document) -> Fault | None:
    """A name that one side removed, and the other began to use."""
    kept = {name for _, name in merged.names}
    base, now = _word_counts(versions.base), _word_counts(merged)
    for side in (versions.ours, versions.theirs):
        uses = _word_counts(side)
        for name in sorted({name for _, name in side.names} - kept):
            if now[name] and uses[name] > base[name]:
                return Fault(f"one side removes {_quoted(name)}, which the other uses", name)
    return None


def _revived_name(versions: Versions, merged: Document) -> Fault | None:
    """By line, a move against a removal looks like a removal that both made, and an addition."""
    removed = versions.base.names - (versions.ours.names & versions.theirs.names)
    for _, name in sorted(removed & merged.names):
        return Fault(f"one side removes {_quoted(name)}, which the other moves", name)
    return None


def _moved_line(versions: Versions, merged: Document) -> Fault | None:
    """A line that one side moved to another block, and the other removed or moved elsewhere."""
    base, ours, theirs = map(_lines, (versions.base, versions.ours, versions.theirs))
    for line, times in _lines(merged).items():
        if base[line] == 1 and times > max(ours[line] + theirs[line] - 1, 0) and _WORD.search(line):
            return Fault(f"both sides move or remove {_quoted(line)}, but not alike")
    return None


def _lines(document: Document) -> Counter[bytes]:
    return Counter(line.strip(b" \t,") for line in document.source.splitlines())


def _word_counts(document: Document) -> Counter[bytes]:
    return Counter(_WORD.findall(document.source))


def _quoted(name: bytes) -> str:
    return f"`{printable(name.decode(errors='replace'))[:80]}`"
