"""`coase init` and `coase doctor`."""

import socket
import tomllib

import pytest

from coase.service.orders import make_order
from tests.support.repositories import git, make_repository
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


@pytest.mark.parametrize("extension", ["objectFormat = sha256", "refStorage = reftable"])
def test_doctor_refuses_a_repository_format_that_a_run_cannot_open(shell, extension):
    with (shell.folder / ".git/config").open("a") as config:
        config.write(f"[core]\nrepositoryFormatVersion = 1\n[extensions]\n{extension}\n")
    assert "SHA-1 ids and refs in files" in problems(shell)


def test_doctor_finds_the_files_that_a_partial_clone_lacks(shell):
    git(shell.folder, "config", "uploadpack.allowFilter", "true")
    git(shell.folder, "clone", "--filter=blob:none", "--no-checkout", shell.folder.as_uri(), "part")
    shell.folder /= "part"
    assert "git fetch --refetch" in problems(shell)


def test_a_subfolders_settings_are_said_to_be_unread(shell):
    (shell.folder / "api/src").mkdir(parents=True)
    (shell.folder / "api/coase.toml").write_text('[run]\nverify = "false"\n')
    (shell.folder / "api/SPEC.md").write_text("Do it.\n")
    told = []
    given = dict.fromkeys(["mode", "workers", "verify", "usd", "minutes"])
    make_order(shell.folder, shell.folder, ["api/SPEC.md"], bytes, told.append, **given)
    shell.folder /= "api/src"
    with shell.start("check") as check:
        _, warned = check.communicate()
    for shown in (*told, shell.coase("doctor"), warned):
        assert "api/coase.toml is not read" in shown
    assert len(told) == 1
