"""The commands that a project's files suggest."""

import pytest

from coase.checkouts.ecosystems.base import ProjectCommands
from coase.checkouts.ecosystems.detection import detect

PYTEST = "python -m pytest -q"
INSTALL = "uv venv --clear && uv pip install"
PACKAGE = """\
[build-system]
[project.optional-dependencies]
test = ["pytest>=8"]
docs = ["black"]
[dependency-groups]
dev = ["ruff"]
[tool.ruff.format]
"""
NODE = '{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "*"}}'
CTEST = "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"
RUFF = "ruff format --force-exclude"

CASES = {
    "nothing": ({"README.md": ""}, ProjectCommands()),
    "unittest": ({"test_a.py": "class A(TestCase): ..."}, ProjectCommands("python -m unittest -q")),
    "tests that unittest would not find": (
        {"tests/test_a.py": "class A(TestCase): ..."},
        ProjectCommands(PYTEST, f"{INSTALL} pytest"),
    ),
    "no dependencies": ({"pyproject.toml": "[project]\nname = 'a'"}, ProjectCommands()),
    "application": (
        {"pyproject.toml": "[project]\ndependencies = ['six']"},
        ProjectCommands(None, f"{INSTALL} -r pyproject.toml"),
    ),
    "package": (
        {"pyproject.toml": PACKAGE, "tests/test_a.py": ""},
        ProjectCommands(PYTEST, f"{INSTALL} -e '.[test]' --group dev", RUFF),
    ),
    "uv": (
        {"pyproject.toml": PACKAGE, "uv.lock": "", "tests/test_a.py": ""},
        ProjectCommands(PYTEST, "uv sync --extra test --group dev", RUFF),
    ),
    "requirements saved by PowerShell": (
        {"requirements.txt": "pytest\r\nblack\r\n".encode("utf-16"), "a_test.py": ""},
        ProjectCommands(PYTEST, f"{INSTALL} -r requirements.txt", "black -q"),
    ),
    "django": (
        {"manage.py": "", "requirements.txt": "django"},
        ProjectCommands("python manage.py test", f"{INSTALL} -r requirements.txt"),
    ),
    "npm's placeholder": (
        {"package.json": '{"scripts": {"test": "no test specified"}}'},
        ProjectCommands(),
    ),
    "pnpm": (
        {"package.json": NODE, "pnpm-lock.yaml": ""},
        ProjectCommands("pnpm test", "pnpm install"),
    ),
    "a manifest of the wrong shape": ({"package.json": '{"scripts": 1}'}, ProjectCommands()),
    "a manifest that does not parse": ({"package.json": "{"}, ProjectCommands()),
    "rust with a script in Python": (
        {"Cargo.toml": "[workspace]", "scripts/test_release.py": ""},
        ProjectCommands("cargo test --workspace", "cargo fetch"),
    ),
    "go": ({"go.mod": "module a"}, ProjectCommands("go test ./...", None, "gofmt -w")),
    "make": ({"Makefile": "test := 1\ncheck: all\n"}, ProjectCommands("make check")),
    "two languages": (
        {"Cargo.toml": "", "package.json": NODE},
        ProjectCommands("npm test && cargo test", "npm install && cargo fetch"),
    ),
    "only the first of Maven and Gradle": (
        {"pom.xml": "", "build.gradle": "", "go.mod": ""},
        ProjectCommands(
            "go test ./... && mvn -B -q -o test",
            "mvn -B -q test -Dmaven.test.failure.ignore",
            "gofmt -w",
        ),
    ),
    "a language before Make": (
        {"Cargo.toml": "", "Makefile": "test:"},
        ProjectCommands("cargo test", "cargo fetch"),
    ),
    "just before CMake": (
        {"justfile": "test:", "CMakeLists.txt": ""},
        ProjectCommands("just test"),
    ),
    "a CTest suite before Make": (
        {"Makefile": "test: demo", "CMakeLists.txt": "if(TESTS)\n  ENABLE_TESTING()\nendif()"},
        ProjectCommands(CTEST),
    ),
    "Make before a CMake build without tests": (
        {"Makefile": "test:", "CMakeLists.txt": "# enable_testing()"},
        ProjectCommands("make test"),
    ),
    "a Makefile that calls CTest": (
        {"Makefile": "test:\n\tctest --preset dev", "CMakeLists.txt": "include(CTest)"},
        ProjectCommands("make test"),
    ),
    "a script that runs the tests": (
        {"runtests.py": "", "shop/tests/prices.py": ""},
        ProjectCommands("python runtests.py"),
    ),
    "a script that prepares what the tests need": (
        {"tests/runtests.py": "", "tests/models/test_a.py": ""},
        ProjectCommands("python tests/runtests.py"),
    ),
    "pytest, if declared, before a script": (
        {"runtests.py": "", "requirements.txt": "pytest", "test_a.py": ""},
        ProjectCommands(PYTEST, f"{INSTALL} -r requirements.txt"),
    ),
    "Python in a folder": (
        {"api/requirements.txt": "pytest", "api/test_a.py": ""},
        ProjectCommands(
            f"(cd api && . .venv/bin/activate && {PYTEST})",
            f"(cd api && {INSTALL} -r requirements.txt)",
        ),
    ),
    "projects in folders": (
        {"web app/package.json": NODE, "docs/requirements.txt": "sphinx"},
        ProjectCommands("(cd 'web app' && npm test)", "(cd 'web app' && npm install)"),
    ),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_commands_are_detected(files, expected):
    encoded = {
        path: each.encode() if isinstance(each, str) else each for path, each in files.items()
    }
    assert detect(encoded, encoded.get) == expected
