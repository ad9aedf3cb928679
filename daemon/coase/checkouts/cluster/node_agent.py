"""A checkout's process on a node. It uses the node's toolchains, and a mirror of the workspace."""

import contextlib
import dataclasses
import os
import sys

from coase.checkouts.cluster.mirror import WorkspaceMirror
from coase.checkouts.jobs import PoolConfig, ResourceLimits
from coase.checkouts.processes import checkout_process
from coase.checkouts.processes.framing import receive
from coase.checkouts.redaction import secret_variables
from coase.checkouts.slots import lock_free_slot
from coase.config.places import cache_home


def serve() -> None:
    """Reads a `NodeConfig`, a slot's number and kind, and then jobs."""
    node_config, number, kind = receive(sys.stdin.fileno())
    first = receive(sys.stdin.fileno())
    cache = (cache_home() / node_config.workspace).resolve()
    with checkout_process.reporting_errors(cache):
        # Folders are reused as on any machine, but a number must differ across all the nodes.
        slot, _ = lock_free_slot(cache, kind)
        mirror = WorkspaceMirror(cache, node_config)
        config = PoolConfig(
            workspace=mirror.repository.root,
            cache=cache,
            packages=cache / "packages",
            environ={**os.environ, **node_config.variables},
            secrets=secret_variables(os.environ),
            copied=node_config.globs,
            sandboxed=node_config.sandboxed,
            network=node_config.network,
            ports=node_config.ports,
            passed=tuple(node_config.variables),  # Never the node's own values.
            limits=node_config.limits or ResourceLimits(),
        )
        checkout_process.serve_jobs(dataclasses.replace(slot, number=number), config, mirror, first)


if __name__ == "__main__":
    # Ray kills an ending actor's children, and if killed this process could not end its command.
    if not os.fork():
        with contextlib.suppress(*checkout_process.SHUTDOWN_ERRORS):
            serve()
    os._exit(0)
