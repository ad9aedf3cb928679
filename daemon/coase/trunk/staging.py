"""Does to an agent's files what `git add` would, since a draft holds what git stores.

Files that git ignores are left out, and the rest are converted as their attributes ask. A file that
cannot be converted is left out too, so no commit has in the clear what a filter should have hidden.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from coase.git.attributes import (
    Attributes,
    Conversion,
    attribute_files,
    is_attribute_file,
    is_plain,
    lfs_object_name,
)
from coase.git.porcelain import GitError
from coase.git.snapshot import CommitSnapshot, file_id
from coase.records.files import Edits, File, content_of
from coase.records.text import one_line, short_list
from coase.trunk.draft import Draft
from coase.trunk.secrets import SecretFinder
from coase.workspace.ignores import TreeIgnores, parse_rules

IGNORED = "git ignores it, so it is never committed"

_LFS = "lfs"
_FILTER_RULE = re.compile(rb"^[^#\r\n]*[ \t][-!]?filter\b(?P<name>=\S+)?.*", re.MULTILINE)
_LIFTS_FILTER = "it would lift a git filter, which only the user may do: keep the `filter` lines"


@dataclass
class Staged:
    """The edits to apply to the draft, and what the agent should know of them."""

    edits: dict[str, File | None] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by path."""
    filters: dict[str, str] = field(default_factory=dict)
    """The filter that changed each file, by path."""

    @property
    def notes(self) -> str:
        filtered = {path: _filter_note(name) for path, name in self.filters.items()}
        return grouped_notes(filtered) + left_out_notes(self.left_out)


def stage(draft: Draft, edits: Edits, *, from_checkout: bool = False) -> Staged:
    """Prepare edits to a draft. Those `from_checkout` are in their `working-tree-encoding`."""
    staged = Staged(dict(edits))
    for path in filter(is_attribute_file, edits):
        if _lifts_filter(draft.base.file(path), edits[path]):
            del staged.edits[path]
            staged.left_out[path] = _LIFTS_FILTER
    _leave_out_ignored(draft, staged)
    converter = _Converter(draft, staged)
    written = {path: file for path, file in staged.edits.items() if file}
    converter.convert(written, from_checkout=from_checkout)
    if rules := [path for path in staged.edits if is_attribute_file(path)]:
        below = {each for path in rules for each in draft.paths(path.rpartition("/")[0])}
        untouched = below - edits.keys()
        converter.follow_new_rules(untouched, attributes_of(draft))
        if stranded := sorted(untouched & staged.left_out.keys()):
            cause = f"{stranded[0]} cannot follow the new rules ({staged.left_out[stranded[0]]})"
            rest = {path: file for path, file in edits.items() if path not in rules}
            staged = stage(draft, rest, from_checkout=from_checkout)
            staged.left_out |= dict.fromkeys(rules, cause)
    return staged


def has_same_attributes(draft: Draft, onto: CommitSnapshot) -> bool:
    """Whether the draft's files would have the same attributes on top of `onto`."""
    if draft.base.attributes_version == onto.attributes_version:
        return True
    rule_files = {name for path in draft.edits for name in attribute_files(path)}
    return all(draft.base.agrees_with(onto, name) for name in rule_files)


def restage(old: Draft, rebased: Draft) -> Staged:
    """The edits that convert a draft's files for the attributes of its new base."""
    staged = Staged()
    _Converter(rebased, staged).follow_new_rules(rebased.edits.keys(), attributes_of(old))
    return staged


def attributes_of(draft: Draft) -> Attributes:
    return Attributes(draft.base.objects.config, draft.file)


def filter_of(draft: Draft, path: str) -> str:
    """The name of the filter that git would store this path through, or "" if there is none."""
    attributes = attributes_of(draft)
    return attributes.of([path])[path].filter if attributes.may_convert(path, b"") else ""


def left_out_notes(reasons: Mapping[str, str]) -> str:
    return grouped_notes({path: f"Not kept, {reason}" for path, reason in reasons.items()})


def grouped_notes(notes: Mapping[str, str]) -> str:
    """One line for each different note, with the paths that it is about."""
    paths = defaultdict(list)
    for path, note in notes.items():
        paths[note].append(path)
    return "".join(f"\n[{note}: {short_list(names)}]" for note, names in paths.items())


def _filter_note(name: str) -> str:
    if name == _LFS:
        return "Stored in Git LFS, so `read` shows a pointer, and commands see the content"
    return f"Stored through git's `{name}` filter, so you and the checks see its output"


def _lifts_filter(old: File | None, new: File | None) -> bool:
    """Whether a `.gitattributes` loses a rule that sets a filter, or gains one that unsets it."""

    def rules(file: File | None, *, lifted: bool) -> set[tuple[bytes, ...]]:
        found = _FILTER_RULE.finditer(file.content if file and is_plain(file) else b"")
        return {tuple(each[0].split()) for each in found if bool(each["name"]) is not lifted}

    lost = rules(old, lifted=False) - rules(new, lifted=False)
    return bool(lost or rules(new, lifted=True) - rules(old, lifted=True))


def _leave_out_ignored(draft: Draft, staged: Staged) -> None:
    """Drop the new files that are ignored, and the draft's earlier ones that a new rule ignores."""
    after = Draft(draft.base, {**draft.edits, **staged.edits})
    new_rules = any(path.rpartition("/")[2] == ".gitignore" for path in staged.edits)
    paths = after.edits if new_rules else staged.edits
    if added := [path for path in paths if after.mode(path) and not draft.base.mode(path)]:
        personal = parse_rules(draft.base.objects.config.excludes())
        for path in filter(TreeIgnores(after.file, personal).file, added):
            staged.left_out[path] = IGNORED
            staged.edits.pop(path, None)
            if path in draft.edits:
                staged.edits[path] = None


class _CannotConvertError(Exception):
    """Says why a file is left out."""


class _Converter:
    """Converts files to their stored form, and puts them in `staged`."""

    def __init__(self, draft: Draft, staged: Staged) -> None:
        self._draft = draft
        self._staged = staged
        self._attributes = attributes_of(Draft(draft.base, {**draft.edits, **staged.edits}))

    def convert(self, files: Mapping[str, File], *, from_checkout: bool) -> None:
        likely = [
            path
            for path, file in files.items()
            if is_plain(file) and self._attributes.may_convert(path, file.content)
        ]
        for path, conversion in self._attributes.of(likely).items():
            self._put(path, files[path], conversion, from_checkout=from_checkout)

    def follow_new_rules(self, paths: Collection[str], old: Attributes) -> None:
        """Convert the files, among these of the draft's, whose attributes have changed."""
        before = old.of(paths)
        for path, conversion in self._attributes.of(paths).items():
            if conversion == before[path] or not (
                (file := self._draft.file(path)) and is_plain(file)
            ):
                continue
            if not before[path].filter:
                self._put(path, file, conversion, is_stored=True)
            elif before[path].filter != conversion.filter:
                self._staged.left_out[path] = f"git's `{before[path].filter}` filter was replaced"

    def _put(
        self,
        path: str,
        file: File,
        conversion: Conversion,
        *,
        from_checkout: bool = False,
        is_stored: bool = False,
    ) -> None:
        try:
            if conversion.filter:
                self._require_filter(conversion.filter)
                if not is_stored and self._is_copy(file, conversion):
                    return
                if not is_stored:
                    self._require_replaceable(path, file, conversion)
            content = self._stored_form(path, file.content, conversion, from_checkout)
        except _CannotConvertError as error:
            self._staged.edits.pop(path, None)
            self._staged.left_out[path] = str(error)
            return
        if content != file.content:
            self._staged.edits[path] = File(content, file.mode)
            if conversion.filter:
                self._staged.filters[path] = conversion.filter

    def _stored_form(
        self, path: str, content: bytes, conversion: Conversion, from_checkout: bool
    ) -> bytes:
        if not conversion.changes_content:
            # With `text=auto`, git leaves alone a file that was committed with CRLF.
            exempt = conversion.text == "auto" and b"\r\n" in content_of(
                self._draft.base.file(path)
            )
            if exempt or not conversion.text or b"\r\n" not in content:
                return content
        try:
            if conversion.encoding and not from_checkout:
                content = self._encoded(path, content, conversion)
            return self._attributes.clean(path, content, conversion)
        except GitError as error:
            raise _CannotConvertError(
                f"git cannot convert it as .gitattributes asks ({one_line(str(error), 300)})"
            ) from error

    def _encoded(self, path: str, content: bytes, conversion: Conversion) -> bytes:
        """Text in the encoding that git expects to find in a work tree."""
        encoded = content if conversion.filter else self._attributes.smudge(path, content)
        # Git writes the text unchanged if the encoding lacks one of its characters.
        unchanged = encoded.replace(b"\r", b"") == content.replace(b"\r", b"")
        if (
            unchanged
            and not content.isascii()
            and not re.fullmatch("(?i)utf-?8", conversion.encoding)
        ):
            raise _CannotConvertError(f"it has a character that {conversion.encoding} lacks")
        return encoded

    def _require_filter(self, name: str) -> None:
        if not self._draft.base.objects.config.filter_commands(name):
            raise _CannotConvertError(
                f"it needs git's `{name}` filter, which the user has not set up in this clone"
            )

    def _is_copy(self, file: File, conversion: Conversion) -> bool:
        """Whether the filter already made this content, as when a command moves a stored file."""
        draft, id = self._draft, file_id(file)
        twins = [path for path, each in draft.edits.items() if content_of(each) == file.content]
        twins += (
            p for p in draft.base.paths() if (entry := draft.base.entry(p)) and entry.id == id
        )
        stored = attributes_of(draft).of(twins)
        return any(each.filter == conversion.filter for each in stored.values())

    def _require_replaceable(self, path: str, file: File, conversion: Conversion) -> None:
        """Refuse content that was made from a stored form, or in ignorance of the file's text."""
        if conversion.filter == _LFS:
            if lfs_object_name(file):
                raise _CannotConvertError("it is an edit of a Git LFS pointer, not of its content")
            for kind, _ in SecretFinder(()).find(file.content):  # The gate sees only the pointer.
                raise _CannotConvertError(f"it seems to hold {kind}")
            return
        own = content_of(self._draft.edits.get(path))
        unseen = own if own and own in file.content else content_of(self._draft.base.file(path))
        if unseen and self._is_hidden(path, unseen, conversion):
            raise _CannotConvertError(
                f"git's `{conversion.filter}` filter hides its text from agents, so only the user "
                "can change it"
            )

    def _is_hidden(self, path: str, stored: bytes, conversion: Conversion) -> bool:
        """Whether the stored form is unfit for editing, as an encrypted file is."""
        attributes = self._attributes
        try:
            is_stable = attributes.clean(path, stored, conversion) == stored
            return not is_stable and attributes.smudge(path, stored) != stored
        except GitError:
            return True
