"""Java and Kotlin, with Maven or Gradle."""

import re
from pathlib import Path
from xml.etree import ElementTree

from coase.checkouts.ecosystems.base import (
    CheckoutContext,
    Ecosystem,
    ProjectCommands,
    ProjectFiles,
    Tooling,
)

_GRADLE_BUILDS = ("build.gradle", "build.gradle.kts")
_GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts", "libs.versions.toml")
_REPORTS = ("target/surefire-reports/*.xml", "build/test-results/*/*.xml")
_MAVEN_SETTINGS = ".m2/settings.xml"
_MAVEN_SECRETS = ("servers", "proxies", "properties")
_URL_LOGIN = re.compile(r"(?<=://)[^/<]*@")
_LOCAL_URL = re.compile(r"file:///[^<\s]*")
_GRADLE_SETUP = """\
// Fetches all that each test task needs, and skips the task.
allprojects { tasks.withType(Test) { onlyIf { task -> task.inputs.files.files; false } } }
"""


def _detect(files: ProjectFiles) -> ProjectCommands | None:
    """Both tools download their test runner only in their `test` step, so setup has to take it."""
    if files.has("pom.xml"):
        return ProjectCommands("mvn -B -q -o test", "mvn -B -q test -Dmaven.test.failure.ignore")
    if not files.has(*_GRADLE_BUILDS):
        return None
    gradle = "./gradlew" if files.has("gradlew") else "gradle"
    return ProjectCommands(f"{gradle} --offline test", f'{gradle} -I "$COASE_GRADLE_SETUP" test')


def _tooling(context: CheckoutContext) -> Tooling:
    """Offline, Maven still needs the user's mirrors: it uses an artifact only from its source."""
    home, slot = context.config.home, context.slot
    settings = _without_secrets(home / _MAVEN_SETTINGS)
    (copy := slot.folder / _MAVEN_SETTINGS).parent.mkdir(exist_ok=True)
    copy.write_text(settings, encoding="utf-8")
    (gradle_setup := slot.folder / "setup.gradle").write_text(_GRADLE_SETUP)
    options = f"-Dmaven.repo.local={slot.scratch / 'maven'} -Duser.home="  # Java ignores $HOME.
    return Tooling(
        variables={"GRADLE_USER_HOME": slot.scratch / "gradle", "COASE_GRADLE_SETUP": gradle_setup},
        offline_variables={"MAVEN_OPTS": f"{options}{slot.folder}"},
        online_variables=lambda: {"MAVEN_OPTS": f"{options}{home}"},
        readable=[copy, gradle_setup],
        index_files=[home / _MAVEN_SETTINGS],
        index_values=_LOCAL_URL.findall(settings),
    )


def _without_secrets(settings: Path) -> str:
    try:
        root = ElementTree.parse(settings).getroot()
    except (OSError, ValueError, ElementTree.ParseError):  # Setup reports a damaged file.
        return "<settings/>"
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]  # Maven cannot read a namespace's prefix.
        element.attrib.clear()
        if element.tag in _MAVEN_SECRETS:
            element.clear()
    return _URL_LOGIN.sub("", ElementTree.tostring(root, encoding="unicode"))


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
    tooling=_tooling,
)
