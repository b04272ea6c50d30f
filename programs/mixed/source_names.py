"""The sources of a plan: the name that it calls each by, and the line that the planner sees of it."""

from collections import Counter

from sourcewise.core.source import Source
from sourcewise.core.stopwords import STOPWORDS
from sourcewise.core.text import clip, first_words, one_line, stems, words
from sourcewise.programs.pearl.parsing import parse_action
from sourcewise.programs.pearl.vocabulary import Vocabulary
from sourcewise.signatures.pearl import A_MENTION, SOURCE_ACTIONS
from sourcewise.sources.documents.document import Document
from sourcewise.sources.documents.search import search
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import link
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values

MOST_DOCUMENTS_NAMED = 6
LONGEST_DESCRIPTION = 400
OPENING_WORDS = 20
PASSAGES_SEARCHED = 5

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


def mentions_in(named: Named, question: str) -> str:
    """The question's words that just one source holds. They tell the planner which to ask."""
    asked = [word for word in dict.fromkeys(words(question)) if word not in STOPWORDS]
    held = {name: stems(_near(sources, question)) for name, sources in named.items()}
    holders = {word: [name for name in held if stems(word) <= held[name]] for word in asked}
    own = {name: [word for word in asked if holders[word] == [name]] for name in named}
    return "\n".join(A_MENTION.format(name=name, words=" ".join(found)) for name, found in own.items() if found)


def _near(sources: list[Source], question: str) -> str:
    """The names, values and passages of a source that the question may be about."""
    source = sources[0]
    if isinstance(source, Tabular):
        names = (name for table in source.tables for name in (table.name, *table.column_names))
        return " ".join([*names, *(each.value for each in mentioned_values(source, list(source.tables), question))])
    if isinstance(source, Graph):
        entity = link(source, question)
        return " ".join([*source.index.relations, entity.mention if entity and entity.is_sure else ""])
    documents = [each for each in sources if isinstance(each, Document)]
    return " ".join(each.text for each in search(documents, question)[:PASSAGES_SEARCHED])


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
