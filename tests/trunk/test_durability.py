import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import psutil
import pytest

from coase.checkouts.files.source import WorkspaceSource
from coase.git.repository import Repository
from coase.journal.store import Journal
from tests.support.repositories import assert_sound, git, make_repository
from tests.support.trunks import REF, open_rig

LAND_FOREVER = """
import anyio, itertools, os, pathlib, sys
from tests.support.trunks import open_rig

async def author(rig, name):
    for number in itertools.count():
        path = f"{name}/{os.getpid()}-{number}"
        await rig.trunk.submit(rig.change({path: path}))
        print(path, flush=True)

async def main():
    with open_rig(pathlib.Path(sys.argv[1])) as rig:
        async with rig.serving(), anyio.create_task_group() as group:
            for name in "abcdefgh":
                group.start_soon(author, rig, name)

anyio.run(main)
"""


@pytest.fixture
def root(tmp_path):
    return make_repository(tmp_path, {"README": "Hello.\n"}).root


def packs(root, suffix="pack"):
    return list((root / ".git/objects/pack").glob(f"*.{suffix}"))


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_nothing_acknowledged_is_lost_to_kill_9(root):
    acknowledged = []
    for landings in (3, 40, 170):
        command = [sys.executable, "-c", LAND_FOREVER, root]
        project = Path(__file__).parents[2]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=project) as daemon:
            acknowledged += [daemon.stdout.readline().strip() for _ in range(landings)]
            daemon.send_signal(signal.SIGKILL)

    with open_rig(root) as rig:
        assert git(root, "rev-parse", REF) == rig.trunk.tip.commit
        assert set(acknowledged) <= set(rig.trunk.tip.paths())
    assert packs(root, "keep") == []
    assert_sound(root)


async def test_a_landing_whose_ref_never_moved_survives_gc_and_is_completed(root, monkeypatch):
    with open_rig(root) as rig, monkeypatch.context() as patch:
        patch.setattr(Repository, "set_ref", full_disk)
        with pytest.RaisesGroup(OSError):
            async with rig.serving():
                await rig.trunk.submit(rig.change({"b": "b"}))
    git(root, "gc", "--quiet", "--prune=now")

    with open_rig(root):
        assert git(root, "show", f"{REF}:b") == "b"
    assert_sound(root)


@pytest.mark.parametrize(
    ("owner", "step"),
    [(os, "fsync"), (Journal, "append"), (Journal, "sync"), (Repository, "set_ref")],
)
async def test_a_full_disk_stops_the_writer_and_loses_nothing(root, monkeypatch, owner, step):
    with open_rig(root) as rig:
        async with anyio.create_task_group() as serving:
            async with anyio.create_task_group() as authors:
                authors.start_soon(rig.trunk.submit, rig.change({"b": "b"}))
                with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
                    patch.setattr(owner, step, full_disk)
                    await rig.trunk.serve()
                serving.start_soon(rig.trunk.serve)
            serving.cancel_scope.cancel()

    assert git(root, "show", f"{REF}:b") == "b"
    assert git(root, "rev-list", "--count", REF) == "2"
    assert packs(root, "tmp") == []
    assert_sound(root)


async def test_cancelling_the_writer_finishes_the_current_batch(root):
    with open_rig(root) as rig:
        async with anyio.create_task_group() as group:
            group.start_soon(rig.trunk.submit, rig.change({"b": "b"}))
            async with rig.serving():
                await rig.ledger.until(lambda: rig.ledger.state.landings)

    assert git(root, "show", f"{REF}:b") == "b"
    assert packs(root, "keep") == []


async def test_the_users_gc_during_a_run_harms_nothing(root):
    landed = []

    async def author(rig, name):
        while True:
            stale, path = rig.trunk.tip, f"{name}/{len(landed)}"
            await rig.trunk.submit(rig.change({path: path}))
            landed.append(path)
            assert all(map(stale.file, stale.paths(name)))

    with open_rig(root) as rig:
        async with rig.serving(), anyio.create_task_group() as group:
            for name in "abcd":
                group.start_soon(author, rig, name)
            for _ in range(4):
                await rig.ledger.next_change()
                # Git itself may fail, if a file is deleted while it reads.
                await anyio.run_process(["git", "-C", root, "gc", "--prune=now"], check=False)
            await rig.trunk.submit(rig.change({"last": "x"}))
            group.cancel_scope.cancel()

    assert set(landed) <= set(git(root, "ls-tree", "-r", "--name-only", REF).splitlines())
    assert_sound(root)


async def test_packs_are_consolidated_and_other_programs_packs_are_left_alone(root, monkeypatch):
    monkeypatch.setattr("coase.git.pack._PAGE_IDS", 2)
    [foreign] = packs(root)
    with open_rig(root) as rig:
        async with rig.serving():
            for number in range(70):
                await rig.trunk.submit(rig.change({f"{number}": f"{number}"}))
        assert rig.trunk.tip.file("0").content == b"0"

    assert foreign in packs(root)
    assert len(packs(root)) <= 4
    assert_sound(root)


def test_a_checkout_closes_the_packs_that_have_been_merged(root):
    repository, source = Repository(root), WorkspaceSource(root)
    descriptors = psutil.Process().num_fds()
    for number in range(20):
        source.snapshot(repository.commit(None, {}, f"{number}", REF).commit)

    repository.consolidate()
    source.snapshot(REF)

    assert psutil.Process().num_fds() < descriptors + 5


def test_packs_that_git_maintenance_has_indexed_stay(root):
    repository = Repository(root)
    for number in range(20):
        repository.commit(None, {}, f"{number}", f"refs/coase/{number}")
        if number == 5:
            git(root, "multi-pack-index", "write")

    repository.consolidate()

    assert len(packs(root)) == 8
    assert_sound(root)
