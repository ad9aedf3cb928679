"""What a new run would go by, for the user to see before it starts."""

from coase.api.enquiries import Terms
from coase.checkouts.ecosystems.detection import detect
from coase.config.loading import load_layers
from coase.config.places import Places
from coase.delivery.origin import uncommitted_paths
from coase.git.porcelain import Git
from coase.models.choice import choose_models
from coase.records.runs import Caller
from coase.swarm.roles.registry import ROOT_ROLES


def terms(places: Places, caller: Caller) -> Terms:
    settings = load_layers(places.root, caller.overrides, caller.environ).settings
    models = choose_models(settings, caller.environ).models
    assert models.planner and models.worker
    root = ROOT_ROLES[settings.run.mode]
    return Terms(
        planner=models.planner,
        worker=models.planner if root.works_alone else models.worker,
        verify=settings.run.verify or _detected_check(places),
        usd=settings.budget.usd,
        minutes=settings.budget.minutes,
        can_plan=root.delegates,
        uncommitted=tuple(uncommitted_paths(places.root)),
    )


def _detected_check(places: Places) -> str | None:
    def read(path: str) -> bytes | None:
        file = places.root / path
        return file.read_bytes() if file.is_file() else None

    return detect(Git(places.root).fields("ls-files"), read).verify
