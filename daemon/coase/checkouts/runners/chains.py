"""Prepares a check's shell command, so that its results can tell whether all of it ran."""

import re

LAST_LINK = "last-link"
"""The file in the reports' folder that shows that the command got past its last `&&`."""
PIPED_FAILURE = "piped-failure"
"""The file there that shows that the last link failed, although it was piped to `tail` or such."""

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#.*"""
_AND = re.compile(rf"{_QUOTED}|(&&)")
_MAVEN_WRAPPER = re.compile(rf"{_QUOTED}|(^\s*|[;&|(]\s*)([\w./-]*/mvnw)(?=\s)")
_WORDS = r"""(?:'[^']*'|"[^"\\`]*"|>&|[^'"`\\#!;|&(){}\n])*"""
_PIPED = re.compile(rf"({_WORDS})(\|\s*(?:tail|tee|cat)\b{_WORDS}\s*)")
_NOT_COMMANDS = ("<<", "((", "[[")  # In these, `&&` may not join two commands.
_SCRIPT_RUNNER = re.compile(r"(?<![\w-])(make|just|npm|pnpm|yarn|bun|tox|nox|mvnw?|gradlew?)\b")


def instrument(command: str) -> str:
    """Marks the last link of a chain, and sends `./mvnw`, which is not on PATH, to its shim."""
    mark = f': >"$COASE_REPORTS/{LAST_LINK}"'
    if any(each in command for each in _NOT_COMMANDS):
        return f"{mark}; {command}"
    command = _MAVEN_WRAPPER.sub(
        lambda found: f"{found[1]}COASE_PROGRAM={found[2]} mvnw" if found[2] else found[0], command
    )
    start, last = command[: _last_link(command)], command[_last_link(command) :]
    if piped := _PIPED.fullmatch(last):
        last = f'{{ {piped[1]} || : >"$COASE_REPORTS/{PIPED_FAILURE}"; }} {piped[2]}'
    return f"{start} {mark} && {last}" if start else f"{mark}; {last}"


def may_hide_links(command: str) -> bool:
    """Tests whether the command may have stopped in a chain that `instrument` cannot mark."""
    unmarked = "&&" in command and any(each in command for each in _NOT_COMMANDS)
    return unmarked or _SCRIPT_RUNNER.search(command[_last_link(command) :]) is not None


def _last_link(command: str) -> int:
    return max((found.end() for found in _AND.finditer(command) if found[1]), default=0)
