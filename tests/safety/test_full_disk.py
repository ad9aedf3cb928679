"""A full disk pauses a run, fails no task and loses nothing."""

import json
import subprocess
import sys

from tests.support.programs import need


def test_a_run_survives_a_full_repository_and_a_full_cache(tmp_path, pytestconfig):
    command = [need("bwrap"), "--dev-bind", "/", "/", "--die-with-parent"]
    for disk in ("home", "cache"):
        (tmp_path / disk).mkdir()
        command += ["--size", str(32 * 2**20), "--tmpfs", tmp_path / disk]
    command += [sys.executable, "-m", "tests.safety.small_disks", tmp_path]
    ended = subprocess.run(
        command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False
    )
    assert ended.returncode == 0, ended.stderr
    assert json.loads(ended.stdout) == {"first": 1, "second": 50_000, "numbers": 9999}
