"""Gradle."""

from coase.checkouts.ecosystems.base import (
    Ecosystem,
    Precedence,
    ProjectCommands,
    ProjectFiles,
    TestRunner,
    Tooling,
)

_BUILD_FILES = ("build.gradle", "build.gradle.kts")
_REPORTS = "build/test-results/*/*.xml"


def _detect(files: ProjectFiles) -> ProjectCommands | None:
    if not files.has(*_BUILD_FILES):
        return None
    gradle = "./gradlew" if files.has("gradlew") else "gradle"
    # Gradle downloads its test runner only when tests run, so setup runs them once.
    return ProjectCommands(f"{gradle} --offline test", f"({gradle} test || {gradle} dependencies)")


ECOSYSTEM = Ecosystem(
    detect=_detect,
    precedence=Precedence.FIRST_MATCH,
    manifests=(*_BUILD_FILES, "settings.gradle", "settings.gradle.kts", "libs.versions.toml"),
    always_ignored=(".gradle/",),
    whole_project_commands=("gradle", "./gradlew"),
    test_runners=(TestRunner(report_globs=(_REPORTS, f"*/{_REPORTS}")),),
    tooling=lambda context: Tooling(
        variables={"GRADLE_USER_HOME": context.slot.scratch / "gradle"}
    ),
)
