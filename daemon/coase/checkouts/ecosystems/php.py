"""PHP, with Composer."""

from coase.checkouts.ecosystems.base import Ecosystem, ProjectCommands, ProjectFiles


def _detect(files: ProjectFiles) -> ProjectCommands | None:
    has_tests = files.has("composer.json") and files.has("phpunit.xml", "phpunit.xml.dist")
    return ProjectCommands("vendor/bin/phpunit", "composer install") if has_tests else None


ECOSYSTEM = Ecosystem(
    detect=_detect,
    precedence="first_match",
    manifests=("composer.json",),
    lock_files={"composer.lock": "composer update --no-install --minimal-changes"},
)
