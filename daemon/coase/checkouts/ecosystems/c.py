"""The C and C++ compilers. Make and CMake have their own modules."""

from coase.checkouts.ecosystems.base import Ecosystem

ECOSYSTEM = Ecosystem(
    always_ignored=("*.o", "a.out"),
    gitignore=("*.o",),
    formatters={"clang-format": (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp")},
    inherited_variables=("CC|CXX|LD_LIBRARY_PATH|PKG_CONFIG_PATH|SDKROOT|DEVELOPER_DIR",),
)
