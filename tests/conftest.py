pytest_plugins = ["tests.support.swarm"]
