"""Names that are only like those of a graph, and classes that have subclasses."""

import pytest
from conftest import CASES, FILMS
from hypothesis import given
from hypothesis import strategies as st
from scripted import by_stage, first_option

import sourcewise

COUNTRIES = "Austria|capital|Vienna\nSudan|capital|Khartoum\nNiger|capital|Niamey\n"
PREFIXES = "@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n"
ANIMALS = f"""{PREFIXES}
:Dog rdfs:subClassOf :Mammal, :Pet . :Mammal rdfs:subClassOf :Animal . :Pet rdfs:subClassOf :Animal .
:Trout rdfs:subClassOf :Animal, [ :onProperty :fin ] .
:Rex a :Dog, :Pet ; :owner :Ann . :Tim a :Trout ; :owner :Ann . :Fern a :Plant ; :owner :Ann .
"""


@pytest.fixture(params=["tiny-2b", "large"])
def any_model(request, server):
    return sourcewise.connect(request.param, base_url=server.url, cache=False)


def is_about_a_name(call):
    return call.stage == "MatchName"


def refusing(script=first_option):
    return lambda call: "none" if is_about_a_name(call) else script(call)


def counting(chosen):
    return by_stage(SelectSet={"chosen_set": chosen, "then": "count"}, WriteOperations="count")


@pytest.mark.parametrize(
    ("graph", "question", "written", "stored"),
    [
        (COUNTRIES, "Capital of Australia?", "Australia", "Austria"),
        (COUNTRIES, "What is the capital of South Sudan?", "South Sudan", "Sudan"),
        (FILMS, "Who directed Aliens?", "Aliens", "Alien"),
        (FILMS, "Who directed Alien 3?", "Alien 3", "Alien"),
        ("Aliens|directed_by|James Cameron\n", "Who directed Alien?", "Alien", "Aliens"),
    ],
)
def test_a_near_name_that_the_model_refuses_is_not_found(server, any_model, write, graph, question, written, stored):
    server.script = refusing()
    answer = sourcewise.ask(write("g.txt", graph), question, model=any_model)
    assert (answer.status, answer.values, answer.warnings) == ("not_found", [], [])
    assert answer.caveat == f"The graph has no {written!r}. The nearest name is {stored}."
    (call,) = server.calls
    assert question in call.question
    assert f": {stored}" in call.question


def test_a_misspelling_that_the_model_accepts_is_answered(server, any_model, write):
    answer = sourcewise.ask(write("g.txt", COUNTRIES), "Capital of Austrai?", model=any_model)
    assert answer.values == ["Vienna"]
    assert sum(map(is_about_a_name, server.calls)) == 1


@pytest.mark.parametrize("question", ["Capital of Austria?", "what is austria's capital", "Capital of [Austria]?"])
def test_an_exact_name_is_not_asked_about(server, any_model, write, question):
    assert sourcewise.ask(write("g.txt", COUNTRIES), question, model=any_model).values == ["Vienna"]
    assert not any(map(is_about_a_name, server.calls))


def test_a_refused_everyday_word_leaves_the_whole_graph(server, model, films):
    server.script = refusing(counting("~directed_by"))
    assert sourcewise.ask(films, "how many are there, gladiators and all", model=model).values == [6]
    server.script = refusing()
    assert "gladiators" in sourcewise.ask(films, "who directed gladiators", model=model).caveat


@pytest.mark.parametrize("operation", ['includes "Aliens"', 'keep value = "Aliens" | any'])
def test_a_near_name_in_an_operation_is_asked_about_too(server, model, films, operation):
    script = by_stage(SelectPath={"path": "~directed_by", "then": "yes or no"}, WriteOperations=operation)
    server.script = refusing(script)
    assert sourcewise.ask(films, "Did Ridley Scott direct Aliens?", model=model).status == "not_found"
    server.script = script
    assert sourcewise.ask(films, "Did Ridley Scott direct Aliens?", model=model).values == ["yes"]


@pytest.mark.parametrize(("film", "values"), [("Alien", ["yes"]), ("Aliens", []), ("Titanic", ["no"])])
def test_a_small_models_yes_is_about_the_name_in_the_question(server, films, film, values):
    server.script = refusing(by_stage(ChooseAim="yes or no"))
    model = sourcewise.connect("tiny-2b", base_url=server.url, cache=False)
    assert sourcewise.ask(films, f"Did Ridley Scott direct {film}?", model=model).values == values


def test_direct_shows_both_names_and_takes_a_refusal(server, any_model, write):
    server.script = refusing(lambda call: "Vienna")
    answer = sourcewise.ask(write("g.txt", COUNTRIES), "Capital of Australia?", program="direct", model=any_model)
    assert answer.status == "not_found"
    assert all(name in "".join(server.calls[0].texts) for name in ("Australia", "Austria"))


def test_a_class_has_the_members_of_its_subclasses(server, model):
    server.script = counting("Vehicle")
    answer = sourcewise.ask(CASES / "graph-subclass.ttl", "How many vehicles are there?", model=model)
    assert (answer.values, answer.warnings) == ([4], [])
    assert {"(Blue van, type, Van)", "(Van, subClassOf, Vehicle)"} <= set(map(str, answer.evidence))
    assert "(Blue van, type, Vehicle)" not in map(str, answer.evidence)


def test_a_class_with_no_member_of_its_own_is_counted_through_every_chain_once(server, model, write):
    server.script = counting("Animal")
    assert sourcewise.ask(write("g.ttl", ANIMALS), "How many animals are there?", model=model).values == [2]
    assert not [option for option in server.calls[0].options if option.startswith("_:")]


@pytest.mark.parametrize(
    ("question", "path", "operations", "values"),
    [
        ("Which animals does Ann own?", "~owner", 'keep type = "Animal"', ["Rex", "Tim"]),
        ("What else than animals does Ann own?", "~owner", 'keep type != "Animal"', ["Fern"]),
        ("Is Tim an animal?", "type", 'includes "Animal"', ["yes"]),
        ("Is Tim a mammal?", "type", 'includes "Mammal"', ["no"]),
        ("What is Tim?", "type", "list", ["Trout"]),
    ],
)
def test_a_test_of_type_holds_for_subclasses(server, model, write, question, path, operations, values):
    server.script = by_stage(SelectPath={"path": path, "then": "filter"}, WriteOperations=operations)
    assert sourcewise.ask(write("g.ttl", ANIMALS), question, model=model).values == values


def test_a_question_may_be_about_the_classes_themselves(server, model, write):
    server.script = by_stage(SelectPath={"path": "~subClassOf"})
    answer = sourcewise.ask(write("g.ttl", ANIMALS), "Which kinds of Mammal are there?", model=model)
    assert answer.values == ["Dog"]


def test_dublin_cores_type_does_not_hide_a_class(server, model, write):
    server.script = counting("Animal")
    graph = write("g.ttl", ANIMALS.replace(":Dog rdfs", ':Ann <http://purl.org/dc/terms/type> "keeper" . :Dog rdfs'))
    assert sourcewise.ask(graph, "How many animals are there?", model=model).values == [2]


@pytest.mark.parametrize(("pick", "count"), [(0, 1), (1, 2)])
def test_the_model_decides_whether_the_entity_itself_is_counted(server, model, films, pick, count):
    server.script = by_stage(
        SelectPath={"path": "directed_by > ~directed_by", "then": "count"},
        WriteOperations="count",
        Pick=lambda call: call.options[pick],
    )
    answer = sourcewise.ask(films, "How many films did the director of Heat make?", model=model)
    assert (answer.values, answer.warnings) == ([count], [])


CLASSES = st.integers(0, 4)


@given(st.sets(st.tuples(CLASSES, CLASSES)), st.sets(st.tuples(st.integers(0, 5), CLASSES)))
def test_any_hierarchy_counts_each_member_once_on_stored_triples(server, model, write, subclasses, members):
    members = {*members, (9, 0)}
    lines = [f"C{low}|subclass_of|C{high}" for low, high in sorted(subclasses)]
    lines += [f"m{member}|type|C{kind}" for member, kind in sorted(members)]
    within = {0}
    for _ in subclasses:
        within |= {low for low, high in subclasses if high in within}

    server.script = counting("C0")
    graph = sourcewise.open_source(write("g.txt", "\n".join(lines)), kind="graph")
    answer = sourcewise.ask(graph, "How many of C0 are there?", model=model)
    assert answer.values == [len({member for member, kind in members if kind in within})]
    assert {f"{each.head}|{each.relation}|{each.tail}" for each in answer.evidence} <= set(lines)
