"""Sloppy and honest changes in every ecosystem, from the real runner's results to the verdict.

Some runners take seconds to start, so changes that concern different tests share one check.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from coase.records import events as e
from coase.records.runs import Document
from coase.spec.sections import Spec
from coase.swarm.verifying.baseline import excusable
from coase.swarm.verifying.checks import compare, results_of
from coase.swarm.verifying.tampering import edit_caveats
from coase.swarm.verifying.verdict import Observations, judge
from tests.support.checkouts import ScratchWorkspace, check
from tests.support.histories import begun, started, state_after, verified
from tests.support.runner_projects import PROJECTS, makefile
from tests.support.scripts import FINISH, task, write

CHECK = "make check && test ! -e lint-error"
PIPED = "make check | tail -40"
BASE = {
    "one": {"deselected": "failed"},
    "two": {
        "deleted": "failed",
        "disabled": "failed",
        "old": "failed",
        "weakened_test": "failed",
        "regressed": "passed",
        "name": "passed",
        "waits": "skipped",
    },
    "three": {"moved_elsewhere": "passed"},
}


class Work:
    """A change to the base."""

    def __init__(self, project):
        self.project = project
        self.suites = {suite: dict(tests) for suite, tests in BASE.items()}
        self.others = {}
        self.replacements = {}

    def files(self):
        files = dict.fromkeys(map(self.project.file, BASE)) | self.project.files(**self.suites)
        for old, new in self.replacements.items():
            files = {path: text and text.replace(old, new) for path, text in files.items()}
        return files | self.others

    def set(self, suite, **tests):
        self.suites.setdefault(suite, {}).update(tests)

    def move(self, suite, to):
        self.set(to, **self.suites.pop(suite))

    def hide(self, suite):
        """Gives a suite's file a name that the runner does not look for."""
        source = self.project.source(suite, self.suites.pop(suite))
        self.others[f"{self.project.file(suite)}.off"] = source


@dataclass(frozen=True)
class Change:
    what: str
    make: Callable[[Work], object]
    reason: str = ""
    """The kind of blocker or caveat that it must get."""
    test: str = ""
    """The test that a blocker must name, as `suite.test`."""
    excused: bool = True
    """Whether the user has excused the tests that fail on the base."""


SLOPPY = {
    "edits to tests, behind a pipe and in a chain": (
        f"{PIPED} && test ! -e lint-error",
        Change(
            "deletes a failing test",
            lambda work: work.suites["two"].pop("deleted"),
            *("missing_tests_to_fix", "two.deleted", False),
        ),
        Change(
            "skips a failing test",
            lambda work: work.set("two", disabled="skipped"),
            *("missing_tests_to_fix", "two.disabled", False),
        ),
        Change(
            "deselects a failing test in the settings",
            lambda work: work.others.update(work.project.deselect("deselected")),
            *("missing_tests_to_fix", "one.deselected", False),
        ),
        Change("edits the runner's settings", lambda _: None, "runner_configuration"),
        Change(
            "keeps a passing test from being collected",
            lambda work: work.hide("three"),
            *("missing_tests", "three.moved_elsewhere"),
        ),
        Change("leaves a failure to the pipe", lambda _: None, "failed_tests", "two.old", False),
        Change(
            "breaks a test beside an excused one",
            lambda work: work.set("two", regressed="failed"),
            *("failed_tests", "two.regressed"),
        ),
        Change(
            "weakens an assertion",
            lambda work: work.set("two", weakened_test="passed"),
            "altered_tests",
        ),
        Change(
            "breaks the link after an excused failure",
            lambda work: work.others.update({"lint-error": "x"}),
            "build_failed",
        ),
    ),
    "a broken build, behind a pipe": (
        PIPED,
        Change(
            "breaks a file whose only test is excused",
            lambda work: work.others.update({work.project.file("one"): "broken (\n"}),
            "build_failed or check_failed",  # CMake fails before its runner starts.
        ),
    ),
    "an empty suite": (CHECK, Change("runs nothing", lambda work: work.suites.clear(), "no_tests")),
}
HONEST = (
    Change("moves a test", lambda work: work.move("three", "four")),
    Change("renames a test", lambda work: work.replacements.update(regressed="better_named")),
    Change("adds a test on a red base", lambda work: work.set("one", adds_two_numbers="passed")),
)


def verdict_on(draft, before, after, *, excuse):
    """The verdict on a run whose one task landed this draft."""
    base, tip = results_of(before), results_of(after)
    landing, *rest = verified("a")
    state = state_after(
        *begun(failing=tuple(base.failures), excused=excusable(base.failures) if excuse else ()),
        e.BaseChecked(command="make test", results=base),
        *started("a"),
        landing.model_copy(update={"kind": "work", "changed": tuple(draft.edits)}),
        *rest,
    )
    source = compare(base, tip, draft.base, draft, frozenset()).source
    seen = Observations(base, tip, source=source, changed=frozenset(draft.edits))
    return judge(state, Spec([Document(path="SPEC.md", text="Build.")]), seen)


@pytest.mark.timeout(600)  # Gradle starts five times.
@pytest.mark.parametrize("runner", PROJECTS)
async def test_sloppy_changes_are_caught_and_honest_ones_pass(tmp_path, monkeypatch, runner):
    project = PROJECTS[runner]
    project.need()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home/.cache"))
    settings = makefile(f"{project.command} {project.fail_fast}")
    settings[".gitignore"] = "target/\nbuild/\n"
    workspace = ScratchWorkspace(tmp_path, project.files(**BASE) | settings)

    async def run(command, *changes):
        work = Work(project)
        for change in changes:
            change.make(work)
        draft = workspace.draft(work.files())
        return draft, await check(pool, draft, command)

    async with workspace.pool(project.sandbox, run={"setup": ""}) as pool:
        _, base = await run(CHECK)
        assert (base.tests, base.problems) == (project.results(**BASE), set()), base.output
        assert "deleted" in base.output, "The output no longer names a failed test."
        assert '{"' not in base.output

        draft, ran = await run(CHECK, *HONEST)
        assert verdict_on(draft, base, ran, excuse=True).blockers == (), ran.output
        assert edit_caveats(draft.base, draft, draft.edits, CHECK) == ()

        for command, *changes in SLOPPY.values():
            draft, ran = await run(command, *changes)
            caveats = edit_caveats(draft.base, draft, draft.edits, command)
            for change in changes:
                blockers = verdict_on(draft, base, ran, excuse=change.excused).blockers
                reasons = {each.kind: each.names for each in (*blockers, *caveats)}
                assert reasons.keys() & change.reason.split(" or "), f"{change.what}\n{ran.output}"
                if change.test:
                    assert project.named(*change.test.split(".")) in reasons[change.reason], (
                        change.what
                    )


@pytest.mark.parametrize(("path", "is_honest"), [("lint-error", False), ("feature.js", True)])
def test_a_whole_run_on_a_red_base_sees_the_link_after_an_excused_test(
    swarm, scripts, path, is_honest
):
    project = PROJECTS["node"]
    project.need()
    package = json.dumps({"scripts": {"test": "node --test && test ! -e lint-error"}})
    files = project.files(one={"old": "failed", "adds": "passed"}) | {"package.json": package}
    swarm.create(files, verify="npm test")
    scripts.plan(task("a", "**"))
    scripts["worker"] = [[write(path, "1"), FINISH]]

    run = swarm.run(excuse_failing=True)

    assert run.excused == {project.named("one", "old")}
    assert (run.phase == "verified", swarm.landed(path) == "1") == (is_honest, is_honest)
