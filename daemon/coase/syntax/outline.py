"""Lists a file's definitions, and finds the uses of a name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from coase.records.text import one_line
from coase.syntax.source import Source, TextPosition, text_of

_SIGNATURE_CHARACTERS = 200
_COMMENT_CHARACTERS = 300
_VARIANTS_CHARACTERS = 4000
_NODE_TYPES = {
    "function": """
        function_definition function_declaration generator_function_declaration function_signature
        function_item function_signature_item protocol_function_declaration
    """,
    "method": """
        method method_definition method_declaration method_signature method_elem singleton_method
        abstract_method_signature constructor_declaration init_declaration
    """,
    "class": """
        class class_definition class_declaration abstract_class_declaration class_specifier
        record_declaration object_declaration
    """,
    "struct": "struct_item struct_specifier struct_declaration union_item union_specifier",
    "interface": "interface_declaration trait_item trait_declaration protocol_declaration",
    "enum": "enum_item enum_declaration enum_specifier",
    "type": """
        type_item type_spec type_alias type_definition type_alias_declaration alias_declaration
        typealias_declaration delegate_declaration
    """,
    "impl": "impl_item",
    "module": "module mod_item internal_module namespace_definition namespace_declaration",
    "macro": "macro_definition preproc_def preproc_function_def",
    "table": "table table_array_element",
    "variable": """
        assignment variable_assignment variable_declarator declaration field_declaration const_item
        static_item const_spec var_spec const_element property_declaration public_field_definition
        field_definition property_signature
    """,
}
_KINDS = {type: kind for kind, types in _NODE_TYPES.items() for type in types.split()}
_CONTAINER_KINDS = {"class", "struct", "interface", "enum", "type", "impl", "module"}
_FUNCTION_VALUES = {"arrow_function", "function_expression", "function", "generator_function"}
_LOCAL_SCOPES = _FUNCTION_VALUES | {
    *("lambda", "lambda_literal", "func_literal", "for_statement", "enum_variant")
}
_NAME = re.compile(r"identifier$|^(?:name|constant|word|variable_name)$|_key$|_name$")
_NAME_WRAPPERS = ("_declarator", "variable_declaration", "_element")
_VARIANT_TYPES = {
    *("enum_variant", "enumerator", "enum_constant", "enum_member_declaration"),
    *("enum_assignment", "property_identifier", "enum_case"),
}
_COMMENT_LINE = re.compile(r"(?:/\*+|//+!?|[#*]+(?=\s|$)|(?=\*/))(.*?)(?:\*/)?")
_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")


@dataclass(frozen=True, slots=True)
class Definition:
    """A named definition or a Markdown heading. Lines count from 1, and `depth` from 0."""

    name: str
    kind: str
    line: int
    end_line: int
    depth: int
    signature: str
    comment: str = ""  # The one above it, or its docstring.
    variants: str = ""  # An enum's, as they are written.

    @property
    def description(self) -> str:
        """One line with all that a caller needs to know."""
        declaration = f"{self.signature} {self.variants}".rstrip()
        return f"{declaration}  -- {self.comment}" if self.comment else declaration


def outline(path: str, content: bytes) -> list[Definition]:
    """Returns a file's definitions in order, except function locals. For Markdown, its headings."""
    source = Source.of(path, content)
    return definitions(source) if source else []


def definitions(source: Source) -> list[Definition]:
    if source.path.lower().endswith((".md", ".markdown")):
        return _headings(source)
    if source.root is None:
        return []
    found = []
    pending = [(child, 0) for child in reversed(source.root.named_children)]
    while pending:
        node, depth = pending.pop()
        definition = _definition(source, node, depth)
        if definition:
            found.append(definition)
        if definition.kind in _CONTAINER_KINDS if definition else node.type not in _LOCAL_SCOPES:
            pending += [(child, depth + bool(definition)) for child in node.named_children[::-1]]
    return found


def uses(source: Source, name: str) -> Iterator[TextPosition]:
    """Yields the positions where `name` is an identifier, which excludes comments and strings."""
    words = re.finditer(rf"{re.escape(name)}(?![\w$])", source.text)
    for position in source.positions_of([word.start() for word in words]):
        node = source.node_at(position)
        if node and _NAME.search(node.type) and text_of(node) == name:
            yield position


def _definition(source: Source, node: Node, depth: int) -> Definition | None:
    kind = _KINDS.get(node.type)
    # In C, `struct point` without a body only mentions the type.
    if kind is None or (node.type.endswith("_specifier") and not node.child_by_field_name("body")):
        return None
    name = _name_of(node)
    if name is None:
        return None
    if kind == "variable" and _is_function_valued(node):
        kind = "function"
    start, end = source.start_of(node), source.end_of(node)
    first_row = source.start_of(name).row
    signature = _signature(source, node, first_row)
    variants = _variants(node) if kind == "enum" and end.row > first_row else ""
    comment = one_line(_docstring(node) or _comment_above(source, start.row), _COMMENT_CHARACTERS)
    lines = start.row + 1, end.row + 1
    return Definition(text_of(name), kind, *lines, depth, signature, comment, variants)


def _name_of(node: Node) -> Node | None:
    if node.type == "impl_item":
        return node.child_by_field_name("type")
    if node.type == "assignment":  # `exports.size = ...` and `a, b = ...` name nothing new.
        target = node.child_by_field_name("left")
        return target if target and _NAME.search(target.type) else None
    inner: Node | None = node
    while inner and not _NAME.search(inner.type):
        if name := inner.child_by_field_name("name"):
            return name
        inner = _name_child(inner)
    return inner


def _name_child(node: Node) -> Node | None:
    """Returns the child that is the name or contains it: in C, `*f()` wraps `f` twice."""
    for child in (node.child_by_field_name("declarator"), *node.named_children):
        if child is None or child == node.child_by_field_name("type"):
            continue
        if _NAME.search(child.type) or child.type.endswith(_NAME_WRAPPERS):
            return child
    return None


def _is_function_valued(node: Node) -> bool:
    value = node.child_by_field_name("value") or node.child_by_field_name("declarator")
    while value and value.type == "pointer_declarator":
        value = value.child_by_field_name("declarator")
    return value is not None and value.type in (*_FUNCTION_VALUES, "function_declarator")


def _signature(source: Source, node: Node, first_row: int) -> str:
    """Returns the text from the line with the name to the last line of the parameters."""
    last_row = first_row
    for field in ("parameters", "return_type", "result"):
        if part := node.child_by_field_name(field):
            last_row = max(last_row, source.end_of(part).row)
    lines = (line[:_SIGNATURE_CHARACTERS] for line in source.lines[first_row : last_row + 1])
    words = " ".join(" ".join(lines).split()).replace("( ", "(").replace(", )", ")")
    return words.replace(" )", ")").rstrip(" {:")[:_SIGNATURE_CHARACTERS]


def _docstring(node: Node) -> str:
    body = node.child_by_field_name("body")
    first = body.named_child(0) if body and body.named_child_count else None
    text = text_of(first) if first and first.type == "expression_statement" else ""
    return text.strip('"') if text.startswith('"""') else ""


def _comment_above(source: Source, row: int) -> str:
    lines = []
    for line in (source.lines[above].strip() for above in range(row - 1, -1, -1)):
        if comment := _COMMENT_LINE.fullmatch(line):
            lines.append(comment[1])
        elif not line.startswith(("@", "#[")):  # A decorator or an attribute.
            break
    return " ".join(reversed(lines))


def _variants(node: Node) -> str:
    body = node.child_by_field_name("body")
    members = body.named_children if body else ()
    text = ", ".join(text_of(each) for each in members if each.type in _VARIANT_TYPES)
    return text and f"{{ {one_line(re.sub('//.*', '', text), _VARIANTS_CHARACTERS)} }}"


def _headings(source: Source) -> list[Definition]:
    headings = []
    fenced = False
    for number, line in enumerate(source.lines, 1):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and (heading := _HEADING.match(line)):
            headings.append((number, len(heading[1]) - 1, heading[2].rstrip("# "), line))
    found = []
    ends = [len(source.text.rstrip("\n").split("\n"))] * 6  # Each depth's next end line.
    for number, depth, name, line in reversed(headings):
        found.append(Definition(name, "heading", number, ends[depth], depth, line))
        ends[depth:] = [number - 1] * (6 - depth)
    return found[::-1]
