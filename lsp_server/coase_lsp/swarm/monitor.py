"""Follows the workspace's latest run, whoever started it, and shows its progress and ending."""

from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from lsprotocol import types as lsp

from coase.api.status import Status
from coase.records.amounts import cost, money
from coase.records.text import count
from coase_lsp.swarm.command_table import CommandArgs
from coase_lsp.swarm.commands import results, steering
from coase_lsp.swarm.session import WorkspaceSession
from coase_lsp.swarm.sidebar import next_steps

_CAVEATS_SHOWN = 5
_FRAME_SECONDS = 0.4
_SECONDS_PER_TASK = 0.001  # A long status is read less often, so that few keystrokes wait for it.
_REST_FACTOR = 3  # A busy run keeps making answers stale, and each query costs a process.


async def follow(session: WorkspaceSession) -> None:
    server = session.ui.server
    await session.refresh_status()
    known = None if session.started else session.status  # What came before the editor is no news.
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_poll_status, session, known)
        tasks.start_soon(_poll, session, session.refresh_survey)
        tasks.start_soon(_poll, session, session.refresh_coverage)
        if session.ui.is_extended:
            tasks.start_soon(_poll, session, session.refresh_exam)
        while True:
            if (status := session.status) and _has_run_since(status, known):
                args = CommandArgs(session.project.uri(""), run=status.run)
                known = await _show_progress(session, status, args)
                tasks.start_soon(server.run_guarded, _announce_ending, session, known, args)
            await anyio.sleep(_FRAME_SECONDS)


def _has_run_since(status: Status, known: Status | None) -> bool:
    """The run's clock moves only while it runs, so it reveals a resume between two polls."""
    if status.state == "running" or not known or known.run != status.run:
        return True
    return status.seconds > known.seconds + _FRAME_SECONDS


async def _poll_status(session: WorkspaceSession, known: Status | None) -> None:
    while True:
        if status := session.status:
            told = len(known.notices) if known and known.run == status.run else 0
            for notice in status.notices[told:]:
                session.ui.server.show_message(notice)
            known = status
        await anyio.sleep(max(_FRAME_SECONDS, len(known.tasks) * _SECONDS_PER_TASK if known else 0))
        await session.refresh_status()


async def _poll(session: WorkspaceSession, query: Callable[[], Awaitable[object]]) -> None:
    while True:
        began = anyio.current_time()
        await query()
        rest = _REST_FACTOR * (anyio.current_time() - began) if session.is_running else 0
        await anyio.sleep(_FRAME_SECONDS + rest)


async def _show_progress(session: WorkspaceSession, status: Status, args: CommandArgs) -> Status:
    """Returns the run once it has ended, or a later one has taken its place."""
    ui, shown = session.ui, None
    stop = partial(ui.server.spawn, steering.stop, session, args)
    plain = not ui.is_extended  # Or it has a status bar, with a button to stop.
    async with ui.progress("Coase", stop, wanted=plain) as report:
        while status.state == "running":
            done, total = status.progress
            if (line := f"{_progress(status)} of {money(status.budget.usd)}") != shown:
                report(shown := line, 100 * done // max(total, 1))
            await anyio.sleep(_FRAME_SECONDS)
            if not (session.status and session.status.run == status.run):
                break
            status = session.status
    return status


async def _announce_ending(session: WorkspaceSession, status: Status, args: CommandArgs) -> None:
    paused_by_hand = status.state == "paused" and status.stop_reason == "human_interrupt"
    if status.plan_ready:
        await _offer_the_plan(session, status, args)
    elif status.state != "running" and not paused_by_hand:
        await _offer_the_result(session, status, args)


async def _offer_the_plan(session: WorkspaceSession, status: Status, args: CommandArgs) -> None:
    if session.started == status.run:
        await results.show_plan(session, args)
    asked = " The planner's questions are on the spec's lines." if status.questions else ""
    choices = {"Carry it out": steering.resume, "Show the plan": results.show_plan}
    if chosen := await session.ui.offer(f"The plan is ready.{asked}", list(choices)):
        await choices[chosen](session, args)


async def _offer_the_result(session: WorkspaceSession, status: Status, args: CommandArgs) -> None:
    survey = await session.refresh_survey()
    fitting = next_steps(status, survey)
    steps = {
        "resume": ("Resume", steering.resume),
        "showDiff": ("Review the diff", results.show_diff),
        "apply": ("Apply", results.apply),
        "goBack": (f"Back to {survey and survey.origin}", results.go_back),
    }
    choices = dict(step for name, step in steps.items() if name in fitting)
    verb = "has" if status.state == "failed" else "is"
    level, text = lsp.MessageType.Info, f"The run {verb} {status.state}: {_progress(status)}."
    if status.state != "verified":
        level, text = lsp.MessageType.Warning, f"{text} {status.detail}".strip()
    if caveats := [each.text for each in status.caveats]:
        rest = len(caveats[_CAVEATS_SHOWN:])
        more = f" `coase status` has {rest} more." if rest else ""
        level, text = lsp.MessageType.Warning, " ".join([text, *caveats[:_CAVEATS_SHOWN]]) + more
    while chosen := await session.ui.offer(text, list(choices), level):
        step = choices.pop(chosen)
        await step(session, args)
        if step is not results.show_diff or not choices:  # After a review, the choice still stands.
            return


def _progress(status: Status) -> str:
    done, total = status.progress
    return f"{done:,} of {count(total, 'task')}, {cost(status.cost)}"
