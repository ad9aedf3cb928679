"""Measures landings a second: alone, with the run's branch following, and with `--here`.

Run as `python -m tests.benchmarks.following`.
"""

import json
import statistics
import tempfile
import time
from pathlib import Path

import anyio
import pytest

from coase.records.files import File
from coase.trunk.change import Change, Constraints
from coase.trunk.draft import Draft
from tests.support.user_repository import AgentlessRun, GitUser

FILES = 5000
WRITERS = 100
CHANGES_EACH = 30
ROUNDS = 3
MODES = ("alone", "branch", "here")


def path(number: int) -> str:
    return f"src/{number % 70}/file{number}.py"


async def write(run: AgentlessRun, writer: int) -> None:
    for number in range(writer * CHANGES_EACH, (writer + 1) * CHANGES_EACH):
        draft = Draft(run.trunk.tip, {path(number): File(b"changed = %d\n" % number)})
        await run.trunk.submit(
            Change(str(number), "task", draft, "Change", constraints=Constraints())
        )


async def rate(user: GitUser, mode: str) -> float:
    async with user.run(here=mode == "here") as run, anyio.create_task_group() as following:
        if mode != "alone":
            following.start_soon(run.branch.follow)
        began = time.perf_counter()
        async with anyio.create_task_group() as writers:
            for writer in range(WRITERS):
                writers.start_soon(write, run, writer)
        seconds = time.perf_counter() - began
        following.cancel_scope.cancel()
    assert len(run.state.landings) == WRITERS * CHANGES_EACH
    assert user.git("rev-parse", "coase/r1") == run.state.tip and not user.status
    return len(run.state.landings) / seconds


def measure(mode: str) -> float:
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        user = GitUser(Path(folder, "project"), monkeypatch)
        user.write({path(number): f"value = {number}\n" for number in range(FILES)})
        user.git("add", "--all")
        user.git("commit", "--quiet", "-m", "Start")
        return anyio.run(rate, user, mode)


def main() -> None:
    rounds = [{mode: measure(mode) for mode in MODES} for _ in range(ROUNDS)]
    for each in rounds:
        print(", ".join(f"{mode} {value:,.0f}" for mode, value in each.items()))
    rates = {mode: statistics.median(each[mode] for each in rounds) for mode in MODES}
    ratios = {f"{mode}_ratio": round(rates[mode] / rates["alone"], 2) for mode in MODES[1:]}
    print(json.dumps({mode: round(each) for mode, each in rates.items()} | ratios))


if __name__ == "__main__":
    main()
