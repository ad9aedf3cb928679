"""An agent: a role, a transcript and a draft. Its state is rebuilt from the journal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from coase.agents.tools import Tool, ToolFunction
from coase.journal.ledger import Ledger
from coase.models.messages import Request, text_of
from coase.records.events import Event, Messaged
from coase.records.images import Image
from coase.records.turns import AgentStarted, DraftChanged
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk

MAX_RESULT_CHARACTERS = 40_000


class Role:
    """A kind of agent: its system prompt, its tools, and the names of those that end its work."""

    def __init__(
        self,
        name: str,
        prompt: str,
        tools: Iterable[Tool | ToolFunction],
        ending_tools: Sequence[str] = (),
        effort_from: str | None = None,
        sees_trunk: bool = True,
    ) -> None:
        self.name = name
        self.prompt = prompt
        self.ending_tools = ending_tools
        self.effort_from = effort_from
        self.sees_trunk = sees_trunk
        self.answers = not ending_tools  # It ends by replying in plain text.
        wrapped = (each if isinstance(each, Tool) else Tool(each) for each in tools)
        self.tools = {tool.spec.name: tool for tool in wrapped}
        self.specs = [tool.spec for tool in self.tools.values()]


# @design(journal-is-truth v1)
@dataclass(eq=False, repr=False)
class Agent:
    """Tools change `draft` and `unread` directly. Changes are journalled with the tool's result."""

    _ledger: Ledger
    _trunk: Trunk
    id: str
    task: str
    role: Role
    model: str

    def __post_init__(self) -> None:
        self.transcript = self._ledger.transcript(self.id)
        self.unread = self.transcript.unread
        """Files that others have changed, which the agent must read before overwriting."""
        self.result_limit = MAX_RESULT_CHARACTERS
        """The loop cuts the middle out of a longer result, so a tool that pages keeps within it."""

    @property
    def started(self) -> bool:
        return self.transcript.start is not None

    @property
    def call_id(self) -> str:
        """The id of the tool call in progress: unique in the run, and the same after a restart."""
        return self.call_id_after(0)

    def call_id_after(self, calls: int) -> str:
        return f"{self.id}/{self.transcript.turn}.{self.transcript.answered + 1 + calls}"

    @property
    def unread_mail(self) -> list[Messaged]:
        return self._ledger.state.mail[self.id][self.transcript.mail_read :]

    @property
    def draft(self) -> Draft:
        """The agent's own draft, or the trunk's tip if it was never given one."""
        return self._own_draft or Draft(self._trunk.tip)

    @draft.setter
    def draft(self, draft: Draft) -> None:
        self._own_draft = draft

    @cached_property
    def _own_draft(self) -> Draft | None:
        if not self.transcript.base:
            return None
        base = self._trunk.snapshot(self.transcript.base)
        return Draft(base, dict(self.transcript.edits))

    @property
    def opening_images(self) -> list[Image]:
        """The spec's images that go with the first message. The journal holds them only once."""
        assert self.transcript.start
        if not (ids := self.transcript.start.images):
            return []
        documents = self._ledger.state.start.documents
        known = {image.id: image for each in documents for _, image in each.images}
        return [known[id] for id in ids]

    def request(self) -> Request:
        """The model request for the agent's next turn."""
        history, role = self.transcript.history(self.opening_images), self.role
        return Request(
            self.model,
            role.name,
            self.task,
            history,
            role.specs,
            must_call=not role.answers,
            effort_from=role.effort_from,
        )

    def context_text(self) -> str:
        """All the text that is in the agent's context now."""
        return "\n".join(map(text_of, self.transcript.history()))

    def may_edit(self, path: str) -> bool:
        return self._trunk.may_edit(self.task, path)

    def replace_draft(self, draft: Draft) -> list[str]:
        """Switch to a draft that includes others' work. Returns the paths that changed."""
        paths = draft.differing_paths(self.draft)
        self.draft = draft
        self.unread |= set(filter(draft.mode, paths))
        return paths

    def start(self, opening: str, *events: Event, images: Iterable[Image] = ()) -> None:
        started = AgentStarted(
            agent=self.id,
            task=self.task,
            role=self.role.name,
            system=self.role.prompt,
            opening=opening,
            images=tuple(image.id for image in images),
        )
        self.record(started, *events)

    def record(self, *events: Event) -> None:
        """Journal these events, together with any changes to the draft."""
        for event in self._ledger.record(*self._draft_changes(), *events):
            self.transcript.apply(event)

    async def record_durably(self, event: Event) -> None:
        """As `record`, and the event survives a power cut."""
        self.record(event)
        await self._ledger.sync()

    def _draft_changes(self) -> list[DraftChanged]:
        draft, recorded = self._own_draft, self.transcript
        if draft is None:
            return []
        reset = (
            draft.base.commit != recorded.base or not recorded.edits.keys() <= draft.edits.keys()
        )
        edits = {
            path: file
            for path, file in draft.edits.items()
            if reset or path not in recorded.edits or recorded.edits[path] != file
        }
        unread = None if self.unread == recorded.unread else tuple(sorted(self.unread))
        if not (reset or edits or unread is not None):
            return []
        base = draft.base.commit if reset else None
        files = DraftChanged.pack(edits)
        return [DraftChanged(agent=self.id, base=base, files=files, unread=unread)]
