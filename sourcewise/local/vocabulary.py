"""Write a Hugging Face tokenizer into a GGUF file."""

import json
import re
from pathlib import Path
from typing import Any

import gguf

from sourcewise.core.errors import InputError

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
_SPLITTING_RULES = {
    ("words",): "gpt-2",
    ("digits", "words"): "smollm",
    ("three digits", "bytes"): "llama-bpe",
    ("one digit", "bytes"): "qwen2",
}


def write_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    """Add the tokenizer of the model in `folder` to a GGUF file."""
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    if tokenizer["model"]["type"] != "BPE":
        raise InputError(f"The model in {folder} has a tokenizer that cannot be converted. Name a GGUF of it instead.")
    tokens, types = _tokens(tokenizer, config["vocab_size"])
    sentencepiece = bool(tokenizer["model"].get("byte_fallback"))
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if sentencepiece:
        writer.add_tokenizer_model("llama")
        # SentencePiece numbers its pieces in the order in which it merges them.
        writer.add_token_scores([-float(position) for position in range(len(tokens))])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_splitting_rule(tokenizer, folder))
    special = gguf.SpecialVocab(folder, load_merges=not sentencepiece, n_vocab=len(tokens))
    special.add_special_token.setdefault("bos", "TemplateProcessing" in json.dumps(tokenizer["post_processor"]))
    special.add_to_gguf(writer, quiet=True)


def _tokens(tokenizer: dict[str, Any], size: int) -> tuple[list[str], list[int]]:
    tokens = [f"[unused {position}]" for position in range(size)]
    types: list[int] = [gguf.TokenType.UNUSED] * size
    for text, position in tokenizer["model"]["vocab"].items():
        tokens[position] = text
        types[position] = gguf.TokenType.BYTE if _BYTE_TOKEN.fullmatch(text) else gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        if added["id"] < size:
            tokens[added["id"]] = added["content"]
            types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    return tokens, types


def _splitting_rule(tokenizer: dict[str, Any], folder: Path) -> str:
    """Return llama.cpp's name for the way in which this tokenizer splits text before merging."""
    splitter = tokenizer["pre_tokenizer"] or {}
    steps = tuple(map(_step, splitter.get("pretokenizers", [splitter])))
    if steps not in _SPLITTING_RULES:
        raise InputError(
            f"The model in {folder} splits text in a way that cannot be converted. Name a GGUF of it instead."
        )
    return _SPLITTING_RULES[steps]


def _step(step: dict[str, Any]) -> str:
    """Return what one step of a tokenizer's splitting sets apart."""
    if step.get("type") == "ByteLevel":
        return "words" if step.get("use_regex", True) else "bytes"
    if step.get("type") == "Digits" and step.get("individual_digits"):
        return "digits"
    pattern = step.get("pattern", {}).get("Regex", "")
    # Llama 3's pattern takes up to three digits at a time, and Qwen's one. Others like them also tell capitals apart.
    found = re.search(r"\\p\{L\}\+\|\\p\{N\}(\{1,3\})?\| \?\[", pattern)
    if not found:
        return "unknown"
    return "three digits" if found[1] else "one digit"
