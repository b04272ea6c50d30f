"""Turning the name after `local/` into weights that an engine loads, downloading and converting at most once."""

import gc
import re
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from sourcewise.core.files import digest, remove, write_text
from sourcewise.core.home import models_folder
from sourcewise.core.progress import notify
from sourcewise.lm.errors import UnknownModelError
from sourcewise.local.hub import choose_gguf, download
from sourcewise.local.runtime import AUTO, LLAMA_CPP, OPENVINO, fastest_engine

_REPOSITORY = re.compile(r"[\w][\w.-]*/[\w][\w.-]*")
_SUFFIXES = {LLAMA_CPP: ".gguf", OPENVINO: ".openvino"}
_NOTE_SUFFIXES = {LLAMA_CPP: ".path", OPENVINO: ".openvino.path"}


class Model(NamedTuple):
    """`location` is a GGUF file, a folder or a hub repository."""

    location: str
    quantisation: str | None

    @classmethod
    def named(cls, name: str) -> "Model":
        if not Path(name).expanduser().exists() and (tagged := re.fullmatch(r"(.+):(\w[\w.-]*)", name)):
            return cls(*tagged.groups())
        return cls(name, None)

    @property
    def path(self) -> Path:
        return Path(self.location).expanduser()

    def note(self, engine: str) -> Path:
        """Where a repository's finished weights are noted, which lets every later start skip the network."""
        stem = f"{self.location.replace('/', '--')}-{self.quantisation or 'default'}"
        return models_folder() / f"{stem}{_NOTE_SUFFIXES[engine]}"

    def converted(self, engine: str) -> Path | None:
        """Its weights for this engine, if they are on disk already."""
        if self.path.is_dir():
            return found if (found := _target(self.path, self, engine)).exists() else None
        note = self.note(engine)
        if not _REPOSITORY.fullmatch(self.location) or not note.exists():
            return None
        return found if (found := Path(note.read_text(encoding="utf-8"))).exists() else None


def find_weights(name: str, engine: str = LLAMA_CPP) -> Path:
    """A GGUF file, or a folder in OpenVINO's format. `name` may end in `:QUANTISATION`."""
    model, engine = Model.named(name), fastest_engine() if engine == AUTO else engine
    if model.path.is_file() or model.path.suffix == _SUFFIXES[OPENVINO]:
        return model.path
    if model.path.is_dir():
        return _from_folder(model.path, model, engine)
    if not _REPOSITORY.fullmatch(model.location) or model.location.endswith(".gguf"):
        raise UnknownModelError(
            f"Unknown model local/{name}: no such file or folder, and not a hub name like owner/model."
        )
    with FileLock(f"{model.note(engine)}.lock"):
        if not (found := model.converted(engine)):
            found = _from_folder(download(model.location, model.quantisation), model, engine)
            write_text(model.note(engine), str(found))
        return found


def _from_folder(folder: Path, model: Model, engine: str) -> Path:
    files = [path.relative_to(folder).as_posix() for path in folder.rglob("*.gguf")]
    if chosen := choose_gguf(files, model.quantisation):
        return folder / chosen[0]
    if not any(folder.glob("*.safetensors")):
        raise UnknownModelError(f"{model.location} holds no GGUF or safetensors weights.")
    target = _target(folder, model, engine)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            for abandoned in target.parent.glob(f".{target.name}.*.partial"):
                remove(abandoned)
            notify(f"Converting {model.location} for {engine}. This happens once.")
            _convert(folder, target, model.quantisation, engine)
    return target


def _target(folder: Path, model: Model, engine: str) -> Path:
    shards = sorted(folder.glob("*.safetensors"))
    version = digest([(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in shards])[:12]
    name = (model.path.resolve() if model.path.is_dir() else model.path).name
    return models_folder() / f"{name}-{model.quantisation or 'default'}-{version}{_SUFFIXES[engine]}"


def _convert(folder: Path, target: Path, quantisation: str | None, engine: str) -> None:
    if engine == OPENVINO:
        from sourcewise.local.export import export

        export(folder, target, quantisation)
        gc.collect()  # the converted weights would otherwise stay in memory beside the loaded ones
    else:
        from sourcewise.local.convert import convert

        convert(folder, target, quantisation)
