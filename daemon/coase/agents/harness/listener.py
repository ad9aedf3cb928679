"""The client's side of the protocol: a harness's reports become steps."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from acp import schema

from coase.agents.harness.permissions import Policy
from coase.agents.harness.steps import Billed, Said, Step, Used
from coase.agents.harness.toolserver import SERVER

_Report = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

# Each harness has its own way to name a server's tool.
_SERVED = re.compile(rf"(?:\w+\W*?)?{SERVER}[_./]+(\w+)|(\w+) \({SERVER}\b")


class Listener:
    """It offers no files and no terminal, so the harness uses its own, inside the sandbox."""

    def __init__(
        self, emit: Callable[[Step], None], policy: Policy, served: Collection[str]
    ) -> None:
        self._emit = emit
        self._policy = policy
        self._served = served
        self._calls: dict[str, schema.ToolCallUpdate] = {}  # All that is known of the open ones.
        self._accounted: set[str] = set()

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._emit(Said(text))
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency="USD")):
                self._emit(Billed(amount))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                call = self._learn(update)
                if call.status in ("completed", "failed"):
                    self._account(call, "\n".join(_output(call)))
                else:
                    self._emit(Said())
            case _:
                self._emit(Said())

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """Never for always, which a harness would write into the user's own settings."""
        call = self._learn(tool_call)
        objection = None
        if not self._is_served(call):
            objection = self._policy.objection(call.kind or "other", _paths(call))
        if objection:
            self._account(call, f"Permission was refused. {objection}", refused=True)
        wanted = "reject_once" if objection else "allow_once"
        chosen = next((each.option_id for each in options if each.kind == wanted), None)
        return schema.RequestPermissionResponse(
            outcome=schema.DeniedOutcome(outcome="cancelled")
            if chosen is None
            else schema.AllowedOutcome(outcome="selected", option_id=chosen)
        )

    def _learn(self, report: _Report) -> schema.ToolCallUpdate:
        id = report.tool_call_id
        known = self._calls.get(id) or schema.ToolCallUpdate(tool_call_id=id)
        news = {name: value for name, value in report if value and name != "session_update"}
        call = self._calls[id] = known.model_copy(update=news)
        if self._is_served(call):  # The tool server accounts for it. Its title may yet change.
            self._accounted.add(id)
        return call

    def _account(self, call: schema.ToolCallUpdate, output: str, *, refused: bool = False) -> None:
        del self._calls[call.tool_call_id]
        if call.tool_call_id not in self._accounted:
            self._accounted.add(call.tool_call_id)
            self._emit(Used(call.kind or "other", _arguments(call), output, refused))

    def _is_served(self, call: schema.ToolCallUpdate) -> bool:
        """The title of a command or a file is the model's own text, so it proves nothing."""
        titles = [call.name, call.title if call.kind in (None, "other") else None]
        found = (_SERVED.match(title) for title in titles if title)
        return any((each[1] or each[2]) in self._served for each in found if each)


def _paths(call: schema.ToolCallUpdate) -> list[str]:
    edits = [
        each for each in call.content or () if isinstance(each, schema.FileEditToolCallContent)
    ]
    return [each.path for each in edits] + [each.path for each in call.locations or ()]


def _arguments(call: schema.ToolCallUpdate) -> dict[str, Any]:
    given = call.raw_input
    named = given if isinstance(given, dict) else {"input": given} if given else {}
    return {"title": call.title or call.name or "", **named}


def _output(call: schema.ToolCallUpdate) -> Iterator[str]:
    if call.status == "failed":
        yield "It failed."
    texts = [
        each.content.text
        for each in call.content or ()
        if isinstance(each, schema.ContentToolCallContent)
        and isinstance(each.content, schema.TextContentBlock)
    ]
    if texts or not (raw := call.raw_output):
        yield from texts
    else:
        yield raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False)
