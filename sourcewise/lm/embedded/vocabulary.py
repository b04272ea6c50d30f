"""Write a Hugging Face tokenizer into a GGUF file."""

import json
import re
from pathlib import Path
from typing import Any

import gguf

from sourcewise.core.errors import InputError

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")


def write_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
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
        writer.add_tokenizer_pre(_splitting_rule(tokenizer))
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


def _splitting_rule(tokenizer: dict[str, Any]) -> str:
    """llama.cpp's name for the way in which this tokenizer splits text before merging."""
    described = json.dumps(tokenizer["pre_tokenizer"])
    if '"Digits"' in described:
        return "smollm"
    return "llama-bpe" if "{1,3}" in described else "gpt-2"
