"""`coase init` and `coase doctor`."""

import socket
import tomllib

import pytest

from tests.support.repositories import make_repository
from tests.support.shell import Shell

MODELS = '[models]\nplanner = "anthropic/claude-opus-5-5"\nworker = "openai/unheard-of"\n'


@pytest.fixture
def shell(tmp_path):
    repository = make_repository(tmp_path / "project", {"Makefile": "test:\n\ttrue\n"})
    (tmp_path / "config/coase").mkdir(parents=True)
    (tmp_path / "config/coase/config.toml").write_text('[sandbox]\nmode = "off"\n')
    shell = Shell(repository.root, tmp_path)
    shell.environ["ANTHROPIC_API_KEY"] = "made-up-key-for-a-test"
    return shell


def problems(shell):
    found = shell.json("doctor", expect=1)
    return "\n".join(each["text"] for each in found if each["verdict"] == "problem")


def test_init_sets_what_the_repository_shows_and_nothing_else(shell):
    assert "make test" in shell.coase("init")
    written = (shell.folder / "coase.toml").read_text()
    assert tomllib.loads(written) == {"models": {}, "run": {"verify": "make test"}, "budget": {}}
    assert '# planner = "anthropic/' in written


def test_init_replaces_a_file_only_when_told_to(shell):
    (shell.folder / "coase.toml").write_text("# Mine.\n")
    assert "--force" in shell.coase("init", expect=2)
    assert (shell.folder / "coase.toml").read_text() == "# Mine.\n"
    shell.coase("init", "--force")
    assert "make test" in (shell.folder / "coase.toml").read_text()


def test_doctor_names_the_key_without_showing_it(shell):
    (shell.folder / "coase.toml").write_text('[run]\nverify = "true"\n')
    shown = shell.coase("doctor")
    assert "$ANTHROPIC_API_KEY" in shown and "Ready" in shown and "made-up" not in shown


def test_doctor_lists_every_problem_with_its_mend(shell):
    (shell.folder / "coase.toml").write_text(f'{MODELS}[run]\nverify = "absent-runner -q"\n')
    del shell.environ["ANTHROPIC_API_KEY"]
    shell.environ["OPENAI_API_KEY"] = "made-up-key-for-a-test"
    found = problems(shell)
    assert all(part in found for part in ("absent-runner", "ANTHROPIC_API_KEY", "input_price"))


def test_doctor_points_at_a_bad_setting(shell):
    (shell.folder / "coase.toml").write_text("[budget]\nminuets = 3\n")
    assert "coase.toml:2" in problems(shell)


def test_doctor_names_both_files_of_settings_and_a_local_server_that_is_down(shell, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as up, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        (shell.folder / "coase.toml").write_text(f"""
            models = {{planner = "openai/up", worker = "openai/down"}}
            run.verify = "true"
            endpoints."openai/up".api_base = "http://127.0.0.1:{up.getsockname()[1]}/v1"
            endpoints."openai/down".api_base = "http://127.0.0.1:{down.getsockname()[1]}/v1"
        """)
        shown = shell.coase("doctor")
    assert f"coase.toml, over {tmp_path}/config/coase/config.toml" in shown
    [silent] = [line for line in shown.splitlines() if "Nothing listens" in line]
    assert "note" in silent and "openai/down" in silent
