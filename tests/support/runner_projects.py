"""A small project for each test runner, which can be written with any tests.

A suite is a dict from each test's name to what it does: "passed", "failed" or "skipped". A test
compares the length of its name with a number. Each suite, such as `one`, has a file of its own.
"""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.programs import need


@dataclass(frozen=True, kw_only=True)
class Project:
    command: str
    program: str
    path: str
    """A suite's file, with `{suite}` or `{Suite}`. `name` and `layout` take these too."""
    name: str
    """The name by which Coase knows `{test}`."""
    layout: str = "{tests}"
    test: str
    """A test's source, with `{test}`, `{wanted}`, `{value}` and `{skip}`."""
    skip: str
    deselect: Callable[[str], Mapping[str, str]]
    """The settings that leave out the only test of `one`, but not `two` or `three`."""
    settings: Mapping[str, str] = field(default_factory=dict)
    fail_fast: str
    """An option that stops the runner at the first failure."""
    needs_files: tuple[str, ...] = ()
    sandbox: str = "required"

    def need(self):
        need(self.program)
        for file in self.needs_files:
            if not Path(file).exists():
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{file} is not installed")

    def files(self, **suites):
        return {**self.settings, **{self.file(s): self.source(s, t) for s, t in suites.items()}}

    def file(self, suite):
        return self.path.format(suite=suite, Suite=suite.title())

    def source(self, suite, tests):
        sources = [
            self.test.format(
                test=test,
                suite=suite,
                wanted=len(test),
                value=len(test) if status == "passed" else 0,
                skip=self.skip.replace("TEST", test) if status == "skipped" else "",
            )
            for test, status in tests.items()
        ]
        return self.layout.format(tests="\n".join(sources) + "\n", suite=suite, Suite=suite.title())

    def named(self, suite, test):
        return self.name.format(suite=suite, Suite=suite.title(), test=test)

    def results(self, **suites):
        return {self.named(s, test): each for s in suites for test, each in suites[s].items()}


def makefile(command):
    return {"Makefile": f"check:\n\t{command}\n"}


_CARGO = '[package]\nname = "x"\nversion = "0.1.0"\nedition = "2021"\n[profile.dev]\ndebug = 0\n'
_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # They halve the time to start.
_JAVA = {
    "path": "src/test/java/{Suite}Test.java",
    "name": "{Suite}Test::{test}",
    "layout": "import org.junit.*;\n\npublic class {Suite}Test {{\n{tests}}}\n",
    "test": "  {skip}@Test public void {test}() {{\n"
    "    Assert.assertEquals({wanted}, {value});\n  }}",
    "skip": "@Ignore ",
}
_POM = """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>x</groupId><artifactId>x</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
    </dependency>
  </dependencies>
  <build><plugins><plugin>
    <artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version>
    <configuration><forkCount>0</forkCount>{}</configuration>
  </plugin></plugins></build>
</project>
"""
_GRADLE = """\
apply plugin: 'java'
dependencies {
    testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')
}
"""
_CMAKE = """\
cmake_minimum_required(VERSION 3.21)
project(x NONE)
enable_testing()
file(GLOB suites test/*.cmake)
foreach(suite ${suites})
  include(${suite})
endforeach()
"""
_JAVASCRIPT = {"path": "test/{suite}.test.js", "name": "test/{suite}.test.js::sums::{test}"}
_EXPECT = {
    "layout": "describe('sums', () => {{\n{tests}}});\n",
    "test": "  test{skip}('{test}', () => {{\n    expect({wanted}).toBe({value});\n  }});",
    "skip": ".skip",
}
_ASSERT = "  it{skip}('{test}', () => {{\n    assert.equal({wanted}, {value});\n  }});"

PROJECTS = {
    "pytest": Project(
        command=f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q",
        program="sh",
        path="test_{suite}.py",
        name="test_{suite}::test_{test}",
        layout="import pytest\n\n{tests}",
        test="{skip}def test_{test}():\n    assert {wanted} == {value}",
        skip="@pytest.mark.skip\n",
        deselect=lambda test: {"pytest.ini": f"[pytest]\naddopts = -k 'not {test}'\n"},
        fail_fast="-x",
        sandbox="off",  # It would hide the Python that has pytest.
    ),
    "unittest": Project(
        command="python -m unittest",
        program="sh",
        path="test_{suite}.py",
        name="test_{suite}.Sums::test_{test}",
        layout="import unittest\n\nclass Sums(unittest.TestCase):\n    maxDiff = None\n{tests}",
        test="{skip}    def test_{test}(self):\n        self.assertEqual({wanted}, {value})",
        skip="    @unittest.skip('later')\n",
        deselect=lambda _: makefile("python -m unittest discover -p 'test_t*.py'"),
        fail_fast="-f",
    ),
    "node": Project(
        command="node --test",
        program="node",
        **_JAVASCRIPT,
        layout="const assert = require('assert');\nconst {{ describe, it }} = require('node:test');"
        "\ndescribe('sums', () => {{\n{tests}}});\n",
        test=_ASSERT,
        skip=".skip",
        deselect=lambda _: makefile("node --test test/t*.js"),
        fail_fast="",
    ),
    "jest": Project(
        command="jest -i",
        program="jest",
        **_JAVASCRIPT,
        **_EXPECT,
        settings={"jest.config.json": '{"transform": {}}'},
        deselect=lambda test: {
            "jest.config.json": json.dumps({"transform": {}, "testNamePattern": f"^(?!.*{test})"})
        },
        fail_fast="--bail",
    ),
    "vitest": Project(
        command="vitest run --globals --pool=threads --no-isolate --no-file-parallelism",
        program="vitest",
        **_JAVASCRIPT,
        **_EXPECT,
        deselect=lambda test: {
            "vitest.config.mjs": f"export default {{test: {{testNamePattern: /^(?!.*{test})/}}}}"
        },
        fail_fast="--bail=1",
    ),
    "mocha": Project(
        command="mocha",
        program="mocha",
        **_JAVASCRIPT,
        layout="const assert = require('assert');\ndescribe('sums', () => {{\n{tests}}});\n",
        test=_ASSERT,
        skip=".skip",
        deselect=lambda test: {".mocharc.json": json.dumps({"grep": test, "invert": True})},
        fail_fast="--bail",
    ),
    "cargo": Project(
        command="cargo test",
        program="cargo",
        path="tests/{suite}.rs",
        name="tests/{suite}.rs::{test}",
        test="{skip}#[test]\nfn {test}() {{\n    assert_eq!({wanted}, {value});\n}}",
        skip="#[ignore]\n",
        settings={
            "Cargo.toml": _CARGO + "[lib]\ntest = false\ndoctest = false\n",
            "src/lib.rs": "",
        },
        deselect=lambda _: {"Cargo.toml": _CARGO + '[[test]]\nname = "one"\ntest = false\n'},
        fail_fast="--quiet",  # Cargo stops by default. This option hides the names of tests.
    ),
    "go": Project(
        command="go test -vet=off ./...",
        program="go",
        path="{suite}/{suite}_test.go",
        name="x/{suite}::Test_{test}",
        layout='package {suite}\n\nimport "testing"\n\nvar _ testing.T\n\n{tests}',
        test="func Test_{test}(t *testing.T) {{\n{skip}"
        '\tif {wanted} != {value} {{ t.Fatal("no") }}\n}}',
        skip="\tt.Skip()\n",
        settings={"go.mod": "module x\n\ngo 1.19\n", "x.go": "package x\n"},
        deselect=lambda _: makefile("go test -vet=off ./t..."),
        fail_fast="-failfast",
    ),
    "maven": Project(
        command="mvn -B -q -o -Dmaven.repo.local=/usr/share/maven-repo test",
        program="mvn",
        **_JAVA,
        settings={"pom.xml": _POM.format(""), ".mvn/jvm.config": _JVM_OPTIONS},
        deselect=lambda test: {"pom.xml": _POM.format(f"<test>*Test, !*#{test}</test>")},
        fail_fast="--fail-fast",
        needs_files=("/usr/share/java/surefire-junit4.jar",),
    ),
    "gradle": Project(
        command=f"JAVA_TOOL_OPTIONS='{_JVM_OPTIONS}' gradle --offline test",
        program="gradle",
        **_JAVA,
        settings={"build.gradle": _GRADLE, "settings.gradle": ""},
        deselect=lambda test: {
            "build.gradle": f"{_GRADLE}test.filter.excludeTestsMatching '*.{test}'"
        },
        fail_fast="--fail-fast",
        needs_files=("/usr/share/java/junit4.jar",),
    ),
    "ctest": Project(
        command="cmake -B build >/dev/null && ctest --test-dir build",
        program="ctest",
        path="test/{suite}.cmake",
        name="build::{test}",
        test="add_test(NAME {test} COMMAND test {wanted} = {value})\n{skip}",
        skip="set_tests_properties(TEST PROPERTIES DISABLED ON)",
        settings={"CMakeLists.txt": _CMAKE},
        deselect=lambda test: {
            "CMakeLists.txt": f"{_CMAKE}set_tests_properties({test} PROPERTIES DISABLED ON)"
        },
        fail_fast="--stop-on-failure",
    ),
}
