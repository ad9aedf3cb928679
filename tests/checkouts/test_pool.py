"""The pool assigns checkouts, limits parallel checks and runs formatters."""

import anyio
import pytest

from coase.records.errors import CoaseError
from tests.support.checkouts import check, output, run
from tests.support.repositories import edits

SLOT = "echo $COASE_SLOT"


async def together(*calls):
    results = {}

    async def collect(number, call):
        results[number] = await call

    async with anyio.create_task_group() as group:
        for number, call in enumerate(calls):
            group.start_soon(collect, number, call)
    return [results[number] for number in range(len(calls))]


async def test_owners_get_their_checkout_again_and_the_verifier_its_own(make_workspace):
    workspace = make_workspace()
    async with workspace.pool() as pool:
        slots = await together(*(output(pool, workspace.draft(), SLOT, owner) for owner in "ab"))
        again = [await output(pool, workspace.draft(), SLOT, owner) for owner in "bbaa"]
        verifier = await output(pool, workspace.draft(), SLOT, "verifier")
        newcomer = await output(pool, workspace.draft(), SLOT, "c")
    assert again == [slots[1], slots[1], slots[0], slots[0]]
    assert len({*slots, verifier}) == 3
    assert newcomer in slots


async def test_many_agents_share_a_few_checkouts_and_each_sees_its_own_draft(make_workspace):
    workspace = make_workspace()
    async with workspace.pool(run={"workers": 2}) as pool:
        drafts = [workspace.draft({f"{n % 3}/{n}": str(n)}) for n in range(30)]
        command = f"{SLOT}; cat */*"
        seen = await together(*(output(pool, each, command, str(id(each))) for each in drafts))
    assert [each.split()[1:] for each in seen] == [[str(n)] for n in range(30)]
    assert {each.split()[0] for each in seen} == {"1", "2"}


async def test_two_runs_at_once_never_share_a_checkout(make_workspace):
    workspace = make_workspace()
    async with workspace.pool() as one, workspace.pool() as other:
        calls = [(pool, owner) for pool in (one, other) for owner in ("a", "verifier")]
        slots = await together(
            *(output(pool, workspace.draft(), SLOT, owner) for pool, owner in calls)
        )
    assert len(set(slots)) == 4


@pytest.mark.local
async def test_checks_take_turns_and_the_verifier_does_not_wait_for_them_all(
    make_workspace, tmp_path
):
    workspace = make_workspace()
    async with workspace.pool("off", run={"parallel_checks": 1}) as pool:

        def exclusive(owner):
            command = f"cd {tmp_path} && mkdir busy && echo {owner} >> order && rmdir busy"
            return check(pool, workspace.draft(), command, owner)

        results = await together(*map(exclusive, [*"abcdef", "verifier"]))
    assert {result.exit_code for result in results} == {0}
    assert (tmp_path / "order").read_text().split().index("verifier") <= 1


@pytest.mark.local
async def test_a_killed_checkout_process_is_reported_and_replaced(make_workspace):
    workspace = make_workspace({"a": "1"})
    async with workspace.pool("off") as pool:
        with pytest.raises(CoaseError, match="ended unexpectedly"):
            await run(pool, workspace.draft(), "rm a; kill -9 $PPID")
        assert await output(pool, workspace.draft(), "cat a") == "1"


async def test_a_formatter_gets_only_the_changed_files_that_it_can_take(make_workspace):
    script = 'for each; do printf + >> "$each"; done; printf + >> old.py'
    workspace = make_workspace({"old.py": "", "gone.py": "", "black": script, "Makefile": script})
    draft = workspace.draft({"-a b.py": "", "notes.txt": "", "image.png": b"\0", "gone.py": None})
    async with workspace.pool() as pool:

        async def formatted(draft, command):
            return (await pool.format(draft, command, owner="worker", timeout=120)).edits

        assert await formatted(draft, "sh black") == edits({"-a b.py": "+"})
        assert await formatted(draft, "sh Makefile") == edits({"-a b.py": "+", "notes.txt": "+"})
        assert await formatted(workspace.draft({"notes.txt": ""}), "sh black") == {}
