"""Each stage's prompt in MLflow's prompt registry."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.text import clip
from sourcewise.experiments.tracking.connection import as_the_process_store, store_lock
from sourcewise.experiments.tracking.tracked_run import Target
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
    with store_lock(), as_the_process_store():
        for place, stage in _reachable(program, examples).items():
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", f"sourcewise.{program.name}.{place}")
            version = _version(target, name, _template(stage, program.settings.glossary), note)
            if link:
                target.client.link_prompt_version_to_run(target.run_id, version)


def linked_versions(run: Any) -> dict[str, str]:
    """Return the version of each prompt that an MLflow run used."""
    links = json.loads(run.data.tags.get(LINKED_PROMPTS_TAG, "[]"))
    return {link["name"]: link["version"] for link in links}


def _reachable(program: Program, examples: Sequence[Any]) -> dict[str, Stage]:
    """Return the stages that these questions can call, and any that has demonstrations."""
    opened = [open_sources(example["source"]) for example in examples]
    kinds = {source.kind for sources in opened for source in sources}
    is_planned = any(needs_a_plan(sources) for sources in opened)
    reachable = {}
    for place, stage in program.stages().items():
        # A reader's stages lie under its kind of source, as `database.write` does. The others make and run plans.
        readers = READERS.keys() & place.split(".")[:-1]
        if readers & kinds or stage.demos or (is_planned and not readers):
            reachable[place] = stage
    return reachable


def _template(stage: Stage, glossary: str) -> str:
    """Return a stage's prompt as text for the registry.

    A call shows only the nearest demonstrations, so the pool is given by its size, its digest and its first few.
    """
    fields = stage.signature.fields
    demos = stage.pool()
    inputs = [name for name in stage.signature.input_fields if not rule_in(fields[name], Hidden)]
    learned = (f"{name}:\n" + "\n".join(lines) for name, lines in stage.learned.items())
    parts = [
        *map(_without_variables, [stage.signature.instructions, glossary, *learned]),
        "\n".join(f"{name}: {{{{{name}}}}}" for name in inputs),
        "\n".join(f"{name}: {description_of(fields[name]) or '…'}" for name in stage.signature.output_fields),
    ]
    if demos:
        size = f"Demonstrations: the {stage.k} nearest of {len(demos):,} (digest {digest(demos)[:8]}), such as:"
        parts += [size, "\n".join(_demo(demo, stage) for demo in demos[:DEMOS_LISTED])]
    return clip("\n\n".join(filter(None, parts)), LONGEST_PROMPT)


def _demo(demo: dict[str, Any], stage: Stage) -> str:
    reply = ", ".join(str(demo[name]) for name in stage.signature.output_fields if name in demo)
    given = next(value for name, value in demo.items() if name != ORIGIN)
    return _without_variables(clip(f"- {given} => {reply}", LONGEST_DEMO))


def _without_variables(text: str) -> str:
    """Break up double braces in a user's text, which MLflow would take for a variable."""
    return re.sub(r"\{(?=[{%])", "{ ", text)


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
