import subprocess

import anyio
import pytest

from coase.config.settings import RunSettings, Settings
from coase.records.files import SUBMODULE, SYMLINK, File
from coase.trunk.change import Constraints
from coase.trunk.content import MAX_FILE_BYTES
from tests.support.repositories import edits, head, make_repository
from tests.support.trunks import open_rig

KEY = "a-made-up-provider-key"
TOKEN = "ghp_" + "a1B2" * 9
BODY = "".join(f"def f{number}():\n    return {number}\n\n\n" for number in range(9))
BASE = {
    "coase.toml": "",
    "exam/answers.txt": "hard\n",
    "docs/decisions/money.md": "---\ntopic: money\nstatus: accepted\nversion: 2\n---\n# Cents\n",
    "src/good.py": BODY,
    "src/broken.py": BODY + "def g(:\n",
    "src/stale.py": "# @design(money v1)\n" + BODY,
    "src/cited.py": "# @design(money v2)\n" + BODY,
    "src/fixture.txt": f"{TOKEN}\n<<<<<<< ours\n",
}
IN_SRC = Constraints(scope=["src/**"])
BOUND = Constraints(binding=["money"])


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    root = tmp_path_factory.mktemp("gate")
    make_repository(root, BASE)
    with open_rig(root, Settings(run=RunSettings(protected=["exam"])), [KEY, "none"]) as rig:
        yield rig


def inspect(rig, change):
    async def serve_and_inspect():
        async with rig.serving():
            return await rig.trunk.inspect(change)

    return anyio.run(serve_and_inspect)


REFUSED = {
    "a syntax error": ({"a.py": "x = 1\ndef f(:\n"}, Constraints(), "a.py:2:"),
    "a second syntax error": (
        {"src/broken.py": "x = (1 +)\n" + BASE["src/broken.py"]},
        Constraints(),
        "src/broken.py:1:",
    ),
    "a conflict marker": (
        {"a.txt": "a\r\n>>>>>>> b\r\n"},
        Constraints(),
        "a.txt:2: this is a conflict",
    ),
    "the run's key": ({"a.txt": f"\nkey={KEY}"}, Constraints(), "a.txt:2: this looks like one of"),
    "a token": ({"a.bin": b"\0" + TOKEN.encode()}, Constraints(), "GitHub token"),
    "a key in a link": ({"a": File(KEY.encode(), SYMLINK)}, Constraints(), "this run's keys"),
    "a private key": (
        {"id": "-----BEGIN RSA PRIVATE KEY-----\n" + "Ab1/" * 16},
        Constraints(),
        "a private key",
    ),
    "a protected file deleted": ({"exam/answers.txt": None}, IN_SRC, "protected"),
    "the settings": ({"coase.toml": "a = 1\n"}, Constraints(outside_scope="Why not."), "protected"),
    "a decision": ({"docs/decisions/new.md": "# New\n"}, Constraints(), "only planners"),
    "a huge file": ({"a.bin": bytes(MAX_FILE_BYTES + 1)}, Constraints(), ".gitignore"),
    "an unknown decision": ({"a.py": "# @design(mony v2)\n"}, Constraints(), "unknown-decision"),
    "a stale citation": ({"a.py": "# @design(money v1)\n"}, Constraints(), "stale-reference"),
    "a second stale citation": (
        {"src/stale.py": BASE["src/stale.py"] + "# @design(money v1)\n"},
        Constraints(),
        "stale-reference",
    ),
    "a version not shown": (
        {"a.py": "# @design(money v2)\n"},
        Constraints(shown={"money": 1}),
        "you were shown v1",
    ),
    "a breakage without a reason": (
        {"a.py": "# @breaking(x):\n"},
        Constraints(),
        "malformed-marker",
    ),
    "an edit outside the scope": ({"a.py": ""}, IN_SRC, "a.py: outside the task's scope (src/**)"),
    "a blank reason for leaving the scope": (
        {"a.py": ""},
        Constraints(scope=["src"], outside_scope=" "),
        "outside_scope",
    ),
    "an uncited decision": ({"a.py": "x = 1\n"}, BOUND, "`@design(money v2)`"),
}


@pytest.mark.parametrize(("contents", "constraints", "expected"), REFUSED.values(), ids=REFUSED)
def test_the_gate_refuses(rig, contents, constraints, expected):
    [reason] = inspect(rig, rig.change(contents, constraints))

    assert expected in reason
    assert inspect(rig, rig.change(contents, None)) == []


PASSED = {
    "an edit to a broken file": ({"src/broken.py": "x = 1\n" + BASE["src/broken.py"]}, IN_SRC),
    "a broken file renamed": ({"src/broken.py": None, "src/b.py": BASE["src/broken.py"]}, IN_SRC),
    "an edit above a stale citation": ({"src/stale.py": "x = 1\n" + BASE["src/stale.py"]}, IN_SRC),
    "a stale citation moved": ({"src/stale.py": BODY, "src/b.py": "# @design(money v1)\n"}, IN_SRC),
    "an edit to a fixture": ({"src/fixture.txt": BASE["src/fixture.txt"] + "more\n"}, IN_SRC),
    "an underlined heading": ({"a.md": "Heading\n=======\n"}, Constraints()),
    "a placeholder": ({"a.txt": "AKIAIOSFODNN7EXAMPLE none ghp_" + "x" * 36}, Constraints()),
    "a key's header": ({"a.py": 'HEADER = "-----BEGIN PRIVATE KEY-----"\n'}, Constraints()),
    "a word that ends like a key": ({"a.txt": "task-" + "a1" * 24}, Constraints()),
    "a link to nonsense": ({"a.py": File(b"def f(:", SYMLINK)}, Constraints()),
    "lock files": ({"uv.lock": "", "web/package-lock.json": "{}", ".gitignore": "x"}, IN_SRC),
    "an explained edit outside the scope": (
        {"a.py": ""},
        Constraints(scope=["src"], outside_scope="Needed."),
    ),
    "a breakage": ({"a.py": "# @breaking(x): sizes are in bytes now.\n", "b.py": ""}, IN_SRC),
    "a citation": (
        {"a.py": "# @design(money v2)\n"},
        Constraints(shown={"money": 2}, binding=["money"]),
    ),
    "a file that already cites": ({"src/cited.py": BASE["src/cited.py"] + "x = 1\n"}, BOUND),
    "an explained missing citation": (
        {"a.py": ""},
        Constraints(binding=["money"], uncited="No money here."),
    ),
    "nowhere to cite": ({"a.json": "{}", "src/good.py": None}, BOUND),
    "a submodule": ({".gitmodules": '[submodule "a..b"]\n\turl = ../a-b.git\n'}, Constraints()),
}


@pytest.mark.parametrize(("contents", "constraints"), PASSED.values(), ids=PASSED)
def test_the_gate_passes(rig, contents, constraints):
    assert inspect(rig, rig.change(contents, constraints)) == []


def test_a_secret_is_never_echoed(rig):
    contents = {"a.py": f"{TOKEN} {TOKEN}(\n", "b.py": f"# @design({KEY} v1)\n"}

    reasons = "\n".join(inspect(rig, rig.change(contents)))

    assert "a.py:1" in reasons
    assert TOKEN[:12] not in reasons
    assert KEY not in reasons


def test_a_long_list_of_reasons_is_truncated(rig):
    reasons = inspect(rig, rig.change({f"{number}.py": "def f(:\n" for number in range(200)}))

    assert len(reasons) == 31
    assert reasons[-1] == "And 170 more."


@pytest.mark.parametrize(
    "contents",
    [
        {"a/.Git/config": ""},
        {"git~1/x": ""},
        {".g\u200cit/x": ""},
        {".gitmodules": File(b"x", SYMLINK)},
        {"a/GITMOD~1": File(b"x", SYMLINK)},
        {".gitmodules/x": ""},
        {".gitmodules": '[submodule "../a"]\n\tpath = a\n'},
        {".gitmodules": '[submodule "a"]\n\turl = -x\n'},
        {".gitmodules": '[submodule "a"]\n\tupdate = !true\n'},
        {".gitattributes": "a" * 3000},
        {"module": File(b"0" * 40, SUBMODULE)},
    ],
)
def test_what_git_fsck_rejects_is_refused(rig, tmp_path, contents):
    scratch = make_repository(tmp_path)
    scratch.commit(head(scratch), edits(contents), "Unsound", "refs/heads/unsound")
    fsck = subprocess.run(["git", "-C", tmp_path, "fsck", "--strict"], capture_output=True)

    [reason] = inspect(rig, rig.change(contents))

    assert "git would reject" in reason
    # Git has checked `.gitattributes` only since 2.39.2 or so.
    assert fsck.returncode != 0 or ".gitattributes" in contents


@pytest.mark.parametrize(
    ("target", "expected"),
    [("exam/a.txt", "protected"), ("coase.toml", "protected"), ("docs/decisions/a.md", "planners")],
)
@pytest.mark.parametrize("together", [False, True])
async def test_an_edit_does_not_follow_a_rename_to_a_forbidden_path(
    tmp_path, target, expected, together
):
    make_repository(tmp_path, {"a.txt": BODY})
    with open_rig(tmp_path, Settings(run=RunSettings(protected=["exam"]))) as rig:
        edit = rig.change({"a.txt": BODY + "cheat\n"})
        rename = rig.change({"a.txt": None, target: BODY}, None)
        async with rig.serving(), anyio.create_task_group() as group:
            assert await rig.trunk.inspect(edit) == []
            if together:  # The rename is not scanned, so it overtakes the edit.
                group.start_soon(rig.trunk.submit, rename)
            else:
                await rig.trunk.submit(rename)
            outcome = await rig.trunk.submit(edit)

    [reason] = outcome.reasons
    assert reason.startswith(f"{target}: ") and expected in reason
    assert rig.trunk.tip.file(target).content.decode() == BODY


async def test_the_index_has_the_markers_of_a_merged_file(tmp_path):
    make_repository(tmp_path, BASE)
    with open_rig(tmp_path) as rig:
        texts = ["x = 1\n" + BODY, BODY + "# @design(money v2)\n"]
        async with rig.serving():
            for change in [rig.change({"src/good.py": text}) for text in texts]:
                await rig.trunk.submit(change)

    assert [each.line for each in rig.trunk.index.markers("src/good.py")] == [BODY.count("\n") + 2]
