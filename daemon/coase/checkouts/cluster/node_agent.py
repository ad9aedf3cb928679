"""A keeper on a node. It has the node's toolchains and settings, and a mirror for a workspace."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from coase.checkouts.cluster.messages import Charter, LfsWanted, PackWanted
from coase.checkouts.cluster.mirror import Mirror
from coase.checkouts.jobs import PoolConfig, ResourceLimits, receive
from coase.checkouts.processes import checkout_process
from coase.checkouts.redaction import keys_in
from coase.checkouts.slots import take_slot
from coase.config.places import cache_home


def serve() -> None:
    """Takes a charter, a slot's number and whether it is the verifier's, and then jobs."""
    charter, number, for_verifier = receive(sys.stdin.fileno())
    first = receive(sys.stdin.fileno())
    cache = (cache_home() / charter.workspace).resolve()
    with checkout_process.reporting(cache):
        # Folders are reused as on any machine, but a number must differ across all the nodes.
        slot, _ = take_slot(cache, for_verifier=for_verifier)
        mirror = Mirror(cache, charter, _download)
        terms = _terms(charter, cache, mirror.repository.root)
        checkout_process.keep(dataclasses.replace(slot, number=number), terms, mirror, first)


def _terms(charter: Charter, cache: Path, mirror: Path) -> PoolConfig:
    return PoolConfig(
        workspace=mirror,
        cache=cache,
        packages=cache / "packages",
        environ={**os.environ, **charter.variables},
        secrets=keys_in(os.environ),
        copied=charter.globs,
        sandboxed=charter.sandboxed,
        network=charter.network,
        ports=charter.ports,
        passed=tuple(charter.variables),  # A name that the user lacks gets no value of the node's.
        limits=charter.limits or ResourceLimits(),
    )


def _download(want: PackWanted | LfsWanted) -> Iterator[bytes]:
    checkout_process.send(want)
    while chunk := receive(sys.stdin.fileno()):
        yield chunk


if __name__ == "__main__":
    # Ray kills an ending actor's children, and a killed keeper could not end its command.
    if not os.fork():
        with contextlib.suppress(*checkout_process.HUNG_UP):
            serve()
    os._exit(0)
