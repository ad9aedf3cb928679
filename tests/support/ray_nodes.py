"""Starts and kills Ray's nodes for `Cluster`, which sends a line of JSON for each."""

import json
import os
import sys
from pathlib import Path
from unittest import mock

from ray._private.node import Node
from ray.cluster_utils import Cluster

from tests.support.cluster import is_isolated

SYSTEM_CONFIG = {
    # A node that refuses connections is known to be lost in a second. A slow one is not.
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 200,
    "worker_niceness": 0,  # Or other tests starve the actors.
}
HEAD_OPTIONS = {"_system_config": SYSTEM_CONFIG, "no_monitor": True}
LEAN_OPTIONS = {
    "include_dashboard": False,
    "include_log_monitor": False,
    "object_store_memory": 80 << 20,
}


class Nodes:
    def __init__(self):
        self._cluster = Cluster()
        self._nodes = {}

    def add(self, name, variables, options):
        options |= LEAN_OPTIONS | ({} if self._nodes else HEAD_OPTIONS)
        # The API server takes seconds to start, and without a dashboard it only reports usage.
        with mock.patch.dict(os.environ, variables), mock.patch.object(Node, "start_api_server"):
            self._nodes[name] = self._cluster.add_node(node_name=name, **options)
        return self._cluster.address

    def kill_node(self, name):
        self._cluster.remove_node(self._nodes.pop(name), allow_graceful=False)
        if self._cluster.head_node:
            self._cluster.wait_for_nodes()  # Until the head knows.

    def can_see(self, path):
        return Path(path).exists()

    def kill_all(self):
        for node in reversed(self._nodes.values()):
            self._cluster.remove_node(node, allow_graceful=False)


if __name__ == "__main__":
    assert is_isolated()
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    nodes = Nodes()
    for line in sys.stdin:
        request, *arguments = json.loads(line)
        print(json.dumps(getattr(nodes, request)(*arguments)), file=answers, flush=True)
    nodes.kill_all()
