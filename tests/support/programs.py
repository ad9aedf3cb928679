"""Programs that some tests need."""

import os
import shutil

import pytest


def need(program):
    """The program's path. Without it the test skips, except in CI, where nothing may."""
    if path := shutil.which(program):
        return path
    if os.environ.get("CI"):
        pytest.fail(f"{program} is not installed")
    pytest.skip(f"{program} is not installed")
