"""A checkout holds exactly its draft, and hands back exactly what a command changed."""

import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.checkouts import disk
from coase.checkouts.files.inotify import InotifyWatcher
from coase.checkouts.files.tree import CheckoutTree
from coase.config.places import Places
from coase.git.repository import Repository
from coase.records.errors import CoaseError
from coase.records.files import EXECUTABLE, SYMLINK, File
from coase.trunk.draft import Draft
from tests.support.checkouts import KEY, output, run
from tests.support.cluster import NODE_KEY
from tests.support.programs import need
from tests.support.repositories import edits, git, make_repository

LIST = "find . -name .git -prune -o ! -type d -print | sort"


async def test_edits_are_what_the_command_changed(make_site, mode):
    site = make_site({"same": "1", "changed": "1", "gone": "1", "tool": "1", "old/a": "1"})
    command = (
        "touch same; printf 2 > changed; rm gone; chmod +x tool; mv old nëw; ln -s ./same link; "
        "mkdir -p a/b; printf 3 > 'a/b/c d'; mkfifo pipe; exit 3"
    )
    async with site.pool(mode) as pool:
        result = await run(pool, site.draft(), command)
    assert result.exit_code == 3
    assert result.edits == edits(
        {"changed": "2", "gone": None, "tool": File(b"1", EXECUTABLE), "old/a": None}
        | {"nëw/a": "1", "link": File(b"./same", SYMLINK), "a/b/c d": "3"}
    )


async def test_the_next_draft_sees_nothing_of_the_last(make_site):
    site = make_site({"kept": "base", "x/y": "base"})
    async with site.pool(run={"workers": 1}) as pool:
        first = site.draft({"mine": "1", ".gitignore": "hidden\n"})
        await output(pool, first, "echo > kept; echo > hidden; rm -r x; echo > x; chmod 0 .", "a")
        result = await run(pool, site.draft({"mine/z": "2"}), f"{LIST}; cat kept x/y", "b")
    assert result.output == "./kept\n./mine/z\n./x/y\nbasebase"
    assert not result.edits


async def test_a_symlink_left_by_a_command_is_not_followed_outside(make_site):
    site = make_site({"src/a.py": "base"})
    outside = site.home / "outside"
    (outside / "__pycache__").mkdir(parents=True)
    for name in ("a.py", "private", "__pycache__/a.x.pyc"):
        (outside / name).write_text("outside")
    async with site.pool() as pool:
        result = await run(
            pool, site.draft(), f"echo > src/private; rm -r src; ln -s {outside} src"
        )
        assert result.edits == {"src": File(bytes(outside), SYMLINK), "src/a.py": None}
        assert await output(pool, site.draft({"src/a.py": "new"}), "cat src/*") == "new"
    assert [path.read_text() for path in outside.rglob("*") if path.is_file()] == ["outside"] * 3


async def test_a_path_that_leads_outside_is_refused(make_site):
    site = make_site()
    async with site.pool() as pool:
        with pytest.raises(CoaseError, match="leads out of the repository"):
            await run(pool, site.draft({"../escaped": ""}), "true")
        assert await output(pool, site.draft({"a": "1"}), "cat a") == "1"
    assert not list(site.home.rglob("escaped"))


async def test_ignored_files_and_litter_stay_in_the_checkout(make_site):
    rules = {".gitignore": "\ufeff*.log\r\nout/\r\n!\r\n", "a/.gitignore": "!keep.log\n"}
    site = make_site({**rules, "out/tracked": "1"})
    command = (
        "mkdir __pycache__ node_modules target; printf 2 > out/tracked; "
        "touch x.log a/keep.log out/new __pycache__/m.pyc node_modules/m target/CACHEDIR.TAG"
    )
    async with site.pool() as pool:
        result = await run(pool, site.draft(), command)
        assert result.edits == edits({"a/keep.log": "", "out/tracked": "2"})
        assert await output(pool, site.draft(), "ls x.log out/new", "other") == "out/new\nx.log"


async def test_what_cannot_be_kept_is_named(make_site):
    site = make_site({"grows": "1"})
    key = NODE_KEY if site.address else KEY
    command = (
        "head -c 11000000 /dev/zero | tee grows > big; git init -q inner; "
        f"echo {key} > leak; printf 1 > fine"
    )
    async with site.pool() as pool:
        result = await run(pool, site.draft(), command)
        flood = await run(pool, site.draft(), "mkdir m; cd m; seq 5001 | xargs touch; rm ../grows")
        assert await output(pool, site.draft(), LIST) == "./grows"
    assert result.edits == edits({"fine": "1"})
    for note in ("over 10 MB: big, grows", "holds a secret: leak", "git can store: inner/.git/"):
        assert note in result.output
    assert flood.edits == {"grows": None}
    assert "4,996 more" in flood.output


async def test_a_change_of_equal_size_within_a_second_is_not_served_stale(make_site):
    need("make")
    site = make_site({"Makefile": "out: m.py\n\t@cp m.py out\n", ".gitignore": "out\n"})
    # The fixed time stands for two writes within one second.
    command = "make -s; cat out; touch -t 202001010000 m.py; python -c 'import m'"
    async with site.pool() as pool:
        for digit in "121":
            draft = site.draft({"m.py": f"print({digit})\n"})
            assert await output(pool, draft, command) == f"print({digit})\n{digit}"


async def test_a_deleted_package_cannot_be_imported(make_site):
    site = make_site({"package/__init__.py": ""})
    async with site.pool() as pool:
        await output(pool, site.draft(), "python -c 'import package'")
        gone = site.draft({"package/__init__.py": None})
        assert "No module" in (await run(pool, gone, "python -c 'import package'")).output


@pytest.mark.local
async def test_a_half_written_checkout_is_mended_and_keeps_its_builds(make_site):
    site = make_site({"cut": "whole", "lost": "1", "source": "1", ".gitignore": "built\n"})
    async with site.pool() as pool:
        await output(pool, site.draft(), "touch built")
    [tree] = site.places.cache.glob("*/*/tree")
    written = (tree / "source").stat().st_mtime_ns
    (tree / "cut").write_text("wh")
    (tree / "lost").rename(tree / "stray")
    (tree / ".git/index.lock").touch()
    (tree.parent / "setup.json").write_text("[[")
    async with site.pool() as pool:
        assert await output(pool, site.draft(), "git status -s; cat cut; ls") == (
            "wholebuilt\ncut\nlost\nsource"
        )
    assert (tree / "source").stat().st_mtime_ns == written


async def test_git_works_in_a_checkout_and_hurts_nobody(make_site, mode):
    site = make_site({"a": "base\n"})
    git(site.root, "tag", "--annotate", "--message=First", "v1")
    (site.root / "a").write_text("the user's\n")
    refs = git(site.root, "for-each-ref")
    draft = site.draft({"a": "draft\n", "b": "new\n"})
    async with site.pool(mode, run={"workers": 1}) as pool:
        seen = await output(pool, draft, "git log --format=%s; git describe; git status -s")
        assert seen == "Start\nv1\n M a\n?? b"
        assert "+draft" in await output(pool, draft, "git diff")
        stashed = await run(pool, draft, "git stash -q && git branch mine && git reset --hard")
        assert stashed.edits == edits({"a": "base\n"})
        popped = await run(pool, draft.changed(stashed.edits), "git stash apply")
        assert popped.edits == edits({"a": "draft\n"})
        assert await output(pool, draft, "git stash list; cat a; rm -rf .git", "b") == "draft"
        assert await output(pool, draft, "git log --format=%s", "b") == "Start"
    assert git(site.root, "for-each-ref") == refs
    assert (site.root / "a").read_text() == "the user's\n"


async def test_git_works_for_a_shallow_clones_linked_worktree(make_site, tmp_path):
    site = make_site({"a": "1"})
    git(site.root, "commit", "--allow-empty", "--message=Second")
    git(tmp_path, "clone", "--depth=1", site.root.as_uri(), "shallow")
    git(tmp_path / "shallow", "worktree", "add", "--detach", str(site.home / "linked"))
    site.repository, site.places = (
        Repository(site.home / "linked"),
        Places.around(site.home / "linked"),
    )
    async with site.pool() as pool:
        assert await output(pool, site.draft(), "git log --format=%s; cat a") == "Second\n1"
        moved = site.repository.commit(site.draft().base, edits({"a": "2"}), "Third")
        assert await output(pool, Draft(moved), "git log --format=%s; cat a") == "Third\nSecond\n2"


async def test_copied_files_are_there_but_never_shown_or_kept(make_site):
    site = make_site()
    (site.root / ".env").write_text('export PASSWORD="hunter2"\r\nURL=db://me:opensesame@h\nN=1\n')
    (site.root / "other").write_text("not asked for")
    async with site.pool(run={"copy": [".env*"]}) as pool:
        result = await run(
            pool, site.draft(), "ls; cat .env; cp .env a; cp .env .env2; echo > .env"
        )
        again = await output(pool, site.draft(), "grep -c . .env; echo opensesame; git status -s")
    assert result.output.startswith('export PASSWORD="[redacted]"\nURL=[redacted]\nN=1\n')
    assert not result.edits
    assert again == "3\n[redacted]"


async def test_submodules_are_present_and_unchanged(make_site, tmp_path):
    site = make_site()
    library = make_repository(tmp_path / "library", {"code/lib.txt": "one"}).root
    for name in ("fetched", "unfetched"):
        git(site.root, "-c", "protocol.file.allow=always", "submodule", "add", str(library), name)
    git(site.root, "commit", "--message=Add libraries")
    git(site.root, "submodule", "deinit", "unfetched")
    old = site.draft()
    (site.root / "fetched/code/lib.txt").write_text("two")
    git(site.root / "fetched", "commit", "--all", "--message=Two")
    git(site.root, "commit", "--all", "--message=Update")
    read = "cat fetched/code/lib.txt; ls unfetched; git status -s"
    async with site.pool() as pool:
        result = await run(pool, old, "echo > fetched/code/lib.txt; echo > fetched/new")
        assert not result.edits
        assert "inside a submodule" in result.output
        assert await output(pool, old, read) == "one"
        assert await output(pool, site.draft(), read) == "two"
        assert not (await run(pool, site.draft(), "rm -r fetched unfetched")).edits
        assert await output(pool, old, read) == "one"


async def test_lfs_objects_are_present_and_their_pointers_unchanged(make_site):
    name = hashlib.sha256(b"large").hexdigest()
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 5\n".format
    site = make_site({"fetched": pointer(name), "unfetched": pointer("0" * 64)})
    stored = site.root / ".git/lfs/objects" / name[:2] / name[2:4] / name
    stored.parent.mkdir(parents=True)
    stored.write_text("large")
    async with site.pool() as pool:
        read = await run(pool, site.draft(), "touch *; cat fetched unfetched")
        written = await run(pool, site.draft(), "echo > fetched")
    assert (read.output, read.edits) == ("large" + pointer("0" * 64), {})
    assert not written.edits
    assert "Git LFS: fetched" in written.output


PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
STEPS = st.tuples(st.sampled_from(["write", "remove", "move", "link"]), PATHS, PATHS)


@pytest.mark.parametrize("watched", [True, False])
@settings(derandomize=True, max_examples=60, deadline=None)
@given(rounds=st.lists(st.lists(STEPS, max_size=5), max_size=4))
def test_any_change_is_seen_and_undone(tmp_path_factory, watched, rounds):
    """With the kernel's events, and without them as on macOS."""
    root = tmp_path_factory.mktemp("tree")
    wanted = {"a/a/a": File(b"1"), "a/b": File(b"2"), "b/a": File(b"3")}
    tree = CheckoutTree(root, watch := InotifyWatcher(str(root)))
    if not watched:
        watch.close()
    for path, file in wanted.items():
        tree.put(path, file)
    for steps in rounds:
        assert not tree.changes()
        for step in steps:
            _disturb(root, *step)
        for path in sorted(tree.changes()):
            tree.put(path, wanted.get(path))
        found = {str(path.relative_to(root)): disk.read(path, 9) for path in root.rglob("*")}
        assert {path: file for path, file in found.items() if file} == wanted
    watch.close()


def _disturb(root, action, one, other):
    path = root / one
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        match action:
            case "write":
                path.write_text("9")
            case "remove":
                disk.remove(path)
            case "move":
                (root / other).rename(path)
            case "link":
                disk.remove(path)
                path.symlink_to(root / other)
    except OSError:  # The step made no sense there.
        return
