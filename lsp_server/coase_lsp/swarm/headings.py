"""Compares each heading of a spec, as it is typed, with the text that runs were given."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from coase.api.source_map import SpecCoverage, Standing, Version
from coase.records.runs import Document
from coase.spec.changes import sections_differ
from coase.spec.sections import Section, Spec
from coase.syntax.source import Source

HeadingState: TypeAlias = Standing | Literal["changed", "added"]

_IN_PROGRESS = ("planning", "planned", "building", "unapplied")


@dataclass(frozen=True, slots=True)
class Heading:
    id: str
    row: int
    state: HeadingState
    version: Version | None  # What has come of it so far.
    to_rebuild: bool


@dataclass(frozen=True, slots=True)
class HeadingStates:
    headings: tuple[Heading, ...]
    removed: tuple[str, ...]  # Titles.


def sections_of(source: Source) -> Mapping[str, Section]:
    return Spec([Document(path=source.path, text=source.text)]).sections


def compare_headings(source: Source, coverage: SpecCoverage) -> HeadingStates:
    sections = sections_of(source)
    removed = tuple(each.title for id, each in coverage.built.items() if id not in sections)
    return HeadingStates(tuple(_headings(sections, coverage)), removed)


def _headings(sections: Mapping[str, Section], coverage: SpecCoverage) -> Iterator[Heading]:
    known = set(coverage.known)
    for id, section in sections.items():
        built, attempted = coverage.built.get(id), coverage.attempted.get(id)
        version = next((each for each in (attempted, built) if _matches(section, each)), None)
        state: HeadingState
        if version:
            state = version.standing
        elif version := attempted or built:
            state = "changed"
        else:
            state = "uncovered" if id in known else "added"
        if section.has_content or state not in ("uncovered", "planning"):
            behind = bool(coverage.built) and not _matches(section, built)
            to_rebuild = behind and state not in (*_IN_PROGRESS, "uncovered")
            yield Heading(id, section.line - 1, state, version, to_rebuild)


def _matches(section: Section, version: Version | None) -> bool:
    if version is None:
        return False
    then = replace(section, title=version.title, body=version.body)
    return then == section or not sections_differ(then, section)
