"""Copies the hooks into a checkout's folder, with the files that make programs load them."""

import shlex
import shutil
import sys
from pathlib import Path

from coase.checkouts.runners.hooks.programs import RUNNERS

# It sets $program to the next one of its name on PATH. A version manager's shim may call this one
# in turn, in the same process, so $COASE_TRIED lists what that process has run.
_FIND_PROGRAM = """\
case $COASE_TRIED in "$$:$0:"*) ;; *) COASE_TRIED="$$:$0:" ;; esac
program=$COASE_PROGRAM; unset COASE_PROGRAM
IFS=:; set -f
for folder in $PATH; do
    [ -z "$program" ] || break
    case $COASE_TRIED in *":$folder/${0##*/}:"*) continue ;; esac
    [ -f "$folder/${0##*/}" ] && [ -x "$folder/${0##*/}" ] && program=$folder/${0##*/}
done
[ -n "$program" ] || { echo "${0##*/}: not found" >&2; exit 127; }
export COASE_TRIED="$COASE_TRIED$program:"
[ -n "$COASE_REPORTS" ] || exec "$program" "$@"
"""
# A script that sets NODE_OPTIONS, as many do for Jest, would otherwise lose the hooks.
_NODE_SHIM = """\
case $NODE_OPTIONS in *node_startup.cjs*) ;; *)
    export NODE_OPTIONS="--require \\"$COASE_HOOKS/coase_hooks/node_startup.cjs\\" $NODE_OPTIONS"
esac
exec "$program" "$@"
"""
_RUN_WRAPPER = (
    "import runpy, sys; sys.path.append(sys.argv.pop(1)); "
    "runpy.run_module('coase_hooks.programs', run_name='__main__')"
)
_START_PYTHON = (
    "import os, sys; 'COASE_REPORTS' in os.environ and sys.version_info >= (3, 8) and "
    "(sys.path.append({folder!r}), __import__('coase_hooks.python_startup'), sys.path.pop())\n"
)
# Python imports only the first module of this name, so this one imports the one that it hides.
_SITECUSTOMIZE = """\
sys.path[:] = [each for each in sys.path if each != {folder!r}]
this = sys.modules.pop('sitecustomize')
try:
    import sitecustomize
except ImportError:
    sys.modules['sitecustomize'] = this
"""


def install_hooks(folder: Path, path: str) -> None:
    """Only programs on `path` get a shim, so that a script can still tell which are missing."""
    hooks = folder / "coase_hooks"
    source = Path(__file__).with_name("hooks")
    shutil.copytree(source, hooks, ignore=shutil.ignore_patterns("__pycache__"))
    start = _START_PYTHON.format(folder=str(folder))
    (folder / "coase.pth").write_text(start)
    (folder / "sitecustomize.py").write_text(start + _SITECUSTOMIZE.format(folder=str(folder)))
    python = shlex.join(
        [str(Path(sys.executable).resolve()), "-ISB", "-c", _RUN_WRAPPER, str(folder)]
    )
    shims = {name: f'exec {python} {name} "$program" "$@"\n' for name in RUNNERS}
    (folder / "bin").mkdir()
    for name, script in (shims | {"node": _NODE_SHIM}).items():
        if name == "mvnw" or shutil.which(name, path=path):
            (shim := folder / "bin" / name).write_text(f"#!/bin/sh\n{_FIND_PROGRAM}{script}")
            shim.chmod(0o755)
