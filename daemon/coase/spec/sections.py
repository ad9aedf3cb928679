"""Looks up a spec's sections, and works out which of them a plan covers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from coase.records.errors import did_you_mean
from coase.records.images import Image
from coase.records.runs import Document
from coase.spec.headings import split_lines
from coase.spec.outline import RANGE, outline
from coase.spec.splitter import Section, slug, split_into_sections

__all__ = ["Section", "Spec"]

_MAX_GOAL_CHARACTERS = 4000
_EMBEDDED_IMAGE = re.compile(r"(\](?:\(|: *)<?data:image/\w+;base64,)[\w+/=]+")


class Spec:
    """A spec as a tree of sections.

    Methods that take ids ignore unknown ones, which may come from an earlier version.
    """

    def __init__(self, documents: Iterable[Document]) -> None:
        self._lines: dict[str, list[str]] = {}
        self._selected: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._images: dict[str, tuple[tuple[int, Image], ...]] = {}
        references = set()
        for document in documents:
            text = _EMBEDDED_IMAGE.sub(r"\1...", document.text)
            lines = self._lines[document.path] = split_lines(text)
            self._images[document.path] = document.images
            if document.is_reference:
                references.add(document.path)
            else:
                self._selected[document.path].append(document.selection or (1, len(lines)))
        references -= self._selected.keys()
        self.sections: Mapping[str, Section] = {
            each.id: self._with_images(each)
            for each in split_into_sections(self._lines, references)
        }
        self.wanted = tuple(id for id, each in self.sections.items() if self._selected_text(each))
        self.reference = {id: each for id, each in self.sections.items() if each.path in references}

    def find(self, name: str) -> Section:
        """Returns the section with this id, or else title. Raises `ValueError` if there is none."""
        if name in self.sections:
            return self.sections[name]
        for normalize in (str.casefold, slug, _letters_only):
            for key in filter(None, (normalize(name), normalize(name.rpartition("#")[2]))):
                for section in self.sections.values():
                    if key in (normalize(section.id), normalize(section.title)):
                        return section
        nearest = did_you_mean(slug(name), self.sections)
        raise ValueError(f"The spec has no section `{name}`.{nearest}")

    def resolve(self, names: Iterable[str]) -> list[str]:
        """Returns the ids for what `find` accepts, for `FIRST..LAST`, and for a document's path."""
        return list(dict.fromkeys(id for name in names for id in self._resolve(name)))

    def expand(self, ids: Iterable[str]) -> list[str]:
        """Returns these ids and those of all their subsections, in order."""
        chosen = set(ids)
        for section in self.sections.values():
            if section.parent in chosen:
                chosen.add(section.id)
        return [id for id in self.sections if id in chosen]

    def ancestors(self, id: str) -> Iterator[str]:
        """Yields the ids of a known section's ancestors, nearest first."""
        while parent := self.sections[id].parent:
            yield (id := parent)

    def read(self, name: str) -> str:
        """Returns the text of what `resolve` accepts, with subsections, each under its id."""
        ids = {*self.expand(self._resolve(name)), *self._range(name)}
        return self._labelled(each for each in self.sections.values() if each.id in ids)

    def brief(self, ids: Iterable[str], limit: int) -> str:
        """Returns the selected lines of exactly these sections, or an outline if too long."""
        chosen = set(ids)
        sections = [
            replace(section, text=self._selected_text(section) or section.text)
            for section in self.sections.values()
            if section.id in chosen
        ]
        text = self._labelled(sections)
        return text if len(text) <= limit else outline(sections, limit)

    def goal(self) -> list[str]:
        """Returns the sections that say what all the rest is for, if there are such and they are
        short: the first of several documents, or else the text under a document's title.
        """
        if not self.wanted:
            return []
        path = self.sections[self.wanted[0]].path
        first = [self.sections[id] for id in self.wanted if self.sections[id].path == path]
        titles = [each for each in first if each.level and not each.parent]
        opening = [each for each in first if not each.level or [each] == titles]
        for sections in [first, opening] if len(self._lines) > 1 else [opening]:
            if sum(len(each.text) for each in sections) <= _MAX_GOAL_CHARACTERS:
                return [each.id for each in sections if each.has_content]
        return []

    def length(self, ids: Iterable[str]) -> int:
        return sum(len(self.sections[id].text) for id in ids)

    def images(self, ids: Iterable[str]) -> list[tuple[str, Image]]:
        """Returns the images of exactly these sections, each once, with its section's id."""
        found: dict[str, tuple[str, Image]] = {}
        for section in filter(None, map(self.sections.get, ids)):
            for image in self._images_of(section):
                found.setdefault(image.id, (section.id, image))
        return list(found.values())

    def images_around(self, ids: Iterable[str]) -> list[tuple[str, Image]]:
        """Returns these sections' images, and then the others that their builder needs.

        Those are in the sections above them, and in sections with no text, which no task covers.
        """
        if not any(self._images.values()):
            return []
        own = [id for id in ids if id in self.sections]
        above = (ancestor for id in own for ancestor in self.ancestors(id))
        pictured = (self.sections[id] for id in self.sections if id not in self.reference)
        bare = (each.id for each in pictured if each.images and not each.has_content)
        return self.images([*own, *above, *bare])

    def outline(self, limit: int, ids: Iterable[str] | None = None) -> str:
        """Returns an outline of the whole spec, or of these sections and their subsections."""
        chosen = self.sections if ids is None else self.expand(ids)
        return outline([self.sections[id] for id in chosen], limit)

    def uncovered(
        self, wanted: Iterable[str], covered: Iterable[str], set_aside: Collection[str] = ()
    ) -> list[str]:
        """Returns the topmost wanted sections that have their own text and are not covered."""
        built = self.expand(covered)
        excused = self.expand(self.fully_set_aside(set_aside, built))
        missing = set(wanted).difference(built, set_aside, excused)
        sections = self.sections.values()
        return self.topmost(each.id for each in sections if each.id in missing and each.has_content)

    def fully_set_aside(self, set_aside: Iterable[str], built: Iterable[str]) -> set[str]:
        """Returns the sections that are set aside together with their subsections.

        If any subsection is being built, setting a section aside excuses only its own text.
        """
        return set(set_aside).difference(*map(self.ancestors, self.expand(built)))

    def topmost(self, ids: Iterable[str]) -> list[str]:
        """Returns those of these sections that are not below another of them, in order."""
        within = dict.fromkeys(self.expand(ids))
        return [id for id in within if self.sections[id].parent not in within]

    def _resolve(self, name: str) -> list[str]:
        if name in self._lines and name not in self.sections:
            return self.topmost(id for id, each in self.sections.items() if each.path == name)
        if not (span := self._range(name)):
            return [self.find(name).id]
        # A heading in the range may also have sections beyond its end, which it must not cover.
        beyond = set(self.ancestors(span[-1]))
        return self.topmost(id for id in span if id not in beyond)

    def _range(self, name: str) -> list[str]:
        """Returns the ids from `FIRST` to `LAST`, or none if the name is not a range."""
        first, _, last = (each.strip() for each in name.partition(RANGE))
        if name in self._lines or not last.strip("."):
            return []
        order = list(self.sections)
        start, end = sorted(order.index(self.find(each).id) for each in (first, last))
        return order[start : end + 1]

    def _labelled(self, sections: Iterable[Section]) -> str:
        """Where there are several documents, each is named before its sections."""
        parts = []
        for path, group in groupby(sections, key=lambda each: each.path):
            parts += [f"[document {path}]"] if len(self._lines) > 1 else []
            parts += (f"[section {each.id}]\n{each.text}" for each in group)
        return "\n\n".join(parts)

    def _images_of(self, section: Section) -> list[Image]:
        placed = self._images[section.path]
        return [image for line, image in placed if section.line <= line <= section.end_line]

    def _with_images(self, section: Section) -> Section:
        ids = tuple(image.id for image in self._images_of(section))
        return replace(section, images=ids) if ids else section

    def _selected_text(self, section: Section) -> str:
        lines, ranges = self._lines[section.path], self._selected.get(section.path, ())
        numbers = range(section.line, section.end_line + 1)
        kept = (n for n in numbers if any(first <= n <= last for first, last in ranges))
        return "\n".join(lines[number - 1] for number in kept).rstrip()


def _letters_only(name: str) -> str:
    return slug(name).replace("-", "").replace("_", "")
