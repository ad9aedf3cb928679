"""Wraps the test runners that are programs. Its arguments are a name, a path and the rest."""

import importlib
import os
import signal
import sys

RUNNERS = {
    "cargo": "cargo",
    "cmake": "cmake_makefile",
    "make": "cmake_makefile",
    "ctest": "ctest",
    "go": "go",
    "mvn": "maven",
    "mvnw": "maven",
}
"""A program's name, and the module here that wraps it.

The module has `runs_tests(args)`, and `run(call, program, args)`, which returns the exit status.
"""

if __name__ == "__main__":
    from .call import Call

    name, program, *args = sys.argv[1:]
    runner = importlib.import_module(f"{__package__}.{RUNNERS[name]}")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a program inherits that.
    if not runner.runs_tests(args):
        os.execv(program, [program, *args])
    call = Call()
    sys.exit(call.end(runner.run(call, program, args)))
