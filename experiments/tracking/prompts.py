"""Each stage's prompt in MLflow's prompt registry."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from filelock import FileLock

from sourcewise.core.files import digest
from sourcewise.core.home import home
from sourcewise.core.text import clip
from sourcewise.experiments.tracking.tracked_run import Target, as_the_process_store
from sourcewise.lm.fields import Hidden
from sourcewise.lm.formatting.output_format import description_of
from sourcewise.lm.formatting.outputs import rule_in
from sourcewise.lm.pool import ORIGIN
from sourcewise.lm.private_api import LINKED_PROMPTS_TAG, PROMPT_EXPERIMENTS_TAG
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.sources.opening import READERS, open_sources

DEMOS_LISTED = 20
LONGEST_DEMO = 500
LONGEST_PROMPT = 90_000


def log_prompts(target: Target, program: Program, examples: Sequence[Any], *, link: bool = True) -> None:
    """Register the prompts that these questions can reach. A text that has a version already gets no other."""
    note = program.provenance.get("optimizer", "zero-shot")
    with FileLock(home() / "mlflow.lock"), as_the_process_store():
        for place, stage in _reachable(program, examples).items():
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", f"sourcewise.{program.name}.{place}")
            version = _version(target, name, _template(stage, program.settings.glossary), note)
            if link:
                target.client.link_prompt_version_to_run(target.run_id, version)


def linked_versions(run: Any) -> dict[str, str]:
    """The version of each prompt that an MLflow run used."""
    return {each["name"]: each["version"] for each in json.loads(run.data.tags.get(LINKED_PROMPTS_TAG, "[]"))}


def _reachable(program: Program, examples: Sequence[Any]) -> dict[str, Stage]:
    opened = [open_sources(example["source"]) for example in examples]
    kinds, is_planned = {source.kind for each in opened for source in each}, any(map(needs_a_plan, opened))

    def is_reached(place: str, stage: Stage) -> bool:
        own = READERS.keys() & place.split(".")[:-1]
        return bool(own & kinds or stage.demos or (is_planned and not own))

    return {place: stage for place, stage in program.stages().items() if is_reached(place, stage)}


def _template(stage: Stage, glossary: str) -> str:
    """A call shows only the nearest demonstrations, so the pool is given by its size, its digest and its first few."""
    fields, demos = stage.signature.fields, stage.pool()
    inputs = [name for name in stage.signature.input_fields if not rule_in(fields[name], Hidden)]
    learned = (f"{name}:\n" + "\n".join(lines) for name, lines in stage.learned.items())
    parts = [
        *map(_without_variables, [stage.signature.instructions, glossary, *learned]),
        "\n".join(f"{name}: {{{{{name}}}}}" for name in inputs),
        "\n".join(f"{name}: {description_of(fields[name]) or '…'}" for name in stage.signature.output_fields),
    ]
    if demos:
        size = f"Demonstrations: the {stage.k} nearest of {len(demos):,} (digest {digest(demos)[:8]}), such as:"
        parts += [size, "\n".join(_demo(each, stage) for each in demos[:DEMOS_LISTED])]
    return clip("\n\n".join(filter(None, parts)), LONGEST_PROMPT)


def _demo(demo: dict[str, Any], stage: Stage) -> str:
    reply = ", ".join(str(demo[name]) for name in stage.signature.output_fields if name in demo)
    given = next(value for name, value in demo.items() if name != ORIGIN)
    return _without_variables(clip(f"- {given} => {reply}", LONGEST_DEMO))


def _without_variables(text: str) -> str:
    """MLflow would take double braces in a user's text for a variable."""
    return re.sub(r"\{(?=[{%])", "{ ", text)


def _version(target: Target, name: str, template: str, note: str) -> Any:
    client = target.client
    prompt = client.get_prompt(name) or client.create_prompt(name)
    if f",{target.experiment}," not in (listed := prompt.tags.get(PROMPT_EXPERIMENTS_TAG, ",")):
        client.set_prompt_tag(name, PROMPT_EXPERIMENTS_TAG, f"{listed}{target.experiment},")
    known = (each for each in _versions(client, name) if each.template == template)
    return next(known, None) or client.create_prompt_version(name, template, description=note)


def _versions(client: Any, name: str) -> Iterator[Any]:
    page = client.search_prompt_versions(name)
    yield from page
    while page.token:
        yield from (page := client.search_prompt_versions(name, page_token=page.token))
