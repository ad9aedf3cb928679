"""The status of a run that has stopped, stored so that reading it takes no fold over its events."""

import contextlib
import json

from coase.api import wire
from coase.api.status import Status
from coase.journal.store import Journal


# @design(journal-is-truth v1)
def store_status(journal: Journal, status: Status) -> None:
    """It must be of all the run's events. Since they say the same, a failure loses nothing."""
    with contextlib.suppress(OSError):
        journal.save_summary(status.run, wire.version(), json.dumps(status.model_dump()))


def stored_status(journal: Journal, run: str) -> Status | None:
    """None where the events have to be read: after a crash, an upgrade or a later event."""
    body = journal.summary(run, wire.version())
    try:
        return Status.model_validate(json.loads(body)) if body else None
    except ValueError:
        return None
