"""Keeps an agent's draft and its harness's checkout in sync."""

from coase.agents.agent import Agent
from coase.agents.commands import describe_result
from coase.agents.reading import listing
from coase.agents.writing import drop_read_only
from coase.checkouts.lease import Lease
from coase.trunk.draft import Draft


class CheckoutSync:
    """The draft is the master copy, which is journalled and landed. The checkout may be lost."""

    def __init__(self, agent: Agent, lease: Lease, check: str) -> None:
        self._agent = agent
        self._lease = lease
        self._check = check
        self._writes = "write" in agent.role.tools
        self._synced: Draft | None = None  # What the checkout last held, if that is known.
        self._notes: list[str] = []
        self._skipped_report = ""

    async def collect(self) -> None:
        """Copy the harness's changes into the draft."""
        if not (self._writes and (synced := self._synced)):
            return
        result = await self._lease.collect(synced)
        if result.output not in ("", self._skipped_report):
            self._notes.append(result.output.strip())
        self._skipped_report = result.output
        self._synced = synced.changed(result.edits)
        edits, notes = drop_read_only(self._agent, result.edits)
        self._notes += notes
        # A swarm tool may have changed the draft while the harness kept editing.
        moved = self._agent.draft.differences(synced)
        if late := [path for path, file in edits.items() if moved.get(path, file) != file]:
            self._notes.append(
                f"These were replaced while you edited them. Edit them again:\n{listing(late)}"
            )
        kept = {path: file for path, file in edits.items() if path not in moved}
        self._agent.draft = self._agent.draft.changed(kept)

    async def update(self) -> None:
        """Copy the draft into the checkout, if something else has changed the draft."""
        draft, synced = self._agent.draft, self._synced
        if synced and (synced.base.commit, synced.edits) == (draft.base.commit, draft.edits):
            return
        await self.collect()
        draft, self._synced = self._agent.draft, None
        self._agent.record()
        result = await self._lease.sync(draft, self._check)
        self._synced = draft
        if result.setup_failed:
            self._notes.append(describe_result(result, 4000))

    def take_notes(self) -> list[str]:
        """Return and clear the notes about its files that the harness has not been sent."""
        notes, self._notes = self._notes, []
        return notes
