"""Whole runs in unusual repositories."""

import hashlib
import json
import os
import signal
import tomllib

import pytest
import tomlkit

from coase.api import process
from tests.support.model_server import ModelServer
from tests.support.programs import need
from tests.support.repositories import assert_sound, git, make_repository
from tests.support.scripts import FINISH, call, configuration, task, write
from tests.support.shell import PATIENCE, Shell, eventually

SPEC = {"SPEC.md": "Greet.\n"}
LONG = "/".join(["très long 長い " * 8 + "x"] * 6)
DIGEST = hashlib.sha256(b"large").hexdigest()
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{DIGEST}\nsize 5\n"


@pytest.fixture
def shell(tmp_path, scripts):
    need("bwrap")
    with ModelServer(scripts.answer) as server, Shell(tmp_path / "my prøject", tmp_path) as shell:
        (tmp_path / "config/coase").mkdir(parents=True)
        (tmp_path / "config/coase/config.toml").write_text(tomlkit.dumps(configuration(server.url)))
        yield shell
        scripts.over.set()


def script_worker(scripts, *steps):
    scripts.plan(task("a", "**"))
    scripts["worker"] = [*steps, FINISH]


def test_one_repository_with_every_unusual_feature(shell, scripts, tmp_path):
    """A dirty, detached, linked worktree of a shallow clone, entered by a subfolder."""
    files = {
        ".gitattributes": "*.bat text eol=crlf\n*.bin filter=lfs -text\n",
        "go.bat": "one\n",
        "large.bin": POINTER,
        "notes.txt": "mine\n",
        f"{LONG}/é.txt": "deep\n",
        "docs/SPEC.md": "Greet.\n",
    }
    origin = make_repository(tmp_path / "origin", files).root
    library = make_repository(tmp_path / "library", {"lib.txt": "lib\n"}).root
    local = ("-c", "protocol.file.allow=always")
    (origin / "link").symlink_to("notes.txt")
    git(origin, *local, "submodule", "add", str(library), "library")
    git(origin, "add", "link")
    git(origin, "commit", "--message=More")
    clone, root = tmp_path / "clone", shell.folder
    git(tmp_path, "clone", "--depth=1", "--config=core.autocrlf=true", origin.as_uri(), str(clone))
    git(clone, "worktree", "add", "--detach", str(root))
    git(root, *local, "submodule", "update", "--init")
    stored = clone / ".git/lfs/objects" / DIGEST[:2] / DIGEST[2:4] / DIGEST
    stored.parent.mkdir(parents=True)
    stored.write_text("large")
    (root / "notes.txt").write_text("unsaved\n")
    base = git(root, "rev-parse", "HEAD")

    gather = f"cat link library/lib.txt large.bin '{LONG}/é.txt' > '{LONG}/全部.txt'"
    script_worker(
        scripts, call("run", command=f"{gather}; echo two >> go.bat; ln -s go.bat new-link")
    )
    shell.folder = root / "docs"
    assert shell.json("run", "SPEC.md", "--verify", "test -L new-link")["state"] == "verified"
    assert git(root, "status", "--porcelain") == " M notes.txt"
    shell.coase("apply")

    changed = git(root, "diff", "--name-only", "-z", base, "HEAD").strip("\0").split("\0")
    assert set(changed) - {".gitignore"} == {"go.bat", "new-link", f"{LONG}/全部.txt"}
    assert (root / LONG / "全部.txt").read_bytes() == b"mine\r\nlib\r\nlargedeep\r\n"
    assert (root / "go.bat").read_bytes() == b"one\r\ntwo\r\n"
    assert (root / "notes.txt").read_text() == "unsaved\n"
    assert git(root, "status", "--porcelain") == " M notes.txt"
    assert_sound(clone)


def test_a_repository_without_a_commit(shell, scripts):
    shell.folder.mkdir()
    git(shell.folder, "init")
    (shell.folder / "SPEC.md").write_text("Greet.\n")
    script_worker(scripts, write("a", "a\n"))
    shell.coase("run", "SPEC.md", "--verify", "test -f a")
    shell.coase("apply")
    assert git(shell.folder, "show", "HEAD:a") == "a"
    assert git(shell.folder, "status", "--porcelain") == "?? SPEC.md"


def test_in_a_rebase_a_run_works_and_is_applied_only_afterwards(shell, scripts):
    root = make_repository(shell.folder, SPEC).root
    git(root, "commit", "--allow-empty", "--message=Second")
    git(root, "-c", "sequence.editor=echo break >>", "rebase", "--interactive", "HEAD~")
    script_worker(scripts, write("a", "a\n"))
    shell.coase("run", "SPEC.md", "--verify", "test -f a")
    assert "rebase" in shell.coase("apply", expect=2)
    git(root, "rebase", "--continue")
    shell.coase("apply")
    assert git(root, "show", "main:a") == "a"


def test_two_runs_at_once_survive_git_gc_and_a_kill_and_are_both_applied(shell, scripts):
    root = make_repository(shell.folder, {"x.md": "Make ex.\n", "y.md": "Make why.\n"}).root
    gates = set()

    def work(turn):
        name = ("x" if "Make ex." in turn.seen else "y") + turn.task
        if turn.task == "2" and turn.step:
            scripts.wait(lambda: gates)
        return FINISH if turn.step else write(name, name)

    scripts.plan(task("1", "*"), task("2", "*", after=["1"]))
    scripts["worker"] = work
    starts = [shell.start("run", f"{n}.md", "--verify=true", "--detach", "--json") for n in "xy"]
    runs = [json.loads(each.communicate(timeout=PATIENCE)[0])["run"] for each in starts]
    eventually(lambda: sum(each.step for each in scripts.asked("worker", "2")) == 2)
    git(root, "gc", "--prune=now")
    os.kill(daemon := process.holder(shell.places), signal.SIGKILL)
    assert process.wait_for_exit(shell.places, daemon, PATIENCE)
    git(root, "gc", "--prune=now")

    def assert_receipts_say_what_to_do(run):
        [receipt] = shell.json("receipts", run, "--task", "2")
        assert (receipt["state"], receipt["stop_reason"]) == ("queued", "error_threshold")
        assert "coase resume" in receipt["next_action"] and "daemon" in receipt["blocker"]
        assert receipt["error_cause"] == "daemon_died"

    gates.add("open")
    for run in runs:  # The first has no daemon to ask, and the second has a new one.
        assert_receipts_say_what_to_do(run)
        shell.coase("resume", run)
        assert {each["stop_reason"] for each in shell.json("receipts", run)} == {"goal_met"}
    for run in runs:
        shell.coase("apply", run)
    assert [path.read_text() for path in sorted(root.glob("?[12]"))] == ["x1", "x2", "y1", "y2"]
    assert_sound(root)


PROJECTS = {
    "uv": (
        {
            "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
            "shop.py": "RATE = 6\n",
            "tests/test_shop.py": "import unittest, shop\nclass Rate(unittest.TestCase):\n"
            "    def test_it(self):\n        self.assertEqual(shop.RATE, 7)\n",
        },
        "shop.py",
    ),
    "npm": (
        {
            "package.json": '{"name": "shop", "scripts": {"test": "node check.js"}}',
            "shop.js": "exports.rate = 6\n",
            "check.js": "require('assert').equal(require('./shop').rate, 7)\n",
        },
        "shop.js",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n[lib]\ndoctest = false\n',
            "src/rate.rs": "pub const RATE: u8 = 6;\n",
            "src/lib.rs": "pub mod rate;\n#[test]\nfn it() { assert_eq!(rate::RATE, 7); }\n",
        },
        "src/rate.rs",
    ),
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_project_goes_from_red_to_green_with_what_init_wrote(swarm, scripts, tmp_path, tool):
    if tool != "uv":  # That comes with Coase.
        need(tool)
    files, source = PROJECTS[tool]
    with Shell(make_repository(tmp_path / "twin", files).root, tmp_path) as shell:
        shell.coase("init")
    written = tomllib.loads((shell.folder / "coase.toml").read_text())
    swarm.create(files, verify=None, run=written["run"])
    script_worker(scripts, call("edit", path=source, old="6", new="7"))
    state = swarm.run()
    assert state.start.failing and state.phase == "verified"
    changed = git(swarm.root, "diff", "--name-only", "main", state.branch).split()
    assert {each for each in changed if "lock" not in each} - {".gitignore"} == {source}
    assert git(swarm.root, "status", "--porcelain", "--ignored") == ""
