"""Java and Kotlin. Maven and Gradle have their own modules."""

from coase.checkouts.ecosystems.base import Ecosystem

ECOSYSTEM = Ecosystem(
    always_ignored=("*.class",),
    formatters={"google-java-format": (".java",), "ktlint|ktfmt": (".kt", ".kts")},
    toolchain_variables=("JAVA_HOME",),
)
