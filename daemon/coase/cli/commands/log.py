"""`coase log`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from coase.cli.options import AsJson, InRun
from coase.cli.screen import Line, Span, indented, paragraph, section, show, show_json
from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.journal.transcript import Transcript
from coase.models.messages import text_of
from coase.records.errors import CoaseError, did_you_mean
from coase.records.tasks import ROOT
from coase.records.text import abridge
from coase.service.runs import open_journal, workspace

_LIMIT = 2000  # Characters of each text, without --full.


def command(
    task: Annotated[
        str,
        typer.Argument(
            metavar="TASK",
            help="A task's id, or that of an agent who served it. By default the root.",
        ),
    ] = ROOT,
    run: InRun = None,
    full: Annotated[
        bool, typer.Option("--full", help="Shorten nothing, and add the system prompt.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show one agent's transcript: what it was told, what it said and the tools that it called."""
    with open_journal(workspace()) as journal:
        run = journal.find(run)
        agents = journal.agents(run)
        if task not in agents:
            _require_task(journal, run, task, agents)
        transcript = Transcript.read(journal, run, task)
    others = [agent for agent in agents if agent.startswith(f"{task}/")]  # Reviewers and the like.
    messages = _messages(transcript)
    if as_json:
        show_json(messages)
        return
    show(_lines(messages if full else messages[1:], None if full else _LIMIT))
    commands: list[Line] = [[Span(f"coase log {agent} --run {run}", "cyan")] for agent in others]
    show(section("Other agents of this task", commands))


def _require_task(journal: Journal, run: str, task: str, agents: list[str]) -> None:
    tasks = RunState.read(journal, run).tasks
    if task not in tasks:
        nearest = did_you_mean(task, [*tasks, *agents])
        raise CoaseError(f"Run {run} has no task `{task}`.{nearest} See `coase status`.")


def _messages(transcript: Transcript) -> list[dict[str, Any]]:
    """All that was said, with what a compression has since taken out of the agent's sight."""
    if not transcript.start:
        return []
    system = {"role": "system", "content": transcript.start.system}
    return [system, {"role": "user", "content": transcript.start.opening}, *transcript.messages]


def _lines(messages: list[dict[str, Any]], limit: int | None) -> Iterator[Line]:
    if not messages:
        yield ["No agent has started on this task."]
    turn = 0
    for message in messages:
        text = _cut(text_of(message), limit)
        match message["role"]:
            case "assistant":
                turn += 1
                yield from section(f"Turn {turn}", [*paragraph(text), *_calls(message, limit)])
            case "tool":
                yield from indented([[Span("result", "green")], *indented(paragraph(text, "dim"))])
            case role:
                yield from section("System" if role == "system" else "Told", paragraph(text))


def _calls(message: dict[str, Any], limit: int | None) -> Iterator[Line]:
    for call in message.get("tool_calls") or []:
        yield [Span(str(call["function"]["name"]), "cyan")]
        for name, value in _arguments(call["function"]["arguments"]).items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            lines = list(paragraph(_cut(text, limit)))
            if len(lines) == 1:
                yield [f"  {name}: ", *lines[0]]
            else:
                yield [f"  {name}:"]
                yield from indented(lines, 4)


def _arguments(written: str) -> dict[str, Any]:
    """A model's arguments may be anything."""
    try:
        parsed = json.loads(written)
    except (ValueError, TypeError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"malformed": written}


def _cut(text: str, limit: int | None) -> str:
    return abridge(text, limit) if limit else text
