"""The sources of a plan: the name that it calls each by, and the line that the planner sees of it."""

from collections import Counter

from sourcewise.core.source import Source
from sourcewise.core.text import clip, first_words, one_line
from sourcewise.programs.pearl.parsing import parse_action
from sourcewise.programs.pearl.vocabulary import Vocabulary
from sourcewise.signatures.pearl import SOURCE_ACTIONS
from sourcewise.sources.documents.document import Document
from sourcewise.sources.sql.tabular import Tabular

MOST_DOCUMENTS_NAMED = 6
LONGEST_DESCRIPTION = 400
OPENING_WORDS = 20

Named = dict[str, list[Source]]
"""Sources by the variable that a plan calls them. Many documents share one."""


def name_sources(sources: list[Source]) -> Named:
    """Each is named after its kind, so that a demonstration's plan also reads well beside other files."""
    documents = [source for source in sources if source.kind == "document"]
    named: Named = {"document": documents} if len(documents) > MOST_DOCUMENTS_NAMED else {}
    seen = Counter[str]()
    for source in sources:
        if source.kind != "document" or len(documents) <= MOST_DOCUMENTS_NAMED:
            seen[source.kind] += 1
            named[source.kind + (str(seen[source.kind]) if seen[source.kind] > 1 else "")] = [source]
    return named


def vocabulary_of(named: Named) -> Vocabulary:
    return Vocabulary(list(map(parse_action, SOURCE_ACTIONS)), [(name, describe(each)) for name, each in named.items()])


def describe(sources: list[Source]) -> str:
    source = sources[0]
    if len(sources) > 1:
        about = f"{len(sources)} files: {', '.join(each.name for each in sources)}"
    elif isinstance(source, Document):
        about = f"{source.name}, which begins: {first_words(source.text, OPENING_WORDS)}"
    elif isinstance(source, Tabular):
        tables = [f"{table.name}({', '.join(table.column_names)})" for table in source.tables]
        if len(tables) > 1 and len(", ".join(tables)) > LONGEST_DESCRIPTION:
            tables = [table.name for table in source.tables]
        about = f"{source.name}, with {', '.join(tables)}"
    else:
        about = f"{source.name}, with the relations {', '.join(source.describe()['relations'])}"
    return clip(one_line(about), LONGEST_DESCRIPTION)
