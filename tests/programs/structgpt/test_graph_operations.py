"""The model chooses operations on a graph, and code runs them."""

import csv

import pyoxigraph
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scripted import by_stage, in_turn

import sourcewise
from sourcewise.scoring.metrics import METRICS
from sourcewise.sources.graph.graph import Step
from sourcewise.sources.graph.operations import Operation, OperationError, parse_operations, written

FLEET = """\
Argo|owner|Acme
Nina|owner|Acme
Pinta|owner|Acme
Vasa|owner|Zenith
Argo|built|1899-05-01
Nina|built|1900-12-31
Pinta|built|1950-01-01
Vasa|built|1899-05-11
Argo|tons|1,200
Nina|tons|90
Pinta|tons|90
Vasa|tons|400.5
Argo|yard|Hull
Nina|yard|Kiel
Pinta|yard|Kiel
Vasa|yard|Hull
"""


@pytest.fixture
def ask(server, model, write):
    fleet = write("fleet.txt", FLEET)

    def asking(about, path, *operations, **options):
        server.script = by_stage(
            SelectPath={"path": path, "then": "filter"},
            SelectSet={"chosen_set": path, "then": "filter"},
            WriteOperations=in_turn(*operations),
        )
        return sourcewise.ask(fleet, f"What of {about}?", model=model, **options)

    return asking


@pytest.mark.parametrize(
    ("about", "path", "operations", "values"),
    [
        ("Acme", "~owner", "keep built < 1900", ["Argo"]),
        ("Acme", "~owner", "keep built <= 1900 | count", [2]),
        ("Acme", "~owner", "keep built > 2000 | count", [0]),
        ("Acme", "~owner", 'keep built > "Nina"', ["Pinta"]),
        ("Acme", "~owner", 'keep yard != "kiel"', ["Argo"]),
        ("Acme", "~owner", "highest tons | follow yard", ["Hull"]),
        ("Acme", "~owner", "lowest tons", ["Nina", "Pinta"]),
        ("Acme", "~owner > tons", "lowest value | follow ~tons", ["Nina", "Pinta"]),
        ("Acme", "~owner", "lowest built 2", ["Argo", "Nina"]),
        ("Acme", "~owner", "sum tons", [1380]),
        ("Acme", "~owner > tons", "average value", [460]),
        ("Acme", "~owner", "follow tons | sum value", [1380]),
        ("Acme", "~owner > tons", "keep value < 100 | sum value", [180]),
        ("Acme", "~owner > tons", 'or "Zenith" | sum value', [1780.5]),
        ("Acme", "~owner", 'keep yard = "Atlantis" | count', [0]),
        ("Acme", "~owner", "keep built = 1900", ["Nina"]),
        ("Acme", "~owner", 'includes "300"', ["no"]),
        ("Acme", "~owner", "sum tons | divide by 1000", [1.38]),
        ("Vasa", "tons", "multiply by 2", [801]),
        ("Acme", "~owner", "lowest built 2 | show tons", [["Argo", 1200], ["Nina", 90]]),
        ("Acme", "~owner > yard", 'without "Zenith"', ["Kiel"]),
        ("Acme", "~owner", "commonest yard", ["Kiel"]),
        ("Acme", "~owner", "count by yard", [["Kiel", 2], ["Hull", 1]]),
        ("them all", "~built", "count by year(built)", [[1899, 2], [1900, 1], [1950, 1]]),
        ("them all", "~built", "commonest month(built)", ["1899-05"]),
        ("Acme", "~owner > built", "commonest year(value)", [1899, 1900, 1950]),
        ("Acme", "~owner", 'includes "Vasa"', ["no"]),
        ("Acme", "~owner", 'includes "Nina"', ["yes"]),
        ("Acme", "~owner", 'lower "Zenith"', ["Zenith"]),
        ("Acme", "~owner", 'sum tons | difference "Zenith"', [979.5]),
        ("Acme", "~owner > yard", 'and "Zenith"', ["Hull"]),
        ("Argo", "tons", "keep value > 1000 | any", ["yes"]),
        ("Argo", "built", 'higher "Vasa"', ["Vasa"]),
        ("Argo", "built", 'difference "Vasa"', ["10 days"]),
        ("Argo", "built", 'keep value < "Vasa" | any', ["yes"]),
        ("them all", "owner", "highest count(~owner)", ["Acme"]),
        ("them all", "~tons", "keep tons > 100\ncount", [2]),
    ],
)
def test_operations_give_the_graphs_own_answer_with_its_triples(ask, about, path, operations, values):
    answer = ask(about, path, operations)
    assert (answer.values, answer.warnings) == (values, [])
    assert answer.evidence
    assert all(f"{each.head}|{each.relation}|{each.tail}" in FLEET.splitlines() for each in answer.evidence)


def test_rows_have_named_columns(ask):
    found = [ask("Acme", "~owner", each).columns for each in ("count by yard", "count by year(built)", "show tons")]
    assert found == [["yard", "count"], ["year", "count"], ["name", "tons"]]


def test_a_number_that_is_no_year_goes_back_to_the_model(ask, server):
    assert ask("Acme", "~owner", "count by year(tons)", "count").values == [3]
    assert "90 has no year" in server.calls[-1].question


def test_the_evidence_holds_what_decided(ask):
    assert list(map(str, ask("Acme", "~owner", "highest tons").evidence)) == [
        "(Argo, owner, Acme)",
        "(Argo, tons, 1,200)",
    ]


def test_a_name_that_is_only_like_one_in_the_graph_is_a_warning(ask):
    assert ask("Acme", "~owner", 'includes "Pintas"').warnings == [
        "The graph has no 'Pintas'; it was taken to mean 'Pinta'."
    ]


def test_a_claim_takes_the_choices_words(ask):
    assert ask("Acme", "~owner", 'includes "Vasa"', choices=["True", "False"]).answer == "False"


@pytest.mark.parametrize(
    ("wrong", "why"), [("sum yard", "number or a date"), ("count | any", "cannot come after"), ("sort", "not one of")]
)
def test_operations_that_cannot_be_done_go_back_once(ask, server, wrong, why):
    assert ask("Acme", "~owner", wrong, "count").values == [3]
    assert why in server.calls[-1].question
    with pytest.raises(sourcewise.RunError, match=why):
        ask("Acme", "~owner", wrong)


def test_the_other_entity_is_tried_when_the_first_has_no_path(server, model, write):
    graph = write("g.txt", "Wings|member|Paul\nEric Clapton|born|1945\n")
    server.script = by_stage(
        SelectPath=lambda call: {"path": "member", "then": "yes or no"} if "member" in call.options else "none",
        WriteOperations='includes "Eric Clapton"',
    )
    assert sourcewise.ask(graph, "Was Eric Clapton in Wings?", model=model).answer == "no"


def test_the_model_may_decline_once_it_has_seen_the_attributes(ask):
    answer = ask("Acme", "~owner", "none: the ships have no price")
    assert (answer.status, answer.caveat, answer.evidence) == ("not_found", "the ships have no price", [])


def test_the_reason_for_no_path_is_the_caveat(server, model, films):
    server.script = by_stage(SelectPath={"path": "none", "caveat": "The graph has no takings."})
    answer = sourcewise.ask(films, "What did Heat earn?", model=model)
    assert (answer.status, answer.caveat) == ("not_found", "The graph has no takings.")


def test_a_name_that_only_describes_the_entity_is_no_warning(server, model, films):
    server.script = by_stage(SelectPath={"path": "~directed_by > release_year", "then": "look up"})
    answer = sourcewise.ask(films, "When did Steven Spielberg's films, such as Jaws, come out?", model=model)
    assert (answer.values, answer.warnings) == (["1975"], [])


def test_the_path_settles_which_namesake_is_meant(server, model, write):
    graph = write("g.txt", "Jazz|artist|Queen (band)\nQueen (album)|year|1973\n")
    server.script = by_stage(SelectPath={"path": "~artist", "then": "look up"})
    answer = sourcewise.ask(graph, "What did Queen record?", model=model)
    assert (answer.values, answer.steps[1], answer.warnings) == (["Jazz"], "Linked 'Queen' to Queen (band)", [])


def test_labels_find_the_operations_behind_an_answer(model, write):
    rows = ["Which ships of Acme were built before 1900?,Argo", "What do the ships of Acme weigh?,1380"]
    data = sourcewise.load_dataset(
        write("train.csv", "\n".join(["question,answer", *rows])),
        source=write("f.txt", FLEET + "Argo|tag|ships\nVasa|tag|ships\n"),
    )
    demos = sourcewise.compile("structgpt", data, model=model, track=False).stages()["graph.operations"].demos
    assert {demo["operations"] for demo in demos} == {"keep built < 1900", "sum tons"}


def test_labels_find_a_filter_on_a_lower_case_name(model, write):
    states = {"Argo": "active", "Nina": "active", "Pinta": "sunk", "Vasa": "sunk"}
    graph = write("f.txt", FLEET + "".join(f"{ship}|status|{state}\n" for ship, state in states.items()))
    rows = "question,answer\nWhich ships of Acme are active?,Argo|Nina\nHow many active ships has Acme?,2\n"
    stages = sourcewise.compile("structgpt", write("train.csv", rows), source=graph, model=model, track=False).stages()
    taught = {(demo["path"], demo["then"]) for demo in stages["graph.select_path"].demos}
    assert taught == {("~owner", "filter"), ("~owner", "count")}
    operations = {demo["operations"] for demo in stages["graph.operations"].demos}
    assert operations == {'keep status = "active"', 'keep status = "active" | count'}


names = st.text('ab |<"\\(.é', min_size=1, max_size=8).filter(lambda name: name == name.strip(" |.") and name[0] != '"')


@given(names, names, st.sampled_from(["<", ">=", "!="]), st.booleans())
def test_any_names_are_read_back_as_they_were_written(relation, value, comparator, counts):
    step = Step(relation, backwards=True)
    operations = [Operation("keep", step, counts, comparator, value), Operation("highest", step), Operation("count")]
    assert parse_operations(written(operations), {str(step): step}) == operations


@given(st.text(max_size=60))
def test_any_text_is_read_or_refused(text):
    try:
        assert all(isinstance(each, Operation) for each in parse_operations(text, {"a": Step("a")}))
    except OperationError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("name", "is_small"), [("qwen3:1.7b", True), ("SmolLM2-135M", True), ("qwen3-30b-a3b", False), ("big-1m", False)]
)
def test_a_small_model_is_asked_for_one_thing_at_a_time(server, films, name, is_small):
    sourcewise.ask(films, "Who directed Heat?", model=sourcewise.connect(name, base_url=server.url))
    assert [call.stage for call in server.calls] == ["ChooseAim"] * is_small + ["SelectPath"]


@pytest.mark.parametrize(
    ("question", "aim", "picks", "values"),
    [
        ("How many ships of Acme weigh under 100?", "count", ["whose owner", "tons is less than 100"], [2]),
        ("Which ships of Acme are from before 1900?", "filter", ["whose owner", "built is before 1900"], ["Argo"]),
        ("Which ships of Acme are from Kiel?", "filter", ["whose"], ["Nina", "Pinta"]),
        ("Which is the newest ship of Acme?", "superlative", ["whose owner", "most recent built"], ["Pinta"]),
        ("What do the ships of Acme weigh?", "sum or average", ["whose owner", "total of their tons"], [1380]),
        ("Is Argo over 1000 tons?", "yes or no", ["tons of X", "more than 1000"], ["yes"]),
        ("Is Santa Maria a ship of Acme?", "yes or no", ["whose owner"], ["no"]),
        ("Is Pinta or Argo heavier?", "comparison", ["tons of X", "greatest"], ["Argo"]),
        ("Which yard has most ships?", "superlative", ["every owner", "with the most"], ["Acme"]),
        ("What does Acme earn in all?", "sum or average", ["none"], []),
    ],
)
def test_a_small_model_picks_among_operations_in_words(server, write, question, aim, picks, values):
    def pick(call):
        wanted = picks.pop(0)
        return next(line[0] for line in call.question.splitlines() if line[1:3] == ". " and wanted in line)

    server.script, small = by_stage(ChooseAim=aim, Pick=pick), sourcewise.connect("tiny-1b", base_url=server.url)
    assert (sourcewise.ask(write("fleet.txt", FLEET), question, model=small).values, picks) == (values, [])


def test_the_example_set_has_sparqls_answers_and_right_choices_give_them(shared, server, model):
    music, store = shared / "samples" / "music.ttl", pyoxigraph.Store()
    store.load(path=music, format=pyoxigraph.RdfFormat.TURTLE, lenient=True)
    with (ROOT / "examples" / "music" / "questions.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 40
    for row in rows:
        found = store.query(row["sparql"], prefixes={"": "http://stardog.com/tutorial/"})
        expected = ["yes" if found else "no"] if row["sparql"].startswith("ASK") else [each[0].value for each in found]
        path = {"path": row["path"], "then": "filter"}
        server.script = by_stage(
            SelectPath=path, SelectSet={"chosen_set": row["path"], "then": "filter"}, WriteOperations=row["operations"]
        )
        answer, gold = sourcewise.ask(music, row["question"], model=model), {"answer": row["answer"].split("|")}
        assert METRICS["answer_match"](gold, {"answer": expected}) == 1, row["question"]
        assert (METRICS["answer_match"](gold, answer), answer.warnings) == (1, []), row["question"]


def test_two_dates_in_one_year_count_once(server, model, write):
    films = write(
        "f.txt", "Heat|by|Mann\nThief|by|Mann\nHeat|out|1995-12-06\nHeat|out|1995-12-15\nThief|out|1981-03-27\n"
    )
    server.script = by_stage(SelectPath={"path": "~by", "then": "count"}, WriteOperations="count by year(out)")
    assert sourcewise.ask(films, "What of Mann?", model=model).values == [[1981, 1], [1995, 1]]


@pytest.mark.parametrize(("yards", "shown"), [(2, 'yard ("Yard 0", "Yard 1")'), (13, "yard (Yard 0, …)")])
def test_the_model_sees_the_names_that_a_filter_may_use_if_they_are_few(server, model, write, yards, shown):
    ships = (f"Ship {at}|owner|Acme\nShip {at}|yard|Yard {at % yards}\nShip {at}|tons|{at}\n" for at in range(14))
    server.script = by_stage(SelectPath={"path": "~owner", "then": "filter"}, WriteOperations="count")
    sourcewise.ask(write("ships.txt", "".join(ships)), "What of Acme?", model=model)
    assert f"Attributes: owner (Acme), tons (0), {shown}" in server.calls[-1].question


def test_a_name_from_a_sample_of_the_ends_is_not_shown_as_the_only_one(server, model, write):
    ships = (f"Ship {at}|owner|Acme\nShip {at}|status|{'active' if at < 60 else 'sunk'}\n" for at in range(100))
    server.script = by_stage(SelectPath={"path": "~owner", "then": "filter"}, WriteOperations="count")
    sourcewise.ask(write("ships.txt", "".join(ships)), "What of Acme?", model=model)
    assert "status (active, …)" in server.calls[-1].question


def test_lists_of_names_never_crowd_the_window(server, write):
    facts = [f"Ship {at}|part_{part}|{f'{at}x{part}q' * 8}" for at in range(12) for part in range(29)]
    graph = write("ships.txt", "\n".join([*facts, *(f"Ship {at}|owner|Acme" for at in range(12))]))
    server.script = by_stage(SelectPath={"path": "~owner", "then": "count"}, WriteOperations="count")
    model = sourcewise.connect("scripted", base_url=server.url, context_window=4096)
    assert sourcewise.ask(graph, "How many has Acme?", model=model, settings={"max_hops": 1}).values == [12]


@pytest.mark.parametrize("choice", ["highest value", "keep value > 60000"])
def test_going_back_from_a_chosen_number_stays_on_the_path(server, model, write, choice):
    staff = [("Ann", "Sales", 50000), ("Bob", "Sales", 62000), ("Di", "Sales", 62000), ("Eve", "IT", 62000)]
    graph = write("staff.txt", "".join(f"{name}|works_in|{unit}\n{name}|salary|{pay}\n" for name, unit, pay in staff))
    server.script = by_stage(
        SelectPath={"path": "~works_in > salary", "then": "superlative"},
        WriteOperations=f"{choice} | follow ~salary",
    )
    answer = sourcewise.ask(graph, "Who earns most in Sales?", model=model)
    assert sorted(answer.values) == ["Bob", "Di"]
    assert ("Di", "Sales") in [(triple.head, triple.tail) for triple in answer.evidence]
