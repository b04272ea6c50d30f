"""Text that is meant for this machine never goes to a proxy. The proxy here is a second mock server."""

import os

import dspy
import pytest
from providers import Provider
from providers import provider as provider
from scripted import small_model as small_model
from stories import story

import sourcewise
from sourcewise.core.addresses import is_local_url, is_loopback
from sourcewise.lm.http.transport import exempt_from_proxy

QUESTION = "Who directed Heat?"
SETTINGS = [("HTTP_PROXY", "http"), ("http_proxy", "http"), ("ALL_PROXY", "http"), ("all_proxy", "socks5h")]


@pytest.fixture
def proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        for spelling in (name, name.upper()):
            monkeypatch.setenv(spelling, "")  # so that whatever the test adds is undone
            monkeypatch.delenv(spelling)
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture(params=SETTINGS, ids="=".join)
def behind_a_proxy(request, proxy, monkeypatch):
    name, scheme = request.param
    monkeypatch.setenv(name, f"{scheme}://127.0.0.1:{proxy.server_port}")
    yield
    assert proxy.paths == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST", "127.1"])
def test_a_local_server_is_called_and_probed_directly(behind_a_proxy, server, films, host):
    model = sourcewise.connect("scripted", base_url=server.url.replace("127.0.0.1", host))
    assert sourcewise.ask(films, QUESTION, model=model).answer == "Michael Mann"


@pytest.mark.parametrize("connect", [sourcewise.connect, dspy.LM])
@pytest.mark.parametrize("model", ["ollama_chat/m", "hosted_vllm/m", "anthropic/claude-9", "gemini/gemini-9"])
def test_a_provider_at_a_local_address_is_called_directly(behind_a_proxy, provider, films, connect, model):
    assert sourcewise.ask(films, QUESTION, model=connect(model, cache=False)).answer == "Michael Mann"


def test_an_own_model_that_has_been_called_before_is_called_directly(proxy, server, films, monkeypatch):
    lm = dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="none", cache=False)
    lm("Hello")
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert sourcewise.ask(films, QUESTION, model=lm).answer == "Michael Mann"
    assert (proxy.paths, len(lm.history)) == ([], 2)


def test_the_embedded_engines_prompt_and_key_go_to_it_directly(behind_a_proxy, server, small_model):
    small_model("Hello")
    assert server.calls[0].headers["Authorization"] == "Bearer the-key"


def test_a_local_embedder_is_called_directly(behind_a_proxy, cli, server, model, write):
    book = write("book.md", story(9000))
    flags = ["--program", "retrieve", "--set", "search=embeddings", "--embedder", "tiny", *server.flags]
    assert cli("ask", book, "-q", "Who came?", *flags).status == 0
    with dspy.context(embedder=dspy.Embedder("openai/own", api_base=server.url, api_key="none")):
        sourcewise.ask(book, "Who left?", program="retrieve", settings={"search": "embeddings"}, model=model)
    assert {"Who came?", "Who left?"} <= set(server.embedded)


def test_another_machine_is_still_reached_through_the_proxy(proxy, films, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    model = sourcewise.connect("m", base_url="http://models.invalid/v1")
    assert sourcewise.ask(films, QUESTION, model=model).answer == "Michael Mann"
    assert proxy.paths[-1] == "http://models.invalid/v1/chat/completions"


def test_a_socks_proxy_for_another_machine_is_refused_without_its_password(proxy, cli, films, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://me:hunter22@127.0.0.1:{proxy.server_port}")
    result = cli("ask", films, "-q", QUESTION, "--model", "m", "--base-url", "http://models.invalid/v1")
    assert result.refused(1, "socks5:// proxy", "NO_PROXY")
    assert "hunter22" not in result.err


def test_another_librarys_client_is_kept_from_the_proxy_for_local_addresses_only(proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "intranet")
    for url in ("http://127.0.0.2:1234/v1", "https://models.invalid", "http://127.0.0.2:80"):
        exempt_from_proxy(url)
    assert os.environ["no_proxy"] == "intranet,127.0.0.2"


def test_which_addresses_are_this_machine():
    local = ["localhost.", "app.localhost", "127.9.8.7", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "[::]"]
    remote = ["localhost.example.com", "127.0.0.1.example.com", "192.0.2.1", "[2001:db8::1]", "localhost@example.com"]
    assert [host for host in local + remote if is_local_url(f"http://{host}:8000/v1")] == local
    assert (is_loopback("::1"), is_loopback("0.0.0.0"), is_loopback("")) == (True, False, False)
