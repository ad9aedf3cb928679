import pytest

from coase.config.settings import Endpoint, ModelSettings, Settings
from coase.models.access import OLLAMA, default_base
from coase.models.choice import choose_models, secrets_in
from coase.records.errors import CoaseError
from tests.models.providers import KEY, Ollama


@pytest.fixture
def no_keys(tmp_path, closed_port):
    return {"HOME": str(tmp_path), "PATH": str(tmp_path), "OLLAMA_HOST": closed_port}


@pytest.mark.parametrize(
    ("variables", "provider"),
    [
        (["ANTHROPIC_API_KEY", "OPENAI_API_KEY"], "anthropic"),
        (["OPENAI_API_KEY", "GEMINI_API_KEY"], "openai"),
        (["GEMINI_API_KEY"], "gemini"),
        (["GOOGLE_API_KEY"], "gemini"),
        (["OPENROUTER_API_KEY", "DEEPSEEK_API_KEY"], "openrouter"),
        (["DEEPSEEK_API_KEY", "AWS_PROFILE"], "deepseek"),
        (["AWS_BEARER_TOKEN_BEDROCK"], "bedrock"),
    ],
)
def test_a_key_is_enough_and_the_choice_is_explained(variables, provider):
    choice = choose_models(Settings(), {"ANTHROPIC_API_KEY": "", **dict.fromkeys(variables, KEY)})
    planner, worker = choice.models.planner, choice.models.worker
    assert planner.startswith(provider) and worker.startswith(provider) and planner != worker
    assert choice.note.startswith(f"{variables[0]} is set, so {planner} plans and {worker} works.")


def test_other_roles_follow_the_planner_or_the_worker():
    given = ModelSettings(planner="a/big", worker="a/small", friend="b/wise")
    choice = choose_models(Settings(models=given), {"OPENAI_API_KEY": KEY})
    assert choice.note is None
    assert choice.models.model_dump() == {
        **dict.fromkeys(["planner", "arbiter", "reconciler", "decomposer", "examiner"], "a/big"),
        **dict.fromkeys(["worker", "compressor"], "a/small"),
        "friend": "b/wise",
        "friends": {},
        "reviewers": ["a/small"],
    }


def test_small_jobs_go_to_the_planner_when_the_worker_is_a_harness():
    given = ModelSettings(planner="a/big", worker="acp:claude")
    models = choose_models(Settings(models=given), {}).models
    assert (models.compressor, models.reviewers) == ("a/big", ["a/big"])


def test_a_harness_cannot_compress():
    given = ModelSettings(worker="a/small", compressor="acp:claude")
    with pytest.raises(CoaseError, match="must be a model"):
        choose_models(Settings(models=given), {})


def test_one_configured_model_takes_every_role_whatever_keys_are_set():
    given = ModelSettings(worker="ollama_chat/mine")
    choice = choose_models(Settings(models=given), {"OPENAI_API_KEY": KEY})
    assert choice.models.planner == choice.models.arbiter == "ollama_chat/mine"
    assert "`models.planner` is not set" in choice.note


def test_a_running_ollama_is_enough_and_its_best_local_model_is_chosen():
    with Ollama() as server:
        server.installed = {
            "code-cloud": {**server.installed["coder:7b"], "listed": {"remote_host": "elsewhere"}},
            "embed": {"capabilities": ["embedding"], "window": 512},
            "codechat": {"capabilities": ["completion"], "window": 8192},
            **server.installed,
        }
        choice = choose_models(Settings(), server.environ)
    assert choice.models.planner == choice.models.worker == "ollama_chat/coder:7b"
    assert choice.note.startswith("Ollama is running at 127.0.0.1:")


def test_an_ollama_without_models_gets_advice_to_pull_one(no_keys):
    with Ollama() as server:
        server.installed = {}
        with pytest.raises(CoaseError, match="ollama pull"):
            choose_models(Settings(), no_keys | server.environ)


def test_with_no_model_available_the_error_lists_every_option(no_keys):
    options = r"(?s)ANTHROPIC_API_KEY.*DEEPSEEK_API_KEY.*AWS_PROFILE.*Ollama.*\[models\]"
    with pytest.raises(CoaseError, match=options) as refusal:
        choose_models(Settings(), no_keys)
    assert "acp:" not in str(refusal.value)


def test_with_no_key_the_installed_coding_agents_are_offered(no_keys, tmp_path):
    for program in ("claude", "gemini"):
        (tmp_path / program).touch(0o755)
    with pytest.raises(CoaseError) as refusal:
        choose_models(Settings(), no_keys | {"XDG_CONFIG_HOME": str(tmp_path)})
    claude, gemini = [line for line in str(refusal.value).splitlines() if "acp:" in line]
    assert "`npm install -g @agentclientprotocol/claude-agent-acp`" in claude
    assert f'`worker = "acp:claude"` under [models] in {tmp_path}/coase/config.toml' in claude
    assert '`worker = "acp:gemini"`' in gemini and "npm" not in gemini


@pytest.mark.parametrize(
    ("variables", "files"),
    [
        ({"AWS_ACCESS_KEY_ID": "AKIA", "AWS_SECRET_ACCESS_KEY": KEY}, {}),
        ({"AWS_PROFILE": "work"}, {}),
        ({}, {"credentials": f"[default]\naws_access_key_id=A\naws_secret_access_key={KEY}"}),
        ({}, {"config": "[default]\r\nsso_session = work\r\n"}),
    ],
)
def test_aws_credentials_are_enough_unless_ollama_runs(no_keys, tmp_path, variables, files):
    (tmp_path / ".aws").mkdir()
    for name, text in files.items():
        (tmp_path / ".aws" / name).write_text(text)
    assert choose_models(Settings(), no_keys | variables).models.worker.startswith("bedrock/")
    with Ollama() as server:
        choice = choose_models(Settings(), no_keys | variables | server.environ)
    assert choice.models.worker.startswith("ollama_chat/")


@pytest.mark.parametrize("config", ["[default]\nregion = eu-west-1", "not a config file"])
def test_an_aws_config_without_credentials_is_not_enough(no_keys, tmp_path, config):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(config)
    with pytest.raises(CoaseError, match="No model is available"):
        choose_models(Settings(), no_keys)


@pytest.mark.parametrize(
    ("host", "base"),
    [
        ("", "http://127.0.0.1:11434"),
        (":8000", "http://127.0.0.1:8000"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::]:8000", "http://[::1]:8000"),
        ("box:8000/ollama", "http://box:8000/ollama"),
        ("https://box", "https://box"),
    ],
)
def test_ollama_host_is_read_in_all_its_forms(host, base):
    assert default_base(OLLAMA, {"OLLAMA_HOST": host}) == base


def test_secrets_are_all_keys_but_not_placeholders():
    settings = Settings(endpoints={"openai/mine": Endpoint(api_key_env="TOKEN")})
    environ = {
        "TOKEN": f"{KEY}-1\n",
        "GROQ_API_KEY": f"{KEY}-2",
        "AWS_SECRET_ACCESS_KEY": f"{KEY}-3",
        "OPENAI_API_KEY": "ollama",
        "PATH": "/usr/local/bin:/usr/bin",
    }
    assert secrets_in(settings, environ) == {f"{KEY}-{n}" for n in (1, 2, 3)}
