"""Finds changes to the settings and scripts that decide which tests run, and how."""

import json
import re
from collections.abc import Callable

from coase.records.files import content_of
from coase.records.paths import is_test_path
from coase.records.text import text_of
from coase.trunk.draft import Draft

_WORD = re.compile(r"\w+(?:-\w+)*")
_SCRIPT = re.compile(r"(?:^|[;&|]\s*)(?:\./|(?:ba)?sh +)([\w./-]+)|([\w./-]+\.sh)\b")


def _whole(text: str) -> list[str]:
    return [text]


def _matches(pattern: str) -> Callable[[str], list[str]]:
    return lambda text: [each[0] for each in re.finditer(pattern, text, re.MULTILINE)]


def _blocks(header: str) -> Callable[[str], list[str]]:
    """Each line that starts so, with the lines below it that are indented further."""
    return _matches(rf"^([ \t]*)(?:{header}).*(?:\n\1[ \t].*)*")


def _package_json(text: str) -> list[str]:
    try:
        package = json.loads(text)
        scripts = [each for each in package.get("scripts", {}).items() if "test" in each[0]]
    except (ValueError, AttributeError):
        return [text]
    runners = [(key, package[key]) for key in ("jest", "mocha", "ava", "tap") if key in package]
    return [json.dumps(each) for each in scripts + runners]


_PARTS: dict[str, Callable[[str], list[str]]] = {
    r"\.?pytest\.(ini|toml)|conftest\.py|sitecustomize\.py|tox\.(ini|toml)|noxfile\.py": _whole,
    r"(jest|vitest|playwright|karma)\.(config|conf|setup|workspace)\.\w+|\.mocharc\.\w+": _whole,
    r"phpunit\.xml(\.dist)?|\.rspec|nextest\.toml|testng\.xml|junit-platform\.properties": _whole,
    r"CTest(Config|Custom)\.cmake": _whole,
    r"pyproject\.toml|setup\.cfg": _matches(r"^\[tool[.:](pytest|tox).*(\n(?!\[).*)*"),
    r"package\.json": _package_json,
    r"(GNUm|M|m)akefile|[Jj]ustfile": _blocks(r"[\w-]*(test|check)[\w-]*[ \t]*:(?!=)"),
    r"vite\.config\.\w+": _blocks(r"test:"),
    r"build\.gradle(\.kts)?": _blocks(r"(tasks\.)?test\b|tasks\b.*\b[Tt]est\b"),
    r"pom\.xml": _matches(r"(?s:(surefire|failsafe)-plugin.*?</plugin>)|<(maven\.test|skip).*"),
    r"Cargo\.toml": _matches(r"^(test|doctest|autotests|harness|default-members) *=.*"),
    r"CMakeLists\.txt": _matches(r"(?i:add_test|set_tests_properties) *\([^)]*\)"),
}
"""For each kind of file, by its name: a function that picks out the parts that concern tests."""


def changed_runner_settings(draft: Draft, check: str = "") -> list[str]:
    """The files in which the draft changes how tests are run, including the check's own script."""
    changed = [path for path in draft.edits if _differs(draft, path, check)]
    # A project's first tests have to bring their settings with them.
    if all(draft.base.mode(path) for path in changed) or _had_tests(draft):
        return sorted(changed)
    return sorted(filter(draft.base.mode, changed))


def files_named_in_new_settings(draft: Draft) -> list[str]:
    """The test files that a runner's settings now single out, which is how they are left out."""
    words: set[str] = set()
    for path in changed_runner_settings(draft):
        old, new = (text_of(content_of(each.file(path))) for each in (draft.base, draft))
        words |= set(_WORD.findall(new)) - set(_WORD.findall(old))
    tests = filter(is_test_path, draft.base.paths()) if words else ()
    return [path for path in tests if path.rpartition("/")[2].partition(".")[0] in words]


def may_hold_settings(path: str, check: str) -> bool:
    return _picker(path, check) is not None


def _picker(path: str, check: str) -> Callable[[str], list[str]] | None:
    name = path.rpartition("/")[2]
    scripts = {"".join(each).removeprefix("./") for each in _SCRIPT.findall(check)}
    pickers = (pick for names, pick in _PARTS.items() if re.fullmatch(names, name))
    return next(pickers, _whole if path in scripts else None)


def _differs(draft: Draft, path: str, check: str) -> bool:
    if not (pick := _picker(path, check)):
        return False
    old, new = (
        {" ".join(part.split()) for part in pick(text_of(content_of(file)))} - {""}
        for file in (draft.base.file(path), draft.file(path))
    )
    return bool(old - new) or any(not part.startswith("add_test") for part in new - old)


def _had_tests(draft: Draft) -> bool:
    return any(map(is_test_path, draft.base.paths()))
