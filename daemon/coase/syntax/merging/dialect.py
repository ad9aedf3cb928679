"""The per-language settings of the syntax merge. `tables.py` has a `Dialect` for each language."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, auto


class Shape(Enum):
    """The kind of container that a node is."""

    DECLARATIONS = auto()
    """Declarations, one after another."""
    BLOCK = auto()
    """Statements. The order of variables matters here."""
    COMMA_LIST = auto()
    """Members with commas between them."""
    ARRAY = auto()
    """Values whose order matters, unless the array's name says that it is a set."""


class MemberRole(IntEnum):
    """The kind of a member. Members that both sides add in one place are sorted in this order."""

    DIRECTIVE = auto()
    IMPORT = auto()
    VARIABLE = auto()
    DEFINITION = auto()
    STATEMENT = auto()


@dataclass(frozen=True, slots=True)
class Dialect:
    shapes: Mapping[str, Shape]
    roles: Mapping[str, MemberRole]
    name_paths: Mapping[str, str]
    """Paths to the declared names, for node types that use no usual field. See `names.py`."""
    groups: frozenset[str]
    """Containers that open no scope of their own."""
    wrappers: frozenset[str]
    """Node types that only wrap a declaration, such as an export."""
    prefixes: frozenset[str]
    """Types that, like comments, belong to the next member."""
    openers: Mapping[str, str]
    """The token or field that members follow, in containers that open with no bracket."""


def dialect(
    *,
    declarations: str = "",
    blocks: str = "",
    comma_lists: str = "",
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
    """Builds a `Dialect` from space-separated lists of node types."""
    shapes = zip(Shape, (declarations, blocks, comma_lists, arrays), strict=True)
    roles = zip(MemberRole, (directives, imports, variables, definitions, ""), strict=True)
    return Dialect(
        shapes={kind: shape for shape, kinds in shapes for kind in kinds.split()},
        roles={kind: role for role, kinds in roles for kind in kinds.split()},
        name_paths=names or {},
        groups=frozenset(groups.split()),
        wrappers=frozenset(wrappers.split()),
        prefixes=frozenset(prefixes.split()),
        openers=openers or {},
    )
