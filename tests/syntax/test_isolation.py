import ctypes
import os
import signal
import time

import pytest

from coase.syntax import isolation
from coase.syntax.isolation import ParserCrashError, isolated


def test_one_child_answers_call_after_call_and_passes_errors_on():
    child = isolated(os.getpid)
    with pytest.raises(ValueError, match="invalid literal"):
        isolated(int, "a")
    assert isolated(os.getpid) == child != os.getpid()


def test_a_segmentation_fault_costs_one_call():
    with pytest.raises(ParserCrashError):
        isolated(ctypes.string_at, 1)
    assert isolated(int, "1") == 1


def test_a_hang_costs_one_call(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ParserCrashError):
        patch.setattr(isolation, "_PARSE_SECONDS", 1)
        isolated(time.sleep, 600)
    assert isolated(int, "1") == 1


def test_a_child_that_was_killed_while_idle_costs_no_call():
    os.kill(child := isolated(os.getpid), signal.SIGKILL)
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    assert isolated(os.getpid) != child
