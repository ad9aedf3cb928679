"""The few programs that each checkout puts on PATH. They put off work until it is asked for."""

import os
import shlex
import shutil
from pathlib import Path

from coase.checkouts import disk
from coase.checkouts.jobs import Slot
from coase.checkouts.toolchains import Toolchains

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


def install_programs(slot: Slot, toolchains: Toolchains, uv: Path) -> list[Path]:
    """Returns the whole of a command's PATH."""
    venv, preferred = slot.spare_venv, slot.programs / "preferred"
    path = os.pathsep.join(map(str, [preferred, *toolchains.path]))
    git = shutil.which("git", path=path)
    values = {"venv": venv, "path": path, "uv": uv, "git": git, "git_dir": slot.tree / ".git"}
    quoted = {name: shlex.quote(str(value)) for name, value in values.items()}
    scripts = {"python": _PYTHON, "python3": _PYTHON, "pip": _PIP, "pip3": _PIP}
    # The machine's own `pytest` would run outside the checkout's environment.
    scripts |= {"pytest": 'exec python -m pytest "$@"\n'}
    scripts |= {"uv": 'exec {uv} "$@"\n', "uvx": 'exec {uv} tool run "$@"\n'}
    scripts |= {"git": _GIT} if git else {}
    disk.remove(slot.programs)
    preferred.mkdir(parents=True)
    for name, script in scripts.items():
        (slot.programs / name).write_text("#!/bin/sh\n" + script.format(**quoted))
        (slot.programs / name).chmod(0o755)
    if toolchains.python:
        (preferred / "python3").symlink_to(toolchains.python)
    own = [slot.tree / ".venv/bin", slot.tree / "node_modules/.bin", venv / "bin"]
    return [*own, slot.programs, preferred, *toolchains.path]
