"""Derives newer fields of events that an earlier release stored without them.

Release 0.1.0 kept some facts only in strings. They are parsed here as each event is read, and
nowhere else. The stored rows never change. Every event of a listed class passes through its
function, so each function must leave a current event as it is.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

Fields: TypeAlias = dict[str, Any]


def upgrade(kind: str, fields: Fields) -> Fields:
    """Add the missing fields to the stored `fields` of an event of class `kind`, in place."""
    if add_missing_fields := _UPGRADES.get(kind):
        add_missing_fields(fields)
    return fields


def _run_ended(fields: Fields) -> None:
    if (fields["phase"], fields["stop_reason"]) == ("paused", None):
        fields["plan_ready"] = True


def _run_configured(fields: Fields) -> None:
    if "task_models" not in fields:
        planner, worker = fields["models"]["planner"], fields["models"]["worker"]
        others = dict.fromkeys(("planner", "decomposer", "reconciler", "solo", "team"), planner)
        fields["task_models"] = others | {"worker": worker, "peer": worker}


def _task_opened(fields: Fields) -> None:
    fields["task"].setdefault("delegates", fields["task"]["role"] == "planner")


_UPGRADES: dict[str, Callable[[Fields], None]] = {
    "RunConfigured": _run_configured,
    "RunEnded": _run_ended,
    "TaskOpened": _task_opened,
}
