import gc
import weakref
from dataclasses import replace

import anyio
import pytest

from coase.records.files import SYMLINK, File
from coase.trunk.change import Change, Constraints
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Conflict, Landed, Refused
from tests.support.repositories import assert_sound, edits, git, head, make_repository
from tests.support.trunks import REF, RUN, open_rig

TEXT = "".join(f"line {number}\n\n" for number in range(40))
KEY = "a-made-up-provider-key"


@pytest.fixture
def rig(tmp_path):
    make_repository(tmp_path, {"a.txt": TEXT})
    with open_rig(tmp_path, secrets=[KEY]) as rig:
        yield rig


async def submit_together(rig, changes):
    outcomes = {}

    async def submit(number):
        outcomes[number] = await rig.trunk.submit(changes[number])

    async with rig.serving(), anyio.create_task_group() as group:
        for number in range(len(changes)):
            group.start_soon(submit, number)
    return [outcomes[number] for number in sorted(outcomes)]


async def test_a_change_lands_as_an_ordinary_commit_and_the_workspace_is_untouched(rig, tmp_path):
    base = rig.trunk.tip.commit
    change = replace(rig.change({"b.txt": "b\n"}), message=f"Add b\n\nTried with {KEY}.")

    async with rig.serving():
        landed = await rig.trunk.submit(change)

    assert landed == Landed(git(tmp_path, "rev-parse", REF), base, "none", ("b.txt",))
    assert rig.trunk.tip.commit == rig.ledger.state.tip == landed.commit
    assert git(tmp_path, "log", "-1", "--format=%B", REF) == (
        f"Add b\n\nTried with [secret].\n\nCoase-Run: {RUN}\nCoase-Task: task\nCoase-Model: a/model"
    )
    assert (git(tmp_path, "rev-parse", "HEAD"), git(tmp_path, "status", "--short")) == (base, "")
    assert_sound(tmp_path)


async def test_many_authors_on_one_stale_base_lose_nothing(rig, tmp_path):
    changes = [
        rig.change({"a.txt": TEXT.replace(f"line {n}\n", f"LINE {n}\n"), f"d{n % 3}/{n}": "x"})
        for n in range(40)
    ]

    outcomes = await submit_together(rig, changes)

    assert sorted(each.merge for each in outcomes) == ["clean"] * 39 + ["none"]
    assert git(tmp_path, "show", f"{REF}:a.txt") == TEXT.upper().strip()
    assert len(git(tmp_path, "ls-tree", "-r", REF).splitlines()) == 41
    assert git(tmp_path, "rev-list", "--count", REF) == "41"
    assert_sound(tmp_path)


async def test_a_landed_change_is_freed_without_a_garbage_collection(rig, request):
    gc.disable()
    request.addfinalizer(gc.enable)
    drafts = []
    async with rig.serving():
        for number in range(5):
            change = rig.change({"a.txt": str(number)})
            drafts.append(weakref.ref(change.draft))
            await rig.trunk.submit(change)

    assert [each() for each in drafts[:3]] == [None] * 3


async def test_of_two_competing_changes_one_lands_and_the_other_conflicts(rig):
    outcomes = await submit_together(rig, [rig.change({"a.txt": text}) for text in "12"])

    [conflict] = [each for each in outcomes if isinstance(each, Conflict)]
    assert conflict.tip == rig.trunk.tip
    assert {conflict.clashes[0].ours, conflict.clashes[0].theirs} == {File(b"1"), File(b"2")}


async def test_a_refusal_comes_before_a_conflict(rig):
    competing = rig.change({"a.txt": "2", "b.py": "def f(:\n"})
    async with rig.serving():
        await rig.trunk.submit(rig.change({"a.txt": "1"}))

        assert await rig.trunk.submit(competing) == Refused(await rig.trunk.inspect(competing))


async def test_an_id_lands_once_even_across_a_restart(rig, tmp_path):
    change = rig.change({"a.txt": "1"})
    first, duplicate = await submit_together(rig, [change, change])

    with open_rig(tmp_path) as again:
        async with again.serving():
            await again.trunk.submit(again.change({"a.txt": "2"}))
            assert first == duplicate == await again.trunk.submit(change)
    assert git(tmp_path, "rev-list", "--count", REF) == "3"


async def test_a_change_that_changes_nothing_makes_no_commit(rig):
    tip = rig.trunk.tip.commit

    assert await submit_together(rig, [rig.change({})]) == [Landed(tip, tip, "none", ())]


async def test_a_citation_is_checked_against_the_decision_that_landed_just_before_it(rig):
    decision = "---\ntopic: t\nstatus: accepted\nversion: {}\n---\n# T\n"
    await submit_together(rig, [rig.change({"docs/decisions/d.md": decision.format(1)}, None)])
    revision = rig.change({"docs/decisions/d.md": decision.format(2)}, None)
    citing = [rig.change({f"{n}.py": "# @design(d v1)\n"}) for n in range(30)]

    outcomes = await submit_together(rig, [*citing[:5], revision, *citing[5:]])

    # Whatever order they arrived in, no old citation landed after the revision.
    assert outcomes[5].commit == rig.trunk.tip.commit
    [late] = await submit_together(rig, [rig.change({"late.py": "# @design(d v1)\n"})])
    assert isinstance(late, Refused)
    assert len(rig.trunk.index.findings()) == sum(isinstance(each, Landed) for each in outcomes) - 1


async def test_the_users_commits_are_merged_in_and_never_refused(rig, tmp_path):
    base = head(rig.repository)
    theirs = rig.repository.commit(base, edits({"coase.toml": "<<<<<<< x\n"}), "Mine")
    draft = Draft(base, theirs.edits_since(base))

    async with rig.serving():
        work = await rig.trunk.submit(rig.change({"b.txt": "b"}))
        await rig.trunk.submit(Change("user", "user", draft, "Merge", merge_parent=theirs.commit))

    assert git(tmp_path, "log", "-1", "--format=%P", REF).split() == [work.commit, theirs.commit]
    assert sorted(rig.trunk.tip.paths()) == ["a.txt", "b.txt", "coase.toml"]


async def test_a_revert_keeps_later_work(rig):
    async with rig.serving():
        culprit = await rig.trunk.submit(rig.change({"a.txt": "bad\n" + TEXT, "bad": "x"}))
        await rig.trunk.submit(rig.change({"a.txt": "bad\n" + TEXT + "good\n"}))
        await rig.trunk.submit(
            Change("undo", "task", rig.trunk.revert_draft(culprit.commit), "Undo")
        )

    assert list(rig.trunk.tip.paths()) == ["a.txt"]
    assert rig.trunk.tip.file("a.txt").content.decode() == TEXT + "good\n"


async def test_one_bad_change_fails_alone(rig):
    bad = Change("bad", "task", Draft(rig.trunk.tip, {"m": File(b"no id", 0o160000)}), "Bad")

    async with rig.serving():
        with pytest.raises(ValueError, match="hex"):
            await rig.trunk.submit(bad)
        assert isinstance(await rig.trunk.submit(rig.change({"b": "b"})), Landed)


async def test_a_change_whose_submit_was_cancelled_does_not_land(rig):
    rig.trunk.holds.take("other", ["a.txt"], "busy", 600)
    async with rig.serving():
        async with anyio.create_task_group() as group:
            group.start_soon(rig.trunk.submit, rig.change({"a.txt": "1"}))
            await anyio.wait_all_tasks_blocked()
            group.cancel_scope.cancel()
        rig.trunk.holds.release("other")
        await rig.trunk.submit(rig.change({"b": "b"}, Constraints(scope=["b"])))

    assert rig.trunk.tip.file("a.txt").content.decode() == TEXT


@pytest.mark.parametrize("name", ["", "x" * 300, "a b..c~^:?*[\\@{.lock", "/.x//\u00e9."])
async def test_every_saved_draft_stays_reachable(rig, tmp_path, name):
    drafts = [rig.change({"a.txt": text}).draft for text in "12"]

    with anyio.CancelScope() as scope:
        scope.cancel()
        commits = [
            await rig.trunk.save_draft(name, draft, "Kept") for draft in [*drafts, drafts[1]]
        ]

    git(tmp_path, "gc", "--quiet", "--prune=now")
    assert [git(tmp_path, "show", f"{commit}:a.txt") for commit in commits] == ["1", "2", "2"]
    assert commits[1] == commits[2]
    assert git(tmp_path, "for-each-ref", "--contains", commits[0], f"refs/coase/{RUN}/drafts")
    assert rig.trunk.tip == head(rig.repository)


async def test_a_saved_draft_cannot_corrupt_the_repository(rig, tmp_path):
    odd = {".gitmodules": File(b"elsewhere", SYMLINK), "a.txt/x": "", "../up": "", "b": "b"}
    draft = Draft(rig.trunk.tip, edits(odd))

    commit = await rig.trunk.save_draft("task", draft, "Kept")

    assert git(tmp_path, "show", f"{commit}:b") == "b"
    assert_sound(tmp_path)
