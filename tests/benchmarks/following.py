"""What following the trunk costs it: landings a second alone, with the branch, and with files.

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
from tests.support.viewing import Run, User

FILES = 5000
WRITERS = 100
CHANGES_EACH = 30
ROUNDS = 3
WAYS = ("alone", "branch", "here")


def path(number: int) -> str:
    return f"src/{number % 70}/file{number}.py"


async def write(run: Run, writer: int) -> None:
    for number in range(writer * CHANGES_EACH, (writer + 1) * CHANGES_EACH):
        draft = Draft(run.trunk.tip, {path(number): File(b"changed = %d\n" % number)})
        await run.trunk.submit(
            Change(str(number), "task", draft, "Change", constraints=Constraints())
        )


async def rate(user: User, way: str) -> float:
    async with user.run(here=way == "here") as run, anyio.create_task_group() as following:
        if way != "alone":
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


def measure(way: str) -> float:
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        user = User(Path(folder, "project"), monkeypatch)
        user.write({path(number): f"value = {number}\n" for number in range(FILES)})
        user.git("add", "--all")
        user.git("commit", "--quiet", "-m", "Start")
        return anyio.run(rate, user, way)


def main() -> None:
    rounds = [{way: measure(way) for way in WAYS} for _ in range(ROUNDS)]
    for each in rounds:
        print(", ".join(f"{way} {value:,.0f}" for way, value in each.items()))
    rates = {way: statistics.median(each[way] for each in rounds) for way in WAYS}
    ratios = {f"{way}_ratio": round(rates[way] / rates["alone"], 2) for way in WAYS[1:]}
    print(json.dumps({way: round(each) for way, each in rates.items()} | ratios))


if __name__ == "__main__":
    main()
