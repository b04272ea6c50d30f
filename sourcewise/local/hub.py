"""Choosing and downloading a repository's weights from Hugging Face."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.progress import notify
from sourcewise.local.errors import NoWeightsError, UnavailableError

PREFERRED_GGUF = ("Q4_K_M", "Q4_0", "Q8_0")
SECONDS_TO_LIST_FILES = 15
_SHARD = re.compile(r"-\d{5}-of-(\d{5})\.(?:gguf|safetensors)$")
# Only what conversion and training read: a repository may also hold training logs, which a mirror may lack.
_CHECKPOINT_FILE = re.compile(
    r"[^/]+\.safetensors(\.index\.json)?|(config|tokenizer|tokenizer_config)\.json|chat_template\.(json|jinja)"
)


def choose_gguf(files: list[str], quantisation: str | None) -> list[str]:
    """Return the file, or all the shards, of one quantisation. F16 is not BF16, and Q4_0 is not Q4_0_4_4."""
    files = sorted(file for file in files if file.endswith(".gguf") and "mmproj" not in file)
    wanted = [quantisation] if quantisation else PREFERRED_GGUF
    starts = [rf"(?<![a-z0-9]){re.escape(name)}" for name in wanted]
    whole_names = [rf"{start}(?!\w)" for start in starts]
    patterns = [*whole_names, *starts]
    if not quantisation:
        patterns.append(".")  # any file will do
    for pattern in patterns:
        matching = [file for file in files if re.search(pattern, file, re.IGNORECASE)]
        if matching:
            model = _SHARD.sub("", matching[0])
            return [file for file in files if _SHARD.sub("", file) == model]
    if files:
        raise InputError(f"No GGUF file matches {quantisation!r}. There are: {', '.join(files)}.")
    return []


def download(repository: str, quantisation: str | None) -> Path:
    """Return the folder that holds the repository's weights. Without the hub, those in its cache will do."""
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return _from_hub(repository, quantisation)
    except InputError:
        raise
    except Exception as error:  # the hub's client raises its HTTP library's own classes, which change between versions
        cached = _from_cache(repository, quantisation)
        if cached:
            return cached
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise NoWeightsError(
                f"Unknown model local/{repository}: Hugging Face has no such public repository. "
                "Check the name, or set HF_TOKEN if it is gated."
            ) from error
        raise UnavailableError(
            f"Could not download {repository} ({type(error).__name__}). Check the connection to huggingface.co "
            "and the free disk space, or name a model on disk with --model local/PATH."
        ) from error


def _from_hub(repository: str, quantisation: str | None) -> Path:
    from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache

    from sourcewise.local.checkpoint import Checkpoint

    listed = HfApi().model_info(repository, files_metadata=True, timeout=SECONDS_TO_LIST_FILES).siblings or []
    sizes = {file.rfilename: file.size or 0 for file in listed}
    wanted = _files_to_load(list(sizes), quantisation)
    if not wanted:
        raise NoWeightsError(f"{repository} holds no GGUF or safetensors weights.")
    if "config.json" in wanted:
        # This refuses a kind of model that cannot be converted, before its gigabytes are downloaded.
        Checkpoint(Path(hf_hub_download(repository, "config.json")).parent, repository)
    missing = [file for file in wanted if not try_to_load_from_cache(repository, file)]
    if missing:
        size = sum(sizes[file] for file in missing)
        size_note = f" ({size / 1e9:.1f} GB)" if size else ""
        notify(f"Downloading {repository}{size_note} from Hugging Face, once.")
    for file in wanted:
        downloaded = Path(hf_hub_download(repository, file))
    depth = wanted[-1].count("/")
    return downloaded.parents[depth]


def _from_cache(repository: str, quantisation: str | None) -> Path | None:
    """Return the newest revision in the hub's cache that holds all of the weights."""
    from huggingface_hub import constants

    revisions = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}").glob("snapshots/*")
    for folder in sorted(revisions, key=lambda revision: revision.stat().st_mtime, reverse=True):
        files = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
        with suppress(InputError):  # it holds only other quantisations
            if _is_complete(_files_to_load(files, quantisation)):
                return folder
    return None


def _files_to_load(files: list[str], quantisation: str | None) -> list[str]:
    """Return a GGUF model's files, or else a checkpoint's; none if there are no weights."""
    gguf = choose_gguf(files, quantisation)
    if gguf:
        return gguf
    if "config.json" in files and any(file.endswith(".safetensors") and "/" not in file for file in files):
        return [file for file in files if _CHECKPOINT_FILE.fullmatch(file)]
    return []


def _is_complete(files: list[str]) -> bool:
    """Whether an earlier download reached its end. Each shard's name says how many there are."""
    if "config.json" in files and "tokenizer.json" not in files:
        return False
    shard_counts = [int(match[1]) for match in map(_SHARD.search, files) if match]
    return bool(files) and len(shard_counts) >= max(shard_counts, default=0)


def download_files(repository: str, files: Sequence[str]) -> Path | None:
    """Return the folder with these files of a small model; None, with a notice, if the hub cannot be reached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = [try_to_load_from_cache(repository, file) for file in files]
    if not all(isinstance(path, str) for path in paths):
        notify(f"Downloading {repository} from Hugging Face, once, to search by meaning.")
        try:
            paths = [hf_hub_download(repository, file) for file in files]
        except Exception as error:  # as above
            notify(f"Could not download {repository} ({type(error).__name__}), so search goes without it.")
            return None
    return Path(str(paths[0])).parent
