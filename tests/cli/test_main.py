import importlib.metadata
import pkgutil
import sys

import pytest

from coase.cli import commands
from coase.cli.contents import COMMANDS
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
    present = {module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)}
    status, shown = coase("--help")
    assert status == 0 and present == set(COMMANDS)
    assert all(f"\n  {name} " in shown for name in present)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_in_a_users_terms(coase, name):
    status, shown = coase("help", name)
    assert status == 0 and shown.startswith(f"Usage: coase {name} ") and "str]" not in shown


def test_the_version_is_the_installed_one(coase):
    assert coase("--version") == (0, f"coase {importlib.metadata.version('coase')}\n")


def test_a_mistyped_command_gets_the_nearest(coase):
    status, shown = coase("stauts")
    assert status == 2 and "Did you mean `status`?" in shown


def test_a_mistyped_option_is_bad_usage(coase):
    status, shown = coase("run", "SPEC.md", "--bugdet", "1")
    assert status == 2 and "--budget" in shown
