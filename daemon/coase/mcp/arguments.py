"""Arguments that several tools share."""

from typing import Annotated

from pydantic import Field

Run = Annotated[str | None, Field(description="A run's id. By default the latest.")]
TaskId = Annotated[str, Field(description="A task's id, as `watch_run` shows it.")]
Usd = Annotated[float | None, Field(description="The most that the whole run may spend.")]
Minutes = Annotated[float | None, Field(description="The longest that the whole run may take.")]
