"""What a command can reach and use, and that none of it outlives the command."""

import os
import shutil
import signal
import socketserver
import subprocess
import sys
import threading
import uuid

import anyio
import psutil
import pytest

from coase.checkouts.jobs import ResourceLimits
from coase.checkouts.processes.checkout import MAX_OUTPUT_CHARACTERS
from coase.checkouts.sandbox.selection import sandbox_problem
from tests.support.checkouts import KEY, output, run
from tests.support.programs import need

DAEMON = """
import anyio, pathlib, sys
from tests.support.checkouts import Site, run
async def main():
    site = Site(pathlib.Path(sys.argv[1]), address=sys.argv[4])
    async with site.pool(sys.argv[2]) as pool:
        await run(pool, site.draft(), sys.argv[3])
anyio.run(main)
"""


class Lingerers:
    """Processes that try to outlive their command: in the background, and in a new session."""

    def __init__(self):
        self._mark = f"600.{uuid.uuid4().int % 10**12}"
        escape = f"{need('setsid')} " if sys.platform == "linux" else ""
        self.command = f"trap '' TERM HUP; sleep {self._mark} & ({escape}sleep {self._mark} &) ;"

    def count(self):
        lines = (process.info["cmdline"] for process in psutil.process_iter(["cmdline"]))
        return sum(line == ["sleep", self._mark] for line in lines)

    async def until(self, count):
        with anyio.fail_after(120):
            while self.count() != count:
                await anyio.sleep(0.02)


class Shout(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.read().upper())


@pytest.fixture
def serve():
    servers = []

    def start(kind, address):
        servers.append(server := kind(address, Shout))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return server.server_address

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def call(family, address):
    return (
        f'python -c "import socket; s = socket.socket(socket.{family}); s.connect({address!r}); '
        "s.send(b'hello'); s.shutdown(1); print(s.recv(9).decode())\""
    )


def test_the_sandbox_says_what_is_wrong_with_it(monkeypatch, tmp_path):
    need("bwrap")
    assert sandbox_problem() is None
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install bubblewrap" in sandbox_problem()
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho No permission >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    assert "(No permission). It needs user namespaces" in sandbox_problem()


async def test_the_users_files_can_be_neither_read_nor_written(make_site):
    site = make_site({"a": "private"})
    names = [".ssh/id", ".cargo/credentials.toml", ".local/share/keyrings/k", ".npmrc"]
    files = [*(site.home / name for name in names), site.root / "a", site.root / ".git/note"]
    tools = [site.home / ".cargo/bin", site.home / ".local/bin", site.home / "bin"]
    for folder in (*(file.parent for file in files), *tools, site.home / ".local/lib"):
        folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        file.write_text("private")
    site.environ["PATH"] = os.pathsep.join([*map(str, tools), site.environ["PATH"]])
    shown = [site.repository.objects_dir / "x", tools[0] / "x", site.places.package_cache / "x"]
    async with site.pool() as pool:
        read = await run(pool, site.draft(), "; ".join(f"cat '{file}'" for file in files))
        await run(pool, site.draft(), "; ".join(f"echo > '{file}'" for file in files + shown))
    assert read.output.count("No such file") == len(files)
    assert {file.read_text() for file in files} == {"private"}
    assert not any(file.exists() for file in shown)


@pytest.mark.local
async def test_a_toolchain_under_the_home_folder_works(make_site):
    site = make_site()
    prefix = site.home / ".nvm/versions/node/v1"
    for name in ("bin", "lib"):
        (prefix / name).mkdir(parents=True)
    (prefix / "lib/tool").write_text("#!/bin/sh\necho works\n")
    (prefix / "lib/tool").chmod(0o755)
    (prefix / "bin/tool").symlink_to("../lib/tool")
    (site.home / "bin").mkdir()
    (site.home / "bin/linked").symlink_to(shutil.copy(prefix / "lib/tool", site.home / "program"))
    site.environ["PATH"] += f":{prefix}/bin:{site.home}/bin"
    async with site.pool() as pool:
        assert await output(pool, site.draft(), "tool; linked") == "works\nworks"


async def test_variables_pass_only_when_named(make_site, mode):
    site = make_site()
    site.environ |= {"WANTED": "yes", "UNWANTED": "no", "DB_PASSWORD": "hunter2"}
    async with site.pool(mode, env=["WANTED", "DB_PASSWORD", "ABSENT"]) as pool:
        seen = await output(pool, site.draft(), f"env; printf 'sk-\\033[1m{KEY[3:]}\\n'")
    assert "WANTED=yes" in seen and "DB_PASSWORD=[redacted]" in seen
    assert "UNWANTED" not in seen and "MODEL_API_KEY" not in seen
    assert seen.endswith("\n[redacted]")


@pytest.mark.local
async def test_setup_gets_the_users_indexes_but_no_token_to_publish_with(make_site):
    site = make_site()
    (site.home / ".npmrc").write_text(
        "@us:registry=https://ours.invalid/npm/\n"
        "//ours.invalid/npm/:_authToken=made-up-to-read\n"
        "//public.invalid/:_authToken=made-up-to-publish\n"
    )
    site.environ |= {"PIP_INDEX_URL": "https://me:made-up@ours.invalid", "UV_PUBLISH_TOKEN": "x"}
    show = 'cat "$npm_config_userconfig" ~/.npmrc; env; false'
    async with site.pool(run={"setup": show}) as pool:
        in_setup = (await run(pool, site.draft(), "true")).output
        pool.setup = ""
        in_command = (await run(pool, site.draft(), f"cat ../npmrc; {show}")).output
    assert "//ours.invalid/npm/:_authToken=[redacted]" in in_setup
    assert "UV_INDEX_URL=https://me:[redacted]@ours.invalid" in in_setup
    assert "public.invalid" not in in_setup and "PUBLISH" not in in_setup
    assert ".invalid" not in in_command


async def test_only_setup_and_forwarded_ports_reach_a_server(make_site, serve):
    site = make_site()
    database, other = (serve(socketserver.TCPServer, ("127.0.0.1", 0)) for _ in range(2))
    async with site.pool(ports=[database[1]]) as pool:
        assert await output(pool, site.draft(), call("AF_INET", database)) == "HELLO"
        assert "refused" in (await run(pool, site.draft(), call("AF_INET", other))).output
        assert await output(pool, site.draft(), "yes | head -1") == "y"
        pool.setup = call("AF_INET", other) + " > fetched"
        assert await output(pool, site.draft(), "cat fetched") == "HELLO"
    async with site.pool(network=True) as pool:
        assert await output(pool, site.draft(), call("AF_INET", other)) == "HELLO"


async def test_the_daemons_socket_is_out_of_reach_even_with_the_network(make_site, serve):
    site = make_site()
    address = serve(socketserver.UnixStreamServer, str(site.places.socket))
    async with site.pool(network=True) as pool:
        result = await run(pool, site.draft(), call("AF_UNIX", address))
    site.places.socket.unlink()
    assert "FileNotFoundError" in result.output


async def test_a_command_that_wants_a_terminal_or_prints_without_end_ends(make_site, mode):
    site = make_site()
    async with site.pool(mode, limits=ResourceLimits(output_bytes=4 << 20)) as pool:
        quiet = "cat; git -p log --format=%s; printf '1%%\\r9%%\\r\\n\\033[31mred\\377' >&2"
        assert await output(pool, site.draft(), quiet) == "Start\n9%\nred\ufffd"
        endless = await run(pool, site.draft(), "echo first; yes")
        assert (await run(pool, site.draft(), "kill -9 $$")).exit_code == 137
        assert "NUL" in (await run(pool, site.draft(), "echo \0")).output
        assert "Put it in a file" in (await run(pool, site.draft(), ":" * 200_000)).output
    assert endless.exit_code != 0 and not endless.timed_out
    assert endless.output.startswith("first\n") and "printed over 4 MB" in endless.output
    assert len(endless.output) < MAX_OUTPUT_CHARACTERS + 100


async def test_memory_and_processes_are_capped(make_site, mode):
    site = make_site()
    hold = "python -c 'import time; held = b\"x\" * (40 << 20); time.sleep(600)'"
    async with site.pool(mode, limits=ResourceLimits(memory_bytes=70 << 20, processes=20)) as pool:
        memory = await run(pool, site.draft(), f"{hold} & {hold}")
        crowd = await run(pool, site.draft(), "for n in $(seq 30); do sleep 600 & done; wait")
    assert memory.exit_code != 0 and "over 70 MB of memory" in memory.output
    assert crowd.exit_code != 0 and "over 20 processes" in crowd.output


async def test_no_process_survives_its_command_or_a_timeout(make_site, mode):
    site, lingerers = make_site(), Lingerers()
    async with site.pool(mode) as pool:
        assert await output(pool, site.draft(), f"{lingerers.command} echo done") == "done"
        assert lingerers.count() == 0
        result = await run(pool, site.draft(), f"{lingerers.command} wait", timeout=0.3)
        assert lingerers.count() == 0
    assert result.timed_out and result.exit_code != 0


async def test_no_process_survives_a_cancellation(make_site, mode):
    site, lingerers = make_site({"a": "1"}), Lingerers()
    async with site.pool(mode, run={"workers": 1}) as pool:
        async with anyio.create_task_group() as group:
            group.start_soon(run, pool, site.draft(), f"rm a; {lingerers.command} wait")
            await lingerers.until(2)
            group.cancel_scope.cancel()
        assert lingerers.count() == 0
        assert await output(pool, site.draft(), "cat a") == "1"


@pytest.mark.usefixtures("make_site")
async def test_no_process_survives_a_killed_daemon(tmp_path, mode, address, pytestconfig):
    if mode != "off":
        need("bwrap")
    lingerers = Lingerers()
    argv = [sys.executable, "-c", DAEMON, tmp_path, mode, f"{lingerers.command} wait", address]
    with subprocess.Popen(argv, cwd=pytestconfig.rootpath, start_new_session=True) as daemon:
        try:
            await lingerers.until(2)
            family = psutil.Process(daemon.pid).children(recursive=True)
        finally:
            os.killpg(daemon.pid, signal.SIGKILL)
    await lingerers.until(0)
    assert len(family) > (0 if address else 2)
    with anyio.fail_after(120):
        while any(map(_is_alive, family)):
            await anyio.sleep(0.02)


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
