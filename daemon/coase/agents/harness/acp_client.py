"""The client side of ACP: turns a harness's reports into steps, and answers permission requests."""

import json
import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp import schema

from coase.agents.harness.steps import CostReported, OwnToolUsed, Step, TextReceived
from coase.agents.harness.tool_server import SERVER_NAME

_READ_ONLY_KINDS = ("read", "search")
_ToolReport = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

# Each harness has its own way to name a server's tool.
_SERVED_TOOL_NAME = re.compile(rf"(?:\w+\W*?)?{SERVER_NAME}[_./]+(\w+)|(\w+) \({SERVER_NAME}\b")


@dataclass(eq=False)
class AcpClient:
    """Offers no file or terminal methods, so the harness uses its own, inside the sandbox."""

    _emit: Callable[[Step], None]
    _checkout: Path
    _denied: Collection[str]  # Kinds of tool.
    _served: Collection[str]
    _calls: dict[str, schema.ToolCallUpdate] = field(default_factory=dict)  # In progress, by id.
    _is_served: dict[str, bool] = field(default_factory=dict)  # The tool server records those.
    _terminals: dict[str, str] = field(default_factory=dict)  # Output so far, by call.
    _emitted: set[str] = field(default_factory=set)

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._emit(TextReceived(text))
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency="USD")):
                self._emit(CostReported(amount))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                call = self._merge_report(update)
                if call.status in ("completed", "failed"):
                    self._end_call(call)
                else:
                    self._emit(TextReceived())
            case _:
                self._emit(TextReceived())

    async def ext_notification(self, method: str, params: object) -> None:
        """Ignores a harness's own extensions, which the library would log as errors."""

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """Allow or reject once. A harness would save an "always" in the user's own settings."""
        call = self._merge_report(tool_call)
        if reason := self._refusal_reason(call):
            self._emit_once(call, f"Permission was refused. {reason}", refused=True)
        wanted = "reject_once" if reason else "allow_once"
        chosen = next((each.option_id for each in options if each.kind == wanted), None)
        return schema.RequestPermissionResponse(
            outcome=schema.DeniedOutcome(outcome="cancelled")
            if chosen is None
            else schema.AllowedOutcome(outcome="selected", option_id=chosen)
        )

    def _end_call(self, call: schema.ToolCallUpdate) -> None:
        printed = self._terminals.pop(call.tool_call_id, "")
        if reason := self._denial(call):  # Some calls are never put to the client.
            self._emit_once(call, f"Do not repeat that call. {reason}", refused=True)
        else:
            self._emit_once(call, _output(call, printed))

    def _denial(self, call: schema.ToolCallUpdate) -> str | None:
        if (kind := call.kind or "other") in self._denied:
            return f"Tools of the kind `{kind}` are not allowed in this run."
        return None

    def _refusal_reason(self, call: schema.ToolCallUpdate) -> str | None:
        """Decide a permission request without asking the user."""
        if self._is_served.get(call.tool_call_id):
            return None
        if reason := self._denial(call):
            return reason
        for path in _paths(call):
            inside = Path(os.path.realpath(self._checkout / path)).is_relative_to(self._checkout)
            if not inside and call.kind not in _READ_ONLY_KINDS:
                return f"{path} is outside your checkout."
        return None

    def _merge_report(self, report: _ToolReport) -> schema.ToolCallUpdate:
        id = report.tool_call_id
        known = self._calls.get(id) or schema.ToolCallUpdate(tool_call_id=id)
        changes = {name: value for name, value in report if value and name != "session_update"}
        if known.kind and report.kind == "other":  # OpenCode asks about a folder as `other`.
            del changes["kind"]
        call = self._calls[id] = known.model_copy(update=changes)
        self._classify(call, _declared_mcp_tool(report))
        if printed := _terminal_output(report):
            self._terminals[id] = self._terminals.get(id, "") + printed
        return call

    def _classify(self, call: schema.ToolCallUpdate, declared: tuple[str, str] | None) -> None:
        """Note whether this calls a swarm tool. A title may change, so the answer is kept."""
        id = call.tool_call_id
        if declared:
            server, tool = declared
            self._is_served[id] = server == SERVER_NAME and tool in self._served
        elif id not in self._is_served and any(name in self._served for name in _titled(call)):
            self._is_served[id] = True

    def _emit_once(self, call: schema.ToolCallUpdate, output: str, refused: bool = False) -> None:
        del self._calls[id := call.tool_call_id]
        if id not in self._emitted and not self._is_served.get(id):
            self._emitted.add(id)
            self._emit(OwnToolUsed(call.kind or "other", _arguments(call), output, refused))


def _declared_mcp_tool(report: _ToolReport) -> tuple[str, str] | None:
    """The server and the tool, from a harness that gives them apart from the title."""
    match report.field_meta, report.raw_input:
        case {"gemini-cli": {"mcp": {"server_name": str(server), "tool_name": str(tool)}}}, _:
            return server, tool
        case {"is_mcp_tool_call": True}, {"server": str(server), "tool": str(tool)}:  # Codex.
            return server, tool
    return None


def _titled(call: schema.ToolCallUpdate) -> list[str]:
    """The swarm tools that a call's name or title may mean.

    The title of a command or an edit is the model's own text, so that title is not trusted.
    """
    titles = [call.name, call.title if call.kind in (None, "other") else None]
    found = (_SERVED_TOOL_NAME.match(title) for title in titles if title)
    return [each[1] or each[2] for each in found if each]


def _terminal_output(report: _ToolReport) -> str:
    """Codex sends what a command prints only in `_meta`."""
    match report.field_meta:
        case {"terminal_output_delta": {"data": str(text)}}:
            return text
    return ""


def _paths(call: schema.ToolCallUpdate) -> list[str]:
    content = call.content or ()
    edits = [each for each in content if isinstance(each, schema.FileEditToolCallContent)]
    return [each.path for each in edits] + [each.path for each in call.locations or ()]


def _arguments(call: schema.ToolCallUpdate) -> dict[str, Any]:
    given = call.raw_input
    named = given if isinstance(given, dict) else {"input": given} if given else {}
    if not named and (paths := _paths(call)):
        named = {"paths": sorted(set(paths))}
    return {"title": call.title or call.name or "", **named}


def _output(call: schema.ToolCallUpdate, printed: str) -> str:
    texts = [
        each.content.text
        for each in call.content or ()
        if isinstance(each, schema.ContentToolCallContent)
        and isinstance(each.content, schema.TextContentBlock)
    ]
    if not texts and (raw := printed or call.raw_output):
        texts = [raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False)]
    return "\n".join(["It failed.", *texts] if call.status == "failed" else texts)
