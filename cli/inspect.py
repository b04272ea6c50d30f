from typing import Annotated, Any

from typer import Option

from sourcewise.cli.flags import Json, ReadFlags, Sources
from sourcewise.cli.printing import first_few, section, show, show_json

MOST_RELATIONS_SHOWN = 40


def command(
    sources: Sources,
    reading: ReadFlags,
    dump: Annotated[bool, Option("--dump", help="Print the content too.")] = False,
    as_json: Json = False,
) -> None:
    """Show what was read from a source, and what was guessed. No model is used."""
    described = [source.describe(dump=dump) for source in reading.open(sources)]
    if as_json:
        show_json({"sources": described})
    else:
        show(line for source in described for line in _lines(source))


def _lines(source: dict[str, Any]) -> list[str]:
    relations = source["relations"]
    return [
        f"{source['name']}: a graph of {source['triple_count']:,} triples and {len(relations):,} relations",
        *section("Relations", first_few(relations, MOST_RELATIONS_SHOWN)),
        *section("Read with", (f"--{name} {value!r}" for name, value in source["guesses"].items())),
        *section("Triples", map(" | ".join, source.get("triples", ()))),
        *section("Warnings", source["warnings"]),
    ]
