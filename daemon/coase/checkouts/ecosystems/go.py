"""Go, with its modules."""

from coase.checkouts.ecosystems.base import Ecosystem, ProjectCommands, ProjectFiles, Tooling


def _detect(files: ProjectFiles) -> ProjectCommands | None:
    if not files.has("go.mod"):
        return None
    setup = "go mod download all" if "require" in files.text("go.mod") else None
    return ProjectCommands("go test ./...", setup, "gofmt -w")


ECOSYSTEM = Ecosystem(
    detect=_detect,
    manifests=("go.mod", "go.work"),
    lock_files={"go.sum": "go mod tidy"},
    formatters={"gofmt|gofumpt|goimports|go": (".go",)},
    whole_project_commands=("go",),
    index_variables=("GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE)",),
    toolchain_variables=("GOROOT",),
    tooling=lambda context: Tooling(
        variables={"GOPATH": context.config.packages / "go", "GOFLAGS": "-modcacherw"},
        offline_variables={"GOPROXY": "off"},
        index_files=[context.config.home / ".config/go/env"],
    ),
)
