from typing import Annotated

from typer import Option

import sourcewise
from sourcewise.cli.flags import Count, Glossary, Json, ModelFlags, ReadFlags, Sources, read_glossary
from sourcewise.cli.printing import show, show_json


def command(
    sources: Sources,
    out: Annotated[str, Option(metavar="FILE.csv", help="Where to write the questions.")],
    models: ModelFlags,
    reading: ReadFlags,
    count: Count = None,
    seed: Annotated[int, Option(help="Another seed draws other questions.")] = 0,
    glossary: Glossary = None,
    as_json: Json = False,
) -> None:
    """Draw labelled questions from a source. Code knows each answer, and the model only words the question."""
    from sourcewise.core.outputs import check_output
    from sourcewise.lm.metering import metered

    text, files = read_glossary(glossary) if glossary else ("", [])
    check_output(out, files)
    options = {"count": count, "out": out, "seed": seed, "glossary": text}
    with metered() as meter:
        drawn = models.call(sourcewise.draw_questions, reading.open(sources), **options, as_json=as_json)
    sizes = {name: len(drawn.get(name, ())) for name in ("train", "test")}
    if as_json:
        show_json({"out": out, "n": sum(sizes.values()), **sizes, "notes": drawn.notes, "usage": meter.usage.to_dict()})
    else:
        written = f"Wrote {out}: {sizes['train']:,} to train on, and {sizes['test']:,} to test."
        show([*drawn.notes, f"Cost: {meter.usage}", f"{written} Read it, and mend or delete any row."])
