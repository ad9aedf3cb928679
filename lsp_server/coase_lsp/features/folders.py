"""Opens a project for each workspace folder. Folders in one repository share a project."""

from pathlib import Path

import anyio
from lsprotocol import types as lsp

from coase.workspace.roots import find_root
from coase_lsp.project import Project
from coase_lsp.server import Server, Service, path_of_uri


def register(server: Server) -> None:
    @server.feature(lsp.INITIALIZE)
    def initialize(params: lsp.InitializeParams) -> None:
        if isinstance(params.initialization_options, dict):
            server.options = params.initialization_options

    @server.feature(lsp.INITIALIZED)
    def initialized(_: lsp.InitializedParams) -> None:
        uris = [folder.uri for folder in server.workspace.folders.values()]
        _sync_projects(server, uris or [server.workspace.root_uri or ""])

    @server.feature(lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
    def folders_changed(_: lsp.DidChangeWorkspaceFoldersParams) -> None:
        _sync_projects(server, [folder.uri for folder in server.workspace.folders.values()])


def open_project_of(server: Server, uri: str) -> None:
    """If the editor named no folder, open the workspace that the file is in, if any."""
    file = path_of_uri(uri)
    if file and not server.workspace.folders and not server.workspace.root_uri:
        root = find_root(file.parent)
        if root and root not in server.projects:
            _open_project(server, root, file.parent)


def _sync_projects(server: Server, uris: list[str]) -> None:
    folders = filter(None, map(path_of_uri, uris))
    wanted = {find_root(folder) or folder.resolve(): folder for folder in folders}
    for root in server.projects.keys() - wanted.keys():
        project = server.projects.pop(root)
        project.scope.cancel()
        server.unassigned |= {document.uri: document for document in project.buffers.values()}
        for path in project.reported_paths() | project.buffers.keys():
            server.text_document_publish_diagnostics(
                lsp.PublishDiagnosticsParams(project.uri(path), [])
            )
    for root in wanted.keys() - server.projects.keys():
        _open_project(server, root, wanted[root])
    server.assign_documents()


def _open_project(server: Server, root: Path, inside: Path) -> None:
    editor_root = next((each for each in (inside, *inside.parents) if each.resolve() == root), root)
    project = server.projects[root] = Project(root, editor_root, server.encoding)

    async def serve(service: Service) -> None:
        try:
            await server.run_guarded(service, project)
        finally:
            project.loaded.set()  # Or requests would wait for a load that will never end.

    async def run_services() -> None:
        with project.scope:
            async with anyio.create_task_group() as tasks:
                for service in server.services:
                    tasks.start_soon(serve, service)

    server.spawn(run_services)
