"""Harnesses reach for the network unasked, so a trial gives them none, and a home of their own."""

import os
import subprocess
import sys
import tempfile


def run_with_only_loopback(programs, module, *arguments):
    """Run a Python module with these folders first on PATH, and return its exit status."""
    path = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as home:
        isolated = ["unshare", "-n", "bash", "-c", 'ip link set lo up; exec "$@"', "_"]
        bare = ["env", "-i", f"HOME={home}", f"PATH={path}"]
        command = [sys.executable, "-m", module, *arguments]
        return subprocess.run([*isolated, *bare, *command], check=False).returncode
