"""A run's questions in MLflow: as the run's dataset, and on the experiment's Datasets page."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sourcewise.experiments.tracking.connection import as_the_process_store, is_databricks, store_lock, tracking_uri
from sourcewise.experiments.tracking.results import in_a_cell
from sourcewise.experiments.tracking.tracked_run import Target
from sourcewise.questions.question import MODEL_WRITTEN
from sourcewise.scoring.examples import gold_of
from sourcewise.sources.opening import open_sources, storable_name
from sourcewise.sources.sql.secrets import stored_secrets

MOST_RECORDS = 500


def log_dataset(target: Target, parameters: dict[str, Any], examples: Sequence[Any], use: str) -> None:
    """Log the questions as an input of the run.

    `use` is `training` or `evaluation`. Runs on the same questions share one dataset.
    """
    from mlflow.entities import Dataset, DatasetInput, InputTag

    name = dataset_name(parameters)
    digest = parameters["data_hash"]
    if is_databricks(tracking_uri()):
        # It keeps such records in Unity Catalog, under names that only its owner can choose.
        source_type = "code"
        source = {}
    else:
        source_type = "mlflow_evaluation_dataset"
        source = {"dataset_id": _dataset_id(target, name, digest, examples)}
    dataset = Dataset(name, digest, source_type, json.dumps(source), profile=json.dumps({"num_rows": len(examples)}))
    target.client.log_inputs(target.run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", use)])])


def dataset_name(parameters: Mapping[str, Any]) -> str:
    """Return MLflow's name for the questions of a run with these parameters."""
    return f"{parameters['data']} {parameters['split']}"


def _dataset_id(target: Target, name: str, digest: str, examples: Sequence[Any]) -> str:
    """Return the id of the stored dataset with this digest, which is made if there is none."""
    with store_lock():
        found = target.client.search_datasets([target.experiment], f"tags.data_hash = '{digest}'")
        if found:
            return str(found[0].dataset_id)
        dataset = target.client.create_dataset(name, target.experiment, {"questions": str(len(examples))})
        with as_the_process_store():
            dataset.merge_records(list(map(_record, examples[:MOST_RECORDS])))
        target.client.set_dataset_tags(dataset.dataset_id, {"data_hash": digest})
        return str(dataset.dataset_id)


def _record(example: Any) -> dict[str, Any]:
    sources = ", ".join(map(storable_name, open_sources(example.source)))
    gold = gold_of(example)
    hidden = stored_secrets(open_sources(example.source), gold)
    return {
        "inputs": {"question": example.question, "source": sources},
        "expectations": {"expected_response": in_a_cell(gold, hidden) or example.sql},
        "tags": {"origin": MODEL_WRITTEN} if MODEL_WRITTEN in example.tags else {},
        "source": {"source_type": "CODE"},
    }
