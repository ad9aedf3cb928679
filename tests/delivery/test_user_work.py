"""The user's edits and commits end on their branch or disk, or are named with the way back."""

import re

import pytest

from coase.cli.commands import gc, status
from coase.config.places import Places
from coase.records.errors import CoaseError
from coase.service import applying
from tests.support.user_repository import LINES
from tests.trials.user_work import Trial

MINE = LINES.replace("line 2", "mine")
THEIRS = LINES.replace("line 9", "theirs")
BOTH = MINE.replace("line 9", "theirs")


def apply(user, **options):
    return str(applying.apply_run(Places.around(user.root), None, **options))


def follow_advice(user, said):
    [command] = re.findall(r"`git ([^`]+)`", said)
    user.git(*command.split())


@pytest.mark.parametrize("seed", range(10))
async def test_no_order_of_edits_runs_and_commands_loses_an_edit(new_user, seed):
    await Trial(new_user, seed).play()


@pytest.mark.parametrize("switch", [False, True], ids=["on-branch", "switched-away"])
async def test_a_run_with_no_work_gives_the_included_changes_back_once(user, capsys, switch):
    user.write({"a.txt": MINE, "idea.txt": "mine\n"})
    async with user.run(here=True, include_dirty=True) as run:
        await run.land({"a.txt": BOTH}, green=False)
    if switch:
        user.git("switch", "-q", "main")
        user.commit({"a.txt": "top\n" + LINES})
    status.command()
    assert "coase apply r1" in capsys.readouterr().out
    with pytest.raises(CoaseError, match=r"no verified work.* back"):
        apply(user)
    assert (user.branch, user.read("a.txt")) == ("main", "top\n" * switch + MINE)
    assert user.status == [" M a.txt", "?? idea.txt"]
    user.write({"idea.txt": None})
    with pytest.raises(CoaseError, match="no verified work"):
        apply(user)
    status.command()
    assert user.read("idea.txt") is None and "coase apply" not in capsys.readouterr().out


@pytest.mark.parametrize("cause", ["a commit", "the run"])
async def test_an_included_file_that_something_replaced_outlives_the_run(user, cause):
    user.write({"idea.txt": "mine\n"})
    async with user.run(here=True, include_dirty=True) as run:
        await run.land({"a.txt": THEIRS} | ({"idea.txt": None} if cause == "the run" else {}))
    user.git("switch", "-q", "main")
    if cause == "a commit":
        user.commit({"idea.txt": "pulled\n"})
    said = apply(user)
    gc.command(["r1"], unapplied=True)
    user.git("gc", "-q", "--prune=now")
    if cause == "a commit":
        user.commit({"idea.txt": None})
    follow_advice(user, said)
    assert user.read("idea.txt") == "mine\n"


async def test_an_included_edit_follows_a_file_that_the_run_renamed(user):
    user.write({"a.txt": MINE})
    async with user.run(include_dirty=True) as run:
        await run.land({"a.txt": None, "moved.txt": MINE})
    apply(user)
    assert (user.read("moved.txt"), user.status) == (MINE, [" M moved.txt"])


async def test_a_version_that_only_the_index_had_stays_there_or_is_saved(user):
    user.write({"idea.txt": "mine\n", "notes.txt": "staged\n"})
    user.git("add", ".")
    user.write({"idea.txt": None, "notes.txt": "edited\n"})
    async with user.run(here=True, include_dirty=True) as run:
        await run.land({"a.txt": THEIRS})
    said = apply(user)
    assert user.status == ["AD idea.txt", " M notes.txt"] and "idea.txt" not in said
    user.git("stash", "-q")
    follow_advice(user, said)
    assert user.read("notes.txt") == "staged\n"


async def test_gc_saves_the_included_changes_of_a_run_that_it_must_remove(user, capsys):
    user.write({"a.txt": MINE})
    async with user.run(here=True, include_dirty=True):
        user.git("switch", "-q", "main")
    user.commit({"a.txt": THEIRS})
    gc.command(["r1"])
    assert "Kept run r1: it has your changes to a.txt" in capsys.readouterr().out
    gc.command(["r1"], unapplied=True)
    follow_advice(user, capsys.readouterr().out)
    assert user.read("a.txt") == BOTH


@pytest.mark.parametrize("options", [{}, {"squash": True}], ids=["merge", "squash"])
@pytest.mark.parametrize("mine", [MINE, LINES.replace("line 9", "mine")], ids=["apart", "clashing"])
async def test_the_commit_of_an_edit_that_held_the_branch_back_is_applied(user, mine, options):
    async with user.run(here=True) as run:
        user.write({"a.txt": mine})
        await run.land({"a.txt": THEIRS, "new.txt": "new\n"})
    user.commit({"a.txt": mine})
    assert ("your version was kept" in apply(user, **options)) == (mine != MINE)
    assert user.read("a.txt") == (BOTH if mine == MINE else mine) and user.read("new.txt")
    assert user.status == [] and "already has" in apply(user, **options)
    gc.command(["r1"])
    assert "coase" not in user.git("for-each-ref")


async def test_commits_on_top_of_unverified_work_come_without_it_or_are_named(user):
    async with user.run(here=True) as run:
        await run.land({"good.txt": "good\n"})
        await run.land({"doubtful.txt": "theirs\n"}, green=False)
    user.commit({"a.txt": MINE}, "Stands alone")
    left = user.commit({"doubtful.txt": "mine\n"})
    assert f"`git cherry-pick {left[:12]}`" in apply(user)
    assert (user.read("a.txt"), user.read("doubtful.txt")) == (MINE, None)
    assert user.git("log", "-1", "--format=%an %s") == "User Stands alone"


@pytest.mark.parametrize("when", ["during", "after"])
async def test_a_dropped_commit_reaches_neither_the_files_nor_the_history(user, when):
    async with user.run(here=True) as run:
        kept = user.commit({"kept.txt": "kept\n"}, "Keep this")
        user.commit({"oops.txt": "password\n"})
        await run.land({"a.txt": THEIRS})
        await run.branch.catch_up()
        await run.land({"new.txt": "new\n"})
        if when == "during":
            user.git("reset", "-q", "--hard", kept)
            await run.branch.catch_up()
            assert user.read("oops.txt") is None and "You dropped 1 commit" in run.state.notices[0]
    if when == "after":
        user.git("reset", "-q", "--hard", kept)
    said, log = apply(user), user.git("log", "-p", "-m", "main")
    assert (user.read("kept.txt"), user.read("a.txt")) == ("kept\n", THEIRS)
    assert "password" not in log and "Keep this" in log
    follow_advice(user, said)
    assert user.read("oops.txt") == "password\n"


async def test_a_dropped_commit_can_be_brought_back_and_dropped_again(user):
    async with user.run(here=True) as run:
        mine = user.commit({"mine.txt": "mine\n"})
        for position in (mine, run.state.base, mine, run.state.base, mine):
            user.git("reset", "-q", "--hard", position)
            assert await run.branch.catch_up()
            assert user.read("mine.txt") == ("mine\n" if position == mine else None)


async def test_a_file_that_the_user_amends_out_of_the_runs_commit_stays_out(user):
    async with user.run(here=True) as run:
        await run.land({"wanted.txt": "new\n", "junk.txt": "new\n"})
        await run.branch.catch_up()
        user.git("rm", "-q", "junk.txt")
        user.git("commit", "-q", "--amend", "--no-edit")
    apply(user)
    assert (user.read("wanted.txt"), user.read("junk.txt")) == ("new\n", None)


async def test_dropping_a_merge_of_main_takes_nothing_from_main(user):
    async with user.run() as run:
        user.commit({"pulled.txt": "pulled\n"})
        user.git("switch", "-q", "coase/r1")
        user.git("merge", "-q", "main")
        await run.branch.catch_up()
        user.git("reset", "-q", "--hard", run.state.base)
        await run.branch.catch_up()
        await run.land({"new.txt": "new\n"})
    apply(user)
    assert (user.read("pulled.txt"), user.read("new.txt")) == ("pulled\n", "new\n")


async def test_the_run_says_that_its_own_commits_come_back_after_a_reset(user):
    async with user.run(here=True) as run:
        await run.land({"new.txt": "new\n"})
        await run.branch.catch_up()
        user.git("reset", "-q", "--hard", "HEAD^")
    assert user.read("new.txt") and "own commits come back" in run.state.notices[0]


@pytest.mark.parametrize("options", [{}, {"squash": True}, {"branch": "feature"}])
async def test_status_suggests_apply_only_while_there_is_work_to_bring(user, capsys, options):
    def suggests_apply():
        status.command()
        return "coase apply" in capsys.readouterr().out

    async with user.run() as run:
        await run.land({"new.txt": "new\n"})
    assert suggests_apply()
    apply(user, **options)
    assert not suggests_apply()
    async with user.run() as run:
        await run.land({"more.txt": "more\n"})
    assert suggests_apply()
