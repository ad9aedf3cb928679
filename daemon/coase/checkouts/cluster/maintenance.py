"""What commands do on a cluster without a run."""

from collections.abc import Mapping

from coase.checkouts.cluster.connection import describe, require_nodes
from coase.checkouts.cluster.driver_client import Link
from coase.config.consent import require_trust
from coase.config.loading import load_layers
from coase.config.places import Places
from coase.config.settings import Settings


async def inspect(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    """What a run would say of the cluster as it starts, or the error that it would raise."""
    address, sandboxed = settings.cluster.address, settings.sandbox.mode != "off"
    async with Link.open(address, environ, sandboxed=sandboxed) as link:
        survey = await link.survey()
    require_nodes(address, survey)
    return describe(address, survey)


async def clear(name: str, places: Places, environ: Mapping[str, str], dry_run: bool) -> int | None:
    """How many bytes the nodes had under this workspace's name. None if it has no cluster now."""
    layers = load_layers(places.root, environ=environ)
    if not (address := layers.settings.cluster.address):
        return None
    require_trust(layers, places.root, environ)
    async with Link.open(address, environ, sandboxed=False) as link:
        require_nodes(address, await link.survey())
        return await link.clear(name, dry_run=dry_run)
