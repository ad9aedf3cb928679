"""The `test` target of a Makefile that CMake wrote, which calls CTest by its path, with `ARGS`."""

import os
import shlex
import subprocess
from pathlib import Path

from . import ctest
from .call import Call


def runs_tests(args: list[str]) -> bool:
    words = [arg for arg in args if not arg.startswith("-") and "=" not in arg]
    files = (_folder(args) / name for name in ("CTestTestfile.cmake", "Makefile"))
    return words[-1:] == ["test"] and all(file.exists() for file in files)


def run(call: Call, program: str, args: list[str]) -> int:
    given = [os.environ.get("ARGS", ""), *(arg[5:] for arg in args if arg.startswith("ARGS="))]
    argv = [program, *(arg for arg in args if not arg.startswith("ARGS="))]

    def start(options: list[str]) -> int:
        return subprocess.call(argv, env={**os.environ, "ARGS": shlex.join(options)})

    return ctest.run_with(call, _folder(args), shlex.split(given[-1]), start)


def _folder(args: list[str]) -> Path:
    named = (ctest.option(args, name) for name in ("-C", "--directory", "--build"))
    return Path(next(filter(None, named), "."))
