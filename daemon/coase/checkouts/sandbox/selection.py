"""The bubblewrap sandbox: an empty file system, to which only what a command needs is added."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

_ISOLATION = (
    *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
    # When process 1 ends, the kernel ends the rest before anyone is told.
    "--as-pid-1",
    *("--proc", "/proc", "--dev", "/dev"),
)
_READ, _WRITE, _HIDE = "--ro-bind-try", "--bind", "--tmpfs"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys")
_STORES = ("/nix", "/gnu", "/snap", "/home/linuxbrew")
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")


def sandbox_problem() -> str | None:
    """Why bubblewrap cannot be used here, with the mend. None if it can."""
    if sys.platform != "linux":
        return "The sandbox is bubblewrap, which needs Linux. Run Coase in a container to have it."
    if not (program := shutil.which("bwrap")):
        return (
            "bubblewrap is not installed. Install it with `sudo apt install bubblewrap`, "
            "`sudo dnf install bubblewrap` or `sudo pacman -S bubblewrap`."
        )
    argv = Sandbox(program, readable=(), writable=(), hidden=(), online=False).wrap(Path("/"))
    try:
        probe = subprocess.run([*argv, "/bin/sh", "-c", ":"], capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{program} does not run ({error}). Install bubblewrap again."
    if probe.returncode == 0:
        return None
    return (
        f"bubblewrap cannot make a sandbox here ({probe.stderr.decode(errors='replace').strip()}). "
        "It needs user namespaces: on Ubuntu, enable AppArmor's `bwrap-userns-restrict` profile; "
        "in a container, allow nested namespaces."
    )


class Sandbox:
    """Where paths nest, the deeper one decides. A hidden folder is empty, and forgets writes."""

    def __init__(
        self,
        program: str,
        *,
        readable: Iterable[Path],
        writable: Iterable[Path],
        hidden: Iterable[Path],
        online: bool,
    ) -> None:
        mounts = {Path(path): _READ for path in (*_SYSTEM, *_STORES) if Path(path).exists()}
        mounts[Path("/tmp")] = _HIDE
        own_secrets = filter(_is_own, map(Path, _SYSTEM_SECRETS))  # They are, for root.
        for path in _both_names([*hidden, *own_secrets]):
            if path == path.resolve() or _nearest(mounts, path) != _READ:
                mounts.setdefault(path, _HIDE)
        # systemd keeps the real resolv.conf in /run, beside sockets that must stay out of reach.
        for path in _both_names([*readable, *([Path("/etc/resolv.conf")] if online else [])]):
            if _nearest(mounts, path) != _READ:
                mounts.setdefault(path, _READ)
        mounts |= dict.fromkeys(writable, _WRITE)
        self._argv = [program, *_ISOLATION, *(["--share-net"] if online else [])]
        for path, kind in sorted(mounts.items()):
            if not kind == _nearest(mounts, path) == _HIDE:  # Every mount costs every command.
                self._argv += _mount(kind, path)

    def wrap(self, folder: Path) -> Sequence[str]:
        """What to put before a command, to run it in `folder`."""
        return [*self._argv, "--remount-ro", "/", "--chdir", str(folder), "--"]


def _both_names(paths: list[Path]) -> list[Path]:
    """Each path that exists, as given and with its symlinks resolved. Outer ones come first."""
    names = {name for path in paths if os.access(path, os.F_OK) for name in (path, path.resolve())}
    return sorted(names - {Path("/")})


def _nearest(mounts: dict[Path, str], path: Path) -> str | None:
    return next((mounts[folder] for folder in path.parents if folder in mounts), None)


def _mount(kind: str, path: Path) -> list[str]:
    if kind == _HIDE:
        return [kind, str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    if path.is_symlink() and str(path) in _SYSTEM:
        return ["--symlink", str(path.readlink()), str(path)]
    return [kind, str(path), str(path)]


def _is_own(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.stat().st_uid == os.getuid()
