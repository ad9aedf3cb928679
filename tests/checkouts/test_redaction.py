"""Secrets are recognised and redacted, and ordinary words are not."""

import pytest

from coase.checkouts.redaction import Redactor
from coase.records.files import File


@pytest.mark.parametrize(
    "copied",
    [
        b"NAME=open sesame # a comment\r\n",
        b"export NAME='open sesame'",
        b'{"name": "open sesame", "port": 1}',
        b"database:\n  name: open sesame\n",
        "NAME=open sesame\r\n".encode("utf-16"),
    ],
)
def test_a_value_is_hidden_however_its_file_is_written(copied):
    assert Redactor([], [File(copied)], []).redact("say open sesame!") == "say [redacted]!"


def test_the_lines_of_a_key_file_are_hidden():
    line = "TWFkZSB1cCBmb3IgYSB0ZXN0IG9ubHk+/w=="
    secrets = Redactor([], [File(f"-----BEGIN-----\n{line}\n-----END-----\n".encode())], [])
    assert secrets.redact(line) == "[redacted]"


def test_ordinary_words_in_settings_are_left_alone():
    settings = "always-auth=true\nkeyring-provider = subprocess\n//host/:_authToken=made-up-token"
    secrets = Redactor([], [File(b"PASSWORD=test")], [settings])
    assert secrets.redact("test true subprocess made-up-token") == "test true subprocess [redacted]"


def test_a_file_leaks_only_a_secret_that_it_did_not_hold():
    secrets = Redactor([], [File(b"API_KEY=made-up-0123456789\nHOST=localhost.localdomain")], [])
    holding = File(b"key = 'made-up-0123456789'")
    assert secrets.leaked(None, holding)
    assert not secrets.leaked(holding, holding)
    assert not secrets.leaked(None, File(b"HOST=localhost.localdomain"))
