"""A compiled program as an MLflow model: its JSON file, any adapters, and the name of the module that loads it."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sourcewise import __version__
from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.core.secrets import redact
from sourcewise.core.text import as_markdown, clip
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.connection import as_the_process_store, prepare_tracking, quiet_mlflow
from sourcewise.experiments.tracking.datasets import dataset_name
from sourcewise.experiments.tracking.prompts import Versions
from sourcewise.experiments.tracking.tracked_run import DESCRIPTION_TAG, Target
from sourcewise.programs.base import Program
from sourcewise.programs.saved import program_json, save_program
from sourcewise.programs.state import save_adapters
from sourcewise.sources.opening import files_of, open_sources

LOADER = "sourcewise.experiments.tracking.pyfunc"
"""Every logged model names it, so it can never move."""
PROGRAM_FILE = "program.json"
DATA_FOLDER = "data"
"""Where MLflow puts the compiled file in a model. Its adapters lie beside it."""
MODEL_SCHEME = "models:/"


def save_model(program: Program, folder: Path, sources: Sequence[str] = (), **identity: Any) -> Path:
    """Write the model into `folder`, and return its path. It names no language model, and so no address or key."""
    mlflow = quiet_mlflow()
    save_program(program, folder / PROGRAM_FILE)
    mlflow.pyfunc.save_model(
        str(folder / "model"),
        loader_module=LOADER,
        data_path=str(folder / PROGRAM_FILE),
        pip_requirements=[f"sourcewise=={__version__}"],
        model_config={"source": list(sources), "model": None, "base_url": None, "threads": None, "escalate": None},
        mlflow_model=mlflow.models.Model(**identity),
    )
    save_adapters(program, folder / "model" / DATA_FOLDER)
    return folder / "model"


def log_model(target: Target, program: Program, examples: Sequence[Any]) -> str:
    """Log the program as an output of the run, and return its address."""
    from mlflow.entities import LoggedModelOutput

    client = target.client
    parameters = {key: str(program.provenance[key]) for key in ("optimizer", "data")}
    tags = {"program_digest": digest(program_json(program))}
    model = client.create_logged_model(target.experiment, program.name, target.run_id, tags, parameters, "agent")
    sources = _shared_files(examples)
    with TemporaryDirectory() as scratch:
        saved = save_model(program, Path(scratch), sources, model_id=model.model_id, run_id=target.run_id)
        client.log_model_artifacts(model.model_id, str(saved))
    client.finalize_logged_model(model.model_id, "READY")
    client.log_outputs(target.run_id, [LoggedModelOutput(model.model_id, 0)])

    uri = f"{MODEL_SCHEME}{model.model_id}"
    client.set_logged_model_tags(model.model_id, {DESCRIPTION_TAG: _description(program, uri)})
    _log_model_metric(target, model.model_id, "training_questions", len(examples), program.provenance)
    return uri


def link_prompts(target: Target, uri: str, versions: Versions) -> None:
    """List these prompts on a logged model's page."""
    with as_the_process_store():
        for version in versions.values():
            target.client.link_prompt_version_to_model(version.name, version.version, uri.removeprefix(MODEL_SCHEME))


def log_model_score(target: Target, program: Program, run: Run) -> None:
    """Put a run's score on the page of the logged model that it ran, if there is one."""
    from mlflow.entities import LoggedModelInput

    wanted = f"tags.program_digest = '{digest(program_json(program))}'"
    for model in target.client.search_logged_models([target.experiment], wanted, max_results=1):
        target.client.log_inputs(target.run_id, models=[LoggedModelInput(model.model_id)])
        _log_model_metric(target, model.model_id, "score", run.score, run.parameters)


def download_program(uri: str, folder: Path) -> Path:
    """Download a logged or registered model, and return its compiled file. None of its code is run."""
    mlflow = prepare_tracking()
    try:
        with as_the_process_store():
            model = Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(folder)))
    except (mlflow.MlflowException, OSError) as error:
        raise InputError(f"MLflow cannot give {uri}: {clip(redact(str(error)), 200)}") from None
    file = model / DATA_FOLDER / PROGRAM_FILE
    if not file.is_file():
        raise InputError(f"{uri} is not a model that `sourcewise compile` logged.")
    return file


def _description(program: Program, uri: str) -> str:
    """Return what a model's page says of how it was made, and how to use it."""
    made = program.provenance
    origin = f"Compiled by {made['optimizer']} for {made['student']}, on {made['n']:,} questions of {made['data']}."
    return (
        f"{as_markdown(origin)}\n\n"
        f"Serve it with `sourcewise serve SOURCE --program {uri} --model MODEL`. In Python, load it with "
        f'`mlflow.pyfunc.load_model("{uri}", model_config={{"source": SOURCE, "model": MODEL}})`.'
    )


def _log_model_metric(target: Target, model_id: str, name: str, value: float, data: Mapping[str, Any]) -> None:
    """Log a figure of a model on the questions that `data` describes. Its page lists a dataset only through one."""
    from mlflow.entities import Metric

    metric = Metric(
        name,
        value,
        timestamp=int(time.time() * 1000),
        step=0,
        model_id=model_id,
        dataset_name=dataset_name(data),
        dataset_digest=data["data_hash"],
    )
    target.client.log_batch(target.run_id, [metric])


def _shared_files(examples: Sequence[Any]) -> list[str]:
    """Return the files that every question is about, if they read the same with no option.

    A URL is never returned, since it may hold a password.
    """
    sources, *others = {tuple(open_sources(example["source"])) for example in examples}
    if others:
        return []
    with suppress(InputError):
        files = files_of(sources)
        if files and [source.id for source in open_sources(files)] == [source.id for source in sources]:
            return [str(file) for file in files]
    return []
