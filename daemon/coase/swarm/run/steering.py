"""Carries out the user's requests on a run. None spends money until the run is running."""

from coase.journal.ledger import Ledger
from coase.records import events as e
from coase.records import steering as s
from coase.records.errors import CoaseError, did_you_mean
from coase.records.exam import CheckWithdrawn
from coase.records.paths import repo_path
from coase.records.runs import DAEMON, MAX_MESSAGE_CHARACTERS, TEAM, USER, Merge
from coase.records.tasks import ROOT
from coase.records.text import abridge, first_few
from coase.records.verdicts import BUILD_FAILED, CheckResults
from coase.swarm.planning.amending import reopen_dependents
from coase.swarm.planning.editing import PlanEdit
from coase.swarm.planning.peers import recall_peers
from coase.swarm.planning.plans import PlanValidator
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.registry import role_of
from coase.swarm.run.services import RunServices
from coase.swarm.run.session import STOPPED
from coase.swarm.supervisor import TELL_THE_PEERS
from coase.swarm.verifying.checks import list_tests
from coase.swarm.verifying.retirement import select_tests


class Steering:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._state = ledger.state

    def record(
        self, action: s.Say | s.Answer | s.Retry | s.Approve | s.Retire | s.Withdraw | s.AcceptMerge
    ) -> str:
        """Carry out a request that needs only the journal. Return a sentence for the user."""
        match action:
            case s.Say(text=text, to=to):
                return self._with_resume_hint(self._correct(text, to or ROOT))
            case s.Answer():
                return self._with_resume_hint(self._answer(action))
            case s.Retry():
                return self._with_resume_hint(self._retry(action))
            case s.Approve(task=task):
                return self._with_resume_hint(self._approve(task))
            case s.Retire():
                return self._with_resume_hint(self._retire(action))
            case s.Withdraw():
                return self._with_resume_hint(self._withdraw(action))
            case s.AcceptMerge(merge=id):
                merge = self._pending_merge(id)
                self._ledger.record(e.MergeJudged(merge=merge.id, state="accepted"))
                return f"Merge {id} is accepted."

    def edit_plan(self, action: s.EditPlan, validator: PlanValidator) -> str:
        """Take the whole edit, or raise `PlanError`. Return a sentence for the user."""
        self._state.require_planner()
        edit = PlanEdit(self._state, validator, action)
        if not (summary := edit.summary()):
            return "The plan is unchanged."
        if self._state.phase == "verified":
            raise CoaseError(
                f"Run {self._state.run} is verified. Ask for more with `coase revise`."
            )
        self._ledger.record(*edit.events())
        return summary if self._state.phase == "planned" else self._with_resume_hint(summary)

    async def apply(
        self, action: s.Skip | s.RejectMerge | s.FlagMegafile, services: RunServices
    ) -> str:
        """Carry out a request that needs the trunk. Return a sentence for the user."""
        match action:
            case s.Skip(task=task):
                return self._with_resume_hint(await self._skip(task, services))
            case s.RejectMerge(merge=id, reason=reason):
                return self._with_resume_hint(await self._reject(id, reason, services))
            case s.FlagMegafile(path=path, reason=reason):
                try:
                    path = repo_path(path)
                except ValueError as error:
                    raise CoaseError(f"{error}.") from None
                return self._with_resume_hint(await services.megafiles.flag(path, reason))

    def _with_resume_hint(self, result: str) -> str:
        if self._state.phase == "running":
            return result
        if self._state.phase == "verified":
            detail = "You reopened it after it was verified."
            self._ledger.record(STOPPED.model_copy(update={"detail": detail}))
            result += " That reopens a run that was verified."
        if self._state.replayed:
            return f"{result} {s.NO_MORE_REPLIES}"
        return result + s.how_to_resume(self._state.run, self._state.phase == "planned")

    def _correct(self, text: str, to: str) -> str:
        """Say something that also binds the tasks below, their reviewers and the examiners."""
        corrected = e.Corrected(task=ROOT if to == TEAM else to, text=text)
        news, examiners = render("_corrections", corrections=[text]), self._state.exam.unfinished()
        told = (e.Messaged(sender=DAEMON, to=each.id, text=news) for each in examiners)
        return self._say(text, to, corrected, *told)

    def _say(self, text: str, to: str, *events: e.Event) -> str:
        if not text.strip() or len(text) > MAX_MESSAGE_CHARACTERS:
            raise CoaseError(
                f"A message has 1 to {MAX_MESSAGE_CHARACTERS:,} characters. Put more in the spec."
            )
        tasks = self._state.tasks
        recalls = []
        if to == TEAM or (to == ROOT and role_of(tasks[ROOT].task).coordinator):
            recipients = [TEAM, *(each.id for each in tasks.values() if each.attempting)]
            recalls = recall_peers(tasks, "The user has written to the team.")
        elif self._state.find_task(to).unfinished or to == ROOT:
            recipients = [to]
        else:
            raise CoaseError(
                f"`{to}` has ended. Tell its planner, or `coase retry {to} --note TEXT`."
            )
        messages = (e.Messaged(sender=USER, to=each, text=text) for each in recipients)
        self._ledger.record(*messages, *recalls, *events)
        return f"`{to}` gets your message with its next turn."

    def _answer(self, answer: s.Answer) -> str:
        questions = self._state.questions
        if not (question := questions.get(answer.question)):
            raise CoaseError(f"There is no question `{answer.question}`. See `coase status`.")
        tasks = self._state.tasks
        chain = [tasks[question.task], *tasks.ancestors(question.task)]
        recipient = next((each.id for each in chain if each.unfinished), ROOT)
        result = self._correct(render("answer", question=question, answer=answer.text), recipient)
        self._ledger.record(e.Answered(question=question.id, text=answer.text))
        return result

    def _retry(self, retry: s.Retry) -> str:
        progress = self._state.find_task(retry.task)
        if progress.unfinished or progress.on_trunk:
            raise CoaseError(
                f"`{retry.task}` is {progress.state}. Only a task that did not land can be retried."
            )
        note = "The user asks you to try again." + (f"\n{retry.note}" if retry.note else "")
        self._reopen(e.TaskReopened(task=retry.task, note=note, model=retry.model))
        if retry.note:
            self._ledger.record(e.Corrected(task=retry.task, text=retry.note))
        return f"`{retry.task}` gets another attempt."

    def _approve(self, task: str) -> str:
        if (progress := self._state.find_task(task)).state != "needs_review":
            raise CoaseError(f"`{task}` is {progress.state}, and waits for no approval.")
        note = "The user overrules the reviewers."
        self._reopen(e.TaskReopened(task=task, note=note, approved=True))
        return f"`{task}` is approved, and lands if its check passes."

    def _withdraw(self, withdraw: s.Withdraw) -> str:
        standing = [each.id for each in self._state.exam.standing]
        if (id := withdraw.check) not in standing:
            nearest = did_you_mean(id, standing)
            raise CoaseError(f"No check `{id}` stands in the exam.{nearest} See `coase exam`.")
        reason = withdraw.reason.strip() or "No reason was given."
        self._say(f"I have withdrawn the exam's check `{id}`. {reason}", ROOT)
        self._ledger.record(CheckWithdrawn(check=id, reason=reason))
        return f"`{id}` is withdrawn. Its tests leave the branch when the run next finishes."

    def _retire(self, retire: s.Retire) -> str:
        if self._state.phase == "verified":
            raise CoaseError(f"Run {self._state.run} is verified, so no test is in its way.")
        base = self._state.base_results.get(self._state.verify or "", CheckResults())
        # Tests that did not build have no results, and are named as `FILE::NAME` when they go.
        unbuilt = [each for each in retire.tests if "::" in each and BUILD_FAILED in base.unnamed]
        try:
            tests = select_tests(retire.tests, [*base.tests, *unbuilt])
        except ValueError as error:
            raise CoaseError(str(error)) from None
        reason = retire.reason.strip() or "None was given."
        text = f"These tests are retired, and may be deleted:{list_tests(set(tests))}\n{reason}"
        self._ledger.record(e.TestsRetired(tests=tests, reason=reason, by=USER))
        self._say(abridge(text, MAX_MESSAGE_CHARACTERS // 2), ROOT)
        return f"Retired: {first_few(tests)}. Agents may now delete what is retired."

    def _reopen(self, event: e.TaskReopened) -> None:
        tasks = self._state.tasks
        if (parent := tasks[event.task].task.parent) and role_of(tasks[parent].task).claims_work:
            raise CoaseError(f"`{event.task}` is a claim. {TELL_THE_PEERS}")
        self._ledger.record(event, *reopen_dependents(tasks, event.task))

    async def _skip(self, task: str, services: RunServices) -> str:
        progress = self._state.find_task(task)
        if task == ROOT or progress.on_trunk:
            reason = "use `coase stop`." if task == ROOT else "it has landed."
            raise CoaseError(f"`{task}` cannot be skipped: {reason}")
        subtree = (progress, *self._state.tasks.descendants(task))
        skipped = [each for each in subtree if not each.on_trunk]
        self._ledger.record(
            *(e.TaskDismissed(task=each.id, reason="The user skipped it.") for each in skipped),
            *reopen_dependents(self._state.tasks, task),
        )
        if self._state.phase != "running":  # In a running run, the scheduler ends them.
            for each in filter(lambda each: each.unfinished, skipped):
                await services.attempt_closer.dismiss(each)
        return f"`{task}` is skipped, and the tasks after it go on without it."

    async def _reject(self, id: str, reason: str | None, services: RunServices) -> str:
        """The files of one change were merged together, so they are rejected together."""
        merge = self._pending_merge(id)
        siblings = (each for each in self._state.merges.values() if each.change == merge.change)
        events: list[e.Event] = [
            e.MergeJudged(merge=each.id, state="rejected", reason=reason) for each in siblings
        ]
        task = merge.tasks[-1]
        if merge.change in self._state.landings:
            note = render("rejected", reason=reason)
            reopening = e.TaskReopened(task=task, note=note, failure_class="rejected")
            events += services.undoer.request([merge.change], reopening)
        self._ledger.record(*events)
        await services.undoer.run_pending()
        if merge.change in self._state.pending_undos:
            return f"Later work is on the same lines, so a task will take `{task}`'s change out."
        return f"The change of `{task}` is out, and the task is reopened."

    def _pending_merge(self, id: str) -> Merge:
        merge = self._state.find_merge(id)
        if merge.state != "pending":
            raise CoaseError(f"Merge {id} is already {merge.state}.")
        return merge
