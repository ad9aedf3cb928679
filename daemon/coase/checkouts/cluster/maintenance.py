"""Cluster operations outside a run, for `coase doctor` and `coase gc`."""

from collections.abc import Mapping

from coase.checkouts.cluster.driver_client import DriverClient
from coase.config.consent import require_trust, withhold_keys
from coase.config.loading import load_layers
from coase.config.places import Places
from coase.config.settings import Settings


async def inspect(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    """Describes the cluster as a starting run would, or raises the same error."""
    address, sandboxed = settings.cluster.address, settings.sandbox.mode != "off"
    async with DriverClient.open(address, environ, sandboxed=sandboxed) as driver:
        return await driver.describe()


async def clear(name: str, places: Places, environ: Mapping[str, str], dry_run: bool) -> int | None:
    """Clears a workspace's cache from the nodes. Returns its size, or None without a cluster."""
    layers = load_layers(places.root, environ=environ)
    if not (address := layers.settings.cluster.address):
        return None
    layers, _ = withhold_keys(layers, places.root, environ)  # It calls no model.
    require_trust(layers, places.root, environ)
    async with DriverClient.open(address, environ, sandboxed=False) as driver:
        return await driver.clear(name, dry_run=dry_run)
