"""Choosing and downloading a repository's weights from Hugging Face."""

import re
from collections.abc import Sequence
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.progress import notify
from sourcewise.lm.errors import EndpointError, UnknownModelError

PREFERRED_GGUF = ("Q4_K_M", "Q4_0", "Q8_0")
_SHARD = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
# Only what conversion reads: a repository may also hold training logs, which a mirror may lack.
_CONVERTED = re.compile(r"[^/]+\.safetensors|(config|tokenizer|tokenizer_config)\.json|chat_template\.(json|jinja)")


def choose_gguf(files: list[str], quantisation: str | None) -> list[str]:
    """The file, or all the shards, of one quantisation. F16 is not BF16, and Q4_0 is not Q4_0_4_4."""
    files = sorted(file for file in files if file.endswith(".gguf") and "mmproj" not in file)
    wanted = [quantisation] if quantisation else PREFERRED_GGUF
    patterns = [rf"(?<![a-z0-9]){re.escape(each)}{end}" for end in (r"(?!\w)", "") for each in wanted]
    for pattern in patterns if quantisation else [*patterns, ""]:
        if first := next((file for file in files if re.search(pattern, file, re.IGNORECASE)), None):
            return [file for file in files if _SHARD.sub("", file) == _SHARD.sub("", first)]
    if files:
        raise InputError(f"No GGUF file matches {quantisation!r}. There are: {', '.join(files)}.")
    return []


def download(repository: str, quantisation: str | None) -> Path:
    """The folder that holds the repository's weights."""
    from huggingface_hub import HfApi, constants, hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import HfHubHTTPError

    from sourcewise.lm.embedded.checkpoint import Checkpoint

    try:
        if constants.HF_HUB_OFFLINE:
            return Path(snapshot_download(repository, local_files_only=True, allow_patterns=["config.json"]))
        listed = HfApi().model_info(repository, files_metadata=True).siblings or []
        sizes = {file.rfilename: file.size or 0 for file in listed}
        if not (wanted := choose_gguf(list(sizes), quantisation)):
            wanted = [file for file in sizes if _CONVERTED.fullmatch(file)]
            if "config.json" not in wanted or not any(file.endswith(".safetensors") for file in wanted):
                raise UnknownModelError(f"{repository} holds no GGUF or safetensors weights.")
            Checkpoint(Path(hf_hub_download(repository, "config.json")).parent, repository)
        if missing := [file for file in wanted if not try_to_load_from_cache(repository, file)]:
            size = sum(sizes[file] for file in missing)
            notify(f"Downloading {repository}{f' ({size / 1e9:.1f} GB)' if size else ''} from Hugging Face, once.")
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


def download_files(repository: str, files: Sequence[str]) -> Path | None:
    """The folder that holds these files of a small model; None, with a notice, if the hub cannot be reached."""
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
