"""Finds signs in a command's output that the machine is at fault, and names what helps."""

import re
from collections.abc import Iterable

from coase.config.settings import SandboxSettings
from coase.records.text import first_few

_REFUSED = re.compile(
    r"(?i)connection (to \S+ )?refused|ECONNREFUSED|(failed to|could ?n[o']t) connect to"
)
_DROPPED = re.compile(r"(?i)connection (reset|closed)|ECONNRESET|closed the connection")
_LOOPBACK = re.compile(r"localhost|127\.0\.0\.1|::1\b")
_PORT = re.compile(r"(?:(?:localhost|127\.0\.0\.1|::1)(?:\]?:|', )|\bport[ =])(\d{2,5})\b")
_OFFLINE = re.compile(
    r"(?i)failure in name resolution|EAI_AGAIN|could ?n[o']t resolve host"
    r"|network is unreachable|UnknownHostException"
)
_MISSING_PROGRAM = re.compile(
    r"""
      (?::\ (?:line\ )?\d+|sh):\ ([\w.+-]+):\ (?:command\ )?not\ found$
    | ^(?:make(?:\[\d+\])?|(?:/usr/bin/)?env):\ \W?([\w.+-]+)\W?:\ No\ such\ file\ or\ directory$
    | \bspawn(?:Sync)?\ ([\w.+-]+)\ ENOENT
    | exec:\ "([\w.+-]+)":\ executable\ file\ not\ found
    | Cannot\ run\ program\ "([\w.+-]+)"
    | child_exception_type\(.*\n.*No\ such\ file\ or\ directory:\ '([\w.+-]+)'
    """,
    re.MULTILINE | re.VERBOSE,
)


def likely_causes(output: str, sandbox: SandboxSettings) -> list[str]:
    """Returns a sentence or two for each cause that no change to the code would remove."""
    isolated = sandbox.mode != "off" and not sandbox.network
    causes = [missing_programs(output), _closed_ports(output, sandbox.ports, isolated)]
    if isolated and _OFFLINE.search(output):
        causes.append(
            "The check seems to need the network, which the sandbox withholds. Set "
            "`sandbox.network = true`, or fetch what it needs in `run.setup`."
        )
    return list(filter(None, causes))


def missing_programs(output: str) -> str | None:
    names = dict.fromkeys("".join(groups) for groups in _MISSING_PROGRAM.findall(output))
    if not names:
        return None
    return (
        f"Not installed: {first_few([f'`{name}`' for name in names])}. A checkout has the programs "
        "on your PATH, except those in a virtualenv or this workspace, and those that `run.setup` "
        "installs."
    )


def _closed_ports(output: str, forwarded: list[int], isolated: bool) -> str | None:
    refusals = list(filter(_REFUSED.search, output.splitlines()))
    ports = {
        int(port) for line in filter(_LOOPBACK.search, refusals) for port in _PORT.findall(line)
    }
    if ports and isolated:
        return (
            f"The sandbox closes this machine's ports, and the check needs {_listed(ports)}. "
            f"Start its server, and set `sandbox.ports = {sorted({*ports, *forwarded})}`."
        )
    if ports:
        return f"Nothing listens on {_listed(ports)}. Start its server."
    if refusals and isolated:
        return (
            "A connection was refused. If the check needs a server on this machine, start it, "
            "and list its port in `sandbox.ports`."
        )
    # A forwarded port accepts a connection, and drops it if nothing listens outside.
    if forwarded and isolated and _DROPPED.search(output):
        return f"A connection was dropped. See that a server listens on {_listed(forwarded)}."
    return None


def _listed(ports: Iterable[int]) -> str:
    return first_few([f"port {port}" for port in sorted(ports)])
