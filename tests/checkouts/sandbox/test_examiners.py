"""Examiners' checkouts and authors' checkouts show nothing of each other."""

from coase.trunk.draft import Draft
from tests.support.checkouts import output, run
from tests.support.repositories import edits, git, head


async def test_an_examiner_has_the_base_and_its_tags_but_no_later_work(make_workspace):
    workspace = make_workspace({"a.txt": "old\n"})
    git(workspace.root, "tag", "-a", "-m", "One", "v1")
    base = head(workspace.repository)
    work = workspace.repository.commit(base, edits({"a.txt": "new work\n"}), "Work", "refs/tags/v2")
    look = "git cat-file --batch-all-objects --batch | grep -a 'new work'; git describe; git tag"
    async with workspace.pool() as pool:
        assert "new work" in await output(pool, Draft(work), look)
        assert await output(pool, Draft(base), look, "exam-1") == "v1\nv1"
        assert await output(pool, Draft(base), "git status --short", "exam-1") == ""
        objects = await run(pool, Draft(base), f"ls '{workspace.repository.objects_dir}'", "exam-1")
    assert "No such file" in objects.output


async def test_ignored_files_and_downloads_do_not_pass_between_them(make_workspace):
    workspace = make_workspace({".gitignore": "left/\n"})
    leave = 'mkdir -p left "$UV_CACHE_DIR" && touch left/{0} "$UV_CACHE_DIR/{0}"'
    look = 'ls left "$UV_CACHE_DIR" | grep by- | sort -u'
    async with workspace.pool(network=True) as pool:
        for owner in ("worker", "exam-1"):
            await output(pool, workspace.draft(), leave.format(f"by-{owner}"), owner)
        for owner in ("worker", "exam-1"):
            assert await output(pool, workspace.draft(), look, owner) == f"by-{owner}"
