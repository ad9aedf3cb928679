"""The file tools, on files with varied encodings, line endings and modes."""

import codecs
import gc
import json
import re
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.agents.agent import Agent, Role
from coase.agents.interfaces import interfaces_of
from coase.agents.reading import listing, outline, read, search
from coase.agents.tools import Tool, ToolError
from coase.agents.writing import delete, edit, write
from coase.records.files import EXECUTABLE, SYMLINK, File
from coase.records.text import abridge
from coase.records.turns import Told
from coase.swarm.planning.delegation import Delegation
from coase.trunk.draft import Draft
from tests.support.repositories import edits, make_repository
from tests.support.trunks import open_rig

ROLE = Role("worker", "Work.", [read, search, outline, write, edit, delete])


@pytest.fixture
def rig(tmp_path):
    make_repository(
        tmp_path, {"src/app.py": "def main():\n    return 1\n", "link": File(b"/etc", SYMLINK)}
    )
    with open_rig(tmp_path) as opened:
        yield opened


def make_agent(rig, files=None):
    agent = Agent(rig.ledger, rig.trunk, id="a", task="a", role=ROLE, model="m")
    if files is not None:
        agent.draft = Draft(rig.trunk.tip).changed(edits(files))
    return agent


async def use(agent, name, **arguments):
    tool = ROLE.tools[name]
    if not agent.started:
        agent.start("Task: a")
    answer = await tool.function(agent, **tool.parse(json.dumps(arguments)))
    agent.record(Told(agent=agent.id, text=answer))
    return answer


def without_numbers(page):
    return "".join(re.findall(r"(?m)^\d+\t(.*\n)", page + "\n"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"one\r\ntwo\r\nthree\r\n", b"one\r\n2\r\n3\r\n"),
        (b"one\rtwo\rthree\r", b"one\r2\r3\r"),
        (b"zero\none\r\ntwo\r\nthree", b"zero\none\r\n2\r\n3"),
        (codecs.BOM_UTF8 + b"two\nthree\n", codecs.BOM_UTF8 + b"2\n3\n"),
        (b"caf\xe9\ntwo\nthree\n", b"caf\xe9\n2\n3\n"),
        tuple(f"ファイルを保存する\n{x}".encode("cp932") for x in ("two\nthree", "2\n3")),
        ("설계\r\ntwo\r\nthree".encode("utf-16"), "설계\r\n2\r\n3".encode("utf-16")),
    ],
    ids=["CRLF", "CR", "mixed endings", "a BOM", "Latin-1", "Shift-JIS", "UTF-16"],
)
async def test_an_edit_changes_only_the_edited_lines(rig, before, after):
    agent = make_agent(rig, {"f": File(before, EXECUTABLE)})

    await use(agent, "edit", path="f", old="two\nthree", new="2\n3")

    assert agent.draft.file("f") == File(after, EXECUTABLE)


async def test_a_rewritten_file_keeps_its_encoding_line_endings_and_mode(rig):
    agent = make_agent(rig, {"f": File(codecs.BOM_UTF8 + b"old\r\n", EXECUTABLE)})

    await use(agent, "write", path="./f", content="new\nlines\n")

    assert agent.draft.file("f") == File(codecs.BOM_UTF8 + b"new\r\nlines\r\n", EXECUTABLE)


@pytest.mark.parametrize(
    ("tool", "arguments", "answer"),
    [
        ("edit", {"path": "src/app.py", "old": "return 2", "new": ""}, "2\t    return 1"),
        ("edit", {"path": "twice", "old": "aa", "new": "b"}, r"2 times \(lines 1, 1\)"),
        ("edit", {"path": "latin", "old": "caf", "new": "설"}, "which has no"),
        ("read", {"path": "app.py"}, "Did you mean `src/app.py`"),
        ("read", {"path": "src"}, "is a folder"),
        ("read", {"path": "image"}, "binary file of 2 bytes"),
        ("read", {"path": "src/app.py", "start": 9}, "lines 1 to 2"),
        ("read", {"path": "link/passwd"}, "leads out of the repository"),
        ("write", {"path": "link/x", "content": ""}, "symbolic link"),
        ("write", {"path": "link", "content": ""}, "symbolic link"),
        ("write", {"path": "src", "content": ""}, "is a folder"),
        ("write", {"path": "../x", "content": ""}, "not a path relative"),
        ("write", {"path": "/tmp/x", "content": ""}, "not a path relative"),
        ("write", {"path": "src/.GIT./config", "content": ""}, "git's own folder"),
        ("write", {"path": "x", "content": "\ud800"}, "has no|unicode"),
        ("delete", {"path": "absent"}, "no file absent"),
        ("search", {"pattern": "main("}, "Not a regular expression"),
        ("search", {"pattern": "(a|aa)+$", "path": "long"}, "takes too long"),
        ("search", {"pattern": "a", "path": "nowhere"}, "No file is at"),
    ],
)
async def test_a_mistake_changes_nothing_and_is_explained(rig, tool, arguments, answer):
    agent = make_agent(
        rig, {"twice": "aaa", "latin": b"caf\xe9", "image": b"\0\1", "long": "a" * 99 + "b"}
    )
    before = agent.draft

    with pytest.raises(ToolError, match=answer):
        await use(agent, tool, **arguments)

    assert agent.draft is before


async def test_a_new_syntax_error_is_pointed_out_at_once(rig):
    answer = await use(make_agent(rig, {}), "edit", path="src/app.py", old="main()", new="main(")

    assert "syntax error" in answer


async def test_a_long_file_is_read_in_pages(rig):
    agent = make_agent(rig, {"f": "".join(f"line {number}\n" for number in range(1, 1501))})

    assert (await use(agent, "read", path="f")).endswith(
        "1000\tline 1000\n[1500 lines in all. Read on with start=1001.]"
    )
    assert await use(agent, "read", path="f", start=1500, end=9999) == "1500\tline 1500"


RATES = "".join(f"RATE_{n} = {n}  # cents for each parcel in zone {n}\n" for n in range(900))


@pytest.mark.parametrize("limit", [3000, 12_000, 40_000])
async def test_pages_fit_the_window_and_add_up_to_the_file(rig, limit):
    text = RATES + "long " * 500 + "\n" + RATES
    agent = make_agent(rig, {"f": text})
    agent.result_limit = limit

    pages = [await use(agent, "read", path="f")]
    while more := re.search(r"start=(\d+)", pages[-1]):
        pages.append(await use(agent, "read", path="f", start=more[1]))

    assert max(map(len, pages)) <= limit
    assert "".join(map(without_numbers, pages)) == text


async def test_a_search_or_outline_that_does_not_fit_ends_by_saying_so(rig):
    agent = make_agent(rig, {"f.py": "".join(f"def f{n}(): ...\n" for n in range(90))})
    agent.result_limit = 1000

    found, listed = (
        await use(agent, "search", pattern="def f"),
        await use(agent, "outline", path="f.py"),
    )

    assert max(len(found), len(listed)) <= 1000
    assert found.endswith("Narrow the search.]")
    assert f"more, from line {len(listed.splitlines()) - 1}." in listed


async def test_a_search_shows_a_match_that_is_far_along_its_line(rig):
    agent = make_agent(rig, {"f": "x" * 5000 + "needle" + "x" * 5000})

    assert "xneedlex" in await use(agent, "search", pattern="needle")


@pytest.mark.parametrize(
    ("text", "end"),
    [(RATES, None), (RATES, 5), ("clause " * 2000, None)],
    ids=["page", "range", "line"],
)
async def test_a_part_of_a_file_cannot_be_written_over_the_whole(rig, text, end):
    agent = make_agent(rig, {"f": text})
    agent.result_limit = 5000
    copy = without_numbers(await use(agent, "read", path="f", end=end)).partition("[...")[0]

    with pytest.raises(ToolError, match="text that you have not seen"):
        await use(agent, "write", path="f", content=copy)

    await use(agent, "delete", path="f")
    assert "Wrote" in await use(agent, "write", path="f", content=copy)


async def test_lines_that_were_read_can_be_removed(rig):
    agent = make_agent(rig, {"f": RATES})
    first = without_numbers(await use(agent, "read", path="f", end=400))
    await use(agent, "read", path="f", start=401)

    await use(agent, "write", path="f", content=first)

    assert agent.draft.file("f") == File(first.encode())


async def test_output_with_a_gap_cannot_be_saved(rig):
    agent, output = make_agent(rig, {}), abridge(RATES, 900)
    agent.start(output)

    with pytest.raises(ToolError, match="not part of any file"):
        await use(agent, "write", path="copy", content=output)
    with pytest.raises(ToolError, match="not part of any file"):
        await use(agent, "edit", path="src/app.py", old="return 1", new=output)


async def test_links_within_the_repository_are_followed(rig):
    links = {"lib": b"src", "docs/main.py": b"../lib/app.py", "loop": b"loop", "git": b".git"}
    agent = make_agent(rig, {path: File(to, SYMLINK) for path, to in links.items()})

    assert await use(agent, "read", path="docs/main.py", end=1) == (
        "[docs/main.py is a link to src/app.py.]\n1\tdef main():"
    )
    await use(agent, "edit", path="docs/main.py", old="1", new="2")
    await use(agent, "write", path="lib/new.py", content="")
    await use(agent, "delete", path="docs/main.py")

    assert await use(agent, "search", pattern="2", path="lib") == "src/app.py:2:     return 2"
    listed = await use(agent, "outline", path="lib")
    assert listed == "src/app.py\nsrc/new.py\n\nsrc/app.py defines:\ndef main()"
    for path in ("loop", "git/config"):
        with pytest.raises(ToolError, match="symbolic link"):
            await use(agent, "write", path=path, content="")


async def test_search_and_outline_see_the_draft(rig):
    agent = make_agent(
        rig, {"src/new.py": "x = 1\r\nclass Main:\r\n    pass\r\n", "notes.txt": "main\n"}
    )

    found = await use(agent, "search", pattern="(?i)main.*:$", path="*.py")

    assert found == "src/app.py:1: def main():\nsrc/new.py:2: class Main:"
    assert "2-3: class Main" in await use(agent, "outline", path="src/new.py")
    assert (await use(agent, "outline", path="src")).split("\n\n") == [
        "src/app.py\nsrc/new.py",
        "src/app.py defines:\ndef main()",
        "src/new.py defines:\nx = 1\nclass Main",
    ]


async def test_a_folders_outline_leaves_out_a_block_with_nothing_public(rig):
    code = "impl A {\n fn a() {\n }\n}\nimpl B {\n pub fn b() {\n }\n}\nimpl Copy for C {\n}\n"
    listed = await use(make_agent(rig, {"crate/a.rs": code}), "outline", path="crate")

    assert listed.splitlines()[3:] == ["impl B", "  pub fn b()", "impl Copy for C"]


@pytest.mark.parametrize(
    ("name", "code", "shown"),
    [
        ("mod.rs", "use a::A;\npub use b::{\n    B, // Old.\n    C,\n};\n", "pub use b::{ B, C, }"),
        ("index.ts", 'import a from "a"\r\nexport * from "./b"\r\n', 'export * from "./b"'),
        ("index.js", "export {\n  a,\n} from './a';\n", "export { a, } from './a';"),
        ("__init__.py", "import os\nfrom .a import (\n  A,  # noqa\n)\n", "from .a import ( A, )"),
        ("plain.py", "from .a import A\nB = 1\n", "B = 1"),
    ],
)
async def test_a_folders_outline_has_what_a_file_exports_from_others(rig, name, code, shown):
    listed = await use(make_agent(rig, {f"part/{name}": code}), "outline", path="part")

    assert listed.splitlines()[3:] == [shown]


async def test_when_not_all_outlines_fit_a_packages_own_file_comes_first():
    files = edits(dict.fromkeys(["db/index.rs", "db/mod.rs"], "pub fn open() {}\n"))

    assert list(await interfaces_of(files, files.get, limit=20)) == ["db/mod.rs"]


def test_a_listing_opens_as_many_folders_as_fit():
    paths = ["README.md", *(f"src/part{part}/{name}.py" for part in range(2) for name in range(9))]

    assert listing(paths, 5) == "README.md\nsrc/part0/ (9 files)\nsrc/part1/ (9 files)"


def test_an_agent_is_rebuilt_with_its_draft(rig):
    agent = make_agent(rig, {})
    contents = st.dictionaries(
        st.sampled_from(["a", "b/\udcff", "src/app.py"]), st.none() | st.binary(max_size=3)
    )

    @settings(derandomize=True, max_examples=60, deadline=None)
    @given(contents, st.booleans())
    def rebuilt(changes, afresh):
        agent.draft = (Draft(rig.trunk.tip) if afresh else agent.draft).changed(edits(changes))
        agent.record()
        assert make_agent(rig).draft.fingerprint == agent.draft.fingerprint

    rebuilt()


def test_a_schema_is_inline_and_a_quoted_list_is_understood():
    tool = Tool(Delegation.delegate)
    tasks = [{"id": "a", "title": "A", "brief": "Do.", "scope": ["a"], "check": None}]

    assert not any(word in json.dumps(tool.spec.parameters) for word in ("$ref", "anyOf", "null"))
    assert tool.parse(json.dumps({"tasks": json.dumps(tasks)}))["tasks"][0].id == "a"


def test_a_tool_that_is_made_for_each_agent_shares_its_schema_and_is_freed():
    def make_tool(answer):
        async def report(agent, findings: list[str]):
            return answer

        return Tool(report)

    first, second = make_tool("first"), make_tool("second")
    functions = [weakref.ref(first.function), weakref.ref(second.function)]
    assert first.spec.parameters is second.spec.parameters

    del first, second
    gc.collect()

    assert [function() for function in functions] == [None, None]
