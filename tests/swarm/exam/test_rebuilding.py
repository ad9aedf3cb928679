"""`--changed` examines what changed, retires tests of old wording, and keeps the rest passing."""

from coase.reports.caveats import caveats_of
from coase.reports.exam import section_statuses
from tests.support.exams import SETTINGS
from tests.support.repositories import git
from tests.support.scripts import FINISH, call, rewrite, task, when_told, write

SPEC = "# Greeting\n\nSay hello.\n\n# Farewell\n\nSay goodbye.\n\n# Thanks\n\nSay thanks.\n"


def sets(**words_by_sections):
    """An examiner with a file for each keyword, whose test looks for a word in `words`."""
    files, checks = [], []
    for sections, word in words_by_sections.items():
        files.append(write(f"exam1_{word}.sh", f"grep -q {word} words\n"))
        checks.append({"covers": sections.split("_"), "check": f"sh exam1_{word}.sh"})
    return [[*files, call("finish", summary="Set.", checks=checks)]]


def test_a_rebuild_replaces_only_the_tests_of_changed_wording(swarm, scripts):
    swarm.create(**SETTINGS)
    scripts.plan(task("all", "words", covers=["greeting", "farewell", "thanks"]))
    scripts["worker:all"] = [write("words", "hello goodbye thanks\n"), FINISH]
    scripts["examiner"] = sets(greeting="hello", farewell_thanks="goodbye")
    assert swarm.run(SPEC).phase == "verified"
    git(swarm.root, "merge", "--ff-only", swarm.state.branch)

    scripts.plan(task("adieu", "words", covers=["farewell"]))
    repaired = when_told("exam1_hello.sh", rewrite("words", "hello adieu thanks\n"))
    scripts["worker:adieu"] = [rewrite("words", "adieu thanks\n"), FINISH, repaired, FINISH]
    scripts["examiner"] = sets(farewell="adieu", thanks="thanks")
    state = swarm.run(SPEC.replace("goodbye", "adieu"), changed=True)

    assert (state.phase, swarm.landed("words")) == ("verified", "hello adieu thanks")
    states = {each.id: each.state for each in section_statuses(state)}
    assert states == {"farewell": "proven", "thanks": "proven"}
    kept = git(swarm.root, "ls-tree", "--name-only", state.green).split()
    assert [name for name in kept if "exam" in name] == [
        f"exam1_{word}.sh" for word in ("adieu", "hello", "thanks")
    ]
    assert [(each.kind, each.names) for each in caveats_of(state)] == [
        ("retired_tests", ("exam1_goodbye.sh",))
    ]
