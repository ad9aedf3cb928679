"""A whole eval through the command, with real daemons and a scripted model."""

import json
import os
import signal

import pytest
import tomlkit

from tests.support.model_server import ModelServer
from tests.support.programs import need
from tests.support.scripts import FINISH, Scripts, call, configuration, task, write
from tests.support.shell import PATIENCE, Shell, eventually

GRADER = """\
import os  # Xanadu
cases = "".join(
    f'<testcase name="{name}">{"" if os.path.exists(name) else "<failure/>"}</testcase>'
    for name in ("a.py", "b.py", "c.py", "d.py")
)
open(os.environ["COASE_JUNIT"], "w").write(f"<testsuite>{cases}</testsuite>")
"""


def test_an_eval_compares_cells_resumes_and_regrades_within_its_budget(tmp_path):
    need("bwrap")
    (tmp_path / "held-out").mkdir()
    (tmp_path / "held-out/grade.py").write_text(GRADER)
    (tmp_path / "SPEC.md").write_text("Write four modules.\n")
    (tmp_path / "home/config/coase").mkdir(parents=True)
    unused = f'cluster.address = "{os.environ["OLLAMA_HOST"]}"'  # A port that is kept closed.
    (tmp_path / "home/config/coase/config.toml").write_text(unused)
    scripts, resumed = Scripts(), []
    scripts.plan(task("a", "a.py"), task("b", "b.py", after=["a"]))
    tree = scripts["planner:root"]
    solo = [write("c.py", "C = 1\n"), scripts.once(lambda: resumed, FINISH)]
    scripts["planner:root"] = lambda turn: (tree if "delegate" in turn.tools else solo)[turn.step]
    look = call("run", command=f"cat {tmp_path}/held-out/* held-out/*; git log --all -p")
    scripts["worker:a"] = [[look, write("a.py", "A = 1\nB = 2\n")], FINISH]
    scripts["worker:b"] = [write("b.py", "B = 1\n"), FINISH]

    with ModelServer(scripts.answer) as server, Shell(tmp_path, tmp_path / "home") as shell:
        suite = {
            "spec": "SPEC.md",
            "budget": 1,
            "grader": {"folder": "held-out", "command": "python held-out/grade.py"},
            "matrix": {"mode": ["tree", "solo"]},
            "settings": configuration(server.url, run={"verify": "true"}, budget={"usd": 1}),
        }
        (tmp_path / "suite.toml").write_text(tomlkit.dumps(suite))

        # What the first run leaves of the total is less than the second may spend.
        first = shell.json("eval", "suite.toml", expect=1)
        [trial] = first["trials"].values()
        assert [point["score"] for point in trial["points"]] == [0, 0, 0.25, 0.5]
        assert (trial["state"], trial["lines"], first["format"]) == ("verified", 3, 1)
        assert trial["by_role"]["worker"]["calls"] == 4
        assert trial["usd"] == pytest.approx(sum(each["usd"] for each in trial["by_role"].values()))
        assert "No such file" in scripts.asked("worker", "a")[1].latest

        with shell.start("eval", "suite.toml", "--budget", "2") as running:
            scripts.wait(lambda: len(scripts.asked("planner")) == 4)
            assert "Another eval" in shell.coase("eval", "suite.toml", expect=2)
            running.send_signal(signal.SIGTERM)
            output, errors = running.communicate(timeout=PATIENCE)
        assert running.returncode == 1 and "1 run to go" in output, errors

        # Killed, it leaves its run going, which the next eval takes over and does not repeat.
        with shell.start("eval", "suite.toml", "--budget", "2") as running:
            scripts.wait(lambda: len(scripts.asked("planner")) == 5)
            running.kill()

        resumed.append(True)
        left = Shell(next(tmp_path.glob("suite-results/trials/solo-*")), tmp_path / "home")
        eventually(lambda: left.json("status")["state"] == "verified")
        (tmp_path / "held-out/grade.py").write_text(GRADER.replace(', "d.py"', ""))
        rows = shell.coase("eval", "suite.toml", "--budget", "2").splitlines()
        assert "tree" in rows[3] and "66.6%" in rows[3] and "33.3%" in rows[4]
        assert (len(scripts.asked("worker")), len(scripts.asked("planner"))) == (4, 5)
        assert not any("Xanadu" in json.dumps(turn.request) for turn in scripts.turns)

        shell.coase("report", "--eval", "suite-results", "--html", "page.html")
        assert (tmp_path / "page.html").read_text().count('class="dot') == 4
        inside = Shell(next(tmp_path.glob("suite-results/trials/tree-*")), tmp_path / "home")
        graded = inside.json("eval", str(tmp_path / "suite.toml"), "--grade", trial["run"])
        assert graded[-1]["score"] == 2 / 3
        (tmp_path / "SPEC.md").write_text("Write five.\n")
        assert "would not compare" in shell.coase("eval", "suite.toml", expect=2)
