"""`coase log`."""

from typing import Annotated

import typer

from coase.cli.options import AsJson, InRun
from coase.cli.screen import show, show_json
from coase.records.tasks import ROOT
from coase.reports.lines import Span, section
from coase.reports.transcripts import TranscriptRenderer
from coase.service.runs import current_workspace
from coase.service.tasks import get_log

_TASK = "A task's id, or that of its reviewer or arbiter. By default the root."
_LIMIT = 2000  # Characters of each text, without --full.


def command(
    task: Annotated[str, typer.Argument(metavar="TASK", help=_TASK)] = ROOT,
    run: InRun = None,
    full: Annotated[
        bool, typer.Option("--full", help="Shorten nothing, and add the system prompt.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show one agent's transcript: what it was told, what it said and the tools that it called."""
    log = get_log(current_workspace(), run, task)
    if as_json:
        show_json(log.messages)
        return
    renderer = TranscriptRenderer(max_characters=None if full else _LIMIT)
    show(renderer.render(log.messages if full else log.messages[1:]))
    commands = (f"coase log {agent} --run {log.run}" for agent in log.assistants)
    show(section("Other agents of this task", ([Span(each, "cyan")] for each in commands)))
