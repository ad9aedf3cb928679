"""A workspace, a home folder and a pool of checkouts, all inside one temporary folder."""

import contextlib
import functools
import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from collections.abc import Iterator
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from coase.checkouts.pool import Pool
from coase.config.places import Places
from coase.config.settings import RunSettings, SandboxSettings
from coase.trunk.draft import Draft
from tests.support.programs import need
from tests.support.repositories import edits, head, make_repository

KEY = "sk-made-up-0123456789"


class ScratchWorkspace:
    """Set XDG_CACHE_HOME before making one: the checkouts go there, or to a cluster."""

    def __init__(self, folder: Path, contents=None, *, address=""):
        self.home = folder / "home"
        self.root = self.home / "my project"
        self.repository = make_repository(self.root, contents)
        self.places = Places.around(self.root)
        self.environ = {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "MODEL_API_KEY": KEY,
            "UV_OFFLINE": "1",
            "npm_config_offline": "true",
            **{name: text for name, text in os.environ.items() if name.startswith("RAY_")},
        }
        self.address = address

    def pool(self, mode="required", *, run=None, limits=None, **sandbox) -> Pool:
        if mode != "off":
            need("bwrap")
        settings = RunSettings(**run or {}), SandboxSettings(mode=mode, **sandbox)
        arguments = *settings, self.environ, [KEY], limits
        return Pool(self.places, self.repository, *arguments, cluster=self.address)

    def draft(self, contents=None) -> Draft:
        return Draft(head(self.repository)).changed(edits(contents or {}))


async def run(pool, draft, command, owner="worker", timeout=120):
    return await pool.run(draft, command, owner=owner, timeout=timeout)


async def check(pool, draft, command, owner="worker"):
    return await pool.check(draft, command, owner=owner, timeout=120)


async def output(pool, draft, command, owner="worker"):
    """Runs a command that must succeed, and returns its output."""
    result = await run(pool, draft, command, owner)
    assert result.exit_code == 0, result.output
    return result.output.strip()


def make_wheel(folder: Path, name: str, source: str) -> None:
    """A one-module wheel, so that installing needs no index."""
    folder.mkdir(exist_ok=True)
    files = {
        f"{name}.py": source,
        f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{name}-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{name}-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)


@contextlib.contextmanager
def crate_registry(folder: Path, name: str, source: str) -> Iterator[str]:
    """The address of a sparse index on loopback, with one crate whose name has three letters."""
    crate = folder / "crates" / name / "1.0.0/download"
    crate.parent.mkdir(parents=True)
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
    with tarfile.open(crate, "w:gz") as archive:
        for path, text in {"Cargo.toml": manifest, "src/lib.rs": source}.items():
            (member := tarfile.TarInfo(f"{name}-1.0.0/{path}")).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    release = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    release["cksum"] = hashlib.sha256(crate.read_bytes()).hexdigest()
    (folder / "3" / name[0]).mkdir(parents=True)
    (folder / "3" / name[0] / name).write_text(json.dumps(release))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        (folder / "config.json").write_text(json.dumps({"dl": f"{origin}/crates"}))
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"sparse+{origin}/"
        finally:
            server.shutdown()
