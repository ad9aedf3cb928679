"""Registers the features, and runs the server on standard input and output."""

import sys
import threading

import anyio
from pygls.io_ import StdoutWriter, run_async

from coase_lsp.features import (
    actions,
    buffers,
    citation_lens,
    completion,
    diagnostics,
    file_watcher,
    fixes,
    folders,
    hover,
    lenses,
    navigation,
    new_decision,
    rename,
    symbols,
)
from coase_lsp.server import Server
from coase_lsp.stdio import StandardInput
from coase_lsp.swarm import feature as swarm

FEATURES = (
    folders,
    buffers,
    file_watcher,
    diagnostics,
    navigation,
    hover,
    completion,
    rename,
    symbols,
    lenses,
    citation_lens,
    actions,
    fixes,
    new_decision,
    swarm,
)


def serve() -> int:
    """Serve until the editor leaves. As the protocol requires, return 0 only after `shutdown`."""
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
        except SystemExit as request:  # pygls raises this on `exit`.
            status = 1 if request.code else 0
        tasks.cancel_scope.cancel()
    return status
