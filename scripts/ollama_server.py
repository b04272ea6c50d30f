"""An Ollama server of our own, with the default model's plain weights."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import sourcewise
from sourcewise.lm.backends.embedded import PLAIN_MODEL
from sourcewise.lm.backends.probes import LOCAL_WINDOW
from sourcewise.local.runtime import LLAMA_CPP

SECONDS_FOR_A_REPLY = 3600
# Ollama does not read a GGUF file's own template, and would send the model bare text.
GRANITES_TEMPLATE = (
    "{{ range .Messages }}<|start_of_role|>{{ .Role }}<|end_of_role|>{{ .Content }}<|end_of_text|>\n{{ end }}"
    "<|start_of_role|>assistant<|end_of_role|>"
)


@contextmanager
def on_ollama() -> Iterator[Any]:
    """Yield the embedded model's weights at Ollama's usual four bits, in a server of our own with its defaults."""
    weights = sourcewise.connect(PLAIN_MODEL, engine=LLAMA_CPP).engine.backend.weights
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    with ExitStack() as held:
        folder = held.enter_context(TemporaryDirectory())
        own = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
        held.enter_context(patch.dict(os.environ, own, clear=True, OLLAMA_HOST=host, OLLAMA_NO_CLOUD="1"))
        Path(folder, "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{GRANITES_TEMPLATE}"""\n', encoding="utf-8")
        quietly: dict[str, Any] = {
            "env": {**os.environ, "HOME": folder},
            "cwd": folder,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        server = held.enter_context(subprocess.Popen(["ollama", "serve"], **quietly))
        held.callback(server.terminate)
        while subprocess.run(["ollama", "list"], check=False, **quietly).returncode and server.poll() is None:
            time.sleep(0.2)
        subprocess.run(["ollama", "create", "peer"], check=True, **quietly)
        yield sourcewise.connect(
            "ollama_chat/peer", cache=False, context_window=LOCAL_WINDOW, timeout=SECONDS_FOR_A_REPLY
        )
