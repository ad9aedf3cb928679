"""The base of every value that is journalled or sent."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable. Its validator is built on first use, so a command pays only for what it reads."""

    model_config = ConfigDict(frozen=True, defer_build=True)
