import pytest
from scripted import Reply, by_field, by_stage, in_turn

import sourcewise


def triples(answer):
    return [(item.head, item.relation, item.tail) for item in answer.evidence]


def test_ask_gives_the_graphs_answer_with_its_triples(cli, server, films):
    server.script = by_field(path="directed_by > ~directed_by > release_year")
    answer = cli("ask", films, "-q", "When did other films by the director of Heat open?", *server.flags, "--json").json
    assert (answer["status"], answer["answer"], answer["values"]) == ("answered", "1981", ["1981"])
    assert [(item["head"], item["relation"], item["tail"]) for item in answer["evidence"]] == [
        ("Heat", "directed_by", "Michael Mann"),
        ("Thief", "directed_by", "Michael Mann"),
        ("Thief", "release_year", "1981"),
    ]
    assert {(item["kind"], item["source"]) for item in answer["evidence"]} == {("triple", "films.txt")}
    assert (answer["fallback"], answer["warnings"], answer["usage"]["calls"]) == (False, [], 1)
    assert answer["steps"][0] == "Chose structgpt for a graph"


def test_the_entity_is_masked_and_only_its_paths_are_offered(server, model, films):
    sourcewise.ask(films, "Who directed Duel?", model=model, settings={"max_hops": 2})
    (call,) = server.calls
    assert call.question == "Who directed X?"
    assert call.options == ["directed_by", "directed_by > ~directed_by", "none"]


def test_edges_work_both_ways(model, write):
    answer = sourcewise.ask(
        write("g.csv", "Heat,directed_by,Michael Mann\n"), "What did Michael Mann direct?", model=model
    )
    assert (answer.values, triples(answer)) == (["Heat"], [("Heat", "directed_by", "Michael Mann")])


def test_the_model_may_say_that_no_path_answers(server, model, films):
    server.script = by_field(path="none")
    answer = sourcewise.ask(films, "Who composed the music of Heat?", model=model)
    assert (answer.status, answer.values, answer.evidence) == ("not_found", [], [])


def test_stepwise_selects_fetches_judges_and_selects_answers(server, model, films):
    server.script = by_field(
        chosen=in_turn(["~directed_by"], ["starred"]),
        suffices=in_turn(False, True),
        text="list",
        answers=["James Caan"],
    )
    answer = sourcewise.ask(films, "Who acted for Michael Mann?", model=model, settings={"strategy": "stepwise"})
    assert [call.field for call in server.calls] == ["chosen", "suffices", "chosen", "suffices", "aim", "answers"]
    assert answer.values == ["James Caan"]
    assert triples(answer) == [("Thief", "directed_by", "Michael Mann"), ("Thief", "starred", "James Caan")]


@pytest.mark.parametrize("hops", [1, 2])
def test_stepwise_stops_at_the_hop_limit(server, model, films, hops):
    server.script = by_field(suffices=False)
    answer = sourcewise.ask(
        films, "Who directed Heat?", model=model, settings={"strategy": "stepwise", "max_hops": hops}
    )
    assert (answer.status, len(server.calls)) == ("not_found", 2 * hops)


def test_too_many_paths_go_stepwise(server, model, films):
    quietly = sourcewise.ask(films, "Who directed Heat?", model=model, settings={"max_paths": 2})
    loudly = sourcewise.ask(films, "Who directed Heat?", model=model, settings={"max_paths": 2, "strategy": "path"})
    assert "path" not in {call.field for call in server.calls}
    assert (quietly.values, quietly.fallback, loudly.fallback) == (["Michael Mann"], False, True)


def test_an_invented_answer_never_gets_through(server, model, films):
    server.script = by_field(chosen=["starred"], answers=["Tom Cruise"])
    with pytest.raises(sourcewise.RunError, match="not one of the options"):
        sourcewise.ask(films, "Who starred in Heat?", model=model, settings={"strategy": "stepwise"})


def test_a_word_that_contains_no_is_not_a_no(server, model, films):
    server.script = by_field(suffices=Reply("Governor"))
    with pytest.raises(sourcewise.RunError, match="neither yes nor no"):
        sourcewise.ask(films, "Who starred in Heat?", model=model, settings={"strategy": "stepwise"})


@pytest.mark.parametrize("strategy", ["path", "stepwise"])
def test_a_hub_is_counted_by_code_and_stays_out_of_the_prompt(server, model, write, strategy):
    hub = write("hub.txt", "".join(f"Film {number}|has_genre|Drama\n" for number in range(5000)))
    server.script = by_stage(
        SelectPath={"path": "~has_genre", "then": "count"}, ChooseAim="count", WriteOperations="count"
    )
    answer = sourcewise.ask(hub, "How many films are Drama?", model=model, settings={"strategy": strategy})
    assert answer.values == [5000]
    assert answer.warnings == ["The evidence is cut to the first 200 of 5,000 entities."]
    assert max(len("".join(call.texts)) for call in server.calls) < 2000


LINKING = """\
Alzheimer's disease|treated_with|Donepezil
Paris (France)|river|Seine
Paris (Texas)|river|Red River
The Who|founded_in|1964
It|founded_in|1986
Up|founded_in|2009
Up in the Air|founded_in|2010
C|founded_in|1972
C++|founded_in|1985
Zoë|founded_in|1990
東京|river|隅田川
river|founded_in|never
"""


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("how is alzheimers disease treated", "Donepezil"),
        ("Which river runs through Paris, Texas?", "Red River"),
        ("Which river of France runs through Paris?", "Seine"),
        ("When was The Who founded?", "1964"),
        ("When did It come up?", "1986"),
        ("When was Up in the Air made?", "2010"),
        ("When was [Up] in the air?", "2009"),
        ("When was C++ made?", "1985"),
        ("When was C made?", "1972"),
        ("What is zoe's year?", "1990"),
        ("東京の川は何ですか", "隅田川"),
    ],
)
def test_entities_are_linked_from_the_questions_own_words(model, write, question, value):
    assert sourcewise.ask(write("g.txt", LINKING), question, model=model).values == [value]


def test_ambiguous_and_unknown_names_get_no_answer(cli, server, write):
    graph = write("g.txt", LINKING)
    paris = cli("ask", graph, "-q", "Which river is in Paris?", *server.flags, "--json").json
    atlantis = cli("ask", graph, "-q", "Which river is in Atlantis?", *server.flags, "--json").json
    assert (paris["status"], paris["values"]) == ("ambiguous", ["Paris (France)", "Paris (Texas)"])
    assert (atlantis["status"], [call.stage for call in server.calls]) == ("not_found", ["SelectSet"])


def test_a_choice_that_the_graph_names_needs_no_further_call(cli, server, films):
    choices = ["--choice", "Ridley Scott", "--choice", "michael mann"]
    answer = cli("ask", films, "-q", "Who directed Heat?", *choices, *server.flags, "--json").json
    assert (answer["answer"], len(server.calls)) == ("michael mann", 1)


def test_direct_shows_the_graph_first_and_flags_an_unsupported_answer(server, model, films):
    server.script = in_turn("Michael Mann", "Orson Welles")
    right, invented = (sourcewise.ask(films, "Who made Thief?", program="direct", model=model) for _ in range(2))
    assert server.calls[0].system.startswith("(Heat, directed_by, Michael Mann)\n")
    assert (right.values, right.warnings) == (["Michael Mann"], [])
    assert ("Thief", "directed_by", "Michael Mann") in triples(right)
    assert invented.evidence == []
    assert "made it up" in invented.warnings[0]


def test_direct_says_when_it_cut_the_graph(server, model, films):
    server.script = in_turn("none")
    answer = sourcewise.ask(films, "Who made Jaws?", program="direct", model=model, settings={"max_triples": 2})
    assert server.calls[0].system.startswith("(Jaws, directed_by, Steven Spielberg)\n(Jaws, release_year, 1975)\n\n")
    assert answer.warnings == ["The model saw only 2 of the graph's 15 triples."]


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--set", "hops=2"], "max_hops"),
        (["--set", "max_hops=many"], "max_hops=many"),
        (["--set", "max_hops"], "KEY=VALUE"),
        (["--program", "magic"], "structgpt"),
        (["--program", "gone.json"], "gone.json does not exist"),
        (["-q", "Who else?"], "--questions FILE"),
    ],
)
def test_bad_flags_are_refused_with_what_would_do(cli, server, films, flags, phrase):
    assert cli("ask", films, "-q", "Who directed Heat?", *server.flags, *flags).refused(2, phrase)


def test_an_empty_question_is_refused(cli, server, films):
    assert cli("ask", films, "-q", " ", *server.flags).refused(2, "question is empty")


@pytest.mark.parametrize(
    ("question", "unused"), [("Who directed Alien 3?", "'3'"), ("Did Ridley Scott make Heat?", "'Heat'")]
)
def test_a_name_or_number_that_played_no_part_is_a_warning(model, films, question, unused):
    assert unused in sourcewise.ask(films, question, model=model).warnings[0]
