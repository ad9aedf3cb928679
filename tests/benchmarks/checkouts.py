"""What a command costs in a pooled checkout, against a bare sandbox and against `git status`."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import anyio

from tests.support.checkouts import Site, run

BARE_SANDBOX = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
SAMPLES = 100


def milliseconds(argv, folder):
    started = time.perf_counter()
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    return 1000 * (time.perf_counter() - started)


async def work(pool, site, agent):
    """One agent's command, on a draft of its own, with one file to hand back."""
    draft = site.draft({f"package{agent % 100}/new{agent}.py": f"N = {agent}\n"})
    started = time.perf_counter()
    ran = await run(pool, draft, f"echo > out{agent}", owner=f"agent{agent}")
    assert list(ran.edits) == [f"out{agent}"], ran
    return 1000 * (time.perf_counter() - started)


async def measure(site, agents):
    async with site.pool(run={"workers": agents}) as pool:
        first = await work(pool, site, 0)
        pooled, bare, status = [], [], []
        for agent in range(SAMPLES):  # In turn, so that all three meet the same load.
            pooled.append(await work(pool, site, agent))
            bare.append(milliseconds([*BARE_SANDBOX, "sh", "-c", "echo"], site.root))
            status.append(milliseconds(["git", "status", "--porcelain"], site.root))
        started, cpu = time.perf_counter(), time.process_time()
        async with anyio.create_task_group() as group:
            for agent in range(agents):
                group.start_soon(work, pool, site, agent)
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    command, sandbox, git_status = map(statistics.median, (pooled, bare, status))
    return {
        "first_command_ms": first,
        "command_ms": command,
        "bare_sandbox_ms": sandbox,
        "git_status_ms": git_status,
        "to_bare_sandbox": command / sandbox,
        "to_sandbox_and_git_status": command / (sandbox + git_status),
        "all_agents_seconds": seconds,
        "daemon_cpu_ms_each": 1000 * cpu / agents,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1024)
    parser.add_argument("--files", type=int, default=5000)
    options = parser.parse_args()
    files = {f"package{n % 100}/module{n}.py": f"N = {n}\n" * 200 for n in range(options.files)}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/home/.cache"
        figures = anyio.run(measure, Site(Path(folder), files), options.agents)
    print(json.dumps(vars(options) | {name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
