"""Times a keystroke to its diagnostics during a run of 1,000 tasks, against bare pygls
and against the same server in a workspace without a run.

python -m tests.benchmarks.typing_in_a_run [WEBPACK]

With a checkout of webpack, it types in the same file as `typing_latency`. Without, in a flat list
of 500 statements, which is slower.
"""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.cited_tree import files_of
from tests.benchmarks.typing_latency import (
    LINES,
    ROUNDS,
    Typist,
    file_to_type_in,
    resident_megabytes,
)
from tests.support.decisions import ROWS, write_files
from tests.support.sample_project import sample_project
from tests.support.scripts import FINISH, delegate, task, write
from tests.support.shell import COASE

TASKS = 1000
TURN_SECONDS = 0.5
TEXT = "// @design(rows v1)\n" + "".join(f"const a{n} = f({n});\n" for n in range(LINES))


class SideBarTypist(Typist):
    """Subscribes to everything that the extension does, and counts the side bar's updates."""

    updates = 0

    def _send(self, method, params, **fields):
        if method == "initialize":
            params["capabilities"] = {"experimental": {"coase": 1}}
        super()._send(method, params, **fields)

    def _receive(self):
        message = super()._receive()
        self.updates += message.get("method") == "coase/status"
        return message

    def await_the_tree(self):
        while not self.updates:
            self._receive()


def script_many_tasks(scripts):
    def work(turn):
        time.sleep(TURN_SECONDS)
        return FINISH if turn.step else write(f"parts/{turn.task}.txt", "done\n")

    tasks = [task(f"t{n}", f"parts/t{n}.txt", covers=["turnstile"]) for n in range(TASKS)]
    scripts["planner:root"] = [delegate(*tasks), FINISH]
    scripts["worker"] = work


def main(tree=None):
    text = file_to_type_in(tree, files_of(tree))[1] if tree else TEXT
    sections = {"run": {"verify": "true", "workers": 2}, "budget": {"max_agents": 2 * TASKS}}
    with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
        project = stack.enter_context(sample_project(Path(home), ROWS, **sections))
        script_many_tasks(project.scripts)
        project.shell.coase("run", "SPEC.md", "--detach")
        project.scripts.wait(lambda: project.scripts.asked("worker"))
        idle = Path(home, "idle")
        write_files(idle, ROWS)
        servers = {
            "bare": [sys.executable, Path(__file__).with_name("bare_server.py")],
            "coase": [*COASE, "lsp"],
            "idle": [*COASE, "lsp"],
        }
        typists = {}
        for name, command in servers.items():
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(
                subprocess.Popen(command, env=project.shell.environ, **pipes)
            )
            stack.callback(process.kill)
            root = idle if name == "idle" else project.root
            typists[name] = SideBarTypist(process, root, "typed.js", text)
        typists["coase"].await_the_tree()
        for _ in range(ROUNDS):
            for typist in typists.values():
                typist.type_a_line()
        status = project.shell.json("status")
        assert status["state"] == "running" and len(status["tasks"]) > TASKS
        megabytes = resident_megabytes(typists["coase"].process)
    quantiles = {
        name: statistics.quantiles(typist.seconds, n=20) for name, typist in typists.items()
    }
    result = {
        "tree_updates": typists["coase"].updates,
        "p50_ms": {name: round(1000 * each[9], 2) for name, each in quantiles.items()},
        "p95_ms": {name: round(1000 * each[18], 2) for name, each in quantiles.items()},
        "ratio_to_bare": round(quantiles["coase"][18] / quantiles["bare"][18], 2),
        "ratio_to_idle": round(quantiles["coase"][18] / quantiles["idle"][18], 2),
        "resident_mb": megabytes,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
