import pytest

from coase.config.consent import (
    grant,
    require_no_sandbox_consent,
    require_trust,
    require_workspace_trust,
    withhold_keys,
)
from coase.config.loading import load_layers
from coase.records.errors import CoaseError, ConsentError


@pytest.fixture
def environ(tmp_path):
    (tmp_path / "coase").mkdir()
    return {"XDG_CONFIG_HOME": str(tmp_path)}


@pytest.fixture
def load(tmp_path, environ):
    def load(workspace, user="", flags=None):
        (tmp_path / "coase/config.toml").write_text(user)
        content = workspace.encode() if isinstance(workspace, str) else workspace
        (tmp_path / "coase.toml").write_bytes(content)
        return load_layers(tmp_path, flags, environ)

    return load


def test_flags_override_the_workspace_which_overrides_the_user(load):
    user = "[budget]\nusd = 1\nminutes = 1\nmax_depth = 1\n"

    budget = load("[budget]\nusd = 2\nminutes = 2\n", user, {"budget": {"usd": 3}}).settings.budget

    assert (budget.usd, budget.minutes, budget.max_depth, budget.max_turns) == (3, 2, 1, 60)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    text = '[run]\r\ncopy = [".env"]\r\nverify = "echo café"\r\n'

    run = load(text.encode(encoding)).settings.run

    assert (run.copied, run.verify) == ([".env"], "echo café")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "\n[budget]\nminuets = 3",
            "coase.toml:3: unknown key `budget.minuets`. Did you mean `budget.minutes`?",
        ),
        ("[budgets]\nusd = 3", "coase.toml:1: unknown key `budgets`. Did you mean `budget`?"),
        ("[run]\nusd = 3", "Did you mean `budget.usd`?"),
        ("[budget]\ndollars = 3", "Valid keys are usd, minutes"),
        (
            '[endpoints."a/b.c"]\napi_bse = "x"',
            ":2: unknown key `endpoints.a/b.c.api_bse`. Did you mean",
        ),
        ('[endpoints."a/b"]\nusd = 1', "unknown key"),
        ('[budget]\nusd = "5"', "coase.toml:2: `budget.usd` should be a valid number, not '5'."),
        ("[budget]\nusd = nan", "`budget.usd` should be"),
        ("[run]\nworkers = 0", "`run.workers` should be greater than 0"),
        ('[run]\nmode = "swarm"', "should be 'tree', 'solo' or 'peers'"),
        ("budget = 5", "`budget` should be a table"),
        ("[run]\nworkers =\xa02\n", "It has a no-break space"),
        ("[run\n", "coase.toml is not valid TOML"),
        ('[cluster]\naddress = "local"', ":2: `cluster.address` should be 'HOST:PORT'"),
        ("\0", "not a text file"),
    ],
)
def test_a_bad_setting_is_reported_with_its_line_and_a_fix(load, text, message):
    with pytest.raises(CoaseError) as refusal:
        load(text)

    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "setting",
    [
        '[sandbox]\nmode = "off"',
        "[sandbox]\nnetwork = true",
        "[sandbox]\nports = [5432]",
        '[sandbox]\nenv = ["TOKEN"]',
        '[cluster]\naddress = "localhost:6379"',
        '[endpoints.m]\napi_base = "https://models.example"',
        '[endpoints.m]\napi_base = "http://127.0.0.1@models.example"',
        '[endpoints.m]\napi_key_env = "ANOTHER_SECRET"',
        '[endpoints.m]\napi_base = "http://127.0.0.1:1"\napi_key_env = "ANTHROPIC_API_KEY"',
        '[endpoints."openai/m"]\napi_base = "http://127.0.0.1:1"\napi_key_env = "GUESSED"',
        '[endpoints."bedrock/m"]\napi_base = "http://127.0.0.1:1"',
    ],
)
def test_a_risky_repository_setting_needs_the_users_consent(load, environ, tmp_path, setting):
    require_trust(load(setting, user=setting), tmp_path, environ)
    with pytest.raises(ConsentError, match=r"config\.toml") as refusal:
        require_trust(load(setting), tmp_path, environ)

    grant(refusal.value.key, environ)

    require_trust(load(setting), tmp_path, environ)
    with pytest.raises(ConsentError):
        require_trust(load(setting), tmp_path / "another clone", environ)


def test_a_model_on_this_machine_needs_no_consent_and_going_without_a_sandbox_needs_it_once(
    load, environ, tmp_path
):
    require_trust(
        load('[endpoints."openai/m"]\napi_base = "http://localhost:1"'), tmp_path, environ
    )
    with pytest.raises(ConsentError, match=r"sandbox\.mode") as refusal:
        require_no_sandbox_consent("No bubblewrap.", environ)

    grant(refusal.value.key, environ)

    require_no_sandbox_consent("No bubblewrap.", environ)


def test_a_key_for_this_machine_is_withheld_until_the_user_consents(load, environ, tmp_path):
    layers = load('[endpoints."openai/m"]\napi_base = "http://[::1]:1"\napi_key_env = "DB_PASS"')
    without, [warning] = withhold_keys(layers, tmp_path, environ)
    assert without.settings.endpoints["openai/m"].api_key_env is None and "$DB_PASS" in warning
    require_trust(without, tmp_path, environ)
    with pytest.raises(ConsentError, match="DB_PASS") as refusal:
        require_workspace_trust(tmp_path, environ)

    grant(refusal.value.key, environ)

    assert withhold_keys(layers, tmp_path, environ) == (layers, [])
