"""Makes each preset follow the permission policy. By default none asks about all of its calls."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coase.config.loading import overlay
from coase.records.errors import CoaseError

# Each harness's own tools, by their kind in the protocol.
_CLAUDE_TOOLS = {
    "read": ["Read"],
    "search": ["Glob", "Grep"],
    "edit": ["Edit", "Write", "NotebookEdit"],
    "execute": ["Bash", "Monitor"],
    "fetch": ["WebFetch", "WebSearch"],
}
_OPENCODE_TOOLS = {
    "read": ["read"],
    "search": ["glob", "grep"],
    "edit": ["edit"],
    "execute": ["bash"],
    "fetch": ["webfetch", "websearch"],
}
_GEMINI_POLICIES = Path(__file__).with_name("gemini_policies")
_CODEX_SETTINGS: dict[str, dict[str, Any]] = {
    "execute": {"features": {"shell_tool": False}},
    "fetch": {"web_search": "disabled"},
}


@dataclass(frozen=True, slots=True)
class SessionOptions:
    variables: Mapping[str, str]
    mode: str | None = None
    """The session mode to choose, if the harness offers it."""
    meta: Mapping[str, Any] = field(default_factory=dict)
    """The `_meta` of `session/new`."""
    arguments: tuple[str, ...] = ()
    readable: tuple[Path, ...] = ()


def session_options(
    name: str, variables: Mapping[str, str], denied: Collection[str], *, sandboxed: bool
) -> SessionOptions:
    """How to start harness `name`, given the `variables` that its settings pass to it."""
    adapt = _ADAPTERS.get(name)
    return adapt(variables, denied, sandboxed) if adapt else SessionOptions(variables)


def _claude(variables: Mapping[str, str], denied: Collection[str], _: bool) -> SessionOptions:
    """In its usual mode a second model judges each call, and Coase is not asked."""
    options = {"disallowedTools": _tools_of(denied, _CLAUDE_TOOLS), "promptSuggestions": False}
    return SessionOptions(variables, "default", {"claudeCode": {"options": options}})


def _codex(
    variables: Mapping[str, str], denied: Collection[str], sandboxed: bool
) -> SessionOptions:
    """Its own sandbox cannot start inside Coase's, and is needed only without that."""
    unconfined = "agent-full-access" if sandboxed else "workspace-write"
    mode = "read-only" if "edit" in denied else unconfined  # The one mode that asks before edits.
    settings = [_CODEX_SETTINGS.get(kind, {}) for kind in sorted(denied)]
    variables = _with_json(variables, "CODEX_CONFIG", *settings)
    return SessionOptions({"INITIAL_AGENT_MODE": mode, **variables})


def _gemini(variables: Mapping[str, str], denied: Collection[str], _: bool) -> SessionOptions:
    """It does not ask before it reads, searches or runs a command that it takes for harmless."""
    files = tuple(file for file in sorted(_GEMINI_POLICIES.iterdir()) if file.stem in denied)
    arguments = tuple(f"--admin-policy={file}" for file in files)
    return SessionOptions(variables, "default", arguments=arguments, readable=files)


def _opencode(variables: Mapping[str, str], denied: Collection[str], _: bool) -> SessionOptions:
    rules = dict.fromkeys(_tools_of(denied, _OPENCODE_TOOLS), "deny")
    return SessionOptions(_with_json(variables, "OPENCODE_PERMISSION", rules))


_ADAPTERS: dict[str, Callable[[Mapping[str, str], Collection[str], bool], SessionOptions]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}


def _tools_of(kinds: Collection[str], tools: Mapping[str, list[str]]) -> list[str]:
    return [tool for kind in sorted(kinds) for tool in tools.get(kind, ())]


def _with_json(
    variables: Mapping[str, str], name: str, *additions: Mapping[str, Any]
) -> dict[str, str]:
    """Adds to the JSON object in a variable, which the user may have set."""
    try:
        given = dict(json.loads(variables.get(name) or "{}"))
    except (TypeError, ValueError):
        raise CoaseError(f"{name} must hold a JSON object. Correct it, or unset it.") from None
    return {**variables, name: json.dumps(overlay(given, *additions))}
