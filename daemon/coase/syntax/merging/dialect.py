"""The node types of each language. `PARENT/TYPE` matches a type only under that parent."""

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


_JAVASCRIPT = Dialect(
    declarations="program class_body interface_body object_type internal_module/statement_block",
    blocks="statement_block",
    comma_lists="named_imports export_clause object object_pattern enum_body",
    arrays="array",
    imports="import_statement import_specifier export_specifier export_statement",
    variables="lexical_declaration variable_declaration assignment_expression",
    definitions="""function_declaration generator_function_declaration function_signature
        class_declaration abstract_class_declaration interface_declaration enum_declaration
        type_alias_declaration internal_module method_definition method_signature
        abstract_method_signature field_definition public_field_definition property_signature
        pair shorthand_property_identifier shorthand_property_identifier_pattern pair_pattern
        enum_assignment property_identifier""",
    groups="named_imports export_clause object_pattern",
    wrappers="export_statement expression_statement ambient_declaration",
    prefixes="decorator",
    names={
        "import_statement": "import_clause/*",
        "namespace_import": "identifier",
        "export_statement": "source",
        "lexical_declaration": "variable_declarator",
        "variable_declaration": "variable_declarator",
        "array_pattern": "*",
        "field_definition": "property",
        "pair_pattern": "value",
    },
)

_C = Dialect(
    declarations="translation_unit preproc_ifdef declaration_list field_declaration_list",
    blocks="compound_statement",
    comma_lists="enumerator_list",
    arrays="initializer_list",
    imports="preproc_include using_declaration",
    variables="declaration field_declaration preproc_def preproc_function_def",
    definitions="""function_definition type_definition struct_specifier union_specifier
        enum_specifier class_specifier namespace_definition alias_declaration enumerator""",
    wrappers="template_declaration",
    names={
        "preproc_include": "path",
        "using_declaration": "last",
        "reference_declarator": "*",
        "qualified_identifier": "scope+name",
    },
    openers={"preproc_ifdef": "identifier"},
)

DIALECTS = {
    "python": Dialect(
        declarations="module class_definition/block",
        blocks="block",
        comma_lists="import_from_statement future_import_statement dictionary",
        arrays="list tuple",
        directives="future_import_statement",
        imports="import_statement import_from_statement dotted_name aliased_import",
        variables="assignment",
        definitions="function_definition class_definition type_alias_statement pair",
        groups="import_from_statement future_import_statement",
        wrappers="decorated_definition expression_statement",
        names={"pattern_list": "*"},
        openers={"import_from_statement": "import", "future_import_statement": "import"},
    ),
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT,
    "tsx": _JAVASCRIPT,
    "rust": Dialect(
        declarations="source_file declaration_list",
        blocks="block",
        comma_lists="use_list field_declaration_list enum_variant_list",
        arrays="array_expression",
        imports="""use_declaration extern_crate_declaration use_as_clause scoped_use_list
            use_list/identifier use_list/scoped_identifier""",
        definitions="""function_item function_signature_item struct_item enum_item union_item
            trait_item impl_item type_item associated_type const_item static_item mod_item
            field_declaration enum_variant""",
        groups="use_list",
        prefixes="attribute_item",
        names={
            "use_declaration": "argument",
            "scoped_use_list": "list",
            "use_wildcard": "nothing",
            "impl_item": "trait+type",
        },
    ),
    "go": Dialect(
        declarations="""source_file import_spec_list const_declaration var_spec_list interface_type
            field_declaration_list""",
        blocks="statement_list",
        comma_lists="literal_value",
        imports="import_declaration import_spec",
        variables="short_var_declaration",
        definitions="""function_declaration method_declaration type_declaration const_declaration
            var_declaration const_spec var_spec field_declaration method_elem keyed_element""",
        groups="import_spec_list const_declaration var_spec_list",
        names={
            "import_declaration": "import_spec",
            "import_spec": "name|path",
            "type_declaration": "*",
            "const_declaration": "const_spec",
            "var_declaration": "var_spec",
            "expression_list": "*",
            "pointer_type": "*",
            "field_declaration": "name|type",
            "method_declaration": "receiver/parameter_declaration/type+name",
        },
    ),
    "java": Dialect(
        declarations="program class_body interface_body enum_body_declarations",
        blocks="block constructor_body",
        comma_lists="enum_body",
        arrays="array_initializer",
        imports="import_declaration",
        variables="field_declaration constant_declaration local_variable_declaration",
        definitions="""class_declaration interface_declaration enum_declaration record_declaration
            annotation_type_declaration method_declaration constructor_declaration enum_constant""",
        names={"import_declaration": "scoped_identifier|identifier"},
        openers={"enum_body_declarations": ";"},
    ),
    "kotlin": Dialect(
        declarations="source_file class_body",
        blocks="block",
        comma_lists="enum_class_body",
        imports="import",
        variables="property_declaration",
        definitions="""class_declaration object_declaration function_declaration type_alias
            enum_entry""",
        names={
            "import": "identifier|qualified_identifier",
            "qualified_identifier": "last",
            "property_declaration": "variable_declaration/identifier",
            "type_alias": "type",
            "enum_entry": "identifier",
        },
    ),
    "c": _C,
    "cpp": _C,
    "csharp": Dialect(
        declarations="compilation_unit declaration_list",
        blocks="block",
        comma_lists="enum_member_declaration_list",
        arrays="initializer_expression",
        imports="using_directive",
        variables="field_declaration event_field_declaration local_declaration_statement",
        definitions="""namespace_declaration class_declaration struct_declaration record_declaration
            interface_declaration enum_declaration delegate_declaration method_declaration
            constructor_declaration property_declaration enum_member_declaration""",
        names={
            "using_directive": "name|last",
            "qualified_name": "qualifier+name",
            "field_declaration": "variable_declaration/variable_declarator",
            "event_field_declaration": "variable_declaration/variable_declarator",
            "local_declaration_statement": "variable_declaration/variable_declarator",
        },
    ),
    "ruby": Dialect(
        declarations="""program class/body_statement module/body_statement
            singleton_class/body_statement""",
        blocks="body_statement",
        comma_lists="hash",
        arrays="array",
        imports="call",
        variables="assignment",
        definitions="class module method singleton_method pair",
        names={"call": "arguments/first", "singleton_method": "object+name"},
    ),
    "php": Dialect(
        declarations="program declaration_list enum_declaration_list",
        blocks="compound_statement",
        arrays="array_creation_expression",
        imports="namespace_use_declaration use_declaration",
        variables="const_declaration property_declaration",
        definitions="""function_definition class_declaration interface_declaration trait_declaration
            enum_declaration method_declaration enum_case""",
        names={
            "namespace_use_declaration": "namespace_use_clause",
            "namespace_use_clause": "last",
            "qualified_name": "last",
            "use_declaration": "*",
            "const_declaration": "const_element/first",
            "property_declaration": "property_element",
        },
    ),
    "swift": Dialect(
        declarations="source_file class_body enum_class_body protocol_body",
        blocks="statements",
        arrays="array_literal",
        imports="import_declaration",
        variables="property_declaration protocol_property_declaration",
        definitions="""class_declaration protocol_declaration function_declaration init_declaration
            protocol_function_declaration typealias_declaration enum_entry""",
        names={
            "import_declaration": "identifier",
            "function_declaration": "simple_identifier",
            "protocol_function_declaration": "simple_identifier",
            "typealias_declaration": "type_identifier",
        },
    ),
    "shell": Dialect(blocks="program compound_statement", definitions="function_definition"),
    "toml": Dialect(
        declarations="document table table_array_element",
        comma_lists="inline_table",
        arrays="array",
        variables="pair",
        definitions="table",
        names={"pair": "first", "table": "first"},
        openers={"table": "]", "table_array_element": "]]"},
    ),
    "json": Dialect(comma_lists="object", arrays="array", definitions="pair"),
}
