"""`cargo test`, through Cargo's JSON messages and the lines that each test binary prints.

The test harness has no machine-readable output on stable Rust.
"""

import json
import os
import re
import sys
from pathlib import Path

from .call import Call, relative
from .output import follow, show

_QUIET = ("-q", "--quiet", "--format=terse")
_VALUED = ("--config", "--color", "-C", "-Z")  # Options whose value may precede the subcommand.
_BINARY = re.compile(r" +(Running|Doc-tests) ")
_TEST = re.compile(r"test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ignored|FAILED)?")
_STATUSES = {"ignored": "skipped", "FAILED": "failed"}
_DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line \d+\)")
_BINARY_FAILED = re.compile(r"error: (doc)?test failed")


def runs_tests(args: list[str]) -> bool:
    return _subcommand(args) is not None and {"--no-run", "--list", "--help", "-h"}.isdisjoint(args)


def run(call: Call, program: str, args: list[str]) -> int:
    quiet = not set(_QUIET).isdisjoint(args)
    args = [arg for arg in args if arg not in (*_QUIET, "--no-fail-fast")]
    after = (_subcommand(args) or 0) + 1
    own_format = any(arg.startswith("--message-format") for arg in args)
    added = [
        "--no-fail-fast",
        *([] if own_format else ["--message-format=json-render-diagnostics"]),
    ]
    os.environ.update(CARGO_TERM_QUIET="false", CARGO_TERM_COLOR="never")
    reader = _Reader(call, quiet=quiet, shows_json=own_format)
    status = follow([program, *args[:after], *added, *args[after:]], reader.read, errors=True)
    reader.end_binary()
    return status


def _subcommand(args: list[str]) -> int | None:
    """Returns the position of the subcommand, if it is `test`."""
    for position, (previous, arg) in enumerate(zip(["", *args], args, strict=False)):
        if not arg.startswith(("-", "+")) and previous not in _VALUED:
            return position if arg in ("test", "t") else None
    return None


class _Reader:
    def __init__(self, call: Call, *, quiet: bool, shows_json: bool) -> None:
        self._call, self._quiet, self._shows_json = call, quiet, shows_json
        self._sources: dict[str, str] = {}  # Each test binary's main source file, by its name.
        self._is_built = False
        self._target = ""
        self._tests: dict[str, str] = {}
        self._section = "ended"  # Of a binary's output: "results", a heading, or "ended".
        self._listed: list[str] = []  # The names in the last list of failures.
        self._has_failed = False

    def read(self, raw: str) -> None:
        line = re.sub(r"\x1b(\[[\d;]*m|\(B)", "", raw).rstrip("\n")
        if not self._is_built and line.startswith('{"reason":'):
            message = json.loads(line)
            if executable := message.get("executable"):
                self._sources[Path(executable).name] = relative(message["target"]["src_path"])
            self._is_built = message["reason"] == "build-finished"
            show(raw if self._shows_json else "")
        elif self._section == "ended" and _BINARY.match(line):
            # Without the messages, as with `--message-format short`, the name has to do.
            name = next(reversed(re.findall(r"/([\w-]+-[0-9a-f]{16})\b", line)), "")
            self._target = self._sources.get(name, name.rpartition("-")[0] or "doc")
            self._has_failed = False
            show(raw, sys.stderr)
        elif not self._target or (self._section == "ended" and line.startswith("error")):
            if _BINARY_FAILED.match(line) and not self._has_failed:  # One with its own harness.
                self._call.problems.add("build_failed")
            show(raw, sys.stderr)
        else:
            self._read_harness(line)
            show("" if self._quiet and line.endswith(" ... ok") else raw)

    def _read_harness(self, line: str) -> None:
        if self._section == "ended":
            self._section = "results" if re.match(r"running \d+ tests?$", line) else "ended"
        elif line.startswith("test result: "):
            self._tests.update(dict.fromkeys(self._listed, "failed"))
            self._has_failed |= "failed" in self._tests.values()
            self._section = "ended"
            self.end_binary()
        elif _BINARY_FAILED.search(line):
            self.end_binary()
        elif line in ("failures:", "successes:"):
            self._section, self._listed = line, []
        elif self._section == "failures:" and line.strip() in self._tests:
            self._listed.append(line.strip())
        elif self._section == "results" and (test := _TEST.search(line)):
            # A test's own output can hide its `FAILED`, but not its place in `failures:`.
            self._tests[test[1]] = _STATUSES.get(test[2], "passed")

    def end_binary(self) -> None:
        if self._section != "ended":  # It crashed, so no result of it is certain.
            self._call.problems.add("build_failed")
        else:
            self._call.tests += [
                (self._name(name), self._tests[name])
                for name in sorted(self._tests, key=_source_order)
            ]
        self._section, self._tests, self._listed = "ended", {}, []

    def _name(self, test: str) -> str:
        doctest = _DOCTEST.fullmatch(test)
        return f"{doctest[1]}::{doctest[2] or 'doc'}" if doctest else f"{self._target}::{test}"


def _source_order(name: str) -> tuple[int, str]:
    """Doctests of one item differ only in their lines, and end in any order."""
    return len(name), name
