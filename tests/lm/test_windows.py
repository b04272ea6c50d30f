"""Windows and prices of hosted models, and finding a local model."""

import json

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from providers import provider as provider
from stories import story

import sourcewise
from sourcewise.lm.backends.catalogue import inferred_window, listed_price, listed_window
from sourcewise.lm.backends.ollama import ollama_address
from sourcewise.lm.providers import window_of
from sourcewise.local.weights import find_weights


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("openrouter/anthropic/claude-haiku-4.5", 200_000),
        ("openrouter/openai/gpt-4o-mini:nitro", 128_000),
        ("azure/gpt-4o-2099-01-01", 128_000),
        ("azure/gpt-4o-mini-2024-07-18.ft-0a1b2c", 128_000),
        ("bedrock/converse/us.amazon.nova-pro-v1:0", 300_000),
        ("bedrock-anthropic:eu.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000),
        ("vertex_ai/gemini-2.5-pro", 1_048_576),
        ("vertex:gemini-2.5-flash", 1_048_576),
        ("vertex_ai/claude-haiku-4-5@20991231", 200_000),
        ("openai/ft:gpt-4.1-mini-2025-04-14:acme::9zX", 1_047_576),
        ("azure/my-deployment", None),
    ],
)
def test_a_window_is_inferred_from_the_models_name(model, window):
    assert (listed_window(model) or inferred_window(model)) == window


@pytest.mark.parametrize("connect", [sourcewise.connect, dspy.LM])
@pytest.mark.parametrize(
    ("model", "listed"),
    [
        (
            "openrouter/a/new:nitro",
            {"data": [{"id": "b", "context_length": 9}, {"id": "a/new", "context_length": 70_000}]},
        ),
        ("anthropic/claude-new", {"data": [{"id": "claude-new", "max_input_tokens": 70_000}]}),
        ("gemini/new", {"models": [{"name": "models/new", "inputTokenLimit": 70_000}]}),
        ("hosted_vllm/new", {"data": [{"id": "new", "max_model_len": 70_000}]}),
    ],
)
def test_a_provider_is_asked_for_a_window_that_the_table_lacks(provider, connect, model, listed):
    provider.pages = {"/v1/models": listed}
    assert window_of(connect(model)) == 70_000


@pytest.mark.parametrize("connect", [sourcewise.connect, dspy.LM])
@pytest.mark.parametrize(
    ("model", "words"), [("openrouter/a/new", 13_400), ("openrouter/a/new", 110_000), ("hosted_vllm/m", 13_400)]
)
def test_a_text_is_never_cut_to_a_guess(provider, write, capsys, connect, model, words):
    provider.script = lambda body: "It rained."
    book = write("book.md", story(words) + "\n\nThe very last words.")
    answer = sourcewise.ask(book, "What happened?", program="direct", model=connect(model, cache=False))
    assert "The very last words." in json.dumps(provider.bodies[0])
    assert not any("cut" in warning for warning in answer.warnings)
    assert "are assumed" in capsys.readouterr().err


def test_a_dry_run_asks_no_provider(cli, provider, films):
    assert cli("ask", films, "-q", "Who directed Heat?", "--model", "openrouter/a/new", "--dry-run").status == 0
    assert provider.paths == []


@pytest.mark.parametrize(
    ("model", "prompt_tokens", "dollars"),
    [
        ("gemini/gemini-2.5-pro", 200_000, 0.25 + 0.010),
        ("gemini/gemini-2.5-pro", 300_000, 0.75 + 0.015),
        ("vertex_ai/gemini-2.5-pro", 300_000, 0.75 + 0.015),
        ("dashscope/qwen-flash", 100_000, 0.005 + 0.0004),
        ("dashscope/qwen-flash", 300_000, 0.075 + 0.002),
        ("openai/ft:gpt-4o-mini-2024-07-18:acme::9zX", 100_000, 0.03 + 0.0012),
    ],
)
def test_a_long_prompt_is_priced_at_its_tier(model, prompt_tokens, dollars):
    assert listed_price(model).of(prompt_tokens, 0, 1000) == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("", "http://127.0.0.1:11434"),
        (":11434", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("http://0.0.0.0:99", "http://127.0.0.1:99"),
        ("[::]:99", "http://[::1]:99"),
        ("::1", "http://[::1]:11434"),
        ("[2001:db8::1]", "http://[2001:db8::1]:11434"),
        (' "example.com:99/" ', "http://example.com:99"),
        ("example.com:66000", "http://example.com:11434"),
        ("example.com/ollama", "http://example.com:11434/ollama"),
        ("http://example.com", "http://example.com:80"),
        ("https://example.com/ollama/", "https://example.com:443/ollama"),
    ],
)
def test_ollamas_host_is_read_as_ollama_reads_it(monkeypatch, host, address):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert ollama_address() == address


@given(st.text("[]:./a1 "))
def test_any_ollama_host_gives_an_address(monkeypatch, host):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert "://" in ollama_address()


@pytest.fixture
def hub_cache(write, tmp_path, monkeypatch):
    """Put files in the hub's cache. The hub itself does not answer."""

    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.HfApi.model_info", unreachable)
    return lambda name: write(f"hub/models--some--model/snapshots/{name}", "GGUF")


def test_weights_in_the_hubs_cache_serve_without_the_hub(hub_cache):
    usual = hub_cache("old/m-Q4_K_M.gguf")
    dynamic = hub_cache("new/UD/m-UD-Q4_K_XL.gguf")
    assert find_weights("some/model:UD-Q4_K_XL") == dynamic
    assert find_weights("some/model:Q4_K_M") == usual


def test_cached_safetensors_are_converted_without_the_hub(hub_cache, monkeypatch):
    converted = []
    monkeypatch.setattr("sourcewise.local.weights._convert", lambda folder, *_: converted.append(folder))
    files = [hub_cache(f"rev/{name}") for name in ("config.json", "tokenizer.json", "model.safetensors")]
    find_weights("some/model")
    assert converted == [files[0].parent]


@pytest.mark.parametrize(
    "files", [["m-Q8_0-00001-of-00002.gguf"], ["config.json", "tokenizer.json", "model-00002-of-00002.safetensors"]]
)
def test_half_a_download_does_not_serve(hub_cache, files):
    for name in files:
        hub_cache(f"rev/{name}")
    with pytest.raises(sourcewise.RunError, match="Could not download"):
        find_weights("some/model")
