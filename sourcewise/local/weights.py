"""Turning the name after `local/` into weights that an engine loads, downloading and converting at most once."""

import gc
import re
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest, remove, write_text
from sourcewise.core.home import models_folder
from sourcewise.core.progress import notify
from sourcewise.local.errors import NoWeightsError
from sourcewise.local.files import content_digest
from sourcewise.local.hub import choose_gguf, download
from sourcewise.local.runtime import AUTO, LLAMA_CPP, OPENVINO, fastest_engine

_REPOSITORY = re.compile(r"[\w][\w.-]*/[\w][\w.-]*")
_WEIGHTS_OR_THEIR_INDEX = ("model.safetensors", "model.safetensors.index.json")
_WITH_QUANTISATION = re.compile(r"(.+):(\w[\w.-]*)")
_SUFFIXES = {LLAMA_CPP: ".gguf", OPENVINO: ".openvino"}
_NOTE_SUFFIXES = {LLAMA_CPP: ".path", OPENVINO: ".openvino.path"}


class Model(NamedTuple):
    """A model's name, taken apart. `location` is a GGUF file, a folder or a hub repository."""

    location: str
    quantisation: str | None

    @classmethod
    def named(cls, name: str) -> "Model":
        """Return the model of a name that may end in `:QUANTISATION`."""
        tagged = _WITH_QUANTISATION.fullmatch(name)
        if tagged and not Path(name).expanduser().exists():
            return cls(tagged[1], tagged[2])
        return cls(name, None)

    @property
    def path(self) -> Path:
        """Its location, taken as a path."""
        return Path(self.location).expanduser()

    def note(self, engine: str) -> Path:
        """Return the file that notes a repository's finished weights, which lets later starts skip the network."""
        stem = f"{self.location.replace('/', '--')}-{self.quantisation or 'default'}"
        return models_folder() / f"{stem}{_NOTE_SUFFIXES[engine]}"

    def converted(self, engine: str) -> Path | None:
        """Return its weights for this engine, if they are on disk already."""
        if self.path.is_dir():
            weights = _target(self.path, self, engine)
        elif _REPOSITORY.fullmatch(self.location) and self.note(engine).exists():
            weights = Path(self.note(engine).read_text(encoding="utf-8"))
        else:
            return None
        return weights if weights.exists() else None

    def checkpoint(self) -> Path:
        """Return the folder of its safetensors, which training needs, downloaded if need be."""
        folder = self.path
        if not folder.exists() and _REPOSITORY.fullmatch(self.location):
            folder = download(self.location, None)
        if not (folder.is_dir() and any(folder.glob("*.safetensors"))):
            raise InputError(f"local/{self.location} has no safetensors, and only a model that has can be fine-tuned.")
        if not any((folder / name).exists() for name in _WEIGHTS_OR_THEIR_INDEX):
            raise InputError(f"Training needs {' or '.join(_WEIGHTS_OR_THEIR_INDEX)}. Download it to {folder}.")
        return folder

    def lineage(self) -> str:
        """Return what an adapter knows this model by, on any machine and engine and at any quantisation."""
        if not self.path.exists():
            return self.location.lower()
        shards = sorted(self.path.glob("*.safetensors"))
        return f"the weights {digest([content_digest(shard) for shard in shards])[:12]}"


def find_weights(name: str, engine: str = LLAMA_CPP) -> Path:
    """Return a GGUF file, or a folder in OpenVINO's format. `name` may end in `:QUANTISATION`."""
    model = Model.named(name)
    if engine == AUTO:
        engine = fastest_engine()
    if model.path.is_file() or model.path.suffix == _SUFFIXES[OPENVINO]:
        return model.path
    if model.path.is_dir():
        return _from_folder(model.path, model, engine)
    if not _REPOSITORY.fullmatch(model.location) or model.location.endswith(".gguf"):
        raise NoWeightsError(
            f"Unknown model local/{name}: no such file or folder, and not a hub name like owner/model."
        )
    with FileLock(f"{model.note(engine)}.lock"):
        weights = model.converted(engine)
        if not weights:
            weights = _from_folder(download(model.location, model.quantisation), model, engine)
            write_text(model.note(engine), str(weights))
        return weights


def _from_folder(folder: Path, model: Model, engine: str) -> Path:
    """Return the GGUF file in a folder, or else its safetensors, converted."""
    files = [path.relative_to(folder).as_posix() for path in folder.rglob("*.gguf")]
    shards = choose_gguf(files, model.quantisation)
    if shards:
        return folder / shards[0]
    if not any(folder.glob("*.safetensors")):
        raise NoWeightsError(f"{model.location} holds no GGUF or safetensors weights.")
    target = _target(folder, model, engine)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            for abandoned in target.parent.glob(f".{target.name}.*.partial"):
                remove(abandoned)
            notify(f"Converting {model.location} for {engine}. This happens once.")
            _convert(folder, target, model.quantisation, engine)
    return target


def _target(folder: Path, model: Model, engine: str) -> Path:
    """Return where a folder's safetensors are kept once converted. Weights that are written again get a new place."""
    shards = sorted(folder.glob("*.safetensors"))
    version = digest([(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in shards])[:12]
    name = model.path.resolve().name if model.path.is_dir() else model.path.name
    return models_folder() / f"{name}-{model.quantisation or 'default'}-{version}{_SUFFIXES[engine]}"


def _convert(folder: Path, target: Path, quantisation: str | None, engine: str) -> None:
    if engine == OPENVINO:
        from sourcewise.local.export import export

        export(folder, target, quantisation)
        gc.collect()  # the converted weights would otherwise stay in memory beside the loaded ones
    else:
        from sourcewise.local.convert import convert

        convert(folder, target, quantisation)
