"""The sources of a plan: the name that it calls each by, and the line that the planner sees of it."""

from collections import Counter

from sourcewise.core.source import Source
from sourcewise.core.text import STOPWORDS, clip, first_words, one_line, stems, words
from sourcewise.programs.pearl.parsing import parse_action
from sourcewise.programs.pearl.vocabulary import EACH_FILE, QUERY_TABLES, Vocabulary
from sourcewise.signatures.pearl import A_MENTION, SOURCE_ACTIONS
from sourcewise.sources.documents.document import Document
from sourcewise.sources.documents.search import search
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import link
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values
from sourcewise.sources.tables.attaching import DatabaseWithFiles

MOST_DOCUMENTS_NAMED = 6
LONGEST_DESCRIPTION = 400
OPENING_WORDS = 20
PASSAGES_SEARCHED = 5

NamedSources = dict[str, list[Source]]
"""Sources by the variable that a plan calls them. Many documents share one."""


def name_sources(sources: list[Source]) -> NamedSources:
    """Name each source after its kind, so that a demonstration's plan also reads well beside other files."""
    named: NamedSources = {}
    # A plan may ask the table files by themselves, as well as the database that they are attached to.
    sources = [*sources, *(source.files for source in sources if isinstance(source, DatabaseWithFiles))]
    documents = [source for source in sources if source.kind == "document"]
    if len(documents) > MOST_DOCUMENTS_NAMED:
        named["document"] = documents
        sources = [source for source in sources if source.kind != "document"]
    counts: Counter[str] = Counter()
    for source in sources:
        counts[source.kind] += 1
        name: str = source.kind
        if counts[source.kind] > 1:
            name += str(counts[source.kind])
        named[name] = [source]
    return named


def vocabulary_of(named: NamedSources) -> Vocabulary:
    """Return what a plan across these sources may use."""
    actions = [parse_action(line) for line in SOURCE_ACTIONS]
    documents = [source for sources in named.values() for source in sources if source.kind == "document"]
    if len(documents) > 1:
        actions.append(EACH_FILE)
    actions.append(QUERY_TABLES)
    return Vocabulary(actions, [(name, describe(sources)) for name, sources in named.items()])


def describe(sources: list[Source]) -> str:
    """Return the line that tells the planner what the sources of one name hold."""
    source = sources[0]
    if len(sources) > 1:
        description = f"{len(sources)} files: {', '.join(document.name for document in sources)}"
    elif isinstance(source, Document):
        description = f"{source.name}, which begins: {first_words(source.text, OPENING_WORDS)}"
    elif isinstance(source, Tabular):
        tables = [f"{table.name}({', '.join(table.column_names)})" for table in source.tables]
        if len(tables) > 1 and len(", ".join(tables)) > LONGEST_DESCRIPTION:
            tables = [table.name for table in source.tables]
        description = f"{source.name}, with {', '.join(tables)}"
    else:
        description = f"{source.name}, with the relations {', '.join(source.describe()['relations'])}"
    return clip(one_line(description), LONGEST_DESCRIPTION)


def mentions_in(named: NamedSources, question: str) -> str:
    """Return, for each source, the question's words that it alone holds. They tell the planner which to ask."""
    stems_held = {name: stems(_relevant_text(sources, question)) for name, sources in named.items()}
    own_words: dict[str, list[str]] = {name: [] for name in named}
    for word in dict.fromkeys(words(question)):
        holders = [name for name, held in stems_held.items() if stems(word) <= held]
        if len(holders) == 1 and word not in STOPWORDS:
            own_words[holders[0]].append(word)
    lines = [A_MENTION.format(name=name, words=" ".join(own)) for name, own in own_words.items() if own]
    return "\n".join(lines)


def _relevant_text(sources: list[Source], question: str) -> str:
    """Return the names, values and passages of a source that the question may be about."""
    source = sources[0]
    texts: list[str] = []
    if isinstance(source, Tabular):
        for table in source.tables:
            texts += [table.name, *table.column_names]
        texts += [mention.value for mention in mentioned_values(source, list(source.tables), question)]
    elif isinstance(source, Graph):
        texts += source.index.relations
        entity = link(source, question)
        if entity and entity.is_sure:
            texts.append(entity.mention)
    else:
        documents = [document for document in sources if isinstance(document, Document)]
        texts += [passage.text for passage in search(documents, question)[:PASSAGES_SEARCHED]]
    return " ".join(texts)
