"""Stays with the latest run, whoever started it: its progress, its notices and its end."""

import contextlib

import anyio
from lsprotocol import types as lsp

from coase.api.status import Status
from coase.records.errors import CoaseError
from coase_lsp.swarm.commands import results, steering
from coase_lsp.swarm.session import Session
from coase_lsp.swarm.standing import awaits_approval, next_steps, spent, tally
from coase_lsp.swarm.surface import money
from coase_lsp.swarm.targets import Target

_FRAME_SECONDS = 0.4
_REST_FACTOR = 3  # A busy run changes a survey's grounds all the time, and each costs a process.


async def follow(session: Session) -> None:
    await session.look()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_keep_surveying, session)
        # A run that was over before the editor opened is no news.
        settled = session.status if session.status and not session.started else None
        while True:
            status = session.status
            if status and (status.state == "running" or _shift(status) != _shift(settled)):
                told = len(settled.notices) if settled and settled.run == status.run else 0
                settled = await _accompany(session, status, told)
                if settled.state != "running":
                    tasks.start_soon(_conclude, session, settled)
            await anyio.sleep(_FRAME_SECONDS)
            await session.look()


def _shift(status: Status | None) -> tuple[str, float] | None:
    """The clock moves only while a run runs, so this tells of one that came and went unseen."""
    return (status.run, round(status.seconds, 1)) if status else None


async def _keep_surveying(session: Session) -> None:
    while True:
        began = anyio.current_time()
        await session.resurvey()
        busy = session.status and session.status.state == "running"
        await anyio.sleep(
            _FRAME_SECONDS + bool(busy) * _REST_FACTOR * (anyio.current_time() - began)
        )


async def _accompany(session: Session, status: Status, told: int) -> Status:
    """Returns the run once it has ended, or a later one has taken its place."""
    server, target = session.surface.server, _target(session, status)

    async def stop() -> None:
        with contextlib.suppress(CoaseError):
            await steering.stop(session, target)

    shown = None
    plain = not session.surface.is_extended  # Or it has a status bar, with a button to stop.
    async with session.surface.progress(
        "Coase", lambda: server.spawn(stop), wanted=plain
    ) as report:
        while True:
            for notice in status.notices[told:]:
                server.tell(notice)
            told, (done, total) = len(status.notices), tally(status)
            cost = f"{spent(status.cost)} of {money(status.budget.usd)}"
            if (line := f"{done:,} of {total:,} tasks, {cost}") != shown:
                report(shown := line, 100 * done // max(total, 1))
            if status.state != "running":
                return status
            await anyio.sleep(_FRAME_SECONDS)
            await session.look()
            if not (session.status and session.status.run == status.run):
                return status
            status = session.status


async def _conclude(session: Session, status: Status) -> None:
    if status.state == "paused" and status.stop_reason == "human_interrupt":
        return
    target = _target(session, status)
    try:
        if awaits_approval(status):
            await _offer_the_plan(session, status, target)
        else:
            await _offer_the_result(session, status, target)
    except (CoaseError, OSError) as error:
        session.surface.server.tell(str(error), lsp.MessageType.Error)


async def _offer_the_plan(session: Session, status: Status, target: Target) -> None:
    if session.started == status.run:
        await results.show_plan(session, target)
    asked = " The planner's questions are on the spec's lines." if status.questions else ""
    choices = {"Carry it out": steering.resume, "Show the plan": results.show_plan}
    if chosen := await session.surface.offer(f"The plan is ready.{asked}", list(choices)):
        await choices[chosen](session, target)


async def _offer_the_result(session: Session, status: Status, target: Target) -> None:
    survey = await session.resurvey()
    fitting = next_steps(status, survey)
    steps = {
        "resume": ("Resume", steering.resume),
        "showDiff": ("Review the diff", results.show_diff),
        "apply": ("Apply", results.apply),
        "goBack": (f"Back to {survey and survey.origin}", results.go_back),
    }
    choices = dict(step for name, step in steps.items() if name in fitting)
    done, total = tally(status)
    level = lsp.MessageType.Info if status.state == "verified" else lsp.MessageType.Warning
    text = f"The run is {status.state}: {done:,} of {total:,} tasks, {spent(status.cost)}."
    if status.state != "verified":
        text = f"{text.replace('is failed', 'has failed')} {status.detail}".strip()
    while chosen := await session.surface.offer(text, list(choices), level):
        step = choices.pop(chosen)
        await step(session, target)
        if step is not results.show_diff or not choices:  # After a review, the choice still stands.
            return


def _target(session: Session, status: Status) -> Target:
    return Target(session.project.uri(""), run=status.run)
