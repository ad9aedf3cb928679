import pytest

from coase.api import process
from coase.cli.commands import apply
from coase.cli.commands.gc import command
from coase.config.places import Places
from coase.journal.store import Journal
from coase.records.errors import CoaseError
from tests.support.repositories import assert_sound


@pytest.fixture
def checkout(user):
    folder = Places.around(user.root).cache / "checkouts/read-only"
    folder.mkdir(parents=True)
    (folder / "file").write_text("x")
    folder.chmod(0o500)
    return folder


def runs(user):
    with Journal(Places.around(user.root).journal) as journal:
        return journal.runs()


async def build(user, id, **options):
    async with user.run(id, **options) as run:
        await run.land({f"{id}.txt": "new\n"})


def test_checkouts_are_removed_unless_a_daemon_is_running(user, checkout):
    with process.take_lock(Places.around(user.root)), pytest.raises(CoaseError, match="is busy"):
        command()
    command(dry_run=True)
    assert checkout.exists()
    command()
    assert not checkout.exists()


@pytest.mark.parametrize("options", [{}, {"squash": True}, {"branch": "feature"}])
async def test_only_old_applied_runs_are_removed(user, capsys, options):
    for id in ("r1", "r10", "latest"):
        await build(user, id)
    apply.command("r1", **options)
    assert ("`git switch feature`" in capsys.readouterr().out) == ("branch" in options)
    apply.command("latest")
    command()
    assert "2 more from the last 30 days" in capsys.readouterr().out
    command(days=0, dry_run=True)
    assert runs(user) == ["r1", "r10", "latest"]
    command(days=0)
    assert runs(user) == ["r10", "latest"] and "Kept run r10" in capsys.readouterr().out
    refs = user.git("for-each-ref", "--format=%(refname)").split()
    assert [ref for ref in refs if "r1" in ref] == ["refs/coase/r10/trunk", "refs/heads/coase/r10"]
    assert_sound(user.root)


@pytest.mark.parametrize("rest", ["unverified", "draft", "own commit"])
async def test_unapplied_work_is_removed_only_when_asked(user, rest):
    await build(user, "r1")
    apply.command()
    async with user.run() as run:
        if rest == "unverified":
            await run.land({"later.txt": "later\n"}, green=False)
        elif rest == "draft":
            run.open_task("unfinished")
    if rest == "own commit":
        user.git("switch", "-q", "coase/r1")
        user.commit({"mine.txt": "mine\n"})
        user.git("switch", "-q", "main")
    command(["r1"])
    assert runs(user) == ["r1"]
    command(["r1"], unapplied=True)
    kept = user.git("for-each-ref", "--format=%(refname)", "refs/coase", "refs/heads/coase")
    assert runs(user) == [] and kept == ("refs/heads/coase/r1" if rest == "own commit" else "")


async def test_a_run_stays_while_it_alone_has_the_included_changes(user):
    user.write({"idea.txt": "mine\n"})
    await build(user, "r1", here=True, include_dirty=True)
    apply.command(branch="feature")
    user.git("switch", "-q", "main")
    command(["r1"])
    assert runs(user) == ["r1"] and user.read("idea.txt") is None
    apply.command()
    command(["r1"])
    assert runs(user) == [] and user.read("idea.txt") == "mine\n"


async def test_a_branch_that_is_checked_out_always_stays(user):
    await build(user, "r1", here=True)
    command(["r1"], unapplied=True)
    assert runs(user) == ["r1"] and user.status == []
