"""Chooses a call's reasoning effort, from its role's setting and the levels that its model has."""

from collections.abc import Mapping, Sequence
from typing import Any

from coase.models.messages import Request

LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
DEFAULTS = {"planner": "high", "worker": "medium", "compressor": "low"}


def effort_for(
    request: Request, settings: Mapping[str, str], levels: Sequence[str] | None
) -> str | None:
    """The level to send, if any. `levels` is None for a model that nothing is known about."""
    inherited = request.effort_from or ""
    wanted = settings.get(request.role) or settings.get(inherited)
    if levels is None:  # Many servers refuse the parameter, so it is sent only on request.
        return wanted if wanted in LEVELS else None
    wanted = wanted or DEFAULTS.get(inherited)
    if wanted not in LEVELS:
        return None
    rank = LEVELS.index(wanted)
    # The nearest level. Thinking is turned off only on request.
    usable = (level for level in reversed(LEVELS) if level in levels)
    usable = (level for level in usable if level != "none" or wanted == "none")
    return min(usable, key=lambda level: abs(LEVELS.index(level) - rank), default=None)


def is_above_low(effort: str | None) -> bool:
    return effort is not None and LEVELS.index(effort) > LEVELS.index("low")


def levels_in(entry: Mapping[str, Any], provider: str) -> tuple[str, ...]:
    """The levels that a model has, by its entry in litellm's table."""
    if not entry.get("supports_reasoning"):
        return ()
    if listed := entry.get("reasoning_effort_levels"):
        return tuple(listed)
    usual = {"low", "medium", "high"}
    if provider not in ("openai", "azure") and not entry.get("thinking_always_on"):
        usual.add("none")
    flags = {level: entry.get(f"supports_{level}_reasoning_effort") for level in LEVELS}
    return tuple(k for k, flag in flags.items() if flag or (flag is None and k in usual))
