"""`coase check`, as a process."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.decisions import COASE, ROWS, write_files

STALE = "x = 1\n\ts = '설계'  # @design(rows v1)\n"


@pytest.fixture
def check(tmp_path):
    def check(files, *arguments, folder="."):
        write_files(tmp_path, ROWS | files)
        return subprocess.run(
            [*COASE, "check", *arguments],
            cwd=tmp_path / folder,
            env=os.environ | {"XDG_CONFIG_HOME": str(tmp_path / "none"), "PATH": ""},
            capture_output=True,
            text=True,
            check=False,
        )

    return check


def test_text_underlines_the_marker_in_its_line(check):
    done = check({"a.py": STALE})
    heading, *rest = done.stdout.splitlines()
    assert done.returncode == 1
    assert heading.startswith("a.py:2:14: error[stale-reference] ")
    assert rest == [
        "    2 |     s = '설계'  # @design(rows v1)",
        "      |                   ^^^^^^^^^^^^^^^^",
        "",
        "Found 1 error.",
    ]


def test_a_file_cannot_steer_the_terminal(check):
    done = check({"a.py": "# @breaking(a): \x1b[2Jgone \x07\n"})
    assert "gone" in done.stdout and not {"\x1b", "\x07"} & set(done.stdout)


def test_json_has_the_contract_s_keys_and_paths_from_the_root(check):
    done = check({"src/a b.py": STALE}, "--format", "json", folder="src")
    (finding,) = json.loads(done.stdout)
    assert finding.pop("message")
    assert finding == {
        "path": "src/a b.py",
        "line": 2,
        "column": 14,
        "code": "stale-reference",
        "severity": "error",
    }


def test_sarif_names_a_known_rule_and_an_encoded_place(check):
    done = check({"a b.py": "# @breaking(a): why\n"}, "--format", "sarif")
    (run,) = json.loads(done.stdout)["runs"]
    (result,) = run["results"]
    assert (done.returncode, result["level"]) == (0, "note")
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%20b.py"
    assert place["region"] == {"startLine": 1, "startColumn": 3, "endColumn": 20}


def test_a_github_annotation_is_one_escaped_line(check):
    done = check({"a,\n::b.py": "# @megafile: 100%\n"}, "--format", "github")
    assert done.stdout == (
        "::warning file=a%2C%0A%3A%3Ab.py,line=1,col=3,endColumn=18,title=megafile-flagged"
        "::Flagged to be split: 100%25\n"
    )


def test_warnings_fail_only_when_strict(check):
    files = {"a.py": "# @megafile: big\n"}
    assert (check(files).returncode, check(files, "--strict").returncode) == (0, 1)


def test_paths_narrow_the_report_and_override_ignore_files(check):
    files = dict.fromkeys(["a.py", "src/b.py", "src2/c.py", "out/d.py"], STALE)
    done = check(files | {".gitignore": "out/"}, "--format", "json", "src", "out/d.py")
    assert [(each["path"], each["code"]) for each in json.loads(done.stdout)] == [
        ("out/d.py", "stale-reference"),
        ("src/b.py", "stale-reference"),
    ]


def test_a_huge_file_is_skipped_with_a_notice_that_leaves_the_json_whole(check):
    done = check({"huge.py": STALE * 100_000}, "--format", "json")
    assert (done.returncode, json.loads(done.stdout)) == (0, [])
    assert done.stderr == "Skipped huge.py: it is over the limit of 2 MiB.\n"


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({}, ["absent.py"], "absent.py does not exist"),
        ({}, [".", "/"], "one workspace at a time"),
        ({"coase.toml": "[check]\nexcludes = []\n"}, [], "Did you mean `check.exclude`?"),
    ],
)
def test_bad_input_is_exit_2_with_its_cause(check, files, arguments, words):
    done = check(files, *arguments)
    assert done.returncode == 2
    assert words in done.stderr and "Traceback" not in done.stderr


def test_the_pre_commit_hook_fails_on_a_stale_citation(check):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    program, command, *arguments = shlex.split(hook["entry"])
    assert (program, command) == ("coase", "check")
    assert check({"a.py": STALE}, *arguments).returncode == 1
