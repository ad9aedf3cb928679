"""How to set up, check and format a project, as far as its files show."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from coase.checkouts.ecosystems.base import ProjectCommands
from coase.checkouts.ecosystems.registry import is_manifest
from coase.records.text import decode

_DEVELOPMENT = ("dev", "test", "tests", "testing")
_PYTHON_TEST = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_REQUIREMENTS = re.compile(
    r"(?:(?:dev|tests?)[-_])?requirements(?:[-_/](?:base|dev|tests?|testing))?\.txt"
)
_NOT_THE_PRODUCT = re.compile(r"\..*|docs?|examples?|samples?|scripts|third_party|vendor")
_SAMPLED_TESTS = 20


def detect(paths: Collection[str], read: Callable[[str], bytes | None]) -> ProjectCommands:
    """The project at the root or, if the root has no manifest, those one folder down."""
    root = _Folder(frozenset(paths), read)
    project = _detect(root)
    if any("/" not in path and is_manifest(path) for path in paths):
        return project
    homes = {path.split("/")[0] for path in paths if path.count("/") == 1 and is_manifest(path)}
    parts = [_nested(root, home) for home in sorted(homes) if not _NOT_THE_PRODUCT.fullmatch(home)]
    verify = _chain(part.verify for part in parts)
    if project.verify and not verify:
        return project
    return ProjectCommands(verify, _chain(part.setup for part in parts))


@dataclass(frozen=True)
class _Folder:
    paths: frozenset[str]
    read: Callable[[str], bytes | None]

    def has(self, *names: str) -> bool:
        return not self.paths.isdisjoint(names)

    def text(self, name: str) -> str:
        decoded = decode(self.read(name) or b"") if name in self.paths else None
        return decoded.text if decoded else ""

    def data(self, name: str) -> dict[str, Any]:
        """A manifest that does not parse shows nothing. Its own tool will say what is wrong."""
        text = self.text(name)
        try:
            return _table(json.loads(text) if name.endswith(".json") else tomllib.loads(text))
        except (ValueError, RecursionError):
            return {}


def _detect(folder: _Folder) -> ProjectCommands:
    parts = [kind(folder) for kind in (_python, _node, _rust, _go, _other)]
    return ProjectCommands(
        verify=_chain(part.verify for part in parts) or _task_runner(folder),
        setup=_chain(part.setup for part in parts),
        format=next((part.format for part in parts if part.format), None),
    )


def _nested(root: _Folder, home: str) -> ProjectCommands:
    prefix = home + "/"
    paths = frozenset(path.removeprefix(prefix) for path in root.paths if path.startswith(prefix))
    project = _detect(_Folder(paths, lambda path: root.read(prefix + path)))
    enter = f"cd {shlex.quote(home)}"
    activate = " && . .venv/bin/activate" if (project.setup or "").startswith("uv ") else ""
    return ProjectCommands(
        verify=project.verify and f"({enter}{activate} && {project.verify})",
        setup=project.setup and f"({enter} && {project.setup})",
    )


def _python(folder: _Folder) -> ProjectCommands:
    pyproject = folder.data("pyproject.toml")
    requirements = sorted(filter(_REQUIREMENTS.fullmatch, folder.paths))
    groups = _table(pyproject, "dependency-groups")
    extras = _table(pyproject, "project", "optional-dependencies")
    declared = [
        _table(pyproject, "project").get("dependencies"),
        _table(pyproject, "tool", "poetry"),
        *(table.get(name) for table in (groups, extras) for name in _DEVELOPMENT),
        *map(folder.text, ("Pipfile", *requirements)),
    ]
    installed = set(re.findall(r"[\w-]+", " ".join(map(str, declared))))
    verify = _python_tests(folder, "pytest" in installed or "pytest" in _table(pyproject, "tool"))
    setup = _python_setup(folder, pyproject, requirements)
    if verify == "python -m pytest -q" and "pytest" not in installed:
        setup = f"{setup or 'uv venv --clear'} && uv pip install pytest"
    uses_ruff = "format" in _table(pyproject, "tool", "ruff")
    uses_ruff |= "ruff-format" in folder.text(".pre-commit-config.yaml")
    if uses_ruff and "ruff" in installed:
        return ProjectCommands(verify, setup, "ruff format --force-exclude")
    return ProjectCommands(verify, setup, "black -q" if "black" in installed else None)


def _python_tests(folder: _Folder, uses_pytest: bool) -> str | None:
    if folder.has("manage.py") and not uses_pytest:
        return "python manage.py test"
    tests = sorted(filter(_PYTHON_TEST.search, folder.paths))
    is_python = folder.has("pyproject.toml", "setup.py", "requirements.txt", "Pipfile")
    is_other = folder.has("package.json", "Cargo.toml", "go.mod", "pom.xml", "CMakeLists.txt")
    if not tests or (is_other and not is_python):
        return None
    if not uses_pytest and all(_unittest_finds(folder, test) for test in tests):
        texts = map(folder.text, tests[:_SAMPLED_TESTS])
        if all("TestCase" in text and "pytest" not in text for text in texts):
            return "python -m unittest -q"
    return "python -m pytest -q"


def _unittest_finds(folder: _Folder, test: str) -> bool:
    *above, name = test.split("/")
    packages = ("/".join(above[: depth + 1]) for depth in range(len(above)))
    return name.startswith("test") and all(folder.has(f"{each}/__init__.py") for each in packages)


def _python_setup(
    folder: _Folder, pyproject: dict[str, Any], requirements: list[str]
) -> str | None:
    project = _table(pyproject, "project")
    extras = [name for name in _DEVELOPMENT if name in _table(project, "optional-dependencies")]
    groups = [name for name in _DEVELOPMENT if name in _table(pyproject, "dependency-groups")]
    with_extras = [f"--extra {name}" for name in extras]
    with_groups = [f"--group {name}" for name in groups]
    if folder.has("uv.lock"):
        return " ".join(["uv sync", *with_extras, *with_groups])
    if folder.has("poetry.lock") or (_table(pyproject, "tool", "poetry") and not project):
        return "uv venv --clear && uv tool run poetry install"
    if folder.has("pdm.lock"):
        return "uv venv --clear && uv tool run pdm install"
    if folder.has("Pipfile"):
        return "uv venv --clear && uv tool run pipenv install --dev"
    sources = [*with_groups, *(f"-r {name}" for name in requirements)]
    in_src = project and any(path.startswith("src/") for path in folder.paths)
    if in_src or "build-system" in pyproject or folder.has("setup.py"):
        sources.insert(0, f"-e '.[{','.join(extras)}]'" if extras else "-e .")
    elif extras or project.get("dependencies") or (folder.has("pyproject.toml") and not pyproject):
        sources[:0] = ["-r pyproject.toml", *with_extras]
    return " ".join(["uv venv --clear && uv pip install", *sources]) if sources else None


def _node(folder: _Folder) -> ProjectCommands:
    if not folder.has("package.json"):
        return ProjectCommands()
    package = folder.data("package.json")
    locks = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
    named = str(package.get("packageManager")).partition("@")[0]
    locked = next((tool for lock, tool in locks.items() if folder.has(lock)), "npm")
    tool = named if named in locks.values() else locked
    needs = {
        name for key in package if "dependencies" in key.lower() for name in _table(package, key)
    }
    test = _table(package, "scripts").get("test")
    has_tests = isinstance(test, str) and "no test specified" not in test
    needs_setup = needs or "workspaces" in package or folder.has("pnpm-workspace.yaml")
    return ProjectCommands(
        verify=("bun run test" if tool == "bun" else f"{tool} test") if has_tests else None,
        setup=f"{tool} install" if needs_setup else None,
        format="prettier --write --ignore-unknown" if "prettier" in needs else None,
    )


def _rust(folder: _Folder) -> ProjectCommands:
    if not folder.has("Cargo.toml"):
        return ProjectCommands()
    workspace = " --workspace" if "workspace" in folder.data("Cargo.toml") else ""
    formatted = folder.has("rustfmt.toml", ".rustfmt.toml")
    return ProjectCommands(
        f"cargo test{workspace}", "cargo fetch", "cargo fmt --all" if formatted else None
    )


def _go(folder: _Folder) -> ProjectCommands:
    if not folder.has("go.mod"):
        return ProjectCommands()
    setup = "go mod download all" if "require" in folder.text("go.mod") else None
    return ProjectCommands("go test ./...", setup, "gofmt -w")


def _other(folder: _Folder) -> ProjectCommands:
    # Maven and Gradle fetch their test runners only when tests run, so their setup runs them once.
    if folder.has("pom.xml"):
        return ProjectCommands("mvn -B -q -o test", "mvn -B -q test --fail-never")
    if folder.has("build.gradle", "build.gradle.kts"):
        gradle = "./gradlew" if folder.has("gradlew") else "gradle"
        return ProjectCommands(
            f"{gradle} --offline test", f"({gradle} test || {gradle} dependencies)"
        )
    if folder.has("Gemfile") and folder.has(".rspec", "Rakefile"):
        runner = "rspec" if folder.has(".rspec") else "rake test"
        return ProjectCommands(f"bundle exec {runner}", "bundle install")
    if folder.has("composer.json") and folder.has("phpunit.xml", "phpunit.xml.dist"):
        return ProjectCommands("vendor/bin/phpunit", "composer install")
    if folder.has("mix.exs"):
        return ProjectCommands("mix test", "mix deps.get", "mix format")
    if folder.has("Package.swift"):
        return ProjectCommands("swift test", "swift package resolve")
    return ProjectCommands()


def _task_runner(folder: _Folder) -> str | None:
    for program, names in (
        ("make", ("GNUmakefile", "Makefile", "makefile")),
        ("just", ("justfile",)),
    ):
        text = "\n".join(map(folder.text, names))
        for target in ("test", "check"):
            if re.search(rf"^{target}\s*:(?!=)", text, re.MULTILINE):
                return f"{program} {target}"
    if folder.has("CMakeLists.txt"):
        return "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"
    return None


def _table(data: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _chain(commands: Iterable[str | None]) -> str | None:
    return " && ".join(filter(None, commands)) or None
