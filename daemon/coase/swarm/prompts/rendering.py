"""Prompts are templates, and a template that names a missing value is an error."""

import difflib
import re

import jinja2

from coase.agents.reading import lines_of, listing, numbered
from coase.git.patches import changed_lines
from coase.git.snapshot import CommitSnapshot
from coase.records.files import Edits, File
from coase.records.text import abridge, decode

_SPANS = 8
_WORTH_OMITTING = 200  # Bytes. A shorter file could match other text by chance.


def render(template: str, /, **facts: object) -> str:
    return _TEMPLATES.get_template(f"{template}.md.j2").render(facts).strip()


def _fenced(text: str) -> str:
    """The text in a code block that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def _without(text: str, shown: Edits) -> str:
    """Files that the reader is shown anyway are not paid for twice."""
    for path, file in shown.items():
        if file and len(file.content) > _WORTH_OMITTING and (decoded := decode(file.content)):
            text = text.replace(decoded.text, f"[{path}, as the change leaves it]")
    return text


def _contents(file: File) -> str:
    lines = lines_of(decoded.text) if (decoded := decode(file.content)) else ["(a binary file)"]
    return numbered(lines, 1, len(lines))


def _located(path: str, base: CommitSnapshot, tip: CommitSnapshot) -> str:
    """A path, with where to read in it to see what has changed."""
    old, new = base.file(path), tip.file(path)
    if not new:
        return f"{path} (gone)"
    if not old:
        return f"{path} (new)"
    spans = [f"{first}-{last}" for first, last in changed_lines(old, new)]
    return f"{path} (lines {', '.join(spans)})" if 0 < len(spans) <= _SPANS else path


def _difference(old: File | None, new: File | None) -> str:
    if new is None:
        return "(deleted)"
    before, after = decode(old.content if old else b""), decode(new.content)
    if before is None or after is None:
        return f"(a binary file of {len(new.content):,} bytes)"
    lines = difflib.unified_diff(lines_of(before.text), lines_of(after.text), n=8, lineterm="")
    return "\n".join(list(lines)[2:]) or "(the same text)"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader(__package__), jinja2.PackageLoader("coase.swarm", "roles")]
    ),
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "abridge": abridge,
    "fenced": _fenced,
    "listing": listing,
    "located": _located,
    "without": _without,
}
_TEMPLATES.globals |= {"contents": _contents, "difference": _difference}
