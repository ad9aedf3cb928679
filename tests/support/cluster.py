"""A real Ray cluster, in a namespace that has only loopback: Ray reaches for the network unasked.

    python -m tests.support.cluster pytest tests/checkouts

runs a Python module there. The pool's tests then use the cluster, and `with_ray` joins them.
"""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.model_server import LoopbackServer
from tests.support.programs import need

NODE_KEY = "sk-made-up-on-a-node-0123456789"

_SCRATCH = "COASE_TEST_SCRATCH"
_NAMESPACES = ("--net", "--pid", "--mount-proc", "--kill-child")
_FIRST_PROCESS = ("sh", "-c", '"$0" link set lo up && "$@"; exit $?')  # It stays, to reap orphans.
_OFFLINE = {"UV_OFFLINE": "1", "npm_config_offline": "true"}
_PASSED = ("PATH", "CI", "LANG", "PYTHONDONTWRITEBYTECODE")


def is_isolated():
    return _SCRATCH in os.environ


def isolated(*module, **options):
    """Run a module in the namespace, with a scratch home. No process of it outlives this."""
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # Ray's sockets need a short path.
        for name in ("home", "work"):
            Path(scratch, name).mkdir()
        Path(scratch, "token").write_text(secrets.token_hex(32))
        variables = {name: os.environ[name] for name in _PASSED if name in os.environ} | {
            _SCRATCH: scratch,
            "HOME": _home(Path(scratch, "home")),
            "TMPDIR": f"{scratch}/work",
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "RAY_TMPDIR": scratch,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": f"{scratch}/token",
        }
        unshare = [need("unshare"), *_NAMESPACES, *(["--map-root-user"] if os.geteuid() else [])]
        argv = [*unshare, *_FIRST_PROCESS, need("ip"), sys.executable, "-m", *module]
        root = Path(__file__).parents[2]
        return subprocess.run(argv, cwd=root, env=variables, check=False, **options)


def _home(folder):
    (folder / "ray_bootstrap_config.yaml").write_text("{}")  # Stops Ray probing cloud metadata.
    return str(folder)


class UsageReports(LoopbackServer):
    def respond(self, received):
        raise AssertionError(f"Ray reported its usage: {received.body}")


class Cluster(contextlib.ExitStack):
    """A head without CPUs, and the nodes that tests add. None sees the tests' temporary files."""

    def __init__(self, **head):
        super().__init__()
        assert is_isolated() and [name for _, name in socket.if_nameindex()] == ["lo"]
        self.nodes = set()
        self._scratch = Path(os.environ[_SCRATCH])
        os.environ["RAY_USAGE_STATS_REPORT_URL"] = self.enter_context(UsageReports()).origin
        hide_temporary_files = [
            need("bwrap"),
            "--dev-bind",
            "/",
            "/",
            "--tmpfs",
            tempfile.gettempdir(),
        ]
        argv = [*hide_temporary_files, sys.executable, "-m", "tests.support.ray_nodes"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._controller = self.enter_context(subprocess.Popen(argv, **pipes))
        self.address = self._request("add", "head", {}, {"num_cpus": 0, **head})

    def add(self, name, cpus=2, **variables):
        """Adds a node with its own home folder, and a provider key in its environment."""
        home = _home(self.folder(name))
        variables |= {"HOME": home, "OPENAI_API_KEY": NODE_KEY, **_OFFLINE}
        self._request("add", name, variables, {"num_cpus": cpus})
        self.nodes.add(name)

    def reset_to_two_nodes(self):
        """Leaves exactly two working nodes, whatever earlier tests have done."""
        for name in self.nodes - {"one", "two"}:
            self.kill_node(name)
        for name in {"one", "two"} - self.nodes:
            self.add(name)

    def kill_node(self, name):
        """Kills the node's processes without warning."""
        self._request("kill_node", name)
        self.nodes.discard(name)

    def folder(self, name):
        """Creates a folder that nodes can see."""
        (folder := self._scratch / name).mkdir(parents=True, exist_ok=True)
        return folder

    def can_see(self, path):
        return self._request("can_see", str(path))

    def cached(self, pattern, node="*"):
        """Globs Coase's cache on one node, or on all."""
        return sorted(self._scratch.glob(f"{node}/.cache/coase/{pattern}"))

    def _request(self, *request):
        print(json.dumps(request), file=self._controller.stdin, flush=True)
        return json.loads(self._controller.stdout.readline())


if __name__ == "__main__":
    sys.exit(isolated(*sys.argv[1:]).returncode)
