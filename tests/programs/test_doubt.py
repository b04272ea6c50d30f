"""Spending more only in doubt: votes among a graph's paths, and ReadAgent's further pages."""

import pickle

import pytest
from scripted import Reply, by_stage, first_option
from scripted import small_model as small_model
from stories import FACT, QUESTION, careful_reader, is_gisting, story
from unsure import SURE, UNSURE, always, giving

import sourcewise

WHO = "Who directed Heat?"


def paths(first, *samples):
    """Select the first path at temperature 0, and each of the others under its seed."""
    return by_stage(SelectPath=lambda call: [first, *samples][call.body.get("seed", 0)])


def seeds(server):
    return sorted({call.body.get("seed", 0) for call in server.calls})


def ask_graph(films, model, **settings):
    return sourcewise.ask(films, WHO, model=model, settings={"profile": "capable", **settings})


def test_paths_vote_in_doubt_on_the_embedded_model(server, small_model, films):
    wrong = {"path": "starred", "then": "look up"}
    right = {"path": "directed_by", "then": "look up"}
    giving(server, paths(wrong, right, right, wrong, right, right), always(UNSURE))
    answer = ask_graph(films, small_model)
    assert (answer.values, answer.probability) == (["Michael Mann"], round(4 / 7, 4))
    assert answer.steps[-1] == "Asked again in doubt: 4 of 6 attempts gave this result"
    assert [evidence.relation for evidence in answer.evidence] == ["directed_by"]


@pytest.mark.parametrize(("probability", "settings"), [(SURE, {}), (UNSURE, {"samples": 0})])
def test_a_sure_answer_or_the_setting_spares_the_vote(server, small_model, films, probability, settings):
    giving(server, paths({"path": "directed_by", "then": "look up"}), always(probability))
    assert ask_graph(films, small_model, **settings).probability == probability
    assert seeds(server) == [0]


def test_a_server_is_sampled_only_if_the_setting_says_so(server, model, films):
    giving(server, paths("starred", "directed_by", "directed_by"), always(UNSURE))
    assert ask_graph(films, model).values == ["Al Pacino", "Robert De Niro"]
    assert seeds(server) == [0]
    assert ask_graph(films, model, samples=2).values == ["Michael Mann"]


def test_agreement_gives_a_probability_without_log_probabilities(server, model, films):
    server.script = paths("directed_by", "directed_by", Reply("Cut", finish_reason="length"), "directed_by")
    answer = ask_graph(films, model, samples=3)
    assert (answer.values, answer.probability) == (["Michael Mann"], 3 / 5)


def test_one_stray_sample_does_not_answer_a_question_that_has_no_answer(server, model, films):
    giving(server, paths("none", "none", "starred", "none"), always(UNSURE))
    assert ask_graph(films, model, samples=3).status == "not_found"


def test_a_pickle_from_before_the_newest_settings_still_loads():
    settings = sourcewise.load_program("auto", demos=2).settings
    del vars(settings)["samples"]
    loaded = pickle.loads(pickle.dumps(settings))
    assert (loaded.demos, loaded.samples) == (2, None)


@pytest.fixture
def book(write):
    return write("book.txt", story(6000, fact_at=0.35))


def opens_pages_in_order(call):
    if call.field in ("pages", "page"):
        return first_option(call)
    return careful_reader(call)


def answers(server):
    return [call for call in server.calls if call.stage in ("AnswerFromText", "ChooseOption")]


def read(book, model, choices=None, **settings):
    settings = {"pagination": "uniform", "search_hints": False, **settings}
    return sourcewise.ask(book, QUESTION, choices=choices, program="readagent", settings=settings, model=model)


def test_readagent_opens_pages_until_it_finds_the_answer(server, model, book):
    giving(server, opens_pages_in_order, always(SURE))
    answer = read(book, model)
    assert (answer.answer, answer.measures["look_ups"], answer.warnings) == ("under the ninth stair", 5, [])
    assert len(answers(server)) == 3


def test_readagent_opens_pages_until_it_is_sure_of_a_choice(server, model, book):
    giving(server, opens_pages_in_order, lambda call, token: SURE if FACT in call.system else UNSURE)
    answer = read(book, model, ["stair", "well"])
    assert (answer.measures["look_ups"], answer.probability) == (5, SURE)


@pytest.mark.parametrize(
    ("probability", "settings", "pages"),
    [
        (SURE, {}, 1),
        (UNSURE, {}, 5),
        (UNSURE, {"max_words": 200}, 8),
        (UNSURE, {"max_words": 1600}, 3),
        (UNSURE, {"max_pages": 7}, 7),
        (UNSURE, {"sure_above": 0}, 1),
    ],
)
def test_how_far_readagent_reads(server, model, book, probability, settings, pages):
    giving(server, opens_pages_in_order, always(probability))
    assert read(book, model, ["stair", "well"], **settings).measures["look_ups"] == pages


def test_readagent_reads_once_on_a_model_with_no_probabilities(server, model, book):
    server.script = opens_pages_in_order
    assert read(book, model).status == "not_found"
    assert len(answers(server)) == 1


@pytest.mark.parametrize(("probability", "pages"), [(SURE, 2), (None, 3)])
def test_a_small_model_that_is_sure_reads_fewer_of_the_searchs_pages(server, model, book, probability, pages):
    server.script = opens_pages_in_order
    if probability:
        giving(server, opens_pages_in_order, always(probability))
    answer = read(book, model, ["river", "stone"], profile="small", search_hints=True, max_words=200)
    assert answer.measures["look_ups"] == pages


@pytest.mark.parametrize("failure", [Reply("Cut", finish_reason="length"), Reply("Busy", status=500)])
def test_a_failure_in_a_later_round_leaves_the_earlier_answer(server, model, book, failure):
    def script(call):
        if len(answers(server)) > 1 and not is_gisting(call):
            return failure
        return opens_pages_in_order(call)

    giving(server, script, always(UNSURE))
    assert read(book, model, ["stair", "well"]).answer == "stair"


def test_a_later_round_that_finds_nothing_leaves_the_answer_that_was_found(server, model, book):
    def script(call):
        if len(answers(server)) > 3 and call.stage == "AnswerFromText":
            return "not found"
        return opens_pages_in_order(call)

    giving(server, script, always(0.6))
    answer = read(book, model, max_pages=8)
    assert (answer.answer, answer.measures["look_ups"]) == ("under the ninth stair", 8)
