from tests.support.programs import need
from tests.trials.crashes import try_crashes


def test_a_run_that_is_killed_repeatedly_ends_like_an_uninterrupted_one(tmp_path):
    need("bwrap")

    files = try_crashes(tmp_path, kills=1, seed=0)["files"]

    assert [files[name] for name in ("limit.py", "note", "oil", "ice")] == [
        "LIMIT = 5",
        "reviewed",
        "x",
        "dry and cold",
    ]
    assert "size('b')" in files["app.py"] and "UTC" in files["clock.py"] and "b.py" in files
