"""What a model's files tell without being loaded: whether they changed, their digest, and the number of parameters."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest, file_digest, write_text
from sourcewise.core.home import models_folder

GGUF_MAGIC = b"GGUF"
OPENVINO_NETWORK_FILE = "openvino_model.xml"
OPENVINO_WEIGHTS_FILE = "openvino_model.bin"
TOKENIZER_FILE = "tokenizer.json"
LIMITS_FILE = "limits.json"
_GGUF_SHARD = re.compile(r"-\d{5}(-of-\d{5}\.gguf)$")


class Limits(NamedTuple):
    """A model's longest window, and the tokens that end a reply besides its tokenizer's own."""

    window: int
    ends: list[int]


def file_stamps(path: Path) -> list[tuple[str, int, int, int]]:
    """Return what changes whenever a file, or a file in a folder, is written, even if its date is then put back."""
    stamps = []
    for file in _files(path):
        stat = file.stat()
        stamps.append((str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return stamps


def weights_version(weights: Path) -> str:
    """Return a name that changes whenever the weights are written."""
    return digest(file_stamps(weights))


def read_limits(weights: Path) -> Limits:
    """Return the limits of a model in OpenVINO's format or in a GGUF file."""
    if weights.is_dir():
        return Limits(**json.loads((weights / LIMITS_FILE).read_text(encoding="utf-8")))
    from gguf import GGUFReader

    check_gguf(weights)
    fields = GGUFReader(weights).fields
    architecture = fields["general.architecture"].contents()
    return Limits(fields[f"{architecture}.context_length"].contents(), [])


def read_tokenizer(folder: Path) -> Any:
    """Return the model's own tokenizer, from a folder in OpenVINO's format."""
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(folder / TOKENIZER_FILE))


def content_digest(weights: Path) -> str:
    """Return a digest of a model's file or folder."""
    return _remembered(weights, "digest", lambda: digest([file_digest(file) for file in _files(weights)]))


def count_parameters(weights: Path) -> int | None:
    """Return the number of parameters in a GGUF file or an OpenVINO folder.

    Damaged files give None. Loading them gives the error, with its remedy.
    """
    count = _count_in_openvino if weights.is_dir() else _count_in_gguf
    try:
        return int(_remembered(weights, "parameters", lambda: str(count(weights)))) or None
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return None


def check_gguf(weights: Path) -> None:
    """Refuse a file that is not in the GGUF format."""
    with weights.open("rb") as file:
        if file.read(len(GGUF_MAGIC)) != GGUF_MAGIC:
            raise InputError(f"{weights} is not a GGUF model file. For safetensors, name the folder that holds them.")


def _remembered(weights: Path, fact: str, find: Callable[[], str]) -> str:
    """Return a fact about the weights. Finding it takes seconds, so it is kept until their files are written again."""
    note = models_folder() / f"{weights_version(weights)}.{fact}"
    if not note.exists():
        write_text(note, find())
    return note.read_text(encoding="utf-8")


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.is_file())
    return [path]


def _count_in_gguf(weights: Path) -> int:
    from gguf import GGUFReader

    total = 0
    for shard in _shards_of(weights):
        total += sum(int(tensor.n_elements) for tensor in GGUFReader(shard).tensors)
    return total


def _shards_of(weights: Path) -> list[Path]:
    """Return the files of a model that is split as `name-00001-of-00003.gguf`, or else its one file."""
    model = _GGUF_SHARD.sub(r"\1", weights.name)
    if model == weights.name:
        return [weights]
    return [file for file in weights.parent.iterdir() if _GGUF_SHARD.sub(r"\1", file.name) == model]


def _count_in_openvino(folder: Path) -> int:
    """Count the values in the network's matrices. A last dimension of 1 marks the scales that quantisation added."""
    network = ElementTree.parse(folder / OPENVINO_NETWORK_FILE)
    total = 0
    for constant in network.iterfind("layers/layer[@type='Const']/data"):
        shape = [int(size) for size in re.findall(r"\d+", constant.attrib["shape"])]
        if len(shape) > 1 and shape[-1] > 1:
            total += math.prod(shape)
    return total
