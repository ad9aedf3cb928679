import os
import subprocess
import sys

import anyio
import psutil
import pytest

from coase.trunk import scan_pool
from coase.trunk.outcomes import Landed
from tests.support.repositories import make_repository
from tests.support.shell import PATIENCE
from tests.support.trunks import open_rig

KEY = "a-made-up-provider-key"
LARGE = "# A long comment.\n" * 20_000

# Python runs this as each sidecar starts.
FAULTY_PARSER = """
import os, sys, time
from coase.syntax.languages import Language

def parse(self, source, edited=None, parse=Language.parse):
    if b"crash" in source or {"litellm", "pydantic"} & sys.modules.keys():
        os._exit(1)
    if b"hang" in source:
        print("hanging", file=sys.stderr, flush=True)
        time.sleep(600)
    return parse(self, source, edited)

if "coase.trunk.sidecar" in sys.orig_argv:
    Language.parse = parse
"""

DAEMON_TO_KILL = """
import sys, anyio
from coase.records.files import File
from coase.trunk import scan_pool
from coase.trunk.secrets import SecretFinder

async def main():
    async with scan_pool.SidecarClient.start(SecretFinder([])) as sidecar:
        if sys.argv[1] == "hanging":
            await sidecar.send([("a.py", File(b"hang"))])
        else:
            print("idle", file=sys.stderr, flush=True)
        await anyio.sleep_forever()

scan_pool.scan_timeout = lambda file: 5
anyio.run(main)
"""


@pytest.fixture
def rig(tmp_path):
    make_repository(tmp_path / "project")
    with open_rig(tmp_path / "project", secrets=[KEY]) as rig:
        yield rig


@pytest.fixture
def faulty_parser(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_PARSER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


@pytest.fixture
def always_use_sidecars(monkeypatch):
    monkeypatch.setattr(scan_pool, "_SIDECAR_BACKLOG_BYTES", 0)


def sidecars():
    found = psutil.process_iter(["ppid", "cmdline"])
    ours = (each for each in found if each.info["ppid"] == os.getpid())
    return [each for each in ours if "coase.trunk.sidecar" in (each.info["cmdline"] or ())]


async def submit_all(rig, contents):
    outcomes = {}

    async def submit(path):
        outcomes[path] = await rig.trunk.submit(rig.change({path: contents[path]}))

    async with anyio.create_task_group() as group:
        for path in contents:
            group.start_soon(submit, path)
    return {path: each.reasons for path, each in outcomes.items() if not isinstance(each, Landed)}


def valid_files(name):
    return {f"{name}{number}.py": f"x = {number}\n" for number in range(12)}


async def test_a_sidecar_starts_only_under_load_and_ends_with_the_trunk(rig, faulty_parser):
    async with rig.serving():
        assert await submit_all(rig, valid_files("a")) == {}
        assert sidecars() == []
        assert await submit_all(rig, {"large.py": LARGE}) == {}
        [process] = sidecars()

    assert not process.is_running()


async def test_the_refusals_are_the_same_in_a_process(rig, monkeypatch):
    faulty = {"a.py": "def f(:\n", "b.py": "# @design(a v1)\n", "c": KEY, "d": "<<<<<<< ours\n"}
    async with rig.serving():
        in_a_thread = await submit_all(rig, faulty)
        monkeypatch.setattr(scan_pool, "_SIDECAR_BACKLOG_BYTES", 0)

        assert await submit_all(rig, faulty) == in_a_thread
        assert in_a_thread.keys() == faulty.keys() and sidecars()


async def test_a_killed_process_loses_no_change(rig, always_use_sidecars):
    async with rig.serving():
        await submit_all(rig, valid_files("a"))
        for each in sidecars():
            each.kill()

        assert await submit_all(rig, valid_files("b")) == {}

    assert len(list(rig.trunk.tip.paths())) == 24


async def test_a_suspended_process_is_replaced_and_loses_no_change(
    rig, always_use_sidecars, monkeypatch
):
    async with rig.serving():
        await submit_all(rig, valid_files("a"))
        monkeypatch.setattr(scan_pool, "scan_timeout", lambda file: 2)
        suspended = sidecars()
        for each in suspended:
            each.suspend()
        with anyio.fail_after(PATIENCE):
            # The same paths, so that every suspended process is sent a file.
            assert await submit_all(rig, dict.fromkeys(valid_files("a"), "y = 1\n")) == {}
        assert suspended and not any(each.is_running() for each in suspended)

    assert len(rig.ledger.state.landings) == 24


async def test_files_that_a_cancelled_trunk_left_unscanned_wait_for_the_next(
    rig, always_use_sidecars
):
    contents = {f"a{number}.py": f"{LARGE}x = {number}\n" for number in range(8)}
    async with anyio.create_task_group() as authors:
        authors.start_soon(submit_all, rig, contents)
        while len(rig.ledger.state.landings) < len(contents):
            async with rig.serving():
                await rig.ledger.next_change()
        async with rig.serving():
            await rig.trunk.submit(rig.change({"last.py": ""}))

    assert list(rig.trunk.tip.paths()) == [*contents, "last.py"]


@pytest.mark.parametrize("fault", ["crash", "hang"])
async def test_a_file_that_crashes_or_hangs_the_parser_is_the_only_one_refused(
    rig, always_use_sidecars, faulty_parser, monkeypatch, fault
):
    monkeypatch.setattr(scan_pool, "scan_timeout", lambda f: 1 if f.content == b"hang" else 200)
    async with rig.serving():
        refused = await submit_all(
            rig, {**valid_files("a"), f"{fault}.py": fault, **valid_files("b")}
        )

    assert list(refused) == [f"{fault}.py"]
    assert "the parser crashed or hung" in refused[f"{fault}.py"][0]


@pytest.mark.parametrize("python", ["false", "/no/such/python"])
async def test_where_no_process_starts_the_daemon_scans(
    rig, always_use_sidecars, monkeypatch, python
):
    monkeypatch.setattr(sys, "executable", python)
    async with rig.serving():
        refused = await submit_all(rig, {**valid_files("a"), "bad.py": "def f(:\n"})

    assert list(refused) == ["bad.py"]


@pytest.mark.parametrize("state", ["idle", "hanging"])
def test_the_process_does_not_outlive_a_killed_daemon(faulty_parser, state):
    command = [sys.executable, "-c", DAEMON_TO_KILL, state]
    with subprocess.Popen(command, text=True, stderr=subprocess.PIPE) as daemon:
        assert daemon.stderr.readline() == f"{state}\n"
        daemon.kill()

        daemon.communicate(timeout=PATIENCE)  # The sidecar holds the pipe open while it lives.
