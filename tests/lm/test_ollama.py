"""A real Ollama server on loopback, with SmolLM2-135M-Instruct."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest
from stories import story

import sourcewise
from sourcewise.lm.providers import has_known_weights

pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif(not shutil.which("ollama"), reason="ollama is not on the path; .ci/with-ollama installs it"),
]
TEMPLATE = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ollama")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = {**os.environ, "HOME": str(folder), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    weights = sourcewise.connect("local/HuggingFaceTB/SmolLM2-135M-Instruct", engine="llama.cpp").engine.backend.weights
    (folder / "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{TEMPLATE}"""\n')
    quietly = {"env": environment, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["ollama", "serve"], **quietly) as server:
        try:
            while subprocess.run(["ollama", "list"], check=False, **quietly).returncode and server.poll() is None:
                time.sleep(0.2)
            subprocess.run(["ollama", "create", "smol-135m"], check=True, **quietly)
            yield host
        finally:
            server.terminate()


@pytest.fixture(params=["by name", "by address"])
def flags(request, address, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", address)
    by_name = request.param == "by name"
    return (
        ["--model", "ollama_chat/smol-135m"]
        if by_name
        else ["--model", "smol-135m", "--base-url", f"http://{address}/v1"]
    )


def test_a_choice_is_held_to_its_options(cli, films, flags):
    answer = cli("ask", films, "-q", "Who directed Heat?", "--json", *flags).json
    assert (answer["usage"]["calls"] >= 2, answer["usage"]["prompt_tokens"] > 30) == (True, True)


def test_the_window_reaches_the_server(cli, write, flags, address):
    tale = write("tale.md", story(200))
    for window, asked in ((8192, []), (5120, ["--context-window", 5120])):
        choices = ["--choice", "rain", "--choice", "snow"]
        assert cli("ask", tale, "-q", "What came?", *choices, "--no-cache", "--json", *flags, *asked).status == 0
        with urllib.request.urlopen(f"http://{address}/api/ps") as response:
            assert json.load(response)["models"][0]["context_length"] == window


def test_a_model_that_was_never_pulled_is_named(cli, films, flags):
    result = cli("ask", films, "-q", "Who directed Heat?", *(each.replace("smol-135m", "absent") for each in flags))
    assert result.refused(2, "Unknown model", "absent")


def test_ollama_names_its_weights_and_refuses_a_prompt_that_it_would_cut(address, monkeypatch, write):
    monkeypatch.setenv("OLLAMA_HOST", f":{address.partition(':')[2]}")
    model = sourcewise.connect("ollama_chat/smol-135m", context_window=40_000)
    assert has_known_weights(model)
    with pytest.raises(sourcewise.RunError, match="--context-window"):
        sourcewise.ask(write("book.md", story(9000)), "What came?", program="direct", model=model)
