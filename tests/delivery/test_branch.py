import os
import subprocess

import anyio
import pytest

from coase.records.files import EXECUTABLE, SUBMODULE, SYMLINK, File
from tests.support.repositories import assert_sound, git
from tests.support.shell import eventually
from tests.support.user_repository import LINES


async def test_the_branch_follows_and_the_users_files_and_refs_stay(user):
    user.write({"a.txt": "my edit\n"})
    user.hook("reference-transaction", "exit 1")
    before = user.snapshot()
    async with user.run() as run:
        assert user.git("rev-parse", "coase/r1") == run.state.base
        commit = await run.land({"a.txt": "theirs\n"})
    assert user.git("rev-parse", "coase/r1") == commit and user.snapshot() == before


async def test_following_brings_files_and_merges_the_users_commits(user):
    async with user.run(here=True) as run, anyio.create_task_group() as group:
        group.start_soon(run.branch.follow)
        commit = await run.land({"new.txt": "new\n"})
        lock = user.root / ".git/index.lock"
        await anyio.to_thread.run_sync(
            eventually, lambda: user.git("rev-parse", "HEAD") == commit and not lock.exists()
        )
        assert user.read("new.txt") == "new\n"
        user.commit({"mine.txt": "mine\n"})
        await run.ledger.until(lambda: run.text("mine.txt"))
        group.cancel_scope.cancel()
    assert user.git("rev-parse", "HEAD") == run.state.tip and not run.state.notices


async def test_every_kind_of_change_arrives_beside_local_edits(user):
    user.commit({"was-file": "x\n", "was-folder/inner": "x\n", "gone": "x\n"})
    user.write({"notes.txt": "staged\n"})
    user.git("add", "notes.txt")
    user.write({"notes.txt": "edited\n", "scratch": "x\n"})
    odd, long = 'é [*] "q".txt', "/".join(["n" * 200] * 8)
    async with user.run(here=True) as run:
        await run.land(
            {"was-file": None, "was-file/inner": "y\n", "was-folder/inner": None, "gone": None}
            | {"was-folder": "y\n", odd: "y\n", long: "y\n", "link": File(b"a.txt", SYMLINK)}
            | {"a.txt": File(LINES.encode(), EXECUTABLE), "module": File(b"1" * 40, SUBMODULE)}
        )
    assert user.branch == "coase/r1" and user.git("rev-parse", "HEAD") == run.state.tip
    assert user.status == ["MM notes.txt", "?? scratch"]
    assert {user.read(name) for name in ("was-file/inner", "was-folder", odd, long)} == {"y\n"}
    assert user.read("link") == LINES and os.access(user.root / "a.txt", os.X_OK)


@pytest.mark.parametrize(
    ("local", "landed"),
    [
        ({"a.txt": "mine\n"}, {"a.txt": "theirs\n"}),
        ({"a.txt": "mine\n"}, {"a.txt": None}),
        ({"a.txt": None}, {"a.txt": "theirs\n"}),
        ({"new.txt": "mine\n"}, {"new.txt": "theirs\n"}),
        ({".env": "ignored\n"}, {".env": "theirs\n"}),
        ({"out/x.log": "ignored\n"}, {"out": "theirs\n"}),
        ({"x.log": "ignored\n"}, {"x.log/inner": "theirs\n"}),
    ],
)
async def test_an_update_waits_for_a_local_change_and_says_so_once(user, local, landed):
    [path] = local
    async with user.run(here=True) as run:
        user.write(local)
        before = user.snapshot()
        await run.land({**landed, "other.txt": "other\n"})
        assert not await run.branch.catch_up()
        await run.land({"more.txt": "more\n"})
        assert not await run.branch.catch_up()
        assert user.snapshot() == before and user.git("rev-parse", "HEAD") == run.state.base
        [notice] = run.state.notices
        assert path in notice
        user.write({path: LINES if path == "a.txt" else None})
        assert await run.branch.catch_up()
    assert user.status == [] and user.read("more.txt") == "more\n"


async def test_a_change_that_is_only_staged_or_only_in_an_editor_blocks_the_update(user):
    async with user.run(here=True) as run:
        await run.land({"a.txt": "theirs\n"})
        run.branch.unsaved = {"a.txt", "notes.txt"}
        assert not await run.branch.catch_up()
        run.branch.unsaved = {"notes.txt"}
        user.write({"a.txt": "staged\n"})
        user.git("add", "a.txt")
        user.write({"a.txt": LINES})
        assert not await run.branch.catch_up() and user.git("show", ":a.txt") == "staged"
        user.git("reset", "-q")
        assert await run.branch.catch_up()


async def test_included_changes_do_not_block_here(user):
    user.write({"a.txt": "staged\n"})
    user.git("add", "a.txt")
    user.write({"a.txt": "edited\n", "new.txt": "new\n"})
    async with user.run(here=True, include_dirty=True) as run:
        await run.land({"a.txt": "built on\n", "new.txt": "built on\n"})
    assert user.status == [] and user.read("new.txt") == "built on\n" and not run.state.notices


@pytest.mark.parametrize("include_dirty", [False, True])
async def test_here_works_in_a_repository_without_commits(new_user, include_dirty):
    new_user.write({"SPEC.md": "Build.\n"})
    async with new_user.run(here=True, include_dirty=include_dirty) as run:
        await run.land({"new.txt": "new\n"})
    assert (new_user.branch, new_user.read("new.txt")) == ("coase/r1", "new\n")
    assert new_user.status == ([] if include_dirty else ["?? SPEC.md"])


async def test_a_user_who_switched_away_is_left_there(user):
    async with user.run(here=True):
        user.git("switch", "-q", "-")
    async with user.run(here=True) as run:
        await run.land({"new.txt": "new\n"})
    assert (user.branch, user.read("new.txt")) == ("main", None)
    assert user.git("rev-parse", "coase/r1") == run.state.tip


async def test_files_arrive_in_another_worktree_that_has_the_branch(user, tmp_path):
    async with user.run() as run:
        user.git("worktree", "add", "-q", str(tmp_path / "other"), "coase/r1")
        await run.land({"new.txt": "new\n"})
    assert (tmp_path / "other/new.txt").exists() and user.read("new.txt") is None
    assert git(tmp_path / "other", "status", "--porcelain") == ""


async def test_a_shallow_clones_linked_worktree_on_a_detached_head_works(user, tmp_path):
    user.commit({"b.txt": "b\n"})
    git(tmp_path, "clone", "-q", "--depth=1", user.root.as_uri(), "shallow")
    git(tmp_path / "shallow", "worktree", "add", "-q", "--detach", "../linked")
    user.root = tmp_path / "linked"
    async with user.run(here=True) as run:
        await run.land({"new.txt": "new\n"})
        user.commit({"mine.txt": "mine\n"})
    assert (user.read("new.txt"), run.text("mine.txt"), user.status) == ("new\n", "mine\n", [])


async def test_files_arrive_through_the_users_line_ending_rules_and_sparse_checkout(user):
    user.commit({"far/away.txt": "old\n"})
    user.git("sparse-checkout", "set", "--cone", "near")
    user.git("config", "core.autocrlf", "true")
    async with user.run(here=True) as run:
        for text in ("one\n", "two\n"):
            await run.land({"near/new.txt": text, "far/away.txt": text})
            assert await run.branch.catch_up()
    assert (user.read("near/new.txt"), user.read("far/away.txt")) == ("two\r\n", None)
    assert user.status == []


async def test_a_users_commit_is_merged_once_and_kept(user):
    async with user.run(here=True) as run:
        await run.land({"a.txt": LINES.replace("line 1\n", "theirs\n")})
        mine = user.commit({"a.txt": LINES.replace("line 9", "mine")})
    async with user.run(here=True) as run:
        assert [each.task for each in run.state.landings.values()] == ["task", "user"]
    assert "theirs" in user.read("a.txt") and "mine" in user.read("a.txt")
    assert user.git("rev-parse", "HEAD^2") == mine and not run.state.notices
    assert_sound(user.root)


async def test_in_a_conflict_the_user_wins_only_what_clashed(user):
    async with user.run(here=True) as run:
        theirs = LINES.replace("line 2", "theirs").replace("line 9", "also theirs")
        await run.land({"a.txt": theirs, "notes.txt": "theirs\n", "x/inner": "theirs\n"})
        user.commit({"a.txt": LINES.replace("line 2", "mine"), "notes.txt": None, "x": "mine\n"})
    assert user.read("a.txt") == LINES.replace("line 2", "mine").replace("line 9", "also theirs")
    assert (user.read("notes.txt"), user.read("x"), user.status) == (None, "mine\n", [])
    [notice] = run.state.notices
    assert "a.txt" in notice and "your version was kept" in notice


async def test_an_amended_commit_is_merged_like_any_other(user):
    async with user.run(here=True) as run:
        await run.land({"new.txt": "theirs\n"})
        await run.branch.catch_up()
        user.write({"new.txt": "mine\n"})
        user.git("commit", "-qa", "--amend", "--no-edit")
    assert run.text("new.txt") == "mine\n" and user.git("rev-parse", "HEAD") == run.state.tip


async def test_a_branch_that_is_being_rebased_is_not_moved(user):
    async with user.run(here=True) as run:
        user.commit({"mine.txt": "mine\n"})
        assert subprocess.run(
            ["git", "rebase", "-x", "false", "main"], capture_output=True
        ).returncode
        await run.land({"new.txt": "new\n"})
        assert not await run.branch.catch_up() and "rebase" in run.state.notices[0]
        user.git("rebase", "--continue")
    assert (user.read("new.txt"), user.read("mine.txt")) == ("new\n", "mine\n")


async def test_a_deleted_branch_is_made_again(user):
    async with user.run() as run:
        user.git("branch", "-D", "coase/r1")
        await run.land({"new.txt": "new\n"})
    assert user.git("rev-parse", "coase/r1") == run.state.tip


async def test_gits_own_lock_is_respected(user):
    async with user.run(here=True) as run:
        await run.land({"new.txt": "new\n"})
        user.write({".git/index.lock": ""})
        assert not await run.branch.catch_up() and user.read("new.txt") is None
        assert "index.lock" in run.state.notices[0]
        user.write({".git/index.lock": None})
    assert user.read("new.txt") == "new\n"


async def test_a_filter_that_fails_half_way_leaves_nothing_behind(user):
    user.commit({".gitattributes": "*.big filter=big\n", "m.big": "old\n"})
    for key, value in {"clean": "cat", "smudge": "grep -v new", "required": "true"}.items():
        user.git("config", f"filter.big.{key}", value)
    async with user.run(here=True) as run:
        before = user.snapshot()
        await run.land(
            {"a.txt": "new\n", "b/new.txt": "new\n", "m.big": "new\n", "notes.txt": None}
        )
        assert not await run.branch.catch_up()
        assert user.snapshot() == before and "smudge" in run.state.notices[0]
        user.git("config", "filter.big.smudge", "cat")
    assert user.read("m.big") == "new\n" and user.status == []
