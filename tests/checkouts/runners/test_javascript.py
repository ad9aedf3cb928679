"""`node --test`, Jest, Vitest and Mocha."""

import json

import pytest

from tests.support.runner_projects import PROJECTS

RED = {"one": {"adds": "passed", "breaks": "failed"}}
OWN_REPORTERS = {
    "node": ("--test-reporter=junit --test-reporter-destination=junit.xml", {}),
    "jest": (
        "",
        {
            "jest.config.json": '{"transform": {}, "reporters": ["<rootDir>/own.js"]}',
            "own.js": "module.exports = class { onRunComplete() { "
            "require('fs').writeFileSync('junit.xml', '<testsuite/>'); } };",
        },
    ),
    "vitest": (
        "",
        {
            "vitest.config.mjs": "export default "
            "{test: {reporters: 'junit', outputFile: 'junit.xml'}}"
        },
    ),
    "mocha": ("--parallel --jobs 2 --reporter xunit --reporter-option output=junit.xml", {}),
}


@pytest.mark.parametrize("runner", OWN_REPORTERS)
async def test_a_script_keeps_its_own_reporter_and_node_options(checked, runner):
    project, (options, settings) = PROJECTS[runner], OWN_REPORTERS[runner]
    script = f"NODE_OPTIONS=--no-warnings {project.command} {options} && test -s junit.xml"
    files = (
        project.files(**RED)
        | settings
        | {"package.json": json.dumps({"scripts": {"test": script}})}
    )
    result = await checked(runner, files, "npm test")
    assert (result.tests, result.problems) == (project.results(**RED), set()), result.output


@pytest.mark.parametrize(
    "command", ["node --test --test-reporter spec", "NODE_OPTIONS=--test-reporter=spec node --test"]
)
async def test_node_prints_with_the_reporter_that_was_asked_for(checked, command):
    project = PROJECTS["node"]
    result = await checked("node", project.files(**RED), command)
    assert result.tests == project.results(**RED)
    assert "✔ adds" in result.output
    assert "TAP" not in result.output


@pytest.mark.parametrize(
    ("runner", "hook"),
    [("jest", "beforeAll"), ("vitest", "beforeAll"), ("mocha", "before"), ("node", "before")],
)
async def test_a_hook_that_fails_fails_its_tests(checked, runner, hook):
    project = PROJECTS[runner]
    source = project.source("one", {"adds": "passed"}).replace("{ describe,", "{ before, describe,")
    source = source.replace(
        "'sums', () => {", f"'sums', () => {{ {hook}(() => {{ throw Error() }});"
    )
    result = await checked(runner, {**project.settings, project.file("one"): source})
    assert result.tests == project.results(one={"adds": "failed"}), result.output


async def test_a_failed_test_does_not_hide_a_missed_coverage_threshold(checked):
    project = PROJECTS["jest"]
    settings = {
        "transform": {},
        "coverageProvider": "v8",
        "collectCoverageFrom": ["unused.js"],
        "coverageThreshold": {"global": {"lines": 100}},
    }
    files = project.files(**RED) | {"jest.config.json": json.dumps(settings), "unused.js": "1 + 1"}
    result = await checked("jest", files, "jest -i --coverage")
    assert (result.tests, result.problems) == (project.results(**RED), {"build_failed"})


@pytest.mark.parametrize(
    ("runner", "file"),
    [("jest", "jest.config.json"), ("vitest", "vitest.config.mjs"), ("mocha", ".mocharc.json")],
)
async def test_a_pipe_does_not_hide_settings_that_cannot_be_read(checked, runner, file):
    project = PROJECTS[runner]
    result = await checked(runner, project.files(**RED) | {file: "{"}, f"{project.command} | sort")
    assert (result.exit_code, result.problems) == (0, {"build_failed"})
