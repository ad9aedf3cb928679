"""Setup runs only when its inputs change, and its output is kept."""

from tests.support.checkouts import check, output, run
from tests.support.repositories import edits

COUNT = 'echo . >> "$XDG_CACHE_HOME.count"'
COUNTED = 'grep -c . "$XDG_CACHE_HOME.count"'


async def test_setup_runs_again_only_when_it_must(make_workspace):
    workspace = make_workspace({"setup.sh": f"mkdir -p .venv; {COUNT}", "a": "1"})
    settings = {"setup": "sh ./setup.sh"}
    async with workspace.pool(run=settings) as pool:
        assert await output(pool, workspace.draft(), COUNTED) == "1"
        assert await output(pool, workspace.draft({"a": "2"}), COUNTED, "other") == "1"
    async with workspace.pool(run=settings) as pool:
        assert await output(pool, workspace.draft(), f"{COUNTED}; git clean -qfdx") == "1"
        assert await output(pool, workspace.draft(), COUNTED) == "2"
        assert await output(pool, workspace.draft({"requirements.txt": ""}), COUNTED) == "3"
        edited = workspace.draft({"requirements.txt": "", "setup.sh": COUNT})
        assert await output(pool, edited, COUNTED) == "4"
        pool.setup = ""
        assert (
            await output(pool, workspace.draft({"requirements.txt": "absent"}), "ls -A | wc -l")
            == "4"
        )


async def test_what_setup_made_joins_the_draft_and_stays_for_checks(make_workspace):
    workspace = make_workspace()
    setup = f"printf 1 > uv.lock; printf 2 > generated; {COUNT}"
    async with workspace.pool(run={"setup": setup}) as pool:
        for _ in range(2):
            checked = await check(
                pool, workspace.draft(), "cat generated; echo > uv.lock; touch other"
            )
            assert (checked.output, checked.edits) == ("2", edits({"uv.lock": "1"}))
        result = await run(pool, workspace.draft(), "true")
        assert result.edits == edits({"uv.lock": "1", "generated": "2"})
        again = await run(pool, workspace.draft().changed(result.edits), COUNTED)
        assert (again.output, again.edits) == ("1\n", {})
    async with workspace.pool(run={"setup": setup}) as pool:
        assert (await check(pool, workspace.draft({"uv.lock": "1"}), "cat generated")).output == "2"


async def test_a_python_project_that_compiles_code_is_installed_again_when_that_changes(
    make_workspace,
):
    workspace = make_workspace(
        {"setup.py": "setup(ext_modules=...)", "a.c": "1", ".gitignore": "*.so"}
    )
    async with workspace.pool(run={"setup": "cat *.c > a.so"}) as pool:
        assert await output(pool, workspace.draft(), "cat a.so") == "1"
        assert await output(pool, workspace.draft({"a.c": "2"}), "cat a.so") == "2"


async def test_committed_packages_are_not_taken_for_an_environment(make_workspace):
    workspace = make_workspace({"node_modules/a.js": "1"})
    async with workspace.pool() as pool:
        result = await run(pool, workspace.draft(), "cat node_modules/a.js")
    assert (result.output, result.edits) == ("1", {})
