"""Turns a typed function into a tool, with a schema, validation and a description."""

import contextlib
import inspect
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from cachetools import cached
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, create_model

from coase.models.messages import ToolSpec
from coase.records.events import Event
from coase.records.images import Image
from coase.records.paths import repo_path
from coase.records.tasks import Outcome

RepoPath = Annotated[
    str, AfterValidator(repo_path), Field(description="Relative to the repository's root.")
]


class ToolError(Exception):
    """The agent called a tool wrongly. The message tells it what to do instead."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    """A result with side effects. They are journalled with it, so they happen exactly once."""

    text: str
    outcome: Outcome | None = None  # Ends the agent's attempt.
    events: Sequence[Event] = ()
    images: Sequence[Image] = ()  # From `coase.images`. The text should name them.
    failed: bool = False  # As after a `ToolError`, no later call of the reply ends the attempt.


ToolFunction: TypeAlias = Callable[..., Awaitable[str | ToolResult]]
"""Takes the calling agent, then the model's arguments."""


class ToolArguments(BaseModel):
    """Base class for a tool's arguments, and for structured values within them."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Tool:
    def __init__(self, function: ToolFunction, name: str | None = None) -> None:
        self.function = function
        self._arguments, schema = _arguments_model(function)
        self.spec = ToolSpec(name or function.__name__, inspect.getdoc(function) or "", schema)

    def parse(self, text: str) -> dict[str, Any]:
        """Validate the model's JSON and return the function's arguments. Raises `ToolError`."""
        try:
            return dict(self._arguments.model_validate(self._decode(text)))
        except ValidationError as error:
            problems = "".join(
                f"`{'.'.join(map(str, each['loc']))}`: "
                f"{each['msg'].removeprefix('Value error, ')}.\n"
                for each in error.errors()[:8]
            )
            raise ToolError(f"{problems}{self._usage}") from None

    def _decode(self, text: str) -> dict[str, Any]:
        try:
            given = json.loads(text.strip() or "{}", strict=False)
        except (ValueError, RecursionError) as error:
            raise ToolError(f"The arguments are not valid JSON: {error}. {self._usage}") from None
        if not isinstance(given, dict):
            raise ToolError(f"The arguments must be one JSON object. {self._usage}")
        present = {key: value for key, value in given.items() if value is not None}
        return {key: self._decode_if_json_string(key, value) for key, value in present.items()}

    def _decode_if_json_string(self, key: str, value: object) -> object:
        """Models often send a list or an object as a string that holds its JSON."""
        wanted = self.spec.parameters["properties"].get(key, {}).get("type")
        if isinstance(value, str) and wanted in ("array", "object"):
            with contextlib.suppress(ValueError, RecursionError):
                return json.loads(value, strict=False)
        return value

    @property
    def _usage(self) -> str:
        schema = self.spec.parameters
        required = schema.get("required", ())
        names = (name if name in required else f"{name}?" for name in schema["properties"])
        return f"Nothing was done. Call it as {self.spec.name}({', '.join(names)})."


# Some tools are closures, made for each agent. As keys, they would keep those agents' data alive.
@cached({}, key=lambda function: inspect.unwrap(function).__code__)
def _arguments_model(function: ToolFunction) -> tuple[type[ToolArguments], dict[str, Any]]:
    fields: dict[str, Any] = {
        name: (each.annotation, ... if each.default is each.empty else each.default)
        for name, each in inspect.signature(function).parameters.items()
        if name not in ("self", "agent")
    }
    arguments = create_model(function.__name__, __base__=ToolArguments, **fields)
    schema = arguments.model_json_schema()
    return arguments, _simplify_schema(schema, schema.get("$defs", {}))


def _simplify_schema(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Reduce a schema to what every provider accepts: no references, unions or defaults."""
    if "anyOf" in schema:  # Always `X | None`, which "not required" says as well.
        schema = schema["anyOf"][0] | {k: v for k, v in schema.items() if k != "anyOf"}
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    plain: dict[str, Any] = {
        key: schema[key] for key in ("type", "description", "enum", "required") if key in schema
    }
    if "properties" in schema:
        members = schema["properties"].items()
        plain["properties"] = {name: _simplify_schema(each, definitions) for name, each in members}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            plain[key] = _simplify_schema(schema[key], definitions)
    return plain
