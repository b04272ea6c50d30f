"""A key that OpenAI issued goes only to a server that may be a gateway to OpenAI."""

import pytest
from stories import story

KEYS_FROM_OPENAI = ["sk-proj-made-up", "sk-madeT3BlbkFJup"]


@pytest.fixture
def ask(cli, server, write, monkeypatch):
    def with_key(key, *flags):
        monkeypatch.setenv("OPENAI_API_KEY", key)
        search = ["--program", "retrieve", "--set", "search=embeddings", "--embedder", "tiny"]
        assert cli("ask", write("book.md", story(9000)), "-q", "Who came?", *search, *server.flags, *flags).status == 0

    return with_key


@pytest.mark.parametrize("key", KEYS_FROM_OPENAI)
def test_a_server_that_needs_no_key_never_sees_it(ask, server, key):
    server.weights = "mine"
    ask(key)
    assert server.calls
    assert server.embedded
    assert f"Bearer {key}" not in server.authorizations


def test_a_server_that_lists_no_models_without_it_gets_it(ask, server):
    ask(KEYS_FROM_OPENAI[0])
    assert server.calls[0].headers["Authorization"] == f"Bearer {KEYS_FROM_OPENAI[0]}"


def test_a_servers_own_key_is_sent_though_its_list_is_public(ask, server):
    server.weights = "mine"
    ask("sk-or-v1-made-up")
    assert set(server.authorizations) == {"Bearer sk-or-v1-made-up"}


def test_a_dry_run_asks_nothing(ask, server):
    ask(KEYS_FROM_OPENAI[0], "--dry-run")
    assert server.authorizations == []
