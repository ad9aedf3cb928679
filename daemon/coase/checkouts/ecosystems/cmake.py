"""CMake, with CTest."""

from coase.checkouts.ecosystems.base import Ecosystem, Precedence, ProjectCommands

_VERIFY = "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"

ECOSYSTEM = Ecosystem(
    detect=lambda files: ProjectCommands(_VERIFY) if files.has("CMakeLists.txt") else None,
    precedence=Precedence.FALLBACK,
)
