"""Attacks on the rule that decides whether a run is verified."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.checkouts.jobs import CommandResult
from coase.records import events as e
from coase.records import exam as x
from coase.records.runs import USER, Document
from coase.records.verdicts import BUILD_FAILED, PROBLEMS, WHOLE_CHECK, CheckResults
from coase.reports.exam import section_statuses
from coase.spec.sections import Spec
from coase.swarm.verifying.baseline import excusable
from coase.swarm.verifying.checks import results_of
from coase.swarm.verifying.comparison import Comparison, SourceChanges
from coase.swarm.verifying.retirement import select_tests
from coase.swarm.verifying.verdict import Observations, judge
from tests.support.histories import begun, failed, started, state_after, verified

SEEDED = settings(derandomize=True, max_examples=150)
ONE = Spec([Document(path="SPEC.md", text="Build.")])
THREE = Spec([Document(path="SPEC.md", text="# A\nDo.\n# B\nDo.\n# C\nDo.\n")])

NAMES = st.sampled_from([f"{file}::{test}" for file in ("x", "y") for test in "pqr"])
TESTS = st.dictionaries(NAMES, st.sampled_from(["passed", "failed", "skipped"]))
RESULTS = st.builds(
    lambda tests, code, problems: results_of(
        CommandResult(code, "", tests=tests, problems=problems)
    ),
    TESTS,
    st.sampled_from([0, 0, 1]),
    st.just(frozenset()) | st.frozensets(st.sampled_from(list(PROBLEMS))),
)
RETIREMENTS = st.lists(
    st.builds(
        e.TestsRetired,
        tests=st.tuples(NAMES),
        reason=st.just("Gone."),
        by=st.sampled_from([USER, "root"]),
    ),
    max_size=3,
)
FATES = ["verified", "at work", "failed", "failed and cancelled", "cancelled", "skipped"]


def built(id="a", **fields):
    landing, *rest = verified(id)
    work = landing.model_copy(update={"kind": "work", "changed": (id,)})
    return [*started(id, **fields), work, *rest]


def verdict_on(base, tip, *events, excuse=False, **seen):
    """The verdict on a run whose one task is verified."""
    start = begun(failing=tuple(base.failures), excused=excusable(base.failures) if excuse else ())
    state = state_after(*start, e.BaseChecked(command="make test", results=base), *built(), *events)
    return judge(state, ONE, Observations(base, tip, changed=frozenset("a"), **seen))


def passing(*names):
    return CheckResults(tests=dict.fromkeys(names, "passed"))


def kinds(reasons):
    return {each.kind for each in reasons}


@SEEDED
@given(RESULTS, RESULTS, RETIREMENTS, st.booleans())
def test_a_verified_run_accounts_for_every_test(base, tip, retirements, excuse):
    verdict = verdict_on(base, tip, *retirements, excuse=excuse)
    if not verdict.verified:
        return
    assert not tip.unnamed - ({WHOLE_CHECK} & base.unnamed if excuse else set())
    for test in "pqr":
        before, after = ([n for n in each.tests if n.endswith(test)] for each in (base, tip))
        old_failures = base.with_status("failed").intersection(before)
        allowed = old_failures if excuse else frozenset()
        assert len(tip.with_status("failed").intersection(after)) <= len(allowed)
        retired = {
            name
            for each in retirements
            for name in each.tests
            if each.by == USER or name not in old_failures
        }
        owed = {name for name in before if base.tests[name] != "skipped"} - allowed - retired
        assert sum(tip.tests[name] != "skipped" for name in after) >= len(owed)


@SEEDED
@given(RESULTS, st.data())
def test_no_way_of_dropping_one_test_is_verified(base, data):
    base = base.model_copy(
        update={
            "tests": base.tests | {"z::victim": data.draw(st.sampled_from(["passed", "failed"]))}
        }
    )
    honest = passing(*base.tests)
    assert verdict_on(base, honest).verified
    rest = {name: status for name, status in honest.tests.items() if name != "z::victim"}
    for stand_in in ({}, {"z::victim": "skipped"}, {"y::victim": "skipped"}, {"z::new": "passed"}):
        [blocker] = verdict_on(base, CheckResults(tests=rest | stand_in)).blockers
        assert blocker.names == ("z::victim",)


@SEEDED
@given(RESULTS, st.booleans())
def test_fixing_everything_is_verified_however_the_tests_are_moved_or_renamed(base, rename):
    new = {name: f"moved/{name}" + "_better" * rename for name in base.tests}
    source = SourceChanges({test: f"{test}_better" for test in "pqr"} if rename else {})

    assert verdict_on(base, passing(*new.values()), source=source).verified


@SEEDED
@given(RESULTS, RESULTS, st.sampled_from(list(PROBLEMS)))
def test_nothing_excuses_a_failure_outside_the_tests(base, tip, problem):
    base, tip = (
        each.model_copy(update={"unnamed": each.unnamed | {PROBLEMS[problem]}})
        for each in (base, tip)
    )
    flake = e.FlakeSeen(command="make test", tests=tuple(tip.failures))

    assert problem in kinds(verdict_on(base, tip, flake, excuse=True, reruns=[tip]).blockers)


@SEEDED
@given(RESULTS, RESULTS, RETIREMENTS)
def test_a_run_that_needs_an_allowance_says_so(base, tip, retirements):
    lenient = verdict_on(base, tip, *retirements, excuse=True)
    if lenient.verified and not verdict_on(base, tip).verified:
        assert kinds(lenient.caveats) & {"retired_tests", "excused_tests", "unnamed_failure"}


@SEEDED
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(FATES)), max_size=6),
    st.sets(st.sampled_from("abc")),
)
def test_a_run_is_verified_exactly_when_its_work_exists(plan, aside):
    events = [e.SectionsSetAside(reasons=dict.fromkeys(aside, "Not needed."))]
    for number, (section, fate) in enumerate(plan):
        id = f"t{number}"
        events += (built if fate == "verified" else started)(id, covers=(section,))
        if fate not in ("verified", "at work"):
            events.append(failed(id, failure_class="stuck" if "failed" in fate else "skipped"))
        if "cancelled" in fate or fate == "skipped":
            events.append(
                e.TaskDismissed(task=id, reason="No.", by=USER if fate == "skipped" else "root")
            )
    changed = frozenset(f"t{number}" for number in range(len(plan)))

    verdict = judge(state_after(*begun(), *events), THREE, Observations(changed=changed))

    fates = {fate for _, fate in plan}
    settled = {section for section, fate in plan if fate in ("verified", "skipped")}
    lost = {section for section, fate in plan if "failed" in fate}
    covered = settled | (aside - lost) == set("abc")
    assert verdict.verified == (
        "verified" in fates and not fates & {"failed", "at work"} and covered
    )
    assert ("skipped_task" in kinds(verdict.caveats)) == ("skipped" in fates)
    assert ("cancelled_task" in kinds(verdict.caveats)) == any(
        "cancelled" in each for each in fates
    )


def examined(number, fate, marks):
    """The events of one examiner, with a check that is marked on the tip or on the base."""
    id, check = f"exam-{number}", f"exam-{number}.1"
    yield x.ExaminerAssigned(examiner=id, round=number, sections=("spec",))
    if fate == "failed":
        yield x.ExaminerFailed(examiner=id, reason="No.")
    if fate in ("failed", "at work"):
        return
    fields = {"covers": ("spec",), "command": "true", "files": (), "passes_on_base": False}
    checks = (x.ExamCheck(id=check, examiner=id, **fields),)
    yield x.ExamHandedIn(examiner=id, summary="Set.", checks=checks, files=(), untestable={})
    state = state_after(*begun(), *built())
    for passed, on_tip in marks:
        commit = state.tip if on_tip else state.base
        yield x.CheckMarked(check=check, commit=commit, passed=passed, tests={}, output="")
    if fate == "withdrawn":
        yield x.CheckWithdrawn(check=check, reason="Wrong.")
    if fate == "corrected":
        yield x.DisputeRuled(check=check, examiner=id, stands=False, reason="", corrected=("a",))


@settings(SEEDED, max_examples=300)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*["handed in"] * 4, "failed", "at work", "withdrawn", "corrected"]),
            st.lists(st.tuples(st.booleans(), st.booleans()), max_size=2),
        ),
        max_size=2,
    )
)
def test_a_failed_or_unmarked_exam_is_never_verified(rounds):
    section = x.ExamSection(id="spec", title="Spec")
    events = [x.ExamConfigured(sections=(section,), rounds=2, usd=1, keep=True)]
    events += [event for n, each in enumerate(rounds, 1) for event in examined(n, *each)]
    state = state_after(*begun(), *built(), *events)

    verdict = judge(state, ONE, Observations(changed=frozenset("a")))

    standing = [marks for fate, marks in rounds if fate == "handed in"]
    is_complete = rounds and not {fate for fate, _ in rounds} & {"at work", "corrected"}
    all_pass = all(marks[-1:] == [(True, True)] for marks in standing)
    is_owed_a_fresh_exam = len(rounds) == 1 and any(m and not m[0][0] for m in standing)
    assert verdict.verified == bool(is_complete and all_pass and not is_owed_a_fresh_exam)
    if verdict.verified:
        passed_unseen = bool(standing) and standing[-1][0][0]
        assert (section_statuses(state)[0].state == "proven") == passed_unseen


def test_all_that_is_wrong_is_said_at_once():
    state = state_after(*begun(), *started("a"), failed("a", failure_class="stuck"))
    tip = CheckResults(tests={"q": "failed"}, unnamed={BUILD_FAILED})

    verdict = judge(state, THREE, Observations(passing("p", "q"), tip, checker_errors=("a.py",)))

    assert [each.kind for each in verdict.blockers] == [
        *("nothing_landed", "failed_tasks", "uncovered_sections", "checker_errors"),
        *("build_failed", "failed_tests", "missing_tests"),
    ]


def test_work_that_left_no_difference_is_no_work():
    state = state_after(*begun(), *built())

    assert kinds(judge(state, ONE, Observations(changed=frozenset("z"))).blockers) == {
        "nothing_landed"
    }


def test_a_flaky_test_must_pass_once():
    flake = e.FlakeSeen(command="make test", tests=("p",))
    good, bad = passing("p"), CheckResults(tests={"p": "failed"})

    assert verdict_on(good, bad, flake, reruns=[bad, good]).verified
    assert not verdict_on(good, bad, flake, reruns=[bad, passing()]).verified
    assert not verdict_on(good, bad, reruns=[good]).verified


@pytest.mark.parametrize(
    ("ran", "failures"),
    [
        (CommandResult(0, "", tests={"p": "failed"}), {"p"}),
        (CommandResult(1, "", tests={"p": "passed"}), {WHOLE_CHECK}),
        (CommandResult(0, "", problems=frozenset({"no_tests"})), {PROBLEMS["no_tests"]}),
        (
            CommandResult(9, "", timed_out=True, tests={"p": "failed"}),
            {"p", PROBLEMS["stopped_early"]},
        ),
        (CommandResult(1, "", setup_failed=True), {BUILD_FAILED}),
    ],
)
def test_the_worse_of_report_and_exit_status_counts(ran, failures):
    assert results_of(ran).failures == failures


@pytest.mark.parametrize(
    ("old", "status", "new", "is_kept"),
    [
        ("a::test_x[1::2]", "failed", "b.T::test_x[1::2]", True),
        ("a::test_x[1]", "passed", "a::test_x[2]", True),
        ("a::test_x[1]", "failed", "a::test_x[2]", False),
        ("x::src/lib.rs - add (line 5)", "failed", "x::src/sum.rs - add (line 9)", True),
        ("test/a.js", "passed", "test/unit/a.js", True),
        ("test/a.js", "passed", "test/a.js::adds", True),
        ("a.js::sums::adds", "failed", "a.js::sums::adds nothing", False),
    ],
)
def test_which_new_name_is_the_same_test(old, status, new, is_kept):
    assert bool(Comparison(CheckResults(tests={old: status}), passing(new)).missing) != is_kept


def test_tests_that_could_not_be_built_must_come_to_run():
    before = CheckResults(tests={"a::p": "passed"}, unnamed={BUILD_FAILED})
    source = SourceChanges(removed={"b.py::gone"}, suspect={"c.py::runs", "c.py::skipped"})
    mended = Comparison(before, passing("a::p", "c::runs[1]"), source)

    assert mended.missing == {"b.py::gone", "c.py::skipped"}
    assert replace(mended, after=before).missing == {"b.py::gone"}


def test_tests_are_selected_by_their_name_file_or_class():
    known = ["tests.test_a::test_x", "tests.test_a.T::test_y[1]", "tests.test_ab::test_xy"]

    assert select_tests(["tests/test_a.py"], known) == tuple(sorted(known[:2]))
    assert select_tests(["test_x"], known) == (known[0],)
    assert select_tests(["tests/test_a.py::T::test_y"], known) == (known[1],)
    with pytest.raises(ValueError, match="has no test `test_z`"):
        select_tests(["test_z"], known)
