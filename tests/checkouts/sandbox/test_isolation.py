"""A command reaches only the files, variables and servers that it is allowed."""

import os
import shutil
import socketserver
import threading

import pytest

from coase.checkouts.sandbox.selection import sandbox_problem
from tests.support.checkouts import KEY, output, run
from tests.support.programs import need


class UppercaseHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.read().upper())


@pytest.fixture
def serve():
    servers = []

    def start(kind, address):
        servers.append(server := kind(address, UppercaseHandler))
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


async def test_the_users_files_can_be_neither_read_nor_written(make_workspace):
    workspace = make_workspace({"a": "private"})
    names = [".ssh/id", ".cargo/credentials.toml", ".local/share/keyrings/k", ".npmrc"]
    files = [
        *(workspace.home / name for name in names),
        workspace.root / "a",
        workspace.root / ".git/note",
    ]
    tools = [workspace.home / ".cargo/bin", workspace.home / ".local/bin", workspace.home / "bin"]
    for folder in (*(file.parent for file in files), *tools, workspace.home / ".local/lib"):
        folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        file.write_text("private")
    workspace.environ["PATH"] = os.pathsep.join([*map(str, tools), workspace.environ["PATH"]])
    shown = [
        workspace.repository.objects_dir / "x",
        tools[0] / "x",
        workspace.places.package_cache / "x",
    ]
    async with workspace.pool() as pool:
        read = await run(pool, workspace.draft(), "; ".join(f"cat '{file}'" for file in files))
        await run(pool, workspace.draft(), "; ".join(f"echo > '{file}'" for file in files + shown))
    assert read.output.count("No such file") == len(files)
    assert {file.read_text() for file in files} == {"private"}
    assert not any(file.exists() for file in shown)


@pytest.mark.local
async def test_a_toolchain_under_the_home_folder_works(make_workspace):
    workspace = make_workspace()
    prefix = workspace.home / ".nvm/versions/node/v1"
    for name in ("bin", "lib"):
        (prefix / name).mkdir(parents=True)
    (prefix / "lib/tool").write_text("#!/bin/sh\necho works\n")
    (prefix / "lib/tool").chmod(0o755)
    (prefix / "bin/tool").symlink_to("../lib/tool")
    (workspace.home / "bin").mkdir()
    (workspace.home / "bin/linked").symlink_to(
        shutil.copy(prefix / "lib/tool", workspace.home / "program")
    )
    workspace.environ["PATH"] += f":{prefix}/bin:{workspace.home}/bin"
    async with workspace.pool() as pool:
        assert await output(pool, workspace.draft(), "tool; linked") == "works\nworks"


async def test_variables_pass_only_when_named(make_workspace, mode):
    workspace = make_workspace()
    workspace.environ |= {"WANTED": "yes", "UNWANTED": "no", "DB_PASSWORD": "hunter2"}
    async with workspace.pool(mode, env=["WANTED", "DB_PASSWORD", "ABSENT"]) as pool:
        seen = await output(pool, workspace.draft(), f"env; printf 'sk-\\033[1m{KEY[3:]}\\n'")
    assert "WANTED=yes" in seen and "DB_PASSWORD=[redacted]" in seen
    assert "UNWANTED" not in seen and "MODEL_API_KEY" not in seen
    assert seen.endswith("\n[redacted]")


@pytest.mark.local
async def test_setup_gets_the_users_indexes_but_no_token_to_publish_with(make_workspace):
    workspace = make_workspace()
    (workspace.home / ".npmrc").write_text(
        "@us:registry=https://ours.invalid/npm/\n"
        "//ours.invalid/npm/:_authToken=made-up-to-read\n"
        "//public.invalid/:_authToken=made-up-to-publish\n"
    )
    workspace.environ |= {
        "PIP_INDEX_URL": "https://me:made-up@ours.invalid",
        "UV_PUBLISH_TOKEN": "x",
    }
    show = 'cat "$npm_config_userconfig" ~/.npmrc; env; false'
    async with workspace.pool(run={"setup": show}) as pool:
        in_setup = (await run(pool, workspace.draft(), "true")).output
        pool.setup = ""
        in_command = (await run(pool, workspace.draft(), f"cat ../npmrc; {show}")).output
    assert "//ours.invalid/npm/:_authToken=[redacted]" in in_setup
    assert "UV_INDEX_URL=https://me:[redacted]@ours.invalid" in in_setup
    assert "public.invalid" not in in_setup and "PUBLISH" not in in_setup
    assert ".invalid" not in in_command


async def test_only_setup_and_forwarded_ports_reach_a_server(make_workspace, serve):
    workspace = make_workspace()
    database, other = (serve(socketserver.TCPServer, ("127.0.0.1", 0)) for _ in range(2))
    async with workspace.pool(ports=[database[1]]) as pool:
        assert await output(pool, workspace.draft(), call("AF_INET", database)) == "HELLO"
        assert "refused" in (await run(pool, workspace.draft(), call("AF_INET", other))).output
        assert await output(pool, workspace.draft(), "yes | head -1") == "y"
        pool.setup = call("AF_INET", other) + " > fetched"
        assert await output(pool, workspace.draft(), "cat fetched") == "HELLO"
    async with workspace.pool(network=True) as pool:
        assert await output(pool, workspace.draft(), call("AF_INET", other)) == "HELLO"


async def test_the_daemons_socket_is_out_of_reach_even_with_the_network(make_workspace, serve):
    workspace = make_workspace()
    address = serve(socketserver.UnixStreamServer, str(workspace.places.socket))
    async with workspace.pool(network=True) as pool:
        result = await run(pool, workspace.draft(), call("AF_UNIX", address))
    workspace.places.socket.unlink()
    assert "FileNotFoundError" in result.output
