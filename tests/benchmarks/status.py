"""Times `coase status` against the start-up of a bare typer and pydantic program.

The programs take turns, so that a busy machine slows all alike, and medians are compared. All run
from cached bytecode, as they do once installed. The daemon is running; or has stopped; or was
killed before it could store the run's status, so that every event is read.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.histories import VERIFIED, begun, journal, paid, started, verified
from tests.support.repositories import make_repository
from tests.support.shell import COASE, Shell, cache_bytecode

BARE = """
import pydantic, typer

class Status(pydantic.BaseModel):
    state: str

def status() -> None:
    print(Status(state="verified").state)

typer.run(status)
"""
SIZES = (10, 100, 1000)
CALLS_PER_TASK = 20


def workspace(folder: Path, tasks: int) -> Shell:
    """A workspace whose journal holds a finished run of this many workers."""
    shell = Shell(make_repository(folder).root, folder.parent)
    events = begun()
    for task in (f"task-{number}" for number in range(tasks)):
        events += started(task)
        for call in range(CALLS_PER_TASK):
            events += paid(f"{task}/{call}", task, 0.001)
        events += verified(task)
    journal(shell.places, "measured", *events, *verified("root"), VERIFIED)
    return shell


def seconds(shell: Shell, command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=shell.folder, env=shell.environ, check=True, capture_output=True)
    return time.perf_counter() - began


def measure(folder: Path, rounds: int) -> dict[str, float]:
    with ExitStack() as daemons:
        cases = {}
        for tasks in SIZES:
            for source in ("daemon", "stopped", "killed"):
                shell = daemons.enter_context(workspace(folder / f"{source}-{tasks}", tasks))
                if source != "killed":
                    shell.coase("daemon", "start")
                if source == "stopped":  # A daemon stores the status of each run that it has read.
                    shell.coase("status")
                    shell.coase("daemon", "stop")
                cases[f"{source}_{tasks}"] = shell, [*COASE, "status"]
        cases["bare"] = shell, [sys.executable, "-c", BARE]
        # The first half are a warm-up, while caches fill and the daemons load their libraries.
        samples = [
            {name: seconds(*case) for name, case in cases.items()} for _ in range(2 * rounds)
        ]
    return {name: statistics.median(sample[name] for sample in samples[rounds:]) for name in cases}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    with tempfile.TemporaryDirectory() as folder:
        cache_bytecode(Path(folder))
        times = measure(Path(folder), parser.parse_args().rounds)
    for name, duration in times.items():
        print(f"{name:14} {1000 * duration:6.0f} ms  {duration / times['bare']:5.2f}")
    bare = times.pop("bare")
    ratios = {name: round(duration / bare, 2) for name, duration in times.items()}
    print(json.dumps({"bare_ms": round(1000 * bare), "vs_bare": ratios}))


if __name__ == "__main__":
    main()
