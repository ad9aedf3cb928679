"""The tools that change a draft. Files keep their encoding, line endings and mode."""

import difflib
import re
from typing import Annotated

from anyio import to_thread
from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.partial_copies import refuse_gaps, refuse_unseen_losses
from coase.agents.reading import lines_of, link_target, listing, numbered, text_at
from coase.agents.tools import RepoPath, ToolError
from coase.records.files import EXECUTABLE, REGULAR, Edits, File
from coase.records.text import Decoded, count, decode, with_line_feeds
from coase.trunk.parsing import syntax_errors
from coase.trunk.staging import stage

_CONTEXT_LINES = 2
_ECHOED_LINES = 12
_PLAIN_MODES = (REGULAR, EXECUTABLE)


async def write(agent: Agent, path: RepoPath, content: str) -> str:
    """Create a file, or replace all of it. To change part of a file, use `edit`."""
    path = link_target(agent.draft, path)
    _require_read(agent, path)
    old = agent.draft.file(path)
    if old and old.mode not in _PLAIN_MODES:
        text_at(agent.draft, path)  # Raises an error that says what the file is.
    decoded = (old and decode(old.content)) or Decoded("")
    refuse_gaps(agent, decoded.text, content)
    refuse_unseen_losses(agent, path, decoded.text, content)
    if decoded.newline != "\n":
        content = _with_line_endings(content, decoded.newline)
    warning = await _save(agent, path, content, decoded)
    return f"Wrote {path}, {count(len(lines_of(content)), 'line')}.{warning}"


async def edit(
    agent: Agent,
    path: RepoPath,
    old: Annotated[str, Field(description="The exact text, without line numbers.")],
    new: str,
) -> str:
    """Replace the one occurrence of `old` in a file with `new`."""
    path = link_target(agent.draft, path)
    decoded = text_at(agent.draft, path)
    refuse_gaps(agent, decoded.text, new)
    start, end = _find_unique(decoded, old, path)
    # In a file of mixed endings, new lines end as the line that they replace did.
    ending = re.search(r"\r?\n", decoded.text[start:])
    new = _with_line_endings(new, ending[0] if ending else decoded.newline)
    text = decoded.text[:start] + new + decoded.text[end:]
    if text == decoded.text:
        raise ToolError("`old` and `new` are the same, so nothing changed.")
    warning = await _save(agent, path, text, decoded)
    first = text.count(decoded.newline[-1], 0, start) + 1
    last = first + min(new.count(decoded.newline[-1]), _ECHOED_LINES) + _CONTEXT_LINES
    echo = numbered(lines_of(text), max(first - _CONTEXT_LINES, 1), last)
    return f"Edited {path}:\n{echo}{warning}"


async def delete(agent: Agent, path: RepoPath) -> str:
    """Delete a file."""
    if not agent.draft.mode(path):
        text_at(agent.draft, path)  # Raises an error that says what is there instead.
    _require_read(agent, path)
    await _stage(agent, path, None)
    return f"Deleted {path}."


def apply_edits(agent: Agent, edits: Edits) -> None:
    try:
        agent.draft = agent.draft.changed(edits)
    except ValueError as error:
        raise ToolError(f"{error}.") from None


def drop_read_only(agent: Agent, edits: Edits) -> tuple[Edits, list[str]]:
    """A program's edits without those that could not land, and a note if there were any.

    A formatter, for one, also rewrites protected files, decisions and the exam.
    """
    # If the draft has changed one already, the program may be putting it back.
    kept = {p: file for p, file in edits.items() if p in agent.draft.edits or agent.may_edit(p)}
    if not (dropped := [path for path in edits if path not in kept]):
        return kept, []
    files = listing(dropped, 5)
    return kept, [f"You may not change these files, so their changes were dropped:\n{files}"]


async def _stage(agent: Agent, path: str, file: File | None) -> str:
    """Put a file in the draft as git would store it. Returns notes for the agent."""
    staged = await to_thread.run_sync(stage, agent.draft, {path: file})
    if reason := staged.left_out.get(path):
        raise ToolError(f"{path} was not saved: {reason}.")
    apply_edits(agent, staged.edits)
    return staged.notes


def _require_read(agent: Agent, path: str) -> None:
    file = agent.draft.file(path)
    if path in agent.unread and file and file.mode in _PLAIN_MODES and decode(file.content):
        raise ToolError(f"Someone else has changed {path}. Read it first, and keep their work.")


async def _save(agent: Agent, path: str, text: str, original: Decoded) -> str:
    """Save text in the file's original encoding. Returns a warning if that adds a syntax error."""
    old = agent.draft.file(path)
    mode = old.mode if old else EXECUTABLE if text.startswith("#!") else REGULAR
    try:
        file = File(original.encode(text), mode)
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise ToolError(
            f"{path} is read as {original.encoding}, which has no {character}. Write an escape."
        ) from None
    notes = await _stage(agent, path, file)
    return notes + await to_thread.run_sync(_syntax_warning, path, file, old)


def _syntax_warning(path: str, file: File, old: File | None) -> str:
    errors = syntax_errors(path, file.content)
    if not errors or (old and len(syntax_errors(path, old.content)) >= len(errors)):
        return ""
    return (
        f"\nWarning: it may now have a syntax error at line {errors[0].line}: {errors[0].message}. "
        "If the code is valid, leave it: the parser does not know every form."
    )


def _find_unique(file: Decoded, old: str, path: str) -> tuple[int, int]:
    if not old:
        raise ToolError("`old` is empty. Quote the text to replace, or use `write`.")
    text = with_line_feeds(file.text) if file.newline == "\r" else file.text  # The same offsets.
    pattern = r"\r?\n".join(map(re.escape, old.replace("\r\n", "\n").split("\n")))
    spans = [each.span(1) for each in re.finditer(rf"(?=((?<!\r){pattern}))", text)]
    if not spans:
        raise ToolError(f"`old` is not in {path}.{_nearest_lines(lines_of(text), lines_of(old))}")
    if len(spans) > 1:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start, _ in spans[:10])
        raise ToolError(
            f"`old` is in {path} {len(spans)} times (lines {lines}). Quote more around it."
        )
    return spans[0]


def _nearest_lines(lines: list[str], wanted: list[str]) -> str:
    offset, anchor = max(enumerate(wanted), key=lambda each: len(each[1].strip()))
    stripped = [line.strip()[:200] for line in lines[:20_000]]
    closest = difflib.get_close_matches(anchor.strip()[:200], set(stripped), n=1, cutoff=0)
    if not closest:
        return " The file is empty."
    first = max(stripped.index(closest[0]) + 1 - offset - _CONTEXT_LINES, 1)
    last = first + min(len(wanted), 40) + 2 * _CONTEXT_LINES - 1
    nearest = numbered(lines, first, last)
    return f" It must match exactly, white space too. The nearest lines:\n{nearest}"


def _with_line_endings(text: str, newline: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", newline)
