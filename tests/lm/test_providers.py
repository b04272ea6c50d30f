"""Providers and servers as they really behave, replayed on loopback."""

import json
from types import SimpleNamespace

import dspy
import pytest
from providers import anthropic_error, gemini_error, openai_error, responded
from providers import pauses as pauses
from providers import provider as provider
from scripted import in_turn
from stories import story

import sourcewise
from sourcewise.lm.tokens import estimate_tokens
from sourcewise.local.hub import choose_gguf, download

CLAUDE = "anthropic/claude-sonnet-4-5"
GEMINI = "gemini/gemini-2.5-flash"
GPT = "openai/gpt-4.1-mini"
SIZES = "hidden_size intermediate_size max_position_embeddings num_attention_heads num_hidden_layers vocab_size"
QUESTION = "Who directed Heat?"


@pytest.fixture
def ask(cli, provider, films):
    def run(model, *flags):
        served = [] if "/" in model else ["--base-url", f"{provider.url}/v1"]
        return cli("ask", films, "-q", QUESTION, "--model", model, "--json", *served, *flags)

    return run


def refusing(part, error, reply="directed_by"):
    return lambda body: error if part in json.dumps(body) else reply


@pytest.mark.parametrize("connect", [sourcewise.connect, dspy.LM])
def test_a_refused_schema_keyword_is_dropped_once(provider, films, connect):
    said = "output_config.format.schema: For 'array' type, property 'maxItems' is not supported"
    refusal = refusing("maxItems", anthropic_error(400, "invalid_request_error", said))
    later = {"Triples:": "yes", '"aim"': "look up"}
    provider.script = lambda body: next((later[cue] for cue in later if cue in json.dumps(body)), refusal(body))
    asking = {"model": connect(CLAUDE, cache=False), "settings": {"strategy": "stepwise", "max_hops": 1}}
    answers = [sourcewise.ask(films, f"Who directed {film}?", **asking).answer for film in ("Heat", "Alien")]
    assert (answers, len(provider.bodies)) == (["Michael Mann", "Ridley Scott"], 7)
    assert '"enum"' in json.dumps(provider.bodies[-3])


def test_anthropic_caches_the_source_for_every_stage(provider, write):
    tale = write("tale.md", story(900))
    provider.script = lambda body: "rain"
    sourcewise.ask(tale, "What came?", model=CLAUDE, settings={"quotes": True})
    (block,), (again,) = (body["system"] for body in provider.bodies)
    assert (block, block["cache_control"]) == (again, {"type": "ephemeral"})
    assert "Answer the question" in json.dumps(provider.bodies[0]["messages"])


@pytest.mark.parametrize("model", [CLAUDE, GPT])
@pytest.mark.parametrize("ending", ["", " of the northern coast"])
def test_the_schema_before_a_long_source_never_changes(provider, write, model, ending):
    tale = write("tale.md", story(900))
    for first, second in (("rain", "snow"), ("wind", "hail")):
        provider.script = in_turn(json.dumps({"option": "B" if ending else second}))
        assert (
            sourcewise.ask(tale, "What came?", choices=[first + ending, second + ending], model=model).answer
            == second + ending
        )
    first, second = (body.get("output_config") or body["text"] for body in provider.bodies)
    assert first == second


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (CLAUDE, anthropic_error(529, "overloaded_error", "Overloaded")),
        (
            CLAUDE,
            anthropic_error(
                429,
                "rate_limit_error",
                "This request would exceed the rate limit for your organization of 50,000 input tokens per minute. "
                "Please reduce the prompt length or the maximum tokens requested, or try again later.",
            ),
        ),
        (
            GEMINI,
            gemini_error(429, "RESOURCE_EXHAUSTED", "Quota exceeded for metric: input_token_count, limit: 250000"),
        ),
    ],
)
def test_a_busy_provider_is_waited_for_a_minute(ask, provider, pauses, model, error):
    provider.script = in_turn(error, error, "directed_by")
    assert ask(model, "--no-cache").json["answer"] == "Michael Mann"
    provider.script = in_turn(error)
    pauses.clear()
    assert ask(model, "--no-cache").refused(1, "rate-limited or overloaded")
    assert 60 < sum(pauses) < 70


def test_geminis_retry_delay_is_kept(ask, provider, pauses):
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "17s"}
    provider.script = in_turn(gemini_error(429, "RESOURCE_EXHAUSTED", "Quota exceeded", delay), "directed_by")
    assert (ask(GEMINI).json["answer"], pauses) == ("Michael Mann", [17])


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (CLAUDE, anthropic_error(400, "invalid_request_error", "Your credit balance is too low to access the API.")),
        (GPT, openai_error("You exceeded your current quota.", "insufficient_quota", 429)),
    ],
)
def test_spent_credit_ends_the_run(cli, provider, questions, model, error):
    provider.script = in_turn(error)
    assert cli("eval", questions, "--model", model, "--threads", 1, "--no-track").refused(1, "Cannot use")
    assert len(provider.bodies) == 1


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (
            GEMINI,
            gemini_error(
                400,
                "INVALID_ARGUMENT",
                "The specified schema produces a constraint that has too many states for serving.",
            ),
        ),
        (
            GPT,
            openai_error(
                'Invalid schema for response_format: " is not allowed in string literals for structured outputs'
            ),
        ),
    ],
)
def test_one_refused_enum_leaves_the_next_call_its_own(provider, films, model, error):
    lm = sourcewise.connect(model)
    provider.script = lambda body: error if '"starred"' in json.dumps(body) else "directed_by"
    answers = [sourcewise.ask(films, f"Who directed {film}?", model=lm).answer for film in ("Heat", "Jaws")]
    assert (answers, len(provider.bodies)) == (["Michael Mann", "Steven Spielberg"], 3)
    assert ['"enum"' in json.dumps(body) for body in provider.bodies] == [True, False, True]


def test_temperature_is_zero_wherever_it_may_be(ask, provider):
    for model in (CLAUDE, GEMINI, GPT, "openai/gpt-5-mini"):
        assert ask(model).status == 0
    assert [body.get("generationConfig", body).get("temperature") for body in provider.bodies] == [0, 0, 0, None]


def test_openai_keeps_nothing_and_its_refusal_is_quoted(ask, provider):
    provider.script = in_turn((200, responded({"type": "refusal", "refusal": "I cannot help with that."})))
    assert ask(GPT).refused(1, "declined", "I cannot help with that.")
    assert [body["store"] for body in provider.bodies] == [False]


def test_openai_keeps_nothing_from_an_own_model_either_unless_told_to(provider, films):
    for settings in ({}, {"store": True}):
        sourcewise.ask(films, QUESTION, model=dspy.LM(GPT, cache=False, **settings))
    assert [body["store"] for body in provider.bodies] == [False, True]
    assert sourcewise.connect("gpt-4.1", base_url="https://api.openai.com/v1").kwargs["store"] is False


def test_a_reasoning_model_under_another_name_is_adapted_to_once(cli, provider, questions):
    def script(body):
        if "max_tokens" in body:
            return openai_error(
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )
        if "temperature" in body:
            return openai_error("Unsupported value: 'temperature' does not support 0.0 with this model.")
        return "directed_by"

    provider.script = script
    flags = ["--model", "deployment", "--base-url", provider.url, "--threads", 1, "--no-track", "--json"]
    assert (cli("eval", questions, *flags).json["errors"], len(provider.bodies)) == (0, 8 + 2)
    assert provider.bodies[-1]["max_completion_tokens"] > 7000


def test_a_model_that_runs_out_while_thinking_gets_more_room(ask, provider):
    cut = {
        "choices": [{"index": 0, "finish_reason": "length", "message": {"role": "assistant", "content": "<think>So"}}]
    }
    provider.script = lambda body: "directed_by" if body["max_tokens"] > 4000 else (200, cut)
    assert ask("thinker").json["answer"] == "Michael Mann"
    assert ask("thinker", "--reply-tokens", 900).refused(1, "--reply-tokens")
    assert ask("thinker", "--reply-tokens", 5000).status == 0
    assert [body["max_tokens"] for body in provider.bodies[2:]] == [900, 5000]
    assert ask("thinker", "--reply-tokens", 0).refused(2, "--reply-tokens")


@pytest.mark.parametrize("status", [400, 500])
def test_a_template_with_no_system_role_gets_its_text_in_the_first_turn(ask, provider, status):
    provider.script = refusing('"system"', openai_error("System role not supported", status=status))
    assert ask("gemma").json["answer"] == "Michael Mann"
    assert provider.bodies[-1]["messages"][0]["content"].startswith("Relations: ")


@pytest.mark.parametrize(
    "pages",
    [
        {"/v1/models": {"data": [{"id": "other", "max_model_len": 1}, {"id": "m", "max_model_len": 40_000}]}},
        {"/v1/models": {"data": [{"id": "m", "context_length": 40_000}]}},
        {"/v1/models": {"data": [{"id": "m"}]}, "/props": {"default_generation_settings": {"n_ctx": 40_000}}},
        {"/api/v0/models": {"data": [{"id": "m", "max_context_length": 131_072, "loaded_context_length": 40_000}]}},
        {"/api/version": {"version": "0.24.0"}, "/api/show": {"parameters": "top_k 20\nnum_ctx    40000"}},
    ],
    ids=["vLLM", "OpenRouter", "llama.cpp", "LM Studio", "Ollama"],
)
def test_a_server_is_asked_for_its_window(provider, pages, capsys):
    provider.pages = pages
    assert sourcewise.connect("m", base_url=f"{provider.url}/v1").engine.window == 40_000
    assert sourcewise.connect("m", base_url=f"{provider.url}/v1", context_window=900).engine.window == 900
    assert capsys.readouterr().err == ""


def test_an_assumed_window_is_said_once(ask):
    assert ["8,192 are assumed" in ask("m").err for _ in range(2)] == [True, False]


def test_a_memory_made_in_the_assumed_window_is_still_used(provider, write):
    def calls(question):
        model = sourcewise.connect("m", base_url=f"{provider.url}/v1", cache=False)
        return sourcewise.ask(book, question, program="readagent", settings=settings, model=model).usage.calls

    book = write("book.md", story(1500))
    settings = {"pagination": "uniform"}
    provider.script = lambda body: "page 1" if "response_format" in body else "It rained."
    first = calls("Who came?")
    provider.pages = {"/v1/models": {"data": [{"id": "m", "max_model_len": 40_000}]}}
    assert calls("Who left?") == 2 < first


def test_ollama_gets_its_window_and_thinks_only_when_given_room(ask, provider):
    provider.pages = {"/api/show": {"model_info": {"qwen3.context_length": 40_960}}}
    for flags in ([], ["--context-window", 30_000, "--reply-tokens", 4000]):
        assert ask("ollama_chat/qwen3:8b", *flags).json["answer"] == "Michael Mann"
    sent = [(body["options"]["num_ctx"], body.get("think")) for body in provider.bodies]
    assert sent == [(16_384, False), (30_000, None)]
    assert provider.bodies[1]["options"]["num_predict"] == 4000
    assert provider.bodies[0]["truncate"] is False


def test_other_scripts_are_not_counted_several_times_over():
    english = estimate_tokens("The committee met on Tuesday and agreed, after some debate, to postpone its decision.")
    chinese = estimate_tokens("委员会周二开会，经过一番辩论后同意推迟决定。")
    russian = estimate_tokens("Комитет собрался во вторник и после некоторых дебатов согласился отложить решение.")
    assert english < chinese < russian < 2 * english


def test_a_quantisation_is_named_in_full():
    files = ["m-BF16.gguf", "m-F16.gguf", "m-IQ4_XS.gguf", "m-Q4_0_4_4.gguf", "m.q4_0.gguf"]
    assert [choose_gguf(files, name)[0] for name in ("F16", "BF16", None)] == [
        "m-F16.gguf",
        "m-BF16.gguf",
        "m.q4_0.gguf",
    ]
    with pytest.raises(sourcewise.InputError, match="No GGUF file"):
        choose_gguf(files[:1], "F16")


def test_only_what_conversion_and_training_read_is_downloaded(write, monkeypatch):
    config = write("config.json", json.dumps({"model_type": "llama", **dict.fromkeys(SIZES.split(), 2)}))
    read = {"config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"}
    read |= {"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors", "model.safetensors.index.json"}
    listed = [SimpleNamespace(rfilename=name, size=1) for name in (*read, "trainer_state.json", "old/m.safetensors")]
    fetched = set()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.HfApi.model_info", lambda *_, **__: SimpleNamespace(siblings=listed))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, name: fetched.add(name) or config)
    download("some/model", None)
    assert fetched == read


def test_an_unknown_way_of_splitting_text_is_refused(cli, films, write, monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    write(
        "odd/config.json", json.dumps({"model_type": "llama", "rms_norm_eps": 0.1, **dict.fromkeys(SIZES.split(), 2)})
    )
    splitter = {"type": "Split", "pattern": {"Regex": "[a-z]{1,3}"}}
    write(
        "odd/tokenizer.json",
        json.dumps({"model": {"type": "BPE", "vocab": {}}, "added_tokens": [], "pre_tokenizer": splitter}),
    )
    write("odd/model.safetensors", "weights")
    assert cli("ask", films, "-q", QUESTION, "--model", "local/odd").refused(2, "splits text", "GGUF")


def test_the_default_models_cost_is_said_before_any_download(cli, films, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr("sourcewise.local.weights.download", interrupt)
    said = cli("ask", films, "-q", QUESTION).err
    assert all(part in said for part in ("Granite", "5.1 GB", "8 GB of memory"))
    assert cli("ask", films, "-q", QUESTION, "--engine", "gpu").refused(2, "openvino", "llama.cpp")


@pytest.mark.parametrize(
    "reply", ["B", "b.", "(B)", "**B**", "B. Because the lamp broke", "because the lamp broke", '{"option": "B"}']
)
def test_a_long_option_is_chosen_by_its_letter_or_its_words(provider, write, reply):
    provider.script = in_turn(reply)
    choices = ["A storm was coming", "Because the lamp broke"]
    tale = write("tale.md", "The lamp broke, so she left.")
    assert sourcewise.ask(tale, "Why did she leave?", choices=choices, model=GPT).answer == choices[1]
    (body,) = provider.bodies
    assert "B. Because the lamp broke" in json.dumps(body["input"])
    assert body["text"]["format"]["schema"]["properties"]["option"]["enum"] == ["A", "B"]
