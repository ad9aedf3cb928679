"""Keeping an agent's draft and its harness's checkout the same."""

from coase.agents.agent import Agent
from coase.agents.commands import describe_result
from coase.agents.reading import listing
from coase.checkouts.lease import Lease
from coase.trunk.draft import Draft


class Mirror:
    """The draft is the truth: it is journalled, checked and landed. The checkout may be lost."""

    def __init__(self, agent: Agent, loan: Lease, check: str) -> None:
        self._agent = agent
        self._loan = loan
        self._check = check
        self._writes = "write" in agent.role.tools
        self._shown: Draft | None = None  # What the checkout last held, if that is known.
        self._notes: list[str] = []
        self._left_out = ""

    async def collect(self) -> None:
        """Take what the harness has changed into the draft."""
        if not (self._writes and (shown := self._shown)):
            return
        ran = await self._loan.collect(shown)
        if ran.output not in ("", self._left_out):
            self._notes.append(ran.output.strip())
        self._left_out = ran.output
        self._shown = shown.changed(ran.edits)
        # A tool may have moved the draft, while a harness that did not wait for it went on.
        moved = self._agent.draft.differences(shown)
        if late := [path for path, file in ran.edits.items() if moved.get(path, file) != file]:
            self._notes.append(
                f"These were replaced while you edited them. Edit them again:\n{listing(late)}"
            )
        kept = {path: file for path, file in ran.edits.items() if path not in moved}
        self._agent.draft = self._agent.draft.changed(kept)

    async def update(self) -> None:
        """Bring the checkout to the draft, if something else has changed that."""
        draft, shown = self._agent.draft, self._shown
        if shown and (shown.base.commit, shown.edits) == (draft.base.commit, draft.edits):
            return
        await self.collect()
        draft, self._shown = self._agent.draft, None
        self._agent.record()
        ran = await self._loan.sync(draft, self._check)
        self._shown = draft
        if ran.setup_failed:
            self._notes.append(describe_result(ran, 4000))

    def notes(self) -> list[str]:
        """What the harness should know about its files, and has not been told."""
        notes, self._notes = self._notes, []
        return notes
