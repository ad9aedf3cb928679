"""Pausing, resuming and talking to a run."""

import math
from collections.abc import Callable

from anyio import from_thread

from coase.api.client import Client, HungUpError, Tell
from coase.api.status import Status
from coase.records import steering as s
from coase.records.errors import CoaseError
from coase.records.tasks import ROOT
from coase_lsp.swarm.session import Session
from coase_lsp.swarm.surface import money
from coase_lsp.swarm.targets import Target


async def pause(session: Session, target: Target) -> None:
    status = await session.current(target)
    async with session.surface.progress("Coase: pausing once the calls in flight return"):
        await session.ask(lambda client: client.pause(status.run))


async def stop(session: Session, target: Target) -> None:
    status = await session.current(target)
    await session.ask(lambda client: client.stop(status.run))


async def resume(session: Session, target: Target) -> None:
    status = await session.current(target)
    if status.stop_reason == "budget_cap" or target.usd:
        await raise_budget(session, target)
    elif status.stop_reason == "wall_clock":
        spent = f"Its {status.budget.minutes:g} minutes are over."
        if minutes := await _amount(session, "minutes", spent, status.budget.minutes):
            await _resume(session, status, minutes=minutes)
    else:
        await _resume(session, status)


async def raise_budget(session: Session, target: Target) -> None:
    """A run reads its terms when it resumes, so one that is running takes a pause."""
    status = await session.current(target)
    spent = f"{money(status.cost.usd)} of {money(status.budget.usd)} is spent."
    if usd := target.usd or await _amount(session, "budget", spent, status.budget.usd):
        await pause(session, target)
        await _resume(session, status, usd=usd)


async def say(session: Session, target: Target) -> None:
    to = target.task or ROOT
    text = target.text or await session.surface.enter(
        f"Message to {to}",
        "It is read at the agent's next turn.",
        instead=f"coase say TEXT --to {to}",
    )
    if text:
        await steer(session, target, s.Say(text=text, to=to))


async def answer(session: Session, target: Target) -> None:
    status = await session.current(target)
    question = next((each for each in status.questions if each.id == target.question), None)
    if question is None:
        raise CoaseError("That question is no longer open.")
    text = target.text or await session.surface.enter(
        "Answer the planner",
        question.text,
        instead=f"coase answer {question.id} TEXT",
        value=question.assumption,
    )
    if text:
        await steer(session, target, s.Answer(question=question.id, text=text))


async def retry(session: Session, target: Target) -> None:
    await steer(session, target, s.Retry(task=target.task or ROOT, note=target.text))


async def approve(session: Session, target: Target) -> None:
    await steer(session, target, s.Approve(task=target.task or ROOT))


async def skip(session: Session, target: Target) -> None:
    await steer(session, target, s.Skip(task=target.task or ROOT))


async def steer(session: Session, target: Target, action: s.Action) -> None:
    """A run that has ended spends nothing until the user says that it may go on."""
    status = await session.current(target)
    said = await session.ask(lambda client: client.steer(status.run, session.caller(), action))
    done = said.removesuffix(s.how_to_resume(status.run))
    if done == said:
        session.surface.say(said)
        return

    async def offer() -> None:
        text = f"{done} Resume the run? It then spends again."
        if await session.surface.offer(text, ["Resume", "Not now"]) == "Resume":
            await resume(session, Target(target.uri, run=status.run))

    session.surface.server.spawn(offer)


async def attend(session: Session, begin: Callable[[Client, Tell], Status | str]) -> None:
    """Wait for a run to get under way. A user who cancels too late for that gets it stopped."""
    client = Client(session.places)
    async with session.surface.progress("Coase", client.hang_up) as report:
        report("Starting.", None)
        try:
            outcome = await session.ask(
                lambda client: begin(client, lambda line: from_thread.run_sync(report, line, None)),
                client,
            )
        except HungUpError as error:
            outcome = str(error)
    if isinstance(outcome, str):
        session.surface.say(outcome)
    elif client.hung_up:
        await session.ask(lambda client: client.stop(outcome.run))


async def _resume(session: Session, status: Status, **budget: object) -> None:
    caller = session.caller(budget=budget)
    await attend(session, lambda client, tell: client.resume(status.run, caller, tell))


async def _amount(session: Session, flag: str, spent: str, total: float) -> float | None:
    typed = await session.surface.enter(
        f"Raise the {flag}",
        f"{spent} The run goes on with this as its new total.",
        instead=f"coase resume --{flag} TOTAL",
        value=str(math.ceil(2 * total)),
    )
    if not typed:
        return None
    try:
        amount = float(typed.strip().removeprefix("$"))
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise CoaseError(f"`{typed}` is not an amount. Write a number above 0, such as 20.")
    return amount
