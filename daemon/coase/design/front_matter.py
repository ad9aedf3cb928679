"""Reads and edits the YAML front matter of a Markdown file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import yaml

from coase.design.marker_edits import encode_with_escapes
from coase.records.text import Decoded, decode

Value: TypeAlias = str | int | Sequence[str]

_OPENING = re.compile(r"\s*---[ \t]*(?:\r\n?|\n)")
_CLOSING = re.compile(r"(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:\r\n?|\n|\Z)")
_PLAIN_SCALAR = re.compile(
    r"(?!(?i:null|true|false|yes|no|on|off)\Z)[A-Za-z0-9](?:[ \w./-]*\w)?", re.A
)


@dataclass(frozen=True, slots=True)
class Problem:
    line: int
    message: str


@dataclass(slots=True)
class FrontMatter:
    """Parsed front matter. Keys are normalized to lower case, with hyphens.

    A value is None unless it is a scalar or a list of scalars.
    """

    raw: str = ""
    values: dict[str, str | tuple[str, ...] | None] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def split_front_matter(text: str) -> tuple[FrontMatter, str]:
    """Splits text with LF line endings into its front matter and its body."""
    opening = _OPENING.match(text)
    if opening is None:
        return FrontMatter(), text
    first_line = opening[0].count("\n") + 1
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        problem = Problem(first_line - 1, "The front matter is not closed. Add a line `---`.")
        return FrontMatter(text, problems=[problem]), text[opening.end() :]
    return _parse(text[opening.end() : closing.start()], first_line), text[closing.end() :]


def with_fields(content: bytes, fields: Mapping[str, Value | None]) -> bytes:
    """Returns the file with these keys set, or removed for None. Other bytes are kept."""
    decoded = decode(content) or Decoded("")
    text, newline = decoded.text, decoded.newline
    opening = _OPENING.match(text)
    closing = _CLOSING.search(text, opening.end()) if opening else None
    if opening and closing:
        head, raw, tail = opening[0], text[opening.end() : closing.start()], text[closing.start() :]
    else:
        head, raw, tail = f"---{newline}", "", f"---{newline}{text}"
    for key, value in fields.items():
        raw = _with_field(raw, key, value, newline)
    return encode_with_escapes(decoded, head + raw + tail)


def render_value(value: Value) -> str:
    """Renders any value as one line of YAML that parses back to it."""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, str):
        return str(value) if _PLAIN_SCALAR.fullmatch(value) else _quoted(value)
    return f"[{', '.join(map(_quoted, value))}]"


def _quoted(text: str) -> str:
    quoted = yaml.safe_dump(str(text), default_style='"', allow_unicode=True, width=2**30)
    # `_parse` would read a literal no-break space as a plain one.
    return quoted.rstrip("\n").replace("\xa0", r"\xa0")


def _with_field(raw: str, key: str, value: Value | None, newline: str) -> str:
    entry = re.search(
        rf"^(?P<key>{key.replace('-', '[-_ ]')})[ \t]*:"
        r"(?:[^\r\n\"'#]*?(?P<comment>[ \t]+#[^\r\n]*)|[^\r\n]*)\r?\n(?:[ \t-].*\n)*",
        raw,
        re.IGNORECASE | re.MULTILINE,
    )
    name, comment = (entry["key"], entry["comment"] or "") if entry else (key, "")
    line = "" if value is None else f"{name}: {render_value(value)}{comment}{newline}"
    return raw[: entry.start()] + line + raw[entry.end() :] if entry else raw + line


def _parse(raw: str, first_line: int) -> FrontMatter:
    try:
        # Word processors and web pages leave no-break spaces, and YAML refuses tabs.
        root = yaml.compose(re.sub("[\t\xa0]", " ", raw), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        return FrontMatter(raw, problems=[_yaml_problem(error, first_line)])
    matter = FrontMatter(raw)
    if isinstance(root, yaml.MappingNode):
        for key, value in root.value:
            name = re.sub("[_ ]", "-", str(_value_of(key)).lower())
            line = first_line + key.start_mark.line
            if name in matter.values:
                matter.problems.append(Problem(line, f"`{name}` is set twice. Keep one."))
            matter.values[name], matter.lines[name] = _value_of(value), line
    elif root is not None:
        matter.problems.append(Problem(first_line, "The front matter needs lines of `key: value`."))
    return matter


def _value_of(node: yaml.Node) -> str | tuple[str, ...] | None:
    if isinstance(node, yaml.ScalarNode):
        return "" if node.tag.endswith(":null") else str(node.value)
    if all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return tuple(item.value for item in node.value)
    return None


def _yaml_problem(error: Exception, first_line: int) -> Problem:
    line, cause = first_line, "it cannot be read"
    if isinstance(error, yaml.MarkedYAMLError) and (
        mark := error.context_mark or error.problem_mark
    ):
        line, cause = first_line + mark.line, error.problem or cause
    advice = "Quote any value that holds `:` or starts with punctuation."
    return Problem(line, f"The front matter is not YAML: {cause}. {advice}")
