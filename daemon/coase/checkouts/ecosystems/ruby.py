"""Ruby, with Bundler."""

from coase.checkouts.ecosystems.base import Ecosystem, ProjectCommands, ProjectFiles, Tooling


def _detect(files: ProjectFiles) -> ProjectCommands | None:
    if not (files.has("Gemfile") and files.has(".rspec", "Rakefile")):
        return None
    runner = "rspec" if files.has(".rspec") else "rake test"
    return ProjectCommands(f"bundle exec {runner}", "bundle install")


ECOSYSTEM = Ecosystem(
    detect=_detect,
    precedence="first_match",
    manifests=("Gemfile", "*.gemspec"),
    lock_files={"Gemfile.lock": "bundle lock"},
    formatters={"rubocop|standardrb": (".rb",)},
    inherited_variables=("RBENV_VERSION",),
    tooling=lambda context: Tooling(variables={"BUNDLE_PATH": context.slot.scratch / "bundle"}),
)
