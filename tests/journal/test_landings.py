import sqlite3
import tracemalloc

import pytest

from coase.journal.landings import Landing, Landings, _Archive

MANY = 5000


def landing(number):
    task, paths = f"t{number % 1000}", (f"{number}\udcff.py",)
    return Landing(f"c{number}\udcff", task, f"{number + 1:040}", f"{number:040}", "none", paths)


def filled(count):
    landings = Landings()
    for number in range(count):
        landings.add(landing(number))
    return landings


def full_disk(*_):
    raise sqlite3.OperationalError("database or disk is full")


@pytest.mark.parametrize("has_room", [True, False])
def test_a_long_run_forgets_no_landing(monkeypatch, has_room):
    if not has_room:
        monkeypatch.setattr(_Archive, "extend", full_disk)
    landings, all = filled(MANY), [landing(number) for number in range(MANY)]

    assert dict(landings) == {each.change: each for each in all}
    assert list(landings.oldest_first()) == list(landings.latest_first())[::-1] == all
    assert len(landings) == landings.merges["none"] == MANY
    assert landing(MANY).change not in landings
    assert landings.of_task("t999") == all[999::1000]


def test_the_landings_since_a_commit():
    landings = filled(MANY)

    for first in (0, 7, MANY - 1, MANY):
        assert landings.since(f"{first:040}") == [landing(n) for n in range(first, MANY)]
    assert landings.since("f" * 40) == []


def test_more_landings_take_no_more_memory():
    tracemalloc.start()
    try:
        sizes = [(filled(count), tracemalloc.get_traced_memory()[0])[1] for count in (4096, 16384)]
    finally:
        tracemalloc.stop()

    assert sizes[1] < 1.5 * sizes[0]
