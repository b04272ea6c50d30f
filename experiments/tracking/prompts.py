"""Each stage's prompt in MLflow's prompt registry."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import dspy

from sourcewise.experiments.tracking.connection import as_the_process_store, store_lock
from sourcewise.experiments.tracking.prompt_text import prompt_text
from sourcewise.experiments.tracking.tracked_run import Target
from sourcewise.lm.context import STAGE_SETTINGS
from sourcewise.lm.metering import StageCall
from sourcewise.lm.private_api import LINKED_PROMPTS_TAG, PROMPT_EXPERIMENTS_TAG
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.sources.opening import READERS, open_sources

Versions = Mapping[str, Any]
"""MLflow's version of each stage's prompt, by the stage's place."""


def register_reachable(target: Target, program: Program, lm: dspy.BaseLM, examples: Sequence[Any]) -> Versions:
    """Register the prompts of the stages that these questions can call, and of any that has demonstrations."""
    opened = [open_sources(example["source"]) for example in examples]
    kinds = {source.kind for sources in opened for source in sources}
    is_planned = any(needs_a_plan(sources) for sources in opened)
    reachable: dict[str, list[StageCall]] = {}
    for place, stage in program.stages().items():
        # A reader's stages lie under its kind of source, as `database.write` does. The others make and run plans.
        readers = READERS.keys() & place.split(".")[:-1]
        if readers & kinds or stage.demos or (is_planned and not readers):
            reachable[place] = []
    return _register(target, program, lm, reachable)


def log_prompts_sent(target: Target, program: Program, lm: dspy.BaseLM, calls: Iterable[StageCall]) -> Versions:
    """Register the prompts of the stages that made these calls, and link them to the run."""
    stages = program.stages()
    by_place = defaultdict(list)
    for call in calls:
        stage = stages.get(call.place)
        # A model that a question was escalated to has a profile of its own.
        if stage and call.messages and call.exchange.model == (stage.lm or lm).model:
            by_place[call.place].append(call)
    versions = _register(target, program, lm, by_place)
    link_to_run(target, versions)
    return versions


def link_to_run(target: Target, versions: Versions) -> None:
    """List these prompts on the run's page."""
    with as_the_process_store():
        for version in versions.values():
            target.client.link_prompt_version_to_run(target.run_id, version)


def linked_versions(run: Any) -> dict[str, str]:
    """Return the version of each prompt that an MLflow run used."""
    links = json.loads(run.data.tags.get(LINKED_PROMPTS_TAG, "[]"))
    return {link["name"]: link["version"] for link in links}


def prompt_page(experiment: str, name: str, version: int | str) -> str:
    """Return the address of a prompt's version. Its Compare shows what the latest version adds to this one."""
    return f"#/experiments/{experiment}/prompts/{name}?promptVersion={version}"


def _register(target: Target, program: Program, lm: dspy.BaseLM, calls: Mapping[str, list[StageCall]]) -> Versions:
    """Register the prompt at each of these places. A text that has a version already gets no other."""
    stages = program.stages()
    with dspy.context(lm=lm), STAGE_SETTINGS.set_to(program.stage_settings()):
        texts = {place: prompt_text(stages[place], own_calls) for place, own_calls in calls.items()}

    note = program.provenance.get("optimizer", "zero-shot")
    versions = {}
    with store_lock(), as_the_process_store():
        for place, text in texts.items():
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", f"sourcewise.{program.name}.{place}")
            versions[place] = _version(target, name, text, note)
    return versions


def _version(target: Target, name: str, template: str, note: str) -> Any:
    """Return the version of a prompt that has this text, which is registered if there is none."""
    client = target.client
    prompt = client.get_prompt(name) or client.create_prompt(name)
    experiments = prompt.tags.get(PROMPT_EXPERIMENTS_TAG, ",")
    if f",{target.experiment}," not in experiments:
        client.set_prompt_tag(name, PROMPT_EXPERIMENTS_TAG, f"{experiments}{target.experiment},")
    for version in _versions(client, name):
        if version.template == template:
            return version
    return client.create_prompt_version(name, template, description=note)


def _versions(client: Any, name: str) -> Iterator[Any]:
    page = client.search_prompt_versions(name)
    yield from page
    while page.token:
        page = client.search_prompt_versions(name, page_token=page.token)
        yield from page
