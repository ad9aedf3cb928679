import anyio
import pytest

from coase.trunk.change import Constraints
from coase.trunk.outcomes import Landed
from tests.support.repositories import make_repository
from tests.support.trunks import open_rig

TEXT = "".join(f"line {number}\n" for number in range(9))
HOUR = 3600


@pytest.fixture
def rig(tmp_path):
    make_repository(tmp_path, {"big.txt": TEXT})
    with open_rig(tmp_path) as rig:
        yield rig


def test_paths_are_taken_all_at_once_or_not_at_all(rig):
    holds = rig.trunk.holds

    assert holds.take("first", ["a", "b"], "splitting", HOUR)
    assert not holds.take("second", ["c", "b"], "merging", HOUR)

    assert holds.blocking(["c"], None) is None
    assert holds.blocking(["b"], "first") is None
    assert holds.blocking(["b"], "second").reason == "splitting"


def test_holds_outlive_the_daemon_until_released(rig, tmp_path):
    rig.trunk.holds.take("kept", ["a"], "splitting", HOUR)
    rig.trunk.holds.take("released", ["b"], "splitting", HOUR)
    rig.trunk.holds.release("released")

    with open_rig(tmp_path) as again:
        assert again.trunk.holds.blocking(["a"], None).holder == "kept"
        assert again.trunk.holds.blocking(["b"], None) is None


async def test_a_held_change_lets_others_land_and_merges_once_released(rig):
    held = rig.change({"big.txt": TEXT + "held\n"})
    rig.trunk.holds.take("splitter", ["big.txt"], "splitting", HOUR)

    async with rig.serving(), anyio.create_task_group() as group:
        group.start_soon(rig.trunk.submit, held)
        await rig.trunk.submit(rig.change({"other.txt": "x"}))
        await rig.trunk.submit(
            rig.change({"big.txt": "2\n" + TEXT}, Constraints(holder="splitter"))
        )
        await rig.trunk.submit(rig.change({"big.txt": "1\n2\n" + TEXT}, None))
        assert held.id not in rig.ledger.state.landings
        rig.trunk.holds.release("splitter")

    assert rig.trunk.tip.file("big.txt").content.decode() == f"1\n2\n{TEXT}held\n"


async def test_a_hold_blocks_a_change_that_was_already_submitted(rig):
    early = rig.change({"big.txt": "early\n"})

    async with anyio.create_task_group() as group:
        group.start_soon(rig.trunk.submit, early)
        await anyio.wait_all_tasks_blocked()
        rig.trunk.holds.take("splitter", ["big.txt"], "splitting", HOUR)
        async with rig.serving():
            await rig.trunk.submit(rig.change({"other.txt": "x"}))
            assert early.id not in rig.ledger.state.landings
            rig.trunk.holds.release("splitter")
            await rig.ledger.until(lambda: early.id in rig.ledger.state.landings)


async def test_a_hold_ends_at_its_deadline(rig):
    rig.trunk.holds.take("vanished", ["big.txt"], "splitting", 0.05)

    async with rig.serving():
        assert isinstance(await rig.trunk.submit(rig.change({"big.txt": "x"})), Landed)

    assert rig.trunk.holds.take("next", ["big.txt"], "splitting", HOUR)


async def test_a_change_that_follows_a_rename_waits_for_the_hold_on_the_new_name(rig):
    late = rig.change({"big.txt": TEXT + "late\n"})
    async with rig.serving(), anyio.create_task_group() as group:
        await rig.trunk.submit(rig.change({"big.txt": None, "new.txt": TEXT}))
        rig.trunk.holds.take("splitter", ["new.txt"], "splitting", HOUR)
        group.start_soon(rig.trunk.submit, late)
        for number in range(3):
            await rig.trunk.submit(rig.change({"other.txt": str(number)}))
        assert late.id not in rig.ledger.state.landings
        rig.trunk.holds.release("splitter")

    assert rig.trunk.tip.file("new.txt").content.decode() == TEXT + "late\n"
