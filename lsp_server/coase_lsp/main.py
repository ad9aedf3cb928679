"""Puts the server together, and runs it on standard input and output."""

import sys
import threading

import anyio
from pygls.io_ import StdoutWriter, run_async

from coase_lsp.features import (
    actions,
    buffers,
    citations,
    completion,
    creation,
    diagnostics,
    fixes,
    folders,
    hover,
    lenses,
    navigation,
    rename,
    symbols,
    watching,
)
from coase_lsp.server import Server
from coase_lsp.stdio import StandardInput
from coase_lsp.swarm import feature as swarm

FEATURES = (
    folders,
    buffers,
    watching,
    diagnostics,
    navigation,
    hover,
    completion,
    rename,
    symbols,
    lenses,
    citations,
    actions,
    fixes,
    creation,
    swarm,
)


def serve() -> int:
    """The exit status: as the protocol has it, 0 only after a request to shut down."""
    return anyio.run(_serve)


async def _serve() -> int:
    status = 1
    async with anyio.create_task_group() as tasks:
        server = Server(tasks)
        for feature in FEATURES:
            feature.register(server)
        server.protocol.set_writer(StdoutWriter(sys.stdout.buffer))
        reader = StandardInput()
        try:
            await run_async(
                threading.Event(), reader, server.protocol, error_handler=server.report_server_error
            )
        except SystemExit as request:  # How pygls answers `exit`.
            status = 1 if request.code else 0
        tasks.cancel_scope.cancel()
    return status
