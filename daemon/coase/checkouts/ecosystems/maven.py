"""Maven."""

from coase.checkouts.ecosystems.base import (
    Ecosystem,
    Precedence,
    ProjectCommands,
    TestRunner,
    Tooling,
)

# Maven downloads its test runner only when tests run, so setup runs them once.
_COMMANDS = ProjectCommands("mvn -B -q -o test", "mvn -B -q test --fail-never")
_REPORTS = "target/surefire-reports/*.xml"

ECOSYSTEM = Ecosystem(
    detect=lambda files: _COMMANDS if files.has("pom.xml") else None,
    precedence=Precedence.FIRST_MATCH,
    manifests=("pom.xml",),
    gitignore=("/target/",),
    whole_project_commands=("mvn",),
    test_runners=(TestRunner(report_globs=(_REPORTS, f"*/{_REPORTS}")),),
    tooling=lambda context: Tooling(
        variables={"MAVEN_OPTS": f"-Dmaven.repo.local={context.slot.scratch / 'maven'}"},
        index_files=[context.config.home / ".m2/settings.xml"],
    ),
)
