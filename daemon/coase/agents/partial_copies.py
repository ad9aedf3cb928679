"""Stops an agent from saving what it was shown of a file as if that were all of it."""

from coase.agents.agent import Agent
from coase.agents.reading import lines_of
from coase.agents.tools import ToolError
from coase.records.text import GAP, count

_MIN_COPIED_CHARACTERS = 60  # Less than this can match by chance.


def refuse_gaps(agent: Agent, old: str, new: str) -> None:
    """Raises `ToolError` if `new` gains the mark of a cut that was made in the agent's context."""
    for mark in GAP.finditer(new):
        if mark[0] not in old and mark[0] in agent.context_text():
            raise ToolError(
                f"`{mark[0]}` is not part of any file: it stands for text that you were not shown. "
                "Use `edit` on just the text that must change."
            )


def refuse_unseen_losses(agent: Agent, path: str, old: str, new: str) -> None:
    """Raises `ToolError` if `new` is mostly copied from a view of `old` that lacked some lines.

    It does not matter which tool gave that view, or how it was cut.
    """
    kept = [line.strip() for line in lines_of(new)]
    dropped = {line.strip() for line in lines_of(old)}.difference(kept, [""])
    if not dropped:
        return
    shown = agent.context_text()
    copied = sum(len(line) for line in kept if line in old and line in shown)
    if copied < _MIN_COPIED_CHARACTERS or 2 * copied < sum(map(len, kept)):
        return
    known = shown + agent.transcript.as_text(agent.transcript.summarised)  # With its own calls.
    for number, line in enumerate(map(str.strip, lines := lines_of(old)), 1):
        if line in dropped and line not in known:
            raise ToolError(
                f"Not written: it would remove text that you have not seen, from line {number} of "
                f"{path}, which has {count(len(lines), 'line')}. Use `edit`, or read the rest. To "
                "discard that text, `delete` the file first."
            )
