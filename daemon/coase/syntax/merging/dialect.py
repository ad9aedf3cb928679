"""What the merge needs to know about a language. `tables.py` holds one for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, auto


class Shape(Enum):
    """What sort of container a node is."""

    SECTION = auto()
    """Declarations, one after another."""
    BLOCK = auto()
    """Statements. The order of variables matters here."""
    LISTING = auto()
    """Members with commas between them."""
    ARRAY = auto()
    """Values whose order matters, unless the array's name says that it is a set."""


class Role(IntEnum):
    """What a member is. Members that both sides add in one place are put in this order."""

    DIRECTIVE = auto()
    IMPORT = auto()
    VARIABLE = auto()
    DEFINITION = auto()
    STATEMENT = auto()


@dataclass(frozen=True, slots=True)
class Dialect:
    shapes: Mapping[str, Shape]
    roles: Mapping[str, Role]
    name_paths: Mapping[str, str]
    """Where the names are, for types where no usual field has them. See `names.py`."""
    groups: frozenset[str]
    """Containers that open no scope of their own."""
    wrappers: frozenset[str]
    """Types that stand for the declaration inside them."""
    prefixes: frozenset[str]
    """Types that, like comments, belong to the next member."""
    openers: Mapping[str, str]
    """The token or field that members follow, in containers that open with no bracket."""


def dialect(
    *,
    sections: str = "",
    blocks: str = "",
    listings: str = "",
    arrays: str = "",
    directives: str = "",
    imports: str = "",
    variables: str = "",
    definitions: str = "",
    groups: str = "",
    wrappers: str = "",
    prefixes: str = "",
    names: Mapping[str, str] | None = None,
    openers: Mapping[str, str] | None = None,
) -> Dialect:
    shapes = zip(Shape, (sections, blocks, listings, arrays), strict=True)
    roles = zip(Role, (directives, imports, variables, definitions, ""), strict=True)
    return Dialect(
        shapes={kind: shape for shape, kinds in shapes for kind in kinds.split()},
        roles={kind: role for role, kinds in roles for kind in kinds.split()},
        name_paths=names or {},
        groups=frozenset(groups.split()),
        wrappers=frozenset(wrappers.split()),
        prefixes=frozenset(prefixes.split()),
        openers=openers or {},
    )
