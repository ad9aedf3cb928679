"""The per-language settings of the syntax merge. `tables.py` has a `Dialect` for each language."""

from collections.abc import Mapping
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


class Dialect:
    """A language's node types, by what they mean to the merge. Lists are space-separated."""

    def __init__(
        self,
        *,
        declarations: str = "",
        blocks: str = "",
        comma_lists: str = "",
        arrays: str = "",
        directives: str = "",
        imports: str = "",
        variables: str = "",
        definitions: str = "",
        groups: str = "",  # Containers that open no scope of their own.
        wrappers: str = "",  # Nodes that only wrap a declaration, such as an export.
        prefixes: str = "",  # Nodes that, like comments, belong to the next member.
        names: Mapping[str, str] | None = None,  # Paths to unusual names. See `names.py`.
        openers: Mapping[str, str] | None = None,  # The token before members, if not a bracket.
    ) -> None:
        shapes = zip(Shape, (declarations, blocks, comma_lists, arrays), strict=True)
        roles = zip(MemberRole, (directives, imports, variables, definitions, ""), strict=True)
        self.shapes = {kind: shape for shape, kinds in shapes for kind in kinds.split()}
        self.roles = {kind: role for role, kinds in roles for kind in kinds.split()}
        self.groups = frozenset(groups.split())
        self.wrappers = frozenset(wrappers.split())
        self.prefixes = frozenset(prefixes.split())
        self.name_paths = names or {}
        self.openers = openers or {}
