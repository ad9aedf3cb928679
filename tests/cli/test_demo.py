"""`coase demo`, as a new user runs it."""

import os
import re
import shlex
import shutil
import subprocess
import sys

from tests.support.shell import Shell


def test_the_demo_builds_a_working_program_and_shows_the_swarms_coordination(tmp_path):
    with Shell(tmp_path, tmp_path / "home") as shell:
        # Without a sandbox, and with a configuration that the replies would not fit.
        broken = tmp_path / "bin/bwrap"
        broken.parent.mkdir()
        broken.symlink_to(shutil.which("false"))
        shell.environ["PATH"] = f"{broken.parent}{os.pathsep}{os.environ['PATH']}"
        config = tmp_path / "home/config/coase/config.toml"
        config.parent.mkdir(parents=True)
        config.write_text('[run]\nmode = "solo"\nverify = "false"\n[merge]\nreview = "before"\n')
        try:
            shell.coase("demo", "the demo", "--prepare")
            assert not (tmp_path / "the demo/tally").exists()
            output = shell.coase("demo", "the demo", "--here")
        finally:
            shell.folder = tmp_path / "the demo"

        assert "replies are recorded" in output and "replies are staged" in output
        run = shell.json("status")
        assert (run["state"], run["cost"]["usd"], run["merges"]["arbiter"]) == ("verified", 0, 1)
        verified = {each["id"] for each in run["tasks"] if each["state"] == "verified"}
        assert {"update-module-api", "repair-weights", "split-ledger"} <= verified
        assert {each["state"] for each in run["sections"]} == {"proven"}
        assert "in-threes" in verified and len(shell.json("exam")["examiners"]) == 2
        assert not shell.json("daemon", "status")["running"]
        runs, _, advice = output.partition("Look around\n")
        assert "coase apply" not in runs
        enter, *hints = advice.splitlines()
        assert shlex.split(enter) == ["cd", str(shell.folder.resolve())]
        assert "not an empty folder" in shell.coase("demo", ".", expect=2)
        for hint in hints:
            assert shell.coase(*hint.strip().partition("  ")[0].split()[1:])

        rejection = shell.coase("merges", "reject", "1")
        refusals = [shell.coase(*each, expect=2) for each in (["resume"], ["revise", "More."])]
        assert all("no more recorded replies" in each for each in (rejection, *refusals))
        assert "coase resume" not in rejection + shell.coase("status")
        refusal = shell.coase("apply", expect=2)  # It names the task that happened to land second.
        assert re.match("You rejected the merge of (euro|thousands),", refusal)

    (shell.folder / "trip").write_text("ana paid €1'000 for ana, ben\n", encoding="utf-8")
    command = [sys.executable, "-m", "tally", "trip"]
    assert b"ben pays ana 500.00" in subprocess.check_output(command, cwd=shell.folder)


def test_the_demo_leaves_a_folder_that_is_in_use_alone(tmp_path):
    (tmp_path / "mine").write_text("Mine.")

    refusal = Shell(tmp_path, tmp_path).coase("demo", ".", expect=2)

    assert "not an empty folder" in refusal
    assert [each.name for each in tmp_path.iterdir()] == ["mine"]
