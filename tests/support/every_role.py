"""A scripted run in which every role acts, and whose final files do not depend on timing."""

from tests.support.model_server import Answer
from tests.support.scripts import FINISH, Scripts, call, delegate, rewrite, task, write

VERIFY = "python3 app.py"
SETTINGS = {"run": {"verify": VERIFY}, "review": {"lenses": ["transcript", "output", "codebase"]}}
FILES = {
    ".gitignore": "__pycache__/\n",
    "app.py": "import core\ncore.size()\n",
    "core.py": "def size():\n    return 1\n",
    "all.py": "A = 1\nB = 2\n",
    "limit.py": "LIMIT = 1\n",
    "clock.py": "# @design(local v1)\nZONE = 'local'\n",
    "docs/decisions/local.md": "---\ntopic: zone\nowner: earlier/clock\n---\n# Local\n\nLocal.\n",
}
_UTC = {"id": "utc", "title": "UTC", "topic": "zone", "text": "Times are UTC."}
_CORE = "# @breaking(units): size takes a unit.\ndef size(unit):\n    return 1\n"


def _then_finish(*steps):
    """Take the steps, then repeat `finish`, since a new message can make one call fail."""
    return lambda turn: steps[turn.step] if turn.step < len(steps) else FINISH


def make_scripts():
    scripts = Scripts()
    parts = [task(name, "limit.py", check="true") for name in ("two", "three")]
    plan = delegate(
        task("limits", "limit.py", kind="plan"),
        task("oil", "oil", check="test -f oil && ! test -f water"),
        task("water", "*", check="true", after=["oil"]),
        task("breaker", "core.py", after=["limits"], check="python3 core.py"),
        task("flagger", "note", check="true"),
    )
    both_began = scripts.once(
        lambda: all(scripts.reached(id, 1) for id in ("two", "three")), FINISH
    )
    mixed = call("run", command="rm -f water; echo dry > ice")
    scripts |= {
        "planner:root": _then_finish(
            [call("decide", **_UTC), call("guide", new="Be brief."), plan]
        ),
        "planner:limits": _then_finish(delegate(*parts)),
        "worker:two": _then_finish(write("limit.py", "LIMIT = 2\n"), both_began),
        "worker:three": _then_finish(write("limit.py", "LIMIT = 3\n"), both_began),
        "arbiter": _then_finish(write("limit.py", "LIMIT = 5\n")),
        "worker:oil": _then_finish(
            [call("ask", question="How?"), call("run", command="echo x >> oil")]
        ),
        "friend": [Answer(text="Pour it.")],
        "worker:water": _then_finish(write("water", "wet\n"), FINISH, mixed),
        "worker:breaker": _then_finish(write("core.py", _CORE)),
        "worker:repair-units": _then_finish(write("app.py", "import core\ncore.size('b')\n")),
        "worker:flagger": _then_finish(
            [call("flag_megafile", path="all.py", reason="Two jobs."), write("note", "draft\n")],
            FINISH,
            write("note", "reviewed\n"),
        ),
        "reviewer:flagger": [lambda turn: "+draft" in turn.seen and _severe()],
        "decomposer": _then_finish([write("b.py", "B = 2\n"), *rewrite("all.py", "A = 1\n")]),
        "reconciler": _then_finish(call("decide", **_UTC, supersedes=["local"])),
        "worker:update-utc": _then_finish(write("clock.py", "# @design(utc v1)\nZONE = 'UTC'\n")),
    }
    return scripts


def _severe():
    return call("report", findings=[{"path": "note", "severity": "severe", "text": "A draft."}])
