"""A model's size comes from its weights or its server, and from its name only where those do not tell."""

import dspy
import gguf
import numpy as np
import pytest
from providers import provider as provider

import sourcewise
from sourcewise.lm.dry_run import dry_twin
from sourcewise.lm.providers import parameter_count


def write_gguf(path, rows):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tensor("token_embd.weight", np.zeros((rows, 32), dtype=np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize(
    ("name", "count"),
    [("qwen3:1.7b", 1_700_000_000), ("SmolLM2-135M", 135_000_000), ("qwen3-30b-a3b", 30 * 10**9), ("big-1m", None)],
)
def test_the_name_counts_where_the_server_does_not_tell(server, name, count):
    assert parameter_count(sourcewise.connect(name, base_url=server.url)) == count
    assert parameter_count(dspy.LM(f"openai/{name}", api_base=server.url, api_key="none")) == count


def test_a_gguf_file_is_counted_whatever_its_name(tmp_path):
    write_gguf(tmp_path / "my-70b.gguf", rows=10)
    assert parameter_count(sourcewise.connect(f"local/{tmp_path}/my-70b.gguf")) == 320


def test_every_shard_of_a_gguf_file_is_counted(tmp_path):
    write_gguf(tmp_path / "m-00001-of-00002.gguf", rows=10)
    write_gguf(tmp_path / "m-00002-of-00002.gguf", rows=5)
    write_gguf(tmp_path / "other-00002-of-00002.gguf", rows=7)
    assert parameter_count(sourcewise.connect(f"local/{tmp_path}/m-00001-of-00002.gguf")) == 480


def test_a_damaged_file_goes_by_its_name(tmp_path):
    (tmp_path / "my-2b.gguf").write_bytes(b"GGUF and no more")
    assert parameter_count(sourcewise.connect(f"local/{tmp_path}/my-2b.gguf")) == 2 * 10**9


@pytest.mark.parametrize(
    ("route", "page", "count"),
    [
        ("/v1/models", {"data": [{"id": "my-70b", "meta": {"n_params": 134_515_008}}]}, 134_515_008),
        ("/v1/models", {"data": [{"id": "my-70b", "root": "Qwen/Qwen3-0.6B"}]}, 600_000_000),
        ("/api/v1/models", {"models": [{"key": "other"}, {"key": "my-70b", "params_string": "270M"}]}, 270_000_000),
    ],
    ids=["llama.cpp", "vLLM", "LM Studio"],
)
def test_a_server_tells_the_size(provider, route, page, count):
    provider.pages[route] = page
    assert parameter_count(sourcewise.connect("my-70b", base_url=f"{provider.url}/v1")) == count
    assert parameter_count(dspy.LM("openai/my-70b", api_base=f"{provider.url}/v1")) == count
    assert not provider.bodies


@pytest.mark.parametrize(
    "details", [{"model_info": {"general.parameter_count": 3_200_000_000}}, {"details": {"parameter_size": "3.2B"}}]
)
def test_ollama_tells_the_size_once(provider, details):
    provider.pages["/api/show"] = details
    lm = sourcewise.connect("ollama_chat/llama3.2")
    assert [parameter_count(lm), parameter_count(lm)] == [3_200_000_000] * 2
    assert provider.paths == ["/api/show"]


def test_a_dry_run_counts_weights_on_disk_but_asks_no_server(provider, tmp_path):
    write_gguf(tmp_path / "my.gguf", rows=10)
    assert parameter_count(dry_twin(sourcewise.connect(f"local/{tmp_path}/my.gguf"))) == 320
    assert parameter_count(dry_twin(sourcewise.connect("ollama_chat/llama3.2:3b"))) == 3 * 10**9
    assert not provider.paths
