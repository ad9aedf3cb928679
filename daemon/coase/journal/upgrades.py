"""Derives newer fields of events that an earlier release stored without them.

Release 0.1.0 kept some facts only in strings. They are parsed here as each event is read, and
nowhere else. The stored rows never change. Every event of a listed class passes through its
function, so each function must leave a current event as it is.
"""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

from coase.records import tasks
from coase.records.next_steps import NextStep

Fields: TypeAlias = dict[str, Any]

_ERROR_WORDS: dict[tasks.RunErrorCause, str] = {
    "internal": r"^Coase itself failed",
    "disk": r"Nothing is lost\.$",
    "harness": r"^\S+ cannot work\.",
    "account": r" answered \d+ for |^The certificate of |^Ollama | needs a key,|no key has\.",
    "cluster": r"\bRay\b|`cluster\.address`",
}


def upgrade(kind: str, fields: Fields) -> Fields:
    """Add the missing fields to the stored `fields` of an event of class `kind`, in place."""
    if add_missing_fields := _UPGRADES.get(kind):
        add_missing_fields(fields)
    return fields


def _run_ended(fields: Fields) -> None:
    """A finished plan was a pause without a reason, and an error's cause was only in `detail`."""
    match fields["phase"], fields["stop_reason"]:
        case "paused", None:
            fields["plan_ready"] = True
        case "paused", "error_threshold" if "error_cause" not in fields:
            detail = fields.get("detail", "")
            causes = (cause for cause, words in _ERROR_WORDS.items() if re.search(words, detail))
            fields["error_cause"] = next(causes, "other")


def _run_configured(fields: Fields) -> None:
    if "task_models" not in fields:
        planner, worker = fields["models"]["planner"], fields["models"]["worker"]
        others = dict.fromkeys(("planner", "decomposer", "reconciler", "solo", "team"), planner)
        fields["task_models"] = others | {"worker": worker, "peer": worker}


def _change_landed(fields: Fields) -> None:
    """The kind was the prefix of the change's id."""
    if "kind" in fields:
        return
    prefix, _, rest = fields["change"].partition(":")
    if prefix in ("work", "undo", "decision", "guide", "flag", "unflag", "user"):
        fields["kind"] = prefix
    if prefix == "undo":
        fields["undoes"] = rest


def _task_opened(fields: Fields) -> None:
    """Only a planner delegated, and the trigger was a string, `cause`."""
    task = fields["task"]
    task.setdefault("delegates", task["role"] == "planner")
    if cause := task.pop("cause", None):
        task["trigger"] = _trigger(cause)


def _trigger(cause: str) -> tasks.Trigger:
    match cause.partition(":"):
        case "rivals", _, _:
            return tasks.ReconcileDecisions()
        case "megafile", _, path:
            return tasks.SplitFile(path=path)
        case "undo", _, change:
            return tasks.UndoChange(change=change)
        case "decision", _, citation:
            decision, _, version = citation.rpartition(" v")
            return tasks.FollowDecision(decision=decision, version=int(version))
        case _:
            return tasks.RepairBreakage(change=cause)


def _outcome(fields: Fields) -> None:
    """The next step was stored in words, which are shown as they were."""
    outcome = fields["outcome"]
    if words := outcome.pop("next_action", None):
        outcome["next_step"] = NextStep(kind="text", subject=words)


_UPGRADES: dict[str, Callable[[Fields], None]] = {
    "AgentEnded": _outcome,
    "AttemptEnded": _outcome,
    "AttemptSuspended": _outcome,
    "ChangeLanded": _change_landed,
    "RunConfigured": _run_configured,
    "RunEnded": _run_ended,
    "TaskFailed": _outcome,
    "TaskOpened": _task_opened,
}
