""".NET. Its toolchain works in the sandbox, but its projects are not detected."""

from coase.checkouts.ecosystems.base import Ecosystem

ECOSYSTEM = Ecosystem(toolchain_variables=("DOTNET_ROOT",))
