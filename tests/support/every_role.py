"""A scripted run in which every role acts, and whose final files do not depend on timing."""

import json

from tests.support.model_server import Answer
from tests.support.scripts import FINISH, Scripts, call, delegate, rewrite, task, write

VERIFY = 'python3 app.py && for t in exam*.sh; do [ ! -e "$t" ] || sh "$t" || exit; done'
SECTION = "spec"
LENSES = ["transcript", "output", "codebase", "exam"]
SETTINGS = {"run": {"verify": VERIFY}, "review": {"lenses": LENSES}}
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
# The work fails the first test rightly and the second wrongly. The fourth is set after the fix.
EXAM = {
    "exam1_ice.sh": "grep -q cold ice",
    "exam1_oil.sh": "grep -q x oil",
    "exam1_note.sh": "grep -q reviewed note",
    "exam3_ice.sh": "grep -q 'dry and cold' ice",
}


def _then_finish(*steps):
    """Take the steps, then repeat `finish`, since a new message can make one call fail."""
    return lambda turn: steps[turn.step] if turn.step < len(steps) else FINISH


def _root(plan):
    """Plan and finish. When the exam fails, dispute one check and have the work fixed."""
    dispute = call("dispute", check="exam-1.2", reason="Nothing asks for y.")
    fix = delegate(task("chill", "ice", check="sh exam1_ice.sh"))

    def reply(turn):
        said = json.dumps([each for each in turn.request["messages"] if each.get("tool_calls")])
        if "The work fails the exam" not in turn.seen:
            return FINISH if turn.step else plan
        return dispute if "dispute" not in said else fix if "chill" not in said else FINISH

    return reply


def _sets(tests):
    checks = [{"covers": [SECTION], "check": f"sh {path}"} for path in tests]
    files = [write(path, f"{test}\n") for path, test in tests.items()]
    return lambda turn: call("finish", summary="Set.", checks=checks) if turn.step else files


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
    first = {path: test for path, test in EXAM.items() if path.startswith("exam1")}
    corrected = rewrite("exam1_oil.sh", f"{EXAM['exam1_oil.sh']}\n")
    scripts |= {
        "planner:root": _root([call("decide", **_UTC), call("guide", new="Be brief."), plan]),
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
        "examiner:exam-1": _sets(first | {"exam1_oil.sh": "grep -q y oil"}),
        "examiner:exam-2": [[*corrected, call("rule", stands=False, reason="It is x.")]],
        "examiner:exam-3": _sets({"exam3_ice.sh": EXAM["exam3_ice.sh"]}),
        "worker:chill": _then_finish(rewrite("ice", "dry and cold\n")),
    }
    return scripts


def _severe():
    return call("report", findings=[{"path": "note", "severity": "severe", "text": "A draft."}])
