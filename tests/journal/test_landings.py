import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from coase.journal.landings import Landing, Landings

MANY = 5000


def landing(number):
    task, paths = f"t{number % 1000}", (f"{number}\udcff.py",)
    return Landing(f"c{number}\udcff", task, f"{number + 1:040}", f"{number:040}", "none", paths)


def filled(count):
    landings = Landings()
    for number in range(count):
        landings.add(landing(number))
    return landings


def test_a_long_run_forgets_no_landing():
    landings, all = filled(MANY), [landing(number) for number in range(MANY)]

    assert dict(landings) == {each.change: each for each in all}
    assert list(landings.oldest_first()) == list(landings.latest_first())[::-1] == all
    assert len(landings) == landings.merges["none"] == MANY
    assert landing(MANY).change not in landings
    assert landings.of_task("t999") == all[999::1000]


@pytest.mark.parametrize("limit", [1000, 500_000])
def test_no_landing_is_forgotten_when_the_disk_fills(limit):
    program = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit})); "
        "from tests.journal.test_landings import *; test_a_long_run_forgets_no_landing()"
    )

    child = subprocess.run([sys.executable, "-Bc", program], cwd=Path(__file__).parents[2])

    assert child.returncode == 0


def test_since_lists_the_landings_after_a_commit():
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
