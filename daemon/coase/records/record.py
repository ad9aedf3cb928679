"""The base class of every value that is stored in the journal or sent to a client."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable model. Its validator is built on first use, to keep start-up fast."""

    model_config = ConfigDict(frozen=True, defer_build=True)
