"""The few programs that each checkout puts on PATH. They put off work until it is asked for."""

import os
import shlex
import shutil
from pathlib import Path

from coase.checkouts import disk
from coase.checkouts.jobs import CheckoutSlot
from coase.checkouts.sandbox.toolchains import Toolchains

# For a project without a .venv. It sees the machine's packages, and what is installed stays here.
_PYTHON = """\
if [ ! -x {venv}/bin/python ]; then
    made=$(mktemp -d {venv}.XXXXXX) || exit
    PATH={path} {uv} venv -q --no-config --no-project --no-managed-python --offline \\
        --system-site-packages "$made" || exit
    [ -x {venv}/bin/python ] || ln -sfn "$made" {venv}
fi
exec {venv}/bin/python "$@"
"""
_PIP = """\
python -c 'import pip' 2>/dev/null && exec python -m pip "$@"
exec {uv} pip "$@"
"""
_GIT = """\
if [ ! -e {git_dir}/index ]; then
    GIT_INDEX_FILE={git_dir}/index.$$ {git} --git-dir={git_dir} read-tree HEAD 2>/dev/null &&
        mv {git_dir}/index.$$ {git_dir}/index
fi
exec {git} "$@"
"""
_SCRIPTS = {
    "python": _PYTHON,
    "python3": _PYTHON,
    "pip": _PIP,
    "pip3": _PIP,
    "pytest": 'exec python -m pytest "$@"\n',  # The machine's own would miss the environment.
    "uv": 'exec {uv} "$@"\n',
    "uvx": 'exec {uv} tool run "$@"\n',
}


def install_programs(slot: CheckoutSlot, toolchains: Toolchains, uv: Path) -> list[Path]:
    """Returns the whole of a command's PATH."""
    machine = [slot.programs / "preferred", *toolchains.path]
    path = os.pathsep.join(map(str, machine))
    git = shutil.which("git", path=path)
    scripts = dict(_SCRIPTS)
    if git:
        scripts["git"] = _GIT
    if toolchains.python:  # Not a symlink, which a venv made through it would come to depend on.
        scripts["preferred/python3"] = 'exec {python} "$@"\n'
    values = {"uv": uv, "git": git, "python": toolchains.python, "path": path}
    values |= {"venv": slot.spare_venv, "git_dir": slot.tree / ".git"}
    quoted = {name: shlex.quote(str(value)) for name, value in values.items()}
    disk.remove(slot.programs)
    for name, script in scripts.items():
        program = slot.programs / name
        program.parent.mkdir(exist_ok=True)
        program.write_text("#!/bin/sh\n" + script.format(**quoted))
        program.chmod(0o755)
    own = [slot.tree / ".venv/bin", slot.tree / "node_modules/.bin", slot.spare_venv / "bin"]
    return [*own, slot.programs, *machine]
