"""An agent: a role, a history and a draft, all rebuilt from the journal."""

from collections.abc import Iterable
from functools import cached_property

from coase.agents.tools import Tool, ToolFunction
from coase.journal.ledger import Ledger
from coase.models.messages import Request, text_of
from coase.records.events import Event, Messaged
from coase.records.turns import AgentStarted, DraftChanged
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk


class Role:
    """What kind of agent it is. One that `answers` ends by replying in plain text."""

    def __init__(
        self, name: str, prompt: str, tools: Iterable[Tool | ToolFunction], *, answers: bool = False
    ) -> None:
        self.name = name
        self.prompt = prompt
        self.answers = answers
        wrapped = (each if isinstance(each, Tool) else Tool(each) for each in tools)
        self.tools = {tool.spec.name: tool for tool in wrapped}
        self.specs = [tool.spec for tool in self.tools.values()]


# @design(journal-is-truth v1)
class Agent:
    """A tool changes `draft` and `unread` freely. They are journalled with its answer."""

    def __init__(
        self, ledger: Ledger, trunk: Trunk, *, id: str, task: str, role: Role, model: str
    ) -> None:
        self.id = id
        self.task = task
        self.role = role
        self.model = model
        self.transcript = ledger.transcript(id)
        self.unread = self.transcript.unread
        """Files that changed under the agent, which it must read before it overwrites them."""
        self._ledger = ledger
        self._trunk = trunk

    @property
    def started(self) -> bool:
        return self.transcript.start is not None

    @property
    def call_id(self) -> str:
        """The call being answered. Unique in the run, and the same after a restart."""
        return self.call_id_after(0)

    def call_id_after(self, calls: int) -> str:
        return f"{self.id}/{self.transcript.turn}.{self.transcript.answered + 1 + calls}"

    @property
    def unread_mail(self) -> list[Messaged]:
        """The messages that it has not yet been shown."""
        return self._ledger.state.mail[self.id][self.transcript.mail_read :]

    @property
    def draft(self) -> Draft:
        """An agent that was never given a draft of its own reads the tip."""
        return self._own or Draft(self._trunk.tip)

    @draft.setter
    def draft(self, draft: Draft) -> None:
        self._own = draft

    @cached_property
    def _own(self) -> Draft | None:
        if not self.transcript.base:
            return None
        base = self._trunk.snapshot(self.transcript.base)
        return Draft(base, dict(self.transcript.edits))

    def request(self) -> Request:
        """What the model is asked for the next turn."""
        history, role = self.transcript.history(), self.role
        return Request(self.model, role.name, self.task, history, role.specs, not role.answers)

    def context_text(self) -> str:
        """All the text that is in its context now."""
        return "\n".join(map(text_of, self.transcript.history()))

    def replace_draft(self, draft: Draft) -> list[str]:
        """Take a draft that others' work has gone into. Returns the paths that differ."""
        paths = draft.differing_paths(self.draft)
        self.draft = draft
        self.unread |= set(filter(draft.mode, paths))
        return paths

    def start(self, opening: str, *events: Event) -> None:
        started = AgentStarted(
            agent=self.id,
            task=self.task,
            role=self.role.name,
            system=self.role.prompt,
            opening=opening,
        )
        self.record(started, *events)

    def record(self, *events: Event) -> None:
        """Journal these events, together with whatever has become of the draft."""
        for event in self._ledger.record(*self._draft_changes(), *events):
            self.transcript.apply(event)

    def _draft_changes(self) -> list[DraftChanged]:
        draft, known = self._own, self.transcript
        if draft is None:
            return []
        afresh = draft.base.commit != known.base or not known.edits.keys() <= draft.edits.keys()
        edits = {
            path: file
            for path, file in draft.edits.items()
            if afresh or path not in known.edits or known.edits[path] != file
        }
        unread = None if self.unread == known.unread else tuple(sorted(self.unread))
        if not (afresh or edits or unread is not None):
            return []
        base = draft.base.commit if afresh else None
        return [
            DraftChanged(agent=self.id, base=base, files=DraftChanged.pack(edits), unread=unread)
        ]
