"""Turn the name after `local/` into a GGUF file on disk, downloading and converting at most once."""

import json
import re
from pathlib import Path

from filelock import FileLock

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest, write_text
from sourcewise.core.home import models_folder
from sourcewise.core.progress import notify
from sourcewise.lm.errors import EndpointError, UnknownModelError

PREFERRED_GGUF = ("Q4_K_M", "Q4_0", "Q8_0")
_REPOSITORY = re.compile(r"[\w][\w.-]*/[\w][\w.-]*")
_SHARD = re.compile(r"-\d{5}-of-\d{5}\.gguf$")


def find_weights(name: str) -> Path:
    """`name` is a GGUF file, a folder or a hub repository, with an optional `:QUANTISATION`."""
    location, quantisation = name, None
    if not Path(name).expanduser().exists() and (tagged := re.fullmatch(r"(.+):(\w+)", name)):
        location, quantisation = tagged.groups()
    path = Path(location).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        return _from_folder(path, quantisation)
    if not _REPOSITORY.fullmatch(location) or location.endswith(".gguf"):
        raise UnknownModelError(
            f"Unknown model local/{name}: no such file or folder, and not a hub name like owner/model."
        )
    # A note of the finished file lets every later start skip the network.
    note = models_folder() / f"{location.replace('/', '--')}-{quantisation or 'default'}.path"
    with FileLock(f"{note}.lock"):
        if not note.exists() or not Path(note.read_text(encoding="utf-8")).is_file():
            write_text(note, str(_from_folder(_download(location, quantisation), quantisation, location)))
        return Path(note.read_text(encoding="utf-8"))


def _from_folder(folder: Path, quantisation: str | None, name: str = "") -> Path:
    if files := _choose_gguf([path.relative_to(folder).as_posix() for path in folder.rglob("*.gguf")], quantisation):
        return folder / files[0]
    shards = sorted(folder.glob("*.safetensors"))
    if not shards:
        raise UnknownModelError(f"{name or folder} holds no GGUF or safetensors weights.")
    version = digest([(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in shards])[:12]
    target = models_folder() / f"{Path(name or folder.resolve()).name}-{quantisation or 'default'}-{version}.gguf"
    with FileLock(f"{target}.lock"):
        if not target.exists():
            from sourcewise.lm.embedded.convert import convert

            for abandoned in target.parent.glob(f".{target.name}.*.partial"):
                abandoned.unlink()
            notify(f"Converting {name or folder} for the embedded server. This happens once.")
            convert(folder, target, quantisation)
    return target


def _choose_gguf(files: list[str], quantisation: str | None) -> list[str]:
    """The file, or all the shards, of one quantisation."""
    files = sorted(file for file in files if file.endswith(".gguf") and "mmproj" not in file)
    for wanted in [quantisation] if quantisation else [*PREFERRED_GGUF, ""]:
        if first := next((file for file in files if wanted.lower() in file.lower()), None):
            return [file for file in files if _SHARD.sub("", file) == _SHARD.sub("", first)]
    if files:
        raise InputError(f"No GGUF file matches {quantisation!r}. There are: {', '.join(files)}.")
    return []


def _download(repository: str, quantisation: str | None) -> Path:
    from huggingface_hub import HfApi, constants, hf_hub_download, snapshot_download
    from huggingface_hub.errors import HfHubHTTPError

    from sourcewise.lm.embedded.convert import check_convertible

    try:
        if constants.HF_HUB_OFFLINE:
            return Path(snapshot_download(repository, local_files_only=True, allow_patterns=["config.json"]))
        files = [file.rfilename for file in HfApi().model_info(repository).siblings or []]
        wanted = _choose_gguf(files, quantisation)
        if not wanted:
            wanted = [file for file in files if "/" not in file and file.endswith((".safetensors", ".json", ".jinja"))]
            if "config.json" not in wanted or not any(file.endswith(".safetensors") for file in wanted):
                raise UnknownModelError(f"{repository} holds no GGUF or safetensors weights.")
            config = Path(hf_hub_download(repository, "config.json"))
            check_convertible(json.loads(config.read_text(encoding="utf-8")), repository)
        notify(f"Downloading {repository} from Hugging Face. This happens once.")
        for file in wanted:
            downloaded = Path(hf_hub_download(repository, file))
        return downloaded.parents[file.count("/")]
    except InputError:
        raise
    except Exception as error:  # the hub's client raises its HTTP library's own classes, which change between versions
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise UnknownModelError(
                f"Unknown model local/{repository}: Hugging Face has no such public repository. "
                "Check the name, or set HF_TOKEN if it is gated."
            ) from error
        raise EndpointError(
            f"Could not download {repository} ({type(error).__name__}). Check the connection to huggingface.co "
            "and the free disk space, or name a model on disk with --model local/PATH."
        ) from error
