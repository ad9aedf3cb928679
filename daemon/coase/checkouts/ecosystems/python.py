"""Python, with uv, pip, Poetry, PDM or Pipenv."""

import configparser
import contextlib
import re
import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from coase.checkouts.disk import local_paths
from coase.checkouts.ecosystems.base import (
    CheckoutContext,
    Ecosystem,
    ProjectCommands,
    ProjectFiles,
    Tooling,
    Variables,
    table,
)

_DEVELOPMENT = ("dev", "test", "tests", "testing")
_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_REQUIREMENTS = re.compile(
    r"(?:(?:dev|tests?)[-_])?requirements(?:[-_/](?:base|dev|tests?|testing))?\.txt"
)
_RUNNER_SCRIPTS = ("runtests.py", "run_tests.py", "tests/runtests.py", "tests/run_tests.py")
_SAMPLED_TESTS = 20
_TOOL_CACHES = (".mypy_cache/", ".pytest_cache/", ".ruff_cache/")
# In a project with one of these and no Python manifest, Python files are only scripts.
_OTHER_LANGUAGES = ("package.json", "Cargo.toml", "go.mod", "pom.xml", "CMakeLists.txt")
_COMPILING_BUILD = re.compile(rb"ext[-_]modules|maturin|mesonpy|scikit.build|setuptools.rust")
_COMPILED = (".c", ".h", ".cc", ".cpp", ".hpp", ".pyx", ".pxd", ".rs")
_PIP_AS_UV = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "proxy": "ALL_PROXY",
}


# For a project without a .venv, this creates a spare one on first use. The spare sees the
# machine's packages, and whatever is installed in it stays in the checkout.
_PYTHON_SHIM = """\
if [ ! -x {venv}/bin/python ]; then
    made=$(mktemp -d {venv}.XXXXXX) || exit
    PATH="$machine_path" {uv} venv -q --no-config --no-project --no-managed-python --offline \\
        --system-site-packages "$made" || exit
    [ -z "$COASE_HOOKS" ] || ln -s "$COASE_HOOKS/coase.pth" "$made"/lib/*/site-packages
    [ -x {venv}/bin/python ] || ln -sfn "$made" {venv}
fi
exec {venv}/bin/python "$@"
"""
_PIP_SHIM = """\
python -c 'import pip' 2>/dev/null && exec python -m pip "$@"
exec {uv} pip "$@"
"""


def _detect(files: ProjectFiles) -> ProjectCommands:
    pyproject = files.parse("pyproject.toml")
    requirements = sorted(filter(_REQUIREMENTS.fullmatch, files.paths))
    groups = table(pyproject, "dependency-groups")
    extras = table(pyproject, "project", "optional-dependencies")
    declared = [
        table(pyproject, "project").get("dependencies"),
        table(pyproject, "tool", "poetry"),
        *(each.get(name) for each in (groups, extras) for name in _DEVELOPMENT),
        *map(files.text, ("Pipfile", *requirements)),
    ]
    installed = set(re.findall(r"[\w-]+", " ".join(map(str, declared))))
    verify = _test_command(files, "pytest" in installed or "pytest" in table(pyproject, "tool"))
    setup = _setup_command(files, pyproject, requirements)
    if verify == "python -m pytest -q" and "pytest" not in installed:
        setup = f"{setup or 'uv venv --clear'} && uv pip install pytest"
    uses_ruff = "format" in table(pyproject, "tool", "ruff")
    uses_ruff |= "ruff-format" in files.text(".pre-commit-config.yaml")
    if uses_ruff and "ruff" in installed:
        return ProjectCommands(verify, setup, "ruff format --force-exclude")
    return ProjectCommands(verify, setup, "black -q" if "black" in installed else None)


def _test_command(files: ProjectFiles, uses_pytest: bool) -> str | None:
    if files.has("manage.py") and not uses_pytest:
        return "python manage.py test"
    tests = sorted(filter(_TEST_FILE.search, files.paths))
    runner = next(filter(files.has, _RUNNER_SCRIPTS), None)
    is_python = files.has("pyproject.toml", "setup.py", "requirements.txt", "Pipfile")
    if files.has(*_OTHER_LANGUAGES) and not is_python:
        return None
    if runner and not (tests and uses_pytest):
        return f"python {runner}"
    if not tests:
        return None
    if not uses_pytest and all(_unittest_finds(files, test) for test in tests):
        texts = map(files.text, tests[:_SAMPLED_TESTS])
        if all("TestCase" in text and "pytest" not in text for text in texts):
            return "python -m unittest -q"
    return "python -m pytest -q"


def _unittest_finds(files: ProjectFiles, test: str) -> bool:
    *above, name = test.split("/")
    packages = ("/".join(above[: depth + 1]) for depth in range(len(above)))
    return name.startswith("test") and all(files.has(f"{each}/__init__.py") for each in packages)


def _setup_command(
    files: ProjectFiles, pyproject: dict[str, Any], requirements: list[str]
) -> str | None:
    project = table(pyproject, "project")
    extras = [name for name in _DEVELOPMENT if name in table(project, "optional-dependencies")]
    groups = [name for name in _DEVELOPMENT if name in table(pyproject, "dependency-groups")]
    with_extras = [f"--extra {name}" for name in extras]
    with_groups = [f"--group {name}" for name in groups]
    if files.has("uv.lock"):
        return " ".join(["uv sync", *with_extras, *with_groups])
    if files.has("poetry.lock") or (table(pyproject, "tool", "poetry") and not project):
        return "uv venv --clear && uv tool run poetry install"
    if files.has("pdm.lock"):
        return "uv venv --clear && uv tool run pdm install"
    if files.has("Pipfile"):
        return "uv venv --clear && uv tool run pipenv install --dev"
    sources = [*with_groups, *(f"-r {name}" for name in requirements)]
    in_src = project and any(path.startswith("src/") for path in files.paths)
    if in_src or "build-system" in pyproject or files.has("setup.py"):
        sources.insert(0, f"-e '.[{','.join(extras)}]'" if extras else "-e .")
    elif extras or project.get("dependencies") or (files.has("pyproject.toml") and not pyproject):
        sources[:0] = ["-r pyproject.toml", *with_extras]
    return " ".join(["uv venv --clear && uv pip install", *sources]) if sources else None


def _compiled_suffixes(read: Callable[[str], bytes]) -> tuple[str, ...]:
    return _COMPILED if _COMPILING_BUILD.search(read("pyproject.toml") + read("setup.py")) else ()


def _tooling(context: CheckoutContext) -> Tooling:
    config, tree = context.config, context.slot.tree
    uv, spare_venv = Path(find_uv_bin()), context.slot.scratch / "venv"
    workspace = config.workspace
    base_python = _base_python(workspace / ".venv") or _base_python(workspace / "venv")
    pip_files = [
        *(Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf")),
        *(config.home / ".pip/pip.conf", config.config_home / "pip/pip.conf"),
    ]
    pip_as_uv = _as_uv_variables(_pip_options(pip_files, context.index_variables))

    def online_variables() -> Variables:
        caches = {"UV_CACHE_DIR": config.packages / "uv", "PIP_CACHE_DIR": config.packages / "pip"}
        # uv.lock records its index, so pip's must not replace it.
        return caches if (tree / "uv.lock").exists() else {**pip_as_uv, **caches}

    def non_setup_variables() -> Variables:
        # If the project has no environment, `uv run` would create an empty one.
        return {} if (tree / ".venv").exists() else {"UV_PROJECT_ENVIRONMENT": spare_venv}

    return Tooling(
        variables={
            "PYTHONUNBUFFERED": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "POETRY_VIRTUALENVS_IN_PROJECT": "true",
            "PIPENV_VENV_IN_PROJECT": "1",
            "UV_LINK_MODE": "copy",  # With hard links, editing a package would change the cache.
            "UV_PYTHON_INSTALL_DIR": config.packages / "python",
        },
        offline_variables={"UV_OFFLINE": "1", "UV_NO_SYNC": "1", "PIP_RETRIES": "0"},
        online_variables=online_variables,
        non_setup_variables=non_setup_variables,
        path=[tree / ".venv/bin", spare_venv / "bin"],
        shims=_shims(uv, spare_venv, base_python),
        # The Python that runs Coase, and those that uv installed, so that there always is one.
        fallback_path=[
            Path(sys.base_prefix, "bin"),
            *sorted(config.home.glob(".local/share/uv/python/*/bin")),
        ],
        interpreters=list(filter(None, [Path(sys.executable).resolve(), base_python])),
        readable=[uv],
        index_files=[*pip_files, config.config_home / "uv/uv.toml"],
        index_values=list(pip_as_uv.values()),
    )


def _shims(uv: Path, spare_venv: Path, base_python: Path | None) -> dict[str, str]:
    scripts = {
        **dict.fromkeys(("python", "python3"), _PYTHON_SHIM),
        **dict.fromkeys(("pip", "pip3"), _PIP_SHIM),
        "pytest": 'exec python -m pytest "$@"\n',  # The machine's own would miss the environment.
        "uv": 'exec {uv} "$@"\n',
        "uvx": 'exec {uv} tool run "$@"\n',
    }
    if base_python:  # Not a symlink, because a venv created through one would depend on it.
        scripts["preferred/python3"] = 'exec {python} "$@"\n'
    values = {"uv": uv, "venv": spare_venv, "python": base_python}
    quoted = {name: shlex.quote(str(value)) for name, value in values.items()}
    return {name: script.format(**quoted) for name, script in scripts.items()}


def _base_python(venv: Path) -> Path | None:
    """Finds the interpreter that the user's own venv was created from."""
    python = (venv / "bin/python").resolve()
    is_python = re.fullmatch(r"(python|pypy)[\d.]*t?", python.name) and python.is_file()
    return python if is_python and not python.is_relative_to(venv.parent.resolve()) else None


def _pip_options(files: list[Path], variables: Mapping[str, str]) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    with contextlib.suppress(configparser.Error, UnicodeDecodeError):
        parser.read(files)
    sections = [parser[name] for name in ("global", "install") if name in parser]
    pairs = [pair for section in sections for pair in section.items()]
    pairs += [(name[4:], value) for name, value in variables.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs}


def _as_uv_variables(pip: dict[str, str]) -> dict[str, str]:
    """Translates pip's options, because uv reads none of them itself."""
    uv = {}
    for option, name in _PIP_AS_UV.items():
        # pip skips a missing folder, but uv would fail.
        words = [
            word
            for word in pip.get(option, "").split()
            if all(path.exists() for path in local_paths(word))
        ]
        if words:
            uv[name] = ("," if option == "find-links" else " ").join(words)
    if "UV_EXTRA_INDEX_URL" in uv:
        uv["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # uv's name for the way that pip chooses.
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        uv["UV_OFFLINE"] = "1"
    return uv


ECOSYSTEM = Ecosystem(
    detect=_detect,
    activate=". .venv/bin/activate",
    manifests=(
        *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile"),
        *("*requirements*.txt", "requirements/*.txt", "constraints.txt"),
    ),
    lock_files={
        "uv.lock": "uv lock",
        "poetry.lock": "uv tool run poetry lock",
        "pdm.lock": "uv tool run pdm lock --update-reuse",
        "Pipfile.lock": "uv tool run pipenv lock",
    },
    settings_files=(".python-version", "uv.toml"),
    # An editable install lists the top-level packages that existed when it was made.
    layout_files=(r"(?!tests?/)(src/)?[^/]+/__init__\.py", r"src/[^/]+\.py"),
    compiled_suffixes=_compiled_suffixes,
    environment_paths=(".venv", ".venv/bin/python"),  # Upgrading Python can break the symlink.
    environment_markers=("pyvenv.cfg",),
    # uv rebuilds a project only when one of these is newer than its last build.
    touched_before_setup=("pyproject.toml", "setup.py"),
    # Many projects run pytest without declaring it, and a new one has nowhere to declare it.
    installed_on_demand={
        r"(?:^\s*|[;&|(]\s*|-m\s+|\brun\s+)pytest\b": (
            "python -c 'import pytest' 2>/dev/null || uv pip install --python python pytest"
        )
    },
    always_ignored=(
        *(".venv", "__pycache__/", "*.py[co]", "*.egg-info/", ".pdm-python", ".nox/", ".tox/"),
        *(".coverage", ".coverage.*", ".hypothesis/", *_TOOL_CACHES),
    ),
    gitignore=(".venv/", "__pycache__/", "*.egg-info/", ".coverage", *_TOOL_CACHES),
    bytecode_folders={".py": "__pycache__"},  # It misses a change of equal size within a second.
    formatters={"ruff|black|isort|yapf|autopep8": (".py", ".pyi")},
    inherited_variables=("PYENV_VERSION",),
    index_variables=(
        r"(PIP|UV)_(\w*INDEX\w*|FIND_LINKS|\w*MIRROR|PROXY|OFFLINE|\w*TIMEOUT)",
        r"(PIP|UV)_(\w*CERTS?|\w*_HOST|\w*_TLS)|REQUESTS_CA_BUNDLE",
    ),
    toolchain_variables=("PYENV_ROOT",),
    toolchain_paths=(
        *(".pyenv", ".local/pipx/venvs", ".local/share/pipx/venvs"),
        *(".local/share/uv/python", ".local/share/uv/tools"),
    ),
    tooling=_tooling,
)
