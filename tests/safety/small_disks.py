"""Runs whose disks fill up. `test_full_disk` gives this file a real tmpfs for each.

python -m tests.safety.small_disks FOLDER
"""

import contextlib
import json
import os
import sys
from pathlib import Path

import tomlkit

from tests.support.model_server import ModelServer
from tests.support.repositories import assert_sound, git, make_repository
from tests.support.scripts import FINISH, Scripts, call, configuration, task, write
from tests.support.shell import Shell

NUMBERS = "seq 9999"


def fill(disk):
    with contextlib.suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(2**20))


def filling(disk, step):
    """A step that fills the disk, the first time that it is asked for."""
    disks = [disk]

    def take(_):
        if disks:
            fill(disks.pop())
        return step

    return take


def assert_paused(shell, disk):
    status = shell.json("status")
    assert status["state"] == "paused" and "Free some space" in status["detail"], status
    assert status["error_cause"] == "disk", status
    assert str(disk) in status["detail"], status["detail"]
    for receipt in shell.json("receipts"):
        assert not receipt["failure_class"], receipt
        assert receipt["stop_reason"], receipt


def run_on_small_disks(folder):
    home, cache, scripts = folder / "home", folder / "cache", Scripts()
    tidy_build = "head -c 8M /dev/zero > big; status=$?; rm big; exit $status"
    check = f"{NUMBERS} | cmp - numbers && ({tidy_build})"
    scripts.plan(task("a", "*", check=check))
    scripts["worker:a"] = [
        write("first", "1\n"),
        filling(home, write("second", "2\n" * 50_000)),
        call("run", command="true"),
        filling(cache, call("run", command=f"{NUMBERS} > numbers; true")),
        FINISH,
    ]
    with ModelServer(scripts.answer) as server, Shell(home / "project", folder) as shell:
        settings = tomlkit.dumps(configuration(server.url, run={"verify": "true"}))
        make_repository(shell.folder, {"coase.toml": settings, "SPEC.md": "Count.\n"})

        shell.coase("run", "SPEC.md", expect=1)
        assert_paused(shell, home)
        assert "is full. Free some space" in shell.coase("resume", expect=2)
        (home / "filler").unlink()

        shell.coase("resume", expect=1)
        assert_paused(shell, cache)
        os.truncate(cache / "filler", (cache / "filler").stat().st_size - 4 * 2**20)
        shell.coase("resume", expect=1)
        assert_paused(shell, cache)
        (cache / "filler").unlink()

        status = shell.json("resume")
        assert status["state"] == "verified"
        assert status["cost"]["usd"] >= server.spent(1, 5) - 1e-9
        assert [each["attempt"] for each in shell.json("receipts")] == [1, 1]
        shell.coase("daemon", "stop")

        fill(home)
        assert shell.json("status")["state"] == "verified"
        assert "is full" in shell.coase("run", "SPEC.md", expect=2)
        shell.coase("gc")
        shell.coase("apply", expect=2)
        (home / "filler").unlink()
        assert git(shell.folder, "status", "--porcelain") == ""
        shell.coase("apply")
    assert_sound(shell.folder)
    names = ("first", "second", "numbers")
    return {name: len((shell.folder / name).read_text().splitlines()) for name in names}


if __name__ == "__main__":
    print(json.dumps(run_on_small_disks(Path(sys.argv[1]))))
