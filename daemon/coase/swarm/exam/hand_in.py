"""An examiner's `finish` tool: picks the exam out of its draft, and tries it on the base."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.commands import Command
from coase.agents.tools import RepoPath, ToolArguments, ToolError, ToolResult
from coase.journal.state import RunState
from coase.records.exam import ExamCheck, ExamHandedIn
from coase.records.files import File
from coase.records.tasks import Outcome
from coase.records.text import short_list
from coase.spec.sections import Spec
from coase.swarm.exam.marking import passes
from coase.swarm.landing.draft_checker import DraftChecker
from coase.swarm.prompts.rendering import render
from coase.swarm.verifying.checks import Checks
from coase.trunk.change import Change, Constraints
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk

_MAX_CHECKS = 60


class ProposedCheck(ToolArguments):
    covers: list[str] = Field(min_length=1, description="The ids of the sections that it tests.")
    check: Command = Field(description="Runs only these tests, from the repository's root.")
    files: list[RepoPath] | None = Field(
        None, description="The files that hold them, if the command does not name those."
    )


@dataclass(eq=False)
class HandIn:
    _state: RunState
    _spec: Spec
    _trunk: Trunk
    _checks: Checks
    _checker: DraftChecker

    def __post_init__(self) -> None:
        self._exam = self._state.exam

    async def finish(
        self,
        agent: Agent,
        summary: Annotated[str, Field(description="What the tests cover, in a sentence or two.")],
        checks: Annotated[list[ProposedCheck], Field(max_length=_MAX_CHECKS)],
        untestable: Annotated[
            dict[str, str] | None,
            Field(description="For each section of yours that no check covers, the reason."),
        ] = None,
    ) -> str | ToolResult:
        """Hand in your exam. If it is refused you are told why; fix that and call it again."""
        if agent.unread_mail:
            return "Not handed in yet. Read the message below, then call `finish` again."
        covers = [self._sections(each.covers) for each in checks]
        reasons = {
            id: why for name, why in (untestable or {}).items() for id in self._sections([name])
        }
        files = _exam_files(agent)
        problems = [
            *self._unaccounted(agent, {id for each in covers for id in each} | reasons.keys()),
            *_file_problems(agent, checks, files),
        ]
        if not files and any(each.check == self._state.verify for each in checks):
            problems.append(f"`{self._state.verify}` would run only the authors' own tests.")
        if problems:
            raise ToolError("\n".join(problems))
        draft = await self._checker.format(Draft(agent.draft.base, files), agent.id)
        change = Change(agent.call_id, agent.task, draft, summary, constraints=Constraints())
        if refusals := await self._trunk.inspect(change):
            return render("gate_refused", reasons=refusals)
        accepted = [
            await self._try_on_base(agent, draft, f"{agent.id}.{number}", each, sections)
            for number, (each, sections) in enumerate(zip(checks, covers, strict=True), 1)
        ]
        agent.draft = draft
        event = ExamHandedIn(
            examiner=agent.id,
            summary=summary,
            checks=tuple(accepted),
            files=tuple(files),
            untestable=reasons,
        )
        return ToolResult("Handed in.", Outcome(state="landed", summary=summary), [event])

    def _sections(self, names: Sequence[str]) -> tuple[str, ...]:
        """A heading stands for its subsections only if it has no text of its own."""
        try:
            named = self._spec.resolve(names)
        except ValueError as error:
            raise ToolError(str(error)) from None
        empty = [id for id in named if not self._spec.sections[id].has_content]
        chosen = {*named, *self._spec.expand(empty)}
        return tuple(each.id for each in self._exam.configuration.sections if each.id in chosen)

    def _unaccounted(self, agent: Agent, accounted: Collection[str]) -> Iterator[str]:
        if missing := [id for id in self._exam.examiners[agent.id].sections if id not in accounted]:
            yield f"These sections are in no `covers`, nor in `untestable`: {', '.join(missing)}."

    async def _try_on_base(
        self, agent: Agent, draft: Draft, id: str, proposed: ProposedCheck, covers: tuple[str, ...]
    ) -> ExamCheck:
        ran = await self._checks.result(draft, proposed.check, agent.id)
        if ran.problems == {"no_tests"}:
            raise ToolError(f"`{proposed.check}` finds no tests to run.\n{ran.output}")
        named = proposed.files or [path for path in draft.edits if _names(proposed.check, path)]
        return ExamCheck(
            id=id,
            examiner=agent.id,
            covers=covers,
            command=proposed.check,
            files=tuple(named or draft.edits),
            passes_on_base=passes(ran),
        )


def _exam_files(agent: Agent) -> dict[str, File]:
    """The new files with the examiner's id in their paths. Its other changes are for its own use.

    So a stand-in that it wrote to try its tests on can never replace the work that is marked.
    """
    number = agent.id.rpartition("-")[2]
    has_id = re.compile(rf"exam[-_]?{number}(?!\d)", re.IGNORECASE).search
    base, edits = agent.draft.base, agent.draft.edits
    return {p: file for p, file in edits.items() if file and has_id(p) and not base.mode(p)}


def _file_problems(
    agent: Agent, checks: Sequence[ProposedCheck], files: Mapping[str, File]
) -> Iterator[str]:
    listed = {path for each in checks for path in each.files or ()}
    new = (path for path in agent.draft.edits if not agent.draft.base.mode(path))
    needed = listed.union(path for path in new if any(path in each.check for each in checks))
    tests = [path for path in sorted(needed - files.keys()) if path in listed or "test" in path]
    if tests or (checks and agent.draft.edits and not files):
        tag = agent.id.replace("-", "")
        yield (
            f"Only new files with `{tag}` in their paths are part of your exam, which leaves out "
            f"{short_list(tests or list(agent.draft.edits))}."
        )
    if citing := [path for path, file in files.items() if b"@design(" in file.content]:
        yield f"Remove the `@design` citations from {short_list(citing)}: nobody could update them."


def _names(command: str, path: str) -> bool:
    """Whether the command names the file, as a path, a module or a class."""
    stem = PurePosixPath(path).name.partition(".")[0]
    return bool(re.search(rf"(?<![\w-]){re.escape(stem)}(?![\w-])", command))
