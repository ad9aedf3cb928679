"""The list of decisions, for a side bar."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

from coase.design.catalog import Catalog
from coase_lsp.project import Project
from coase_lsp.swarm.ui import EditorUI


def register(ui: EditorUI) -> None:
    sent: WeakKeyDictionary[Project, Catalog] = WeakKeyDictionary()

    async def on_disk_change(project: Project, _: Collection[str] | None) -> None:
        catalog = project.index.catalog
        if not ui.is_extended or sent.get(project) is catalog:
            return
        sent[project] = catalog
        decisions = [
            {
                "id": file.decision.id,
                "title": file.decision.title,
                "version": file.decision.version,
                "status": file.decision.status,
                "uri": project.uri(path),
            }
            for path, file in sorted(catalog.files.items())
        ]
        ui.send("coase/decisions", {"root": project.uri(""), "decisions": decisions})

    ui.server.disk_listeners.append(on_disk_change)
