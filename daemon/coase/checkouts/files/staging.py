"""Stages the files that a command changed. This runs in the daemon, where the user's git is."""

from dataclasses import replace
from functools import partial

from anyio import to_thread

from coase.checkouts.jobs import CommandResult
from coase.trunk.draft import Draft
from coase.trunk.staging import stage


async def with_staged_edits(draft: Draft, result: CommandResult) -> CommandResult:
    if not result.edits:
        return result
    staged = await to_thread.run_sync(partial(stage, draft, result.edits, from_checkout=True))
    edits = {path: file for path, file in staged.edits.items() if file != draft.file(path)}
    return replace(result, output=result.output + staged.notes, edits=edits)
