"""C and C++, with CMake. Make has its own module."""

import re

from coase.checkouts.ecosystems.base import Ecosystem, ProjectCommands, ProjectFiles

_VERIFY = "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"
_ENABLES_TESTS = re.compile(r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\s*\))")


def has_ctest_suite(files: ProjectFiles) -> bool:
    return _ENABLES_TESTS.search(files.text("CMakeLists.txt")) is not None


ECOSYSTEM = Ecosystem(
    detect=lambda files: ProjectCommands(_VERIFY) if files.has("CMakeLists.txt") else None,
    precedence="fallback",
    always_ignored=("*.o", "a.out"),
    gitignore=("*.o",),
    formatters={"clang-format": (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp")},
    inherited_variables=("CC|CXX|LD_LIBRARY_PATH|PKG_CONFIG_PATH|SDKROOT|DEVELOPER_DIR",),
)
