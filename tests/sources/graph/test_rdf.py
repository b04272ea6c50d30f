import json

import pyoxigraph
import pytest
from scripted import by_field

import sourcewise

TURTLE = """\
@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
:q1 rdfs:label "Deutschland"@de, "Germany"@en ; skos:altLabel "BRD" ; :capital :q2 .
:q2 rdfs:label "Berlin" .
:song a :Song ; rdfs:label "Help" ; :year 1964 .
:album a :Album ; rdfs:label "Help" ; :year 1965 .
:Ohio :office [ :holder :Ann_Lee ; :role :Governor ; :since "1999-01-11" ],
    [ :holder :Bob_Ray ; :role :Senator ; :since "2005-01-03" ] .
"""
NAMES = """\
Alzheimer's disease|treated_with|Donepezil
Heat|directed_by|Michael Mann
Alien|directed_by|Ridley Scott
Spy|directed_by|Tony Scott
"""


@pytest.fixture
def graph(write):
    return write("g.ttl", TURTLE)


@pytest.mark.parametrize(
    ("suffix", "form"),
    [("ttl", "TURTLE"), ("nt", "N_TRIPLES"), ("rdf", "RDF_XML"), ("xml", "RDF_XML"), ("json", "JSON_LD")],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_every_format_gives_labels_and_aliases(server, model, write, suffix, form, encoding):
    triples = pyoxigraph.parse(TURTLE, pyoxigraph.RdfFormat.TURTLE)
    text = pyoxigraph.serialize(triples, format=getattr(pyoxigraph.RdfFormat, form)).decode()
    server.script = by_field(path="capital")
    answer = sourcewise.ask(write(f"g.{suffix}", text.encode(encoding)), "What is the capital of the BRD?", model=model)
    assert [str(triple) for triple in answer.evidence] == ["(Germany, capital, Berlin)"]


def test_a_json_ld_context_on_the_web_is_not_fetched(server, model, write):
    film = {"@context": server.url, "@id": "film", "name": "Heat", "director": {"name": "Michael Mann"}}
    source = sourcewise.open_source(write("g.jsonld", json.dumps(film)))
    assert (server.calls, "not fetched" in source.warnings[0]) == ([], True)
    assert sourcewise.ask(source, "Who directed Heat?", model=model).values == ["Michael Mann"]


def test_namesakes_are_ambiguous_until_the_question_says_which(server, model, graph):
    server.script = by_field(path="year")
    assert sourcewise.ask(graph, "When was Help made?", model=model).values == ["Help (Album)", "Help (Song)"]
    assert sourcewise.ask(graph, "When was the song Help made?", model=model).values == ["1964"]
    assert sourcewise.ask(graph, "When was [http://example.org/album] made?", model=model).values == ["1965"]


@pytest.mark.parametrize("strategy", ["path", "stepwise"])
@pytest.mark.parametrize(
    ("question", "condition", "holder"),
    [
        ("Who is the governor of Ohio?", "role = Governor", "Ann Lee"),
        ("Who served Ohio last?", "latest since", "Bob Ray"),
    ],
)
def test_a_mediator_is_crossed_in_one_hop_and_can_be_constrained(
    server, model, graph, strategy, question, condition, holder
):
    path = {"path": "office > holder", "then": "superlative" if "last" in question else "look up"}
    server.script = by_field(path=path, aim=path["then"], chosen=["office > holder"], condition=condition)
    answer = sourcewise.ask(graph, question, model=model, settings={"max_hops": 1, "strategy": strategy})
    assert "office" not in server.calls[0].options
    assert answer.values == [holder]
    assert [triple.relation for triple in answer.evidence][:2] == ["office", "holder"]
    assert answer.evidence[2].relation in condition


def test_a_second_entity_narrows_the_answers(server, model, films):
    server.script = by_field(path="~directed_by", condition="starred = James Caan")
    answer = sourcewise.ask(films, "Which film by [Michael Mann] has James Caan?", model=model)
    assert (answer.values, answer.warnings) == (["Thief"], [])


def test_ids_take_their_names_from_a_second_file(cli, server, write):
    triples = write("t.tsv", "m.01a\tspouse_s\tm.0cvt\nm.0cvt\tspouse\tm.01a\nm.0cvt\tspouse\tm.02b\n")
    names = write("names.tsv", "m.01a\tAnn Lee\nm.02b\tBob Ray\n")
    server.script = by_field(path="spouse_s > spouse")
    assert cli("ask", triples, "--names", names, "-q", "Who married Ann Lee?", *server.flags, "--json").json[
        "values"
    ] == ["Bob Ray"]


@pytest.mark.parametrize(
    ("question", "status", "values"),
    [
        ("how is alzheimers treated", "answered", ["Donepezil"]),
        ("What did Mann direct?", "answered", ["Heat"]),
        ("What did Micheal Mann direct?", "answered", ["Heat"]),
        ("What did Scott direct?", "ambiguous", ["Ridley Scott", "Tony Scott"]),
        ("What did Michael Jordan direct?", "not_found", []),
        ("Who directed Atlantis?", "not_found", []),
    ],
)
def test_near_names_are_linked_with_a_warning_or_reported_as_ambiguous(model, write, question, status, values):
    answer = sourcewise.ask(write("g.txt", NAMES), question, model=model)
    assert (answer.status, answer.values) == (status, values)
    assert ("taken to mean" in " ".join(answer.warnings)) == (status == "answered")


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("g.ttl", TURTLE + ":a :b", "not valid Turtle"),
        ("g.ttl", "@prefix : <http://example.org/> .", "no triples"),
        ("g.rdf", '<!DOCTYPE r [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><rdf:RDF/>', "entities"),
    ],
)
def test_bad_rdf_is_refused(cli, write, name, content, phrase):
    assert cli("inspect", write(name, content)).refused(2, name, phrase)


@pytest.mark.parametrize(
    ("question", "value"),
    [("Which albums did The Band release?", "Stage Fright"), ("When was the album The Band out?", "1969")],
)
def test_a_qualifier_picks_a_namesake_only_when_it_stands_beside_the_name(model, write, question, value):
    graph = write("g.txt", "Stage Fright|made_by|The Band\nThe Band (album)|release_year|1969\n")
    answer = sourcewise.ask(graph, question, model=model)
    assert (answer.values, answer.warnings) == ([value], [])


def test_a_namesake_with_the_same_relation_is_a_warning(model, write):
    answer = sourcewise.ask(
        write("g.txt", "Help|year|1965\nHelp (song)|year|1964\n"), "When was Help made?", model=model
    )
    assert (answer.values, answer.warnings) == (["1965"], ["'Help' could also mean Help (song)."])
