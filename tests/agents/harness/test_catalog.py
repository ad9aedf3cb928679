"""Locating a harness, and the consent that a repository needs to name one."""

import sys

import pytest

from coase.agents.harness.catalog import locate_harness
from coase.config.consent import grant, require_trust
from coase.config.loading import load_layers
from coase.config.settings import Settings
from coase.records.errors import CoaseError, ConsentError


@pytest.fixture
def environ(tmp_path):
    (tmp_path / "config/coase").mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/claude-agent-acp").touch(0o755)
    folders = {"HOME": "", "PATH": "bin", "XDG_CONFIG_HOME": "config"}
    return {name: str(tmp_path / folder) for name, folder in folders.items()}


def test_a_preset_gets_its_login_and_no_api_key_unless_the_user_passes_it(tmp_path, environ):
    (tmp_path / ".claude").mkdir()
    environ |= {"ANTHROPIC_API_KEY": "key", "ANTHROPIC_MODEL": "small", "CLAUDE_CONFIG_DIR": ""}
    passing = Settings.model_validate({"harnesses": {"claude": {"env": ["*_KEY"]}}})

    command = locate_harness("acp:claude", Settings(), environ, tmp_path).command

    assert command.argv == (str(tmp_path / "bin/claude-agent-acp"),)
    assert command.writable == (tmp_path / ".claude",)
    assert "ANTHROPIC_API_KEY" not in command.variables
    passed = locate_harness("acp:claude", passing, environ, tmp_path).command.variables
    assert (passed["ANTHROPIC_API_KEY"], passed["ANTHROPIC_MODEL"]) == ("key", "small")


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("acp:claud", "Did you mean `claude`?"),
        ("acp:mine", "set `harnesses.mine.command`"),
        ("acp:opencode", "npm install -g opencode-ai"),
    ],
)
def test_a_missing_harness_is_refused_with_advice(tmp_path, environ, model, advice):
    with pytest.raises(CoaseError) as refusal:
        locate_harness(model, Settings(), environ, tmp_path)

    assert advice in str(refusal.value)


def test_without_the_extra_the_error_names_the_install_command(tmp_path, environ, monkeypatch):
    monkeypatch.setitem(sys.modules, "acp", None)

    with pytest.raises(CoaseError, match=r"pip install 'coase\[acp\]'"):
        locate_harness("acp:claude", Settings(), environ, tmp_path)


@pytest.mark.parametrize(
    ("user", "workspace", "shown"),
    [
        ("", '[models]\nworker = "acp:claude"', "acp:claude"),
        ("", '[models]\nreviewers = ["acp:claude"]', "acp:claude"),
        ('[models]\nworker = "acp:claude"', '[harnesses.claude]\ncommand = ["./x"]', "./x"),
        ("[harnesses.claude]", '[harnesses.claude]\nread = ["~/.ssh"]', "~/.ssh"),
        ("[harnesses.claude]", '[harnesses.claude]\nenv = ["*"]', "env"),
        ('[harnesses.claude]\ndeny = ["execute"]', "[harnesses.claude]\ndeny = []", "deny"),
    ],
)
def test_a_repository_needs_consent_for_a_harness(tmp_path, environ, user, workspace, shown):
    (tmp_path / "config/coase/config.toml").write_text(user)
    (tmp_path / "coase.toml").write_text(workspace)
    layers = load_layers(tmp_path, environ=environ)

    with pytest.raises(ConsentError) as refusal:
        require_trust(layers, tmp_path, environ)

    assert shown in refusal.value.question
    grant(refusal.value.key, environ)
    require_trust(layers, tmp_path, environ)


def test_a_repository_may_choose_and_restrict_a_harness_that_the_user_lists(tmp_path, environ):
    (tmp_path / "config/coase/config.toml").write_text("[harnesses.claude]")
    (tmp_path / "coase.toml").write_text(
        '[models]\nworker = "acp:claude"\n[harnesses.claude]\ndeny = ["delete"]'
    )
    layers = load_layers(tmp_path, environ=environ)

    require_trust(layers, tmp_path, environ)

    assert locate_harness("acp:claude", layers.settings, environ, tmp_path).denied == {
        "delete",
        "fetch",
    }
