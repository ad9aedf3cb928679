"""Java and Kotlin, with Maven or Gradle."""

from coase.checkouts.ecosystems.base import Ecosystem, ProjectCommands, ProjectFiles, Tooling

_GRADLE_BUILDS = ("build.gradle", "build.gradle.kts")
_GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts", "libs.versions.toml")
_REPORTS = ("target/surefire-reports/*.xml", "build/test-results/*/*.xml")


def _detect(files: ProjectFiles) -> ProjectCommands | None:
    """Both tools download their test runner only when tests run, so setup runs them once."""
    if files.has("pom.xml"):
        return ProjectCommands("mvn -B -q -o test", "mvn -B -q test --fail-never")
    if not files.has(*_GRADLE_BUILDS):
        return None
    gradle = "./gradlew" if files.has("gradlew") else "gradle"
    return ProjectCommands(f"{gradle} --offline test", f"({gradle} test || {gradle} dependencies)")


ECOSYSTEM = Ecosystem(
    detect=_detect,
    precedence="first_match",
    manifests=("pom.xml", *_GRADLE_BUILDS, *_GRADLE_SETTINGS),
    always_ignored=("*.class", ".gradle/"),
    gitignore=("/target/",),
    formatters={"google-java-format": (".java",), "ktlint|ktfmt": (".kt", ".kts")},
    whole_project_commands=("mvn", "gradle", "./gradlew"),
    report_globs=(*_REPORTS, *(f"*/{glob}" for glob in _REPORTS)),
    toolchain_variables=("JAVA_HOME",),
    tooling=lambda context: Tooling(
        variables={
            "MAVEN_OPTS": f"-Dmaven.repo.local={context.slot.scratch / 'maven'}",
            "GRADLE_USER_HOME": context.slot.scratch / "gradle",
        },
        index_files=[context.config.home / ".m2/settings.xml"],
    ),
)
