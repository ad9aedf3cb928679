"""Syncing a draft with a leased checkout, when both change."""

import contextlib

import pytest

from coase.agents.agent import Agent, Role
from coase.agents.harness.checkout_sync import CheckoutSync
from coase.agents.writing import write
from coase.trunk.draft import Draft
from tests.support.checkouts import ScratchWorkspace
from tests.support.repositories import edits
from tests.support.trunks import open_rig


@pytest.fixture
def synced(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home/.cache"))
    site = ScratchWorkspace(tmp_path, {"a": "a", "b": "b"})

    @contextlib.asynccontextmanager
    async def synced():
        with open_rig(site.root) as rig:
            role = Role("worker", "", [write])
            agent = Agent(rig.ledger, rig.trunk, id="t", task="t", role=role, model="acp:x")
            agent.draft = Draft(rig.trunk.tip)
            async with site.pool("off") as pool, pool.lease("t") as lease:
                files = CheckoutSync(agent, lease, "")
                await files.update()
                yield agent, files, next(site.places.cache.glob("*/agents-*/tree"))

    return synced


async def test_a_reverted_change_is_dropped_from_the_draft(synced):
    async with synced() as (agent, files, tree):
        (tree / "a").write_text("changed")
        (tree / "new").write_text("new")
        await files.collect()
        assert agent.draft.edits == edits({"a": "changed", "new": "new"})

        (tree / "a").write_text("a")
        (tree / "new").unlink()
        await files.collect()

        assert not agent.draft.edits


async def test_late_edits_are_kept_but_never_overwrite_a_merge(synced):
    async with synced() as (agent, files, tree):
        agent.draft = agent.draft.changed(edits({"a": "merged"}))
        (tree / "a").write_text("late")
        (tree / "b").write_text("late")
        written = (tree / "b").stat()

        await files.update()

        assert agent.draft.edits == edits({"a": "merged", "b": "late"})
        assert (tree / "a").read_text() == "merged"
        assert (tree / "b").stat().st_mtime_ns == written.st_mtime_ns
        assert files.take_notes() == [
            "These were replaced while you edited them. Edit them again:\na"
        ]
