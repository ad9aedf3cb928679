"""What a check says about its tests, beyond its exit status."""

from typing import Literal

TestStatus = Literal["passed", "failed", "skipped"]

Problem = Literal["build_failed", "stopped_early", "no_tests"]
"""A failure outside any named test.

- `build_failed`: a runner could not compile, load or collect something, or crashed, or failed
  although none of its tests did. It counts even if a pipe hid the runner's exit status.
- `stopped_early`: a part of the check did not run, or may not have, because an earlier one failed.
- `no_tests`: a known runner ran, and the whole check ran no test.
"""
