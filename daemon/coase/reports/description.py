"""One run as the description of a pull request."""

from coase.records.tasks import ROOT
from coase.reports import rendering
from coase.reports.account import Account


def describe(account: Account) -> str:
    tasks = account.state.tasks
    work = [
        each for each in (tasks[ROOT], *tasks.descendants(ROOT)) if account.state.work_of(each.id)
    ]
    return rendering.markdown(
        "description.md.j2",
        account=account,
        status=account.status,
        state=account.state,
        built=[each for each in work if each.state == "verified"],
        unbuilt=[each for each in tasks.descendants(ROOT) if each.state != "verified"],
    )
