"""A workspace, a home folder and a pool of checkouts, all inside one temporary folder."""

import os
import zipfile
from pathlib import Path

from coase.checkouts.pool import Pool
from coase.config.places import Places
from coase.config.settings import RunSettings, SandboxSettings
from coase.trunk.draft import Draft
from tests.support.programs import need
from tests.support.repositories import edits, head, make_repository

KEY = "sk-made-up-0123456789"


class Site:
    """Set XDG_CACHE_HOME before making one: the checkouts go there."""

    def __init__(self, folder: Path, contents=None):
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
        }

    def pool(self, mode="required", *, run=None, limits=None, **sandbox) -> Pool:
        if mode != "off":
            need("bwrap")
        settings = RunSettings(**run or {}), SandboxSettings(mode=mode, **sandbox)
        return Pool(self.places, self.repository, *settings, self.environ, [KEY], limits)

    def draft(self, contents=None) -> Draft:
        return Draft(head(self.repository)).changed(edits(contents or {}))


async def run(pool, draft, command, owner="worker", timeout=120):
    return await pool.run(draft, command, owner=owner, timeout=timeout)


async def check(pool, draft, command, owner="worker"):
    return await pool.check(draft, command, owner=owner, timeout=120)


async def output(pool, draft, command, owner="worker"):
    """What a command that must succeed prints."""
    ran = await run(pool, draft, command, owner)
    assert ran.exit_code == 0, ran.output
    return ran.output.strip()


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
