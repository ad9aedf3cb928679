"""The short form of the swarm's benchmark, which checks each run's calls, tasks and files."""

from tests.benchmarks.swarm import Case, measure
from tests.support.programs import need


def test_many_agents_land_all_their_work_in_either_mode(tmp_path):
    need("bwrap")
    cases = [Case("tree", 64, calls=4, latency=0), Case("peers", 24, calls=6, latency=0)]

    figures = measure(tmp_path, cases, file_count=64)

    assert [(each["mode"], each["landed"]) for each in figures] == [("tree", 64), ("peers", 24)]
