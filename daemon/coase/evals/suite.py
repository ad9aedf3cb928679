"""Parses a suite file: what to build, from where, how to grade it and what to compare."""

import itertools
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, ValidationError
from pydantic_core import ErrorDetails

from coase.config.consent import require_trust
from coase.config.loading import SettingsLayers, explain_error, keys_at, load_layers, overlay
from coase.config.places import CONFIG_NAME
from coase.config.settings import Amount, Settings, SettingsSection, Text
from coase.evals.results import Cell
from coase.records.errors import CoaseError, ConsentError, did_you_mean
from coase.records.runs import Document, RunMode
from coase.records.text import decode
from coase.spec.loading import load_documents, with_references
from coase.swarm.roles.registry import ROOT_ROLES

_PATH_LISTS = ("spec", "reference")


class GraderConfig(SettingsSection):
    folder: Text
    command: Text | None = None
    build: Text | None = None
    sqllogictest: Text | None = None  # The command of the engine under test.
    tests: PositiveInt | None = None  # How many the JUnit XML should hold.
    timeout: Amount = 600
    points: PositiveInt = 8


class Matrix(SettingsSection):
    """The values to compare. An axis that is left out takes its one value from the settings."""

    planner: list[Text] = []
    worker: list[Text] = []
    mode: list[RunMode] = []
    workers: list[PositiveInt] = []


class SuiteConfig(SettingsSection):
    format: Literal[1] = 1
    spec: Annotated[list[Text], Field(min_length=1)]
    reference: list[Text] = []
    repository: Text | None = None
    revision: Text | None = None
    budget: Amount
    repeats: PositiveInt = 1
    grader: GraderConfig
    matrix: Matrix = Field(default_factory=Matrix)
    settings: Settings = Field(default_factory=Settings)


@dataclass(frozen=True)
class Suite:
    """A suite file and its contents. Paths in it are relative to the file."""

    path: Path
    config: SuiteConfig

    @classmethod
    def read(cls, path: Path) -> Self:
        table = _read_table(path)
        table |= {key: [table[key]] for key in _PATH_LISTS if isinstance(table.get(key), str)}
        try:
            suite = cls(path.resolve(), SuiteConfig.model_validate(table))
        except ValidationError as error:
            problems = (f"{path}: {_describe_error(each)}" for each in error.errors())
            raise CoaseError("\n".join(problems)) from None
        if (suite.config.grader.command is None) == (suite.config.grader.sqllogictest is None):
            raise CoaseError(f"{path}: give one of `grader.command` and `grader.sqllogictest`.")
        return suite

    def locate(self, name: str) -> Path:
        expanded = os.path.expanduser(name)  # noqa: PTH111 - pathlib raises for an unknown user
        return (self.path.parent / expanded).resolve()

    @property
    def held_out(self) -> Path:
        return self.locate(self.config.grader.folder)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that the suite gives, in the shape of coase.toml."""
        return self.config.settings.model_dump(exclude_unset=True, by_alias=True)

    def documents(self) -> tuple[Document, ...]:
        if "-" in self.config.spec:
            raise CoaseError(f"{self.path}: `spec` must name files, so that every run reads them.")
        load = partial(load_documents, cwd=self.path.parent, root=self.path.parent, stdin=bytes)
        reference = self.config.reference
        return with_references(load(self.config.spec), load(reference) if reference else ())

    def cells(self, default: Cell) -> list[Cell]:
        """Every combination in the matrix. Solo has no workers, so its cells differ by planner."""
        matrix = self.config.matrix
        combinations = itertools.product(
            matrix.mode or [default.mode],
            matrix.planner or [default.planner],
            matrix.worker or [default.worker],
            matrix.workers or [default.workers],
        )
        cells = (
            Cell(mode=mode, planner=planner, worker=planner, workers=1)
            if ROOT_ROLES[mode].works_alone
            else Cell(mode=mode, planner=planner, worker=worker, workers=workers)
            for mode, planner, worker, workers in combinations
        )
        return list(dict.fromkeys(cells))

    def require_trust(self, environ: Mapping[str, str]) -> None:
        """A suite may come from a stranger, so it needs the same consent as a coase.toml."""
        own = load_layers(self.path.parent, environ=environ).trusted
        matrix = self.config.matrix
        # The matrix's models need consent too. Only their names matter here, not their roles.
        named = [*self.config.settings.models.reviewers, *matrix.planner, *matrix.worker]
        given = own.model_dump(exclude_unset=True, by_alias=True)
        asked = overlay(given, self.settings, {"models": {"reviewers": named}})
        try:
            require_trust(SettingsLayers(Settings.model_validate(asked), own), self.path, environ)
        except ConsentError as needed:
            subject = f"This repository's {CONFIG_NAME}", str(self.path)
            message, question = str(needed).replace(*subject), needed.question.replace(*subject)
            raise ConsentError(message, key=needed.key, question=question) from None


def _read_table(path: Path) -> dict[str, Any]:
    try:
        decoded = decode(path.read_bytes())
    except OSError as error:
        raise CoaseError(f"Cannot read {path}: {error.strerror}. A suite is a TOML file.") from None
    if decoded is None:
        raise CoaseError(f"{path} is not a text file. A suite is TOML.")
    try:
        return tomllib.loads(re.sub(r"\r\n?", "\n", decoded.text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CoaseError(f"{path} is not valid TOML: {error}.") from None


def _describe_error(error: ErrorDetails) -> str:
    if error["type"] == "missing":
        key = ".".join(part for part in error["loc"] if isinstance(part, str))
        return f"`{key}` is missing. `coase eval --help` shows a whole suite."
    return explain_error(error, lambda path, key: did_you_mean(key, keys_at(SuiteConfig, path)))
