import importlib.metadata
import inspect
import pkgutil
import sys

import pytest

from coase.cli import commands
from coase.cli.command_list import COMMANDS
from coase.cli.commands import steering
from coase.cli.main import main


@pytest.fixture
def coase(monkeypatch, capsys):
    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["coase", *arguments])
        try:
            main()
        except SystemExit as ended:
            return ended.code, "".join(capsys.readouterr())
        return 0, "".join(capsys.readouterr())

    return invoke


def test_the_help_lists_every_command_that_there_is(coase):
    modules = {module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)}
    functions = {
        name
        for name, function in inspect.getmembers(steering, inspect.isfunction)
        if function.__module__ == steering.__name__ and not name.startswith("_")
    }
    present = (modules - {"steering"}) | (functions - {"steer"})
    status, shown = coase("--help")
    assert status == 0 and present == set(COMMANDS)
    assert all(f"\n  {name} " in shown for name in present)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_in_a_users_terms(coase, name):
    status, shown = coase("help", name)
    assert status == 0 and shown.startswith(f"Usage: coase {name} ") and "str]" not in shown


def test_the_version_is_the_installed_one(coase):
    assert coase("--version") == (0, f"coase {importlib.metadata.version('coase')}\n")


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("stauts", "Did you mean `status`?"),
        ("cancel", "Did you mean `stop`?"),
        ("--json", "Options go after the command."),
        ("my spec.md", "`coase run 'my spec.md'`"),
    ],
)
def test_what_is_no_command_gets_the_likely_one(coase, word, advice, tmp_path, monkeypatch):
    (tmp_path / "my spec.md").touch()
    monkeypatch.chdir(tmp_path)
    status, shown = coase(word)
    assert status == 2 and advice in shown


def test_the_help_of_run_says_what_it_may_spend_unasked(coase):
    assert "may spend. 10 unless configured." in " ".join(coase("run", "--help")[1].split())


def test_a_mistyped_option_is_bad_usage(coase):
    status, shown = coase("run", "SPEC.md", "--bugdet", "1")
    assert status == 2 and "--budget" in shown
