"""`coase run`."""

import os
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

import typer

from coase.cli.follow import carry_out
from coase.cli.options import AsJson, Detach, overrides
from coase.cli.prompts import can_ask, confirm
from coase.cli.views import words
from coase.config.loading import load_layers
from coase.config.places import CONFIG_NAME, NoRepositoryError, Places
from coase.config.settings import BudgetSettings, RunSettings, SettingsSection
from coase.records.errors import CoaseError
from coase.records.runs import Order
from coase.service.runs import workspace
from coase.spec.loading import load_documents


def _usually(section: type[SettingsSection], key: str) -> str:
    return f"{section.model_fields[key].default:g} unless configured."


def command(
    spec: Annotated[
        list[str],
        typer.Argument(
            metavar="SPEC", help="A file, FILE:FIRST-LAST, a folder, or - for standard input."
        ),
    ],
    mode: Annotated[
        Literal["tree", "solo", "peers"] | None,
        typer.Option(help="Planners over workers (the default), one agent, or equals."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N", help=f"How many work at once. {_usually(RunSettings, 'workers')}"
        ),
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="USD", help=f"The most that it may spend. {_usually(BudgetSettings, 'usd')}"
        ),
    ] = None,
    minutes: Annotated[
        float | None,
        typer.Option(
            metavar="N", help=f"The longest that it may take. {_usually(BudgetSettings, 'minutes')}"
        ),
    ] = None,
    verify: Annotated[
        str | None,
        typer.Option(
            metavar="CMD", help="The check that the result must pass. By default detected."
        ),
    ] = None,
    here: Annotated[
        bool,
        typer.Option("--here", help="Check the run's branch out, so files arrive as they land."),
    ] = False,
    include_dirty: Annotated[
        bool, typer.Option("--include-dirty", help="Start from your uncommitted changes too.")
    ] = False,
    excuse_failing: Annotated[
        bool, typer.Option("--excuse-failing", help="Tests that already fail need not be fixed.")
    ] = False,
    plan_only: Annotated[
        bool, typer.Option("--plan-only", help="Print the plan, and pause before any work.")
    ] = False,
    changed: Annotated[
        bool,
        typer.Option("--changed", help="Build only the sections changed since they were built."),
    ] = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Build a spec on a new branch, and follow the run until it ends.

    Your own branch and files stay as they are until `coase apply`. Ctrl-C stops the run and keeps
    its work; `coase resume` goes on. The exit status is 0 if the run is verified, and otherwise 1.

    Models are chosen by the provider key in your environment, or under [models] in coase.toml.
    `coase doctor` shows the choice.
    """
    places = _workspace_if_any()
    root = places.root if places else Path.cwd()
    documents = load_documents(spec, Path.cwd(), root, _read_standard_input)
    flags = overrides(
        run={"mode": mode, "workers": workers, "verify": verify},
        budget={"usd": budget, "minutes": minutes},
    )
    load_layers(root, flags)  # A bad setting is refused before anything is asked or started.
    places = places or _new_repository(root)
    read_anyway = {CONFIG_NAME, *(document.path for document in documents)}
    order = Order(
        environ=dict(os.environ),
        overrides=flags,
        documents=documents,
        here=here,
        include_dirty=include_dirty or (can_ask() and _wants_uncommitted(root, read_anyway)),
        excuse_failing=excuse_failing,
        plan_only=plan_only,
        changed=changed,
    )
    raise typer.Exit(carry_out(places, order, detach=detach, as_json=as_json))


def _workspace_if_any() -> Places | None:
    """None only where the user can be offered one."""
    try:
        return workspace()
    except NoRepositoryError:
        if can_ask():
            return None
        raise


def _new_repository(folder: Path) -> Places:
    if not confirm(f"{folder} is not in a git repository. Run `git init` here?", default=True):
        raise CoaseError("A run's result is a git branch. Start it inside a repository.")
    done = subprocess.run(["git", "init", "--quiet"], cwd=folder, capture_output=True, check=False)
    if done.returncode:
        raise CoaseError(f"`git init` failed: {done.stderr.decode(errors='replace').strip()}")
    return Places.around(folder)


def _wants_uncommitted(root: Path, read_anyway: Collection[str]) -> bool:
    from coase.delivery.origin import uncommitted_paths  # A script never pays for loading git.

    paths = [path for path in uncommitted_paths(root) if path not in read_anyway]
    question = (
        f"You have uncommitted changes: {words.some(paths, 200)}.\nShould the run start from them?"
    )
    return bool(paths) and confirm(question, default=True)


def _read_standard_input() -> bytes:
    if can_ask():
        print("Type the spec, and end it with Ctrl-D.", file=sys.stderr)
    return sys.stdin.buffer.read() if sys.stdin else b""
