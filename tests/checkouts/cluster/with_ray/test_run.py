"""A whole run on two nodes, through the command and the daemon, with a scripted model."""

import contextlib
import random

import tomlkit

from tests.support.blocking_command import BlockingCommand
from tests.support.model_server import ModelServer
from tests.support.repositories import assert_sound, git, make_repository
from tests.support.scripts import FINISH, Scripts, call, configuration, task
from tests.support.shell import PATIENCE, Shell

FILES = {"SPEC.md": "Listen.\n", "large": random.Random(0).randbytes(200_000)}


@contextlib.contextmanager
def started(shell, *arguments):
    with shell.start(*arguments, stdout=None, stderr=None) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_run_survives_losing_a_node_and_resumes_after_losing_all(cluster, tmp_path, capfd):
    scripts = Scripts()
    with (
        BlockingCommand() as blocker,
        ModelServer(scripts.answer) as server,
        Shell(make_repository(tmp_path / "project", FILES).root, tmp_path) as shell,
    ):
        scripts.plan(task("a", "*", check="test -s first && test -s second"))
        listening = [call("run", command=f"{blocker.command} > {n}") for n in ("first", "second")]
        scripts["worker:a"] = [*listening, FINISH]
        settings = configuration(
            server.url,
            run={"verify": "test -s large"},
            sandbox={"ports": [blocker.port]},
            cluster={"address": cluster.address},
        )
        (tmp_path / "config/coase").mkdir(parents=True)
        (tmp_path / "config/coase/config.toml").write_text(tomlkit.dumps(settings))
        assert not cluster.can_see(shell.folder)

        with started(shell, "run", "SPEC.md") as run:
            lost = blocker.accept()
            cluster.kill_node(lost.node)
            lost.wait_until_ended()
            again = blocker.accept()
            assert {lost.node, again.node} == {"one", "two"}
            again.answer("1")

            last = blocker.accept()
            cluster.kill_node(last.node)
            last.wait_until_ended()
            assert run.wait(PATIENCE) == 1
        assert "on 2 nodes with 4 CPUs" in "".join(capfd.readouterr())
        status = shell.json("status")
        assert status["state"] == "paused" and "has no node with a CPU" in status["detail"], status

        cluster.add("three")
        with started(shell, "resume") as resumed:
            blocker.accept().answer("2")
            assert resumed.wait(PATIENCE) == 0
        status = shell.json("status")
        assert status["state"] == "verified"
        assert [each["attempt"] for each in shell.json("receipts")] == [1, 1]
        assert len(scripts.asked("worker")) == 3  # No model was told of the losses.

        sizes = sorted(each.stat().st_size for each in cluster.cached("**/*.pack", "three"))
        assert sizes[-1] > 200_000 and 0 < sum(sizes[:-1]) < 10_000
        assert not list(tmp_path.glob("cache/**/tree"))
        assert "MB of checkouts and git objects on the cluster" in shell.coase("gc")
        assert not cluster.cached("*", "three")
    assert_sound(shell.folder)
    answers = [git(shell.folder, "show", f"{status['branch']}:{n}") for n in ("first", "second")]
    assert answers == ["1", "2"]
