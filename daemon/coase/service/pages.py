"""A plan, a task's receipts and an agent's transcript, as Markdown to be read as text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from coase.config.places import Places
from coase.journal.progress import TaskProgress
from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.journal.transcript import Transcript
from coase.models.messages import text_of
from coase.records.errors import CoaseError
from coase.records.runs import Caller
from coase.records.tasks import ROOT, Receipt
from coase.records.text import abridge, printable
from coase.service.plans import decisions_made, estimate

_MOST_CHARACTERS = 20_000  # Of one message.


def plan(places: Places, journal: Journal, state: RunState, caller: Caller) -> str:
    terms = {
        "Estimate": estimate(places, journal, state, caller.environ),
        "Budget left": f"${state.configuration.usd - state.cost.usd:,.2f}",
        "Check": state.verify and f"`{state.verify}`",
    }
    questions = [
        _facts(
            {
                each.id: each.text,
                "Answer" if each.answer else "Assumes": each.answer or each.assumption,
            }
        )
        for each in state.questions.values()
    ]
    decisions = [
        f"### {each.title}\n\n{each.path}\n\n{each.text}" for each in decisions_made(places, state)
    ]
    return _page(
        f"# Plan for {', '.join(each.path for each in state.start.documents[:3])}",
        _facts(terms),
        *_section("Questions", questions),
        *_section("Decisions", decisions),
        *_section("Tasks", [_planned(each) for each in state.tasks.descendants(ROOT)]),
        *_section("Set aside", [_facts(state.set_aside)] * bool(state.set_aside)),
    )


def receipts(state: RunState, task: str) -> str:
    progress = _progress(state, task)
    attempts = [part for each in reversed(progress.receipts) for part in _receipt(each)]
    return _page(f"# {progress.task.title}", *attempts, "## Brief", _cut(progress.task.brief))


def transcript(journal: Journal, state: RunState, task: str) -> str:
    """The task's own agent, then its arbiters, reviewers and the like."""
    progress = _progress(state, task)
    agents = [each for each in journal.agents(state.run) if each.partition("/")[0] == task]
    parts = [
        part
        for agent in sorted(agents, key=lambda agent: agent != task)
        for part in _history(agent, Transcript.read(journal, state.run, agent))
    ]
    return _page(f"# {progress.task.title}", *parts or ["No agent has started on this task."])


def _progress(state: RunState, task: str) -> TaskProgress:
    if task not in state.tasks:
        raise CoaseError(f"Run {state.run} has no task `{task}`.")
    return state.tasks[task]


def _planned(progress: TaskProgress) -> str:
    task = progress.task
    facts = {
        "Under": task.parent if task.parent != ROOT else None,
        "Scope": _quoted(task.scope),
        "Check": task.check and f"`{task.check}`",
        "After": ", ".join(task.after),
        "Covers": ", ".join(task.covers),
        "Decisions": ", ".join(task.decisions),
    }
    return f"### {task.id}: {task.title}\n\n{_cut(task.brief)}\n\n{_facts(facts)}"


def _receipt(receipt: Receipt) -> Iterator[str]:
    check = receipt.verifier
    verdict = f"`{check.command}` exited {check.exit_code} on {check.commit[:10]}" if check else ""
    yield f"## Attempt {receipt.attempt}: {receipt.state.replace('_', ' ')}"
    yield _cut(receipt.summary)
    yield _facts(
        {
            "Model": f"{receipt.owner}, ${receipt.usd:,.4f}",
            "Changed": _quoted(receipt.changed),
            "Commit": receipt.result and receipt.result[:10],
            "Sections": ", ".join(receipt.context.sections),
            "Decisions": ", ".join(f"{id} v{v}" for id, v in receipt.context.decisions.items()),
            "Outside its scope": receipt.outside_scope,
            "Uncited": receipt.uncited,
            "Notes": " ".join(receipt.notes),
            "Failure": receipt.failure_class,
            "Blocker": receipt.blocker,
            "Next": receipt.next_action,
            "Check": verdict,
        }
    )
    if check and check.output.strip():
        yield _fenced(check.output)


def _history(agent: str, history: Transcript) -> Iterator[str]:
    if not history.start:
        return
    yield f"## {agent} ({history.start.role})"
    yield _fenced(history.start.opening)
    turn = 0
    for message in history.messages:
        if message["role"] == "assistant":
            turn += 1
            yield f"### Turn {turn}"
            yield _cut(text_of(message))
            yield from (_call(each["function"]) for each in message.get("tool_calls") or ())
        else:
            yield "Result:" if message["role"] == "tool" else "Told:"
            yield _fenced(text_of(message))


def _call(function: Mapping[str, Any]) -> str:
    try:
        arguments = dict(json.loads(function["arguments"]))
    except (ValueError, TypeError, RecursionError):
        arguments = {"malformed": function["arguments"]}
    texts = {k: v if isinstance(v, str) else json.dumps(v, indent=2) for k, v in arguments.items()}
    short = {name: text for name, text in texts.items() if "\n" not in text}
    long = (f"{name}:\n{_fenced(text)}" for name, text in texts.items() if name not in short)
    return "\n".join(filter(None, [f"**{function['name']}**", _facts(short), *long]))


def _page(*parts: str) -> str:
    return printable("\n\n".join(filter(None, parts))) + "\n"


def _section(title: str, parts: list[str]) -> list[str]:
    return [f"## {title}", *parts] if parts else []


def _facts(facts: Mapping[str, str | None]) -> str:
    return "\n".join(_cut(f"- {name}: {fact}") for name, fact in facts.items() if fact)


def _quoted(paths: Iterable[str]) -> str:
    return ", ".join(f"`{path}`" for path in paths)


def _cut(text: str) -> str:
    return abridge(text, _MOST_CHARACTERS)


def _fenced(text: str) -> str:
    text = _cut(text).rstrip()
    fence = max(re.findall("`{2,}", text), key=len, default="``") + "`"
    return f"{fence}\n{text}\n{fence}"
