"""CTest, through the JUnit XML that it writes since CMake 3.21."""

import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from .call import Call, relative

_OTHER_MODES = re.compile(
    r"-N|-S.*|-h|--(show-only.*|help.*|version|list-presets|print-labels|build-and-test|script.*)"
)


def runs_tests(args: list[str]) -> bool:
    return not any(map(_OTHER_MODES.fullmatch, args))


def run(call: Call, program: str, args: list[str]) -> int:
    folder = Path(option(args, "--test-dir") or ".")
    return run_with(call, folder, args, lambda options: subprocess.call([program, *options]))


def run_with(call: Call, folder: Path, args: list[str], start: Callable[[list[str]], int]) -> int:
    """`start` runs CTest in `folder` with the options that it is given, and returns the status."""
    args = [arg for arg in args if arg != "--stop-on-failure"]
    with tempfile.TemporaryDirectory() as temporary:
        if own := option(args, "--output-junit"):
            (report := folder / own).unlink(missing_ok=True)
        else:
            report = Path(temporary, "ctest.xml")
            args += ["--output-junit", str(report)]
        status = start(args)
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
        call.tests = [(f"{relative(folder)}::{case.get('name')}", _status(case)) for case in cases]
    return status


def option(args: list[str], name: str) -> str | None:
    words = [word for arg in args for word in arg.split("=", 1)]
    return words[words.index(name) + 1] if name in words[:-1] else None


def _status(case: ElementTree.Element) -> str:
    """CTest also writes `skipped` for a test that it could not start, which it counts as failed."""
    if (skipped := case.find("skipped")) is not None:
        return "skipped" if skipped.get("message", "").startswith("SKIP_") else "failed"
    return {"run": "passed", "disabled": "skipped"}.get(case.get("status", ""), "failed")
