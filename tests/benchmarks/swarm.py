"""How much time the machinery adds to a run whose model is scripted.

    python -m tests.benchmarks.swarm [--workers 64] [--calls 20] [--latency 1] [--files 200]

A planner delegates one task to each worker. A worker reads and edits a file of its own, runs one
command and lands. The critical path is the model's latency summed along the longest chain of calls.
The time is that of the whole `coase run` command, on a daemon that has already served a run.
"""

import argparse
import json
import tempfile
import threading
import time
from pathlib import Path

import psutil
import tomlkit

from tests.benchmarks.sources import Sources
from tests.support.model_server import ModelServer
from tests.support.repositories import make_repository
from tests.support.scripts import FINISH, Scripts, call, configuration, task
from tests.support.shell import Shell


def path_of(number):
    return f"src/part{number // 25}/module{number}.py"


def worker(calls):
    def step(turn):
        path = path_of(int(turn.task[1:]))
        if turn.step == calls - 1:
            return FINISH
        if turn.step == calls - 2:
            return call("run", command=f"test -s {path}")
        if turn.step % 2 == 0:
            return call("read", path=path, start=1, end=40)
        return call(
            "edit",
            path=path,
            old=f"STEP = {turn.step // 2}\n",
            new=f"STEP = {turn.step // 2 + 1}\n",
        )

    return step


class SlowModel:
    def __init__(self, scripts):
        self.latency = 0
        self.most_open = 0
        self._open = 0
        self._scripts = scripts
        self._counting = threading.Lock()

    def answer(self, request):
        self._count(1)
        time.sleep(self.latency)
        self._count(-1)
        return self._scripts.answer(request)

    def _count(self, change):
        with self._counting:
            self._open += change
            self.most_open = max(self.most_open, self._open)


def timed_run(shell, scripts, workers, calls):
    scripts.plan(*(task(f"t{number}", path_of(number)) for number in range(workers)))
    scripts["worker"] = worker(calls)
    start = time.perf_counter()
    with shell.start("run", "SPEC.md", "--workers", str(workers), "--json") as process:
        output, errors = process.communicate()
    seconds = time.perf_counter() - start
    assert process.returncode == 0, errors[-2000:]
    run = json.loads(output)
    assert run["cost"]["by_role"]["worker"]["calls"] == workers * calls
    assert {each["state"] for each in run["tasks"]} == {"verified"}
    return seconds


def measure(folder, options):
    scripts = Scripts()
    model = SlowModel(scripts)
    with ModelServer(model.answer) as server, Shell(folder / "project", folder) as shell:
        settings = configuration(
            server.url, run={"verify": "true"}, budget={"usd": 10_000, "max_agents": 2000}
        )
        sources, count = Sources(), max(options.files, options.workers)
        files = {path_of(number): sources.file("STEP = 0") for number in range(count)}
        make_repository(
            shell.folder, {"SPEC.md": "Edit.\n", "coase.toml": tomlkit.dumps(settings), **files}
        )
        timed_run(shell, scripts, 4, 4)
        daemon = psutil.Process(shell.json("daemon", "status")["pid"])
        model.latency, cpu_before = options.latency, sum(daemon.cpu_times()[:2])
        seconds = timed_run(shell, scripts, options.workers, options.calls)
        cpu = sum(daemon.cpu_times()[:2]) - cpu_before
        critical_path = (options.calls + 2) * options.latency
        return vars(options) | {
            "seconds": round(seconds, 1),
            "vs_critical_path": round(seconds / critical_path, 3),
            "daemon_cpu_ms_per_call": round(1000 * cpu / (options.workers * options.calls), 1),
            "daemon_mb": round(daemon.memory_info().rss / 2**20),
            "most_open_requests": model.most_open,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"workers": 64, "calls": 20, "latency": 1.0, "files": 200}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), parser.parse_args())))


if __name__ == "__main__":
    main()
