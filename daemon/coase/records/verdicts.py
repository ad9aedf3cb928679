"""What keeps a run from being verified, what weakens its verdict, and the wording of both.

The journal stores only the facts, so the wording can change without touching stored runs.
"""

from collections.abc import Collection, Mapping, Set
from typing import Literal, TypeAlias

from pydantic import field_serializer

from coase.records.record import Record
from coase.records.results import Problem, TestStatus
from coase.records.text import first_few, one_line

# A failure outside any test has a name like a test's, so that one set holds all of a check's.
WHOLE_CHECK = "(the check as a whole)"
BUILD_FAILED = "(the build)"
STOPPED_EARLY = "(the rest of the check)"
NO_TESTS = "(no tests)"
PROBLEMS: Mapping[Problem, str] = {
    "build_failed": BUILD_FAILED,
    "stopped_early": STOPPED_EARLY,
    "no_tests": NO_TESTS,
}
UNNAMED = frozenset({WHOLE_CHECK, *PROBLEMS.values()})


class CheckResults(Record):
    """One run of a check, test by test."""

    tests: dict[str, TestStatus] = {}
    unnamed: frozenset[str] = frozenset()
    """Its failures that are members of `UNNAMED`."""

    @field_serializer("unnamed")
    def _as_json(self, unnamed: frozenset[str]) -> list[str]:
        return sorted(unnamed)

    def with_status(self, status: TestStatus) -> frozenset[str]:
        return frozenset(name for name, found in self.tests.items() if found == status)

    def passed(self, name: str) -> bool:
        return not self.unnamed if name in UNNAMED else self.tests.get(name) == "passed"

    @property
    def failures(self) -> frozenset[str]:
        """Empty exactly when the check passed."""
        return self.with_status("failed") | self.unnamed

    @property
    def may_hide_tests(self) -> bool:
        return bool(self.unnamed - {NO_TESTS})

    def without_hidden(self, broken: Set[str]) -> frozenset[str]:
        """Leaves out the tests that count as broken only because the check never reached them."""
        return self.failures.intersection(broken) if self.may_hide_tests else frozenset(broken)


BlockerKind: TypeAlias = Literal[
    "no_check",
    "nothing_landed",
    "unfinished_tasks",
    "failed_tasks",
    "no_peer_done",
    "uncovered_sections",
    "failed_sections_set_aside",
    "checker_errors",
    "check_failed",
    "build_failed",
    "stopped_early",
    "no_tests",
    "failed_tests",
    "missing_tests",
    "missing_tests_to_fix",
    "unconfirmed",
    "failed_sections",
    "unmarked",
    "ignored_requests",
]

_BLOCKERS: dict[BlockerKind, str] = {
    "no_check": "The run has no check yet.",
    "nothing_landed": "No work has landed.",
    "unfinished_tasks": "Tasks are still at work: {names}.",
    "failed_tasks": "Tasks did not land, and were neither cancelled nor skipped: {names}.",
    "no_peer_done": "Every peer failed before it could say that the spec is built.",
    "uncovered_sections": "No task that landed covers these sections: {names}.",
    "failed_sections_set_aside": "Sections were set aside although their task failed: {names}.",
    "checker_errors": "The design checker finds errors in {names}.",
    "check_failed": "The check fails, and names no test that did.",
    "build_failed": "The check fails outside its tests: in building, loading or another step.",
    "stopped_early": "The check stops before its end.",
    "no_tests": "The check runs no tests.",
    "failed_tests": "Tests fail: {names}.",
    "missing_tests": "Tests that passed before the run no longer run: {names}.",
    "missing_tests_to_fix": (
        "Tests that had to be fixed no longer run: {names}. Only `coase retire` can drop them."
    ),
    "failed_sections": "The exam fails for these sections: {names}.",
    "ignored_requests": "These requests have had no reply: {names}.",
    "unmarked": "The exam has not been marked yet.",
    "unconfirmed": "The check of a task that landed does not pass on the trunk.",
}


class Blocker(Record):
    """One reason why a run is not verified."""

    kind: BlockerKind
    names: tuple[str, ...] = ()  # Of the tests, tasks, sections or files that it is about.

    @property
    def is_a_failure(self) -> bool:
        """Whether it is a failure of the run's check."""
        return self.kind in ("check_failed", "failed_tests", *PROBLEMS)

    @property
    def is_about_the_check(self) -> bool:
        return self.is_a_failure or self.kind in ("missing_tests", "missing_tests_to_fix")

    def __str__(self) -> str:
        return _BLOCKERS[self.kind].format(names=_listed(self.names))


CaveatKind: TypeAlias = Literal[
    "unbuilt",
    "unnamed_failure",
    "altered_tests",
    "runner_configuration",
    "retired_tests",
    "retired_check",
    "replaced_check",
    "amended_check",
    "cancelled_task",
    "skipped_task",
    "set_aside",
    "untested",
    "overruled_test",
    "excused_tests",
    "flaky_tests",
    "flaky_check",
]

_CAVEATS: dict[CaveatKind, str] = {
    "unbuilt": "Left unbuilt, by the planner's own account: {detail}",
    "unnamed_failure": (
        "The check failed before the run without naming a test. While it fails, a regression "
        "cannot be told from that failure."
    ),
    "altered_tests": "Existing tests were altered in {names}: {detail}",
    "runner_configuration": "The way that tests are run was changed in {names}.",
    "retired_tests": "Tests were retired by {by}, and need not run: {names}. Reason: {detail}",
    "retired_check": "The check of task {names} was retired: {detail}",
    "replaced_check": "The run's check was replaced. It was: {detail}",
    "amended_check": "The check of task {names} was replaced after it began. It was: {detail}",
    "cancelled_task": "Task {names} was cancelled by {by}: {detail}",
    "skipped_task": "Skipped by the user: {names}.",
    "set_aside": "The section named {names} was set aside: {detail}",
    "untested": "The exam does not prove {names}. {detail}",
    "overruled_test": "The exam's check {names} was overruled by {by}: {detail}",
    "excused_tests": "Excused, as they failed before the run: {names}.",
    "flaky_tests": "Flaky, so one pass was enough: {names}.",
    "flaky_check": "A check is flaky, so one pass was enough: {detail}",
}


class Caveat(Record):
    """One thing that makes `verified` mean less than it usually does."""

    kind: CaveatKind
    names: tuple[str, ...] = ()  # Of the tests, tasks, sections or files that it is about.
    detail: str = ""
    by: str = ""  # A task's id, or the user.

    def __str__(self) -> str:
        detail = one_line(self.detail, 600)
        return _CAVEATS[self.kind].format(names=_listed(self.names), detail=detail, by=self.by)


def check_outcome(failing: Collection[str]) -> str:
    """What to say after the name of the run's check, given what it fails on."""
    if not failing:
        return "passes"
    tests = sorted(set(failing) - UNNAMED)
    others = " and outside its tests" if len(tests) < len(failing) else ""
    return f"still fails in {_listed(tuple(tests))}{others}" if tests else "still fails"


def _listed(names: tuple[str, ...]) -> str:
    return one_line(first_few(names), 600)
