"""A checkout holds exactly its draft, and returns exactly what a command changed."""

import hashlib

import pytest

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


async def test_edits_are_what_the_command_changed(make_workspace, mode):
    workspace = make_workspace(
        {"same": "1", "changed": "1", "gone": "1", "tool": "1", "old/a": "1"}
    )
    command = (
        "touch same; printf 2 > changed; rm gone; chmod +x tool; mv old nëw; ln -s ./same link; "
        "mkdir -p a/b; printf 3 > 'a/b/c d'; mkfifo pipe; exit 3"
    )
    async with workspace.pool(mode) as pool:
        result = await run(pool, workspace.draft(), command)
    assert result.exit_code == 3
    assert result.edits == edits(
        {"changed": "2", "gone": None, "tool": File(b"1", EXECUTABLE), "old/a": None}
        | {"nëw/a": "1", "link": File(b"./same", SYMLINK), "a/b/c d": "3"}
    )


async def test_the_next_draft_sees_nothing_of_the_last(make_workspace):
    workspace = make_workspace({"kept": "base", "x/y": "base"})
    async with workspace.pool(run={"workers": 1}) as pool:
        first = workspace.draft({"mine": "1", ".gitignore": "hidden\n"})
        await output(pool, first, "echo > kept; echo > hidden; rm -r x; echo > x; chmod 0 .", "a")
        result = await run(pool, workspace.draft({"mine/z": "2"}), f"{LIST}; cat kept x/y", "b")
    assert result.output == "./kept\n./mine/z\n./x/y\nbasebase"
    assert not result.edits


async def test_a_symlink_left_by_a_command_is_not_followed_outside(make_workspace):
    workspace = make_workspace({"src/a.py": "base"})
    outside = workspace.home / "outside"
    (outside / "__pycache__").mkdir(parents=True)
    for name in ("a.py", "private", "__pycache__/a.x.pyc"):
        (outside / name).write_text("outside")
    async with workspace.pool() as pool:
        result = await run(
            pool, workspace.draft(), f"echo > src/private; rm -r src; ln -s {outside} src"
        )
        assert result.edits == {"src": File(bytes(outside), SYMLINK), "src/a.py": None}
        assert await output(pool, workspace.draft({"src/a.py": "new"}), "cat src/*") == "new"
    assert [path.read_text() for path in outside.rglob("*") if path.is_file()] == ["outside"] * 3


async def test_a_path_that_leads_outside_is_refused(make_workspace):
    workspace = make_workspace()
    async with workspace.pool() as pool:
        with pytest.raises(CoaseError, match="leads out of the repository"):
            await run(pool, workspace.draft({"../escaped": ""}), "true")
        assert await output(pool, workspace.draft({"a": "1"}), "cat a") == "1"
    assert not list(workspace.home.rglob("escaped"))


async def test_ignored_files_and_caches_stay_in_the_checkout(make_workspace):
    rules = {".gitignore": "\ufeff*.log\r\nout/\r\n!\r\n", "a/.gitignore": "!keep.log\n"}
    workspace = make_workspace({**rules, "out/tracked": "1"})
    command = (
        "mkdir __pycache__ node_modules target; printf 2 > out/tracked; "
        "touch x.log a/keep.log out/new __pycache__/m.pyc node_modules/m target/CACHEDIR.TAG"
    )
    async with workspace.pool() as pool:
        result = await run(pool, workspace.draft(), command)
        assert result.edits == edits({"a/keep.log": "", "out/tracked": "2"})
        assert (
            await output(pool, workspace.draft(), "ls x.log out/new", "other") == "out/new\nx.log"
        )


async def test_files_that_cannot_be_kept_are_named(make_workspace):
    workspace = make_workspace({"grows": "1"})
    key = NODE_KEY if workspace.address else KEY
    command = (
        "head -c 11000000 /dev/zero | tee grows > big; git init -q inner; "
        f"echo {key} > leak; printf 1 > fine"
    )
    async with workspace.pool() as pool:
        result = await run(pool, workspace.draft(), command)
        flood = await run(
            pool, workspace.draft(), "mkdir m; cd m; seq 5001 | xargs touch; rm ../grows"
        )
        assert await output(pool, workspace.draft(), LIST) == "./grows"
    assert result.edits == edits({"fine": "1"})
    for note in ("over 10 MB: big, grows", "holds a secret: leak", "git can store: inner/.git/"):
        assert note in result.output
    assert flood.edits == {"grows": None}
    assert "4,996 more" in flood.output


async def test_a_change_of_equal_size_within_a_second_is_not_served_stale(make_workspace):
    need("make")
    workspace = make_workspace({"Makefile": "out: m.py\n\t@cp m.py out\n", ".gitignore": "out\n"})
    # The fixed time stands for two writes within one second.
    command = "make -s; cat out; touch -t 202001010000 m.py; python -c 'import m'"
    async with workspace.pool() as pool:
        for digit in "121":
            draft = workspace.draft({"m.py": f"print({digit})\n"})
            assert (await output(pool, draft, command)).startswith(f"print({digit})\n{digit}\n")


async def test_a_deleted_package_cannot_be_imported(make_workspace):
    workspace = make_workspace({"package/__init__.py": ""})
    async with workspace.pool() as pool:
        await output(pool, workspace.draft(), "python -c 'import package'")
        gone = workspace.draft({"package/__init__.py": None})
        assert "No module" in (await run(pool, gone, "python -c 'import package'")).output


@pytest.mark.local
async def test_a_half_written_checkout_is_repaired_and_keeps_its_builds(make_workspace):
    workspace = make_workspace(
        {"cut": "whole", "lost": "1", "source": "1", ".gitignore": "built\n"}
    )
    async with workspace.pool() as pool:
        await output(pool, workspace.draft(), "touch built")
    [tree] = workspace.places.cache.glob("*/*/tree")
    written = (tree / "source").stat().st_mtime_ns
    (tree / "cut").write_text("wh")
    (tree / "lost").rename(tree / "stray")
    (tree / ".git/index.lock").touch()
    (tree.parent / "setup.json").write_text("[[")
    async with workspace.pool() as pool:
        assert await output(pool, workspace.draft(), "git status -s; cat cut; ls") == (
            "wholebuilt\ncut\nlost\nsource"
        )
    assert (tree / "source").stat().st_mtime_ns == written


async def test_git_works_in_a_checkout_and_leaves_the_workspace_alone(make_workspace, mode):
    workspace = make_workspace({"a": "base\n"})
    git(workspace.root, "tag", "--annotate", "--message=First", "v1")
    (workspace.root / "a").write_text("the user's\n")
    refs = git(workspace.root, "for-each-ref")
    draft = workspace.draft({"a": "draft\n", "b": "new\n"})
    async with workspace.pool(mode, run={"workers": 1}) as pool:
        seen = await output(pool, draft, "git log --format=%s; git describe; git status -s")
        assert seen == "Start\nv1\n M a\n?? b"
        assert "+draft" in await output(pool, draft, "git diff")
        stashed = await run(pool, draft, "git stash -q && git branch mine && git reset --hard")
        assert stashed.edits == edits({"a": "base\n"})
        popped = await run(pool, draft.changed(stashed.edits), "git stash apply")
        assert popped.edits == edits({"a": "draft\n"})
        assert await output(pool, draft, "git stash list; cat a; rm -rf .git", "b") == "draft"
        assert await output(pool, draft, "git log --format=%s", "b") == "Start"
    assert git(workspace.root, "for-each-ref") == refs
    assert (workspace.root / "a").read_text() == "the user's\n"


async def test_git_works_for_a_shallow_clones_linked_worktree(make_workspace, tmp_path):
    workspace = make_workspace({"a": "1"})
    git(workspace.root, "commit", "--allow-empty", "--message=Second")
    git(tmp_path, "clone", "--depth=1", workspace.root.as_uri(), "shallow")
    git(tmp_path / "shallow", "worktree", "add", "--detach", str(workspace.home / "linked"))
    workspace.repository, workspace.places = (
        Repository(workspace.home / "linked"),
        Places.around(workspace.home / "linked"),
    )
    async with workspace.pool() as pool:
        assert await output(pool, workspace.draft(), "git log --format=%s; cat a") == "Second\n1"
        moved = workspace.repository.commit(workspace.draft().base, edits({"a": "2"}), "Third")
        assert await output(pool, Draft(moved), "git log --format=%s; cat a") == "Third\nSecond\n2"


async def test_copied_files_are_there_but_never_shown_or_kept(make_workspace):
    workspace = make_workspace()
    (workspace.root / ".env").write_text(
        'export PASSWORD="hunter2"\r\nURL=db://me:opensesame@h\nN=1\n'
    )
    (workspace.root / "other").write_text("not asked for")
    async with workspace.pool(run={"copy": [".env*"]}) as pool:
        result = await run(
            pool, workspace.draft(), "ls; cat .env; cp .env a; cp .env .env2; echo > .env"
        )
        again = await output(
            pool, workspace.draft(), "grep -c . .env; echo opensesame; git status -s"
        )
    assert result.output.startswith('export PASSWORD="[redacted]"\nURL=[redacted]\nN=1\n')
    assert not result.edits
    assert again == "3\n[redacted]"


async def test_submodules_are_present_and_unchanged(make_workspace, tmp_path):
    workspace = make_workspace()
    library = make_repository(tmp_path / "library", {"code/lib.txt": "one"}).root
    for name in ("fetched", "unfetched"):
        git(
            workspace.root,
            "-c",
            "protocol.file.allow=always",
            "submodule",
            "add",
            str(library),
            name,
        )
    git(workspace.root, "commit", "--message=Add libraries")
    git(workspace.root, "submodule", "deinit", "unfetched")
    old = workspace.draft()
    (workspace.root / "fetched/code/lib.txt").write_text("two")
    git(workspace.root / "fetched", "commit", "--all", "--message=Two")
    git(workspace.root, "commit", "--all", "--message=Update")
    read = "cat fetched/code/lib.txt; ls unfetched; git status -s"
    async with workspace.pool() as pool:
        result = await run(pool, old, "echo > fetched/code/lib.txt; echo > fetched/new")
        assert not result.edits
        assert "inside a submodule" in result.output
        assert await output(pool, old, read) == "one"
        assert await output(pool, workspace.draft(), read) == "two"
        assert not (await run(pool, workspace.draft(), "rm -r fetched unfetched")).edits
        assert await output(pool, old, read) == "one"


async def test_lfs_objects_are_present_and_their_pointers_unchanged(make_workspace):
    name = hashlib.sha256(b"large").hexdigest()
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 5\n".format
    workspace = make_workspace({"fetched": pointer(name), "unfetched": pointer("0" * 64)})
    stored = workspace.root / ".git/lfs/objects" / name[:2] / name[2:4] / name
    stored.parent.mkdir(parents=True)
    stored.write_text("large")
    async with workspace.pool() as pool:
        read = await run(pool, workspace.draft(), "touch *; cat fetched unfetched")
        written = await run(pool, workspace.draft(), "echo >> unfetched")
    assert (read.output, read.edits) == ("large" + pointer("0" * 64), {})
    assert not written.edits
    assert "not fetched: unfetched" in written.output
