"""Finding the right part of a long text."""

import dspy
import pytest
from scripted import by_stage
from stories import FACT, QUESTION, careful_reader, story

import sourcewise
from sourcewise.lm import embedders

LINK = "The ledger was taken by Orsolya."
PLACE = "Orsolya lives above the bakery."


def test_the_budget_follows_the_window(write, server):
    book = write("book.txt", story(60_000, fact_at=0.5))
    for window in (8192, 64_000):
        model = sourcewise.connect("scripted", base_url=server.url, cache=False, context_window=window)
        sourcewise.ask(book, "Where is the river?", program="retrieve", model=model)
    small, large = (len(call.system) for call in server.calls)
    assert 6 < large / small < 9


def test_the_model_searches_again_with_what_it_has_learned(write, server, model):
    book = write("book.txt", f"{LINK}\n\n{story(9000)}\n{PLACE}\n")
    server.script = by_stage(
        AnswerFromText=lambda call: "Above the bakery" if LINK in call.system and PLACE in call.system else "not found",
        SearchAgain="Orsolya",
    )
    answer = sourcewise.ask(book, "Where is the ledger now?", program="retrieve", model=model)
    assert (answer.answer, answer.evidence[0].text, answer.usage.calls) == ("Above the bakery", PLACE, 3)
    assert "searched for 'Orsolya'" in answer.steps[1]


@pytest.mark.parametrize(("search", "searches", "calls"), [("none", 3, 2), ("river", 3, 4), ("river", 1, 1)])
def test_searching_ends(write, server, model, search, searches, calls):
    server.script = by_stage(AnswerFromText="not found", SearchAgain=search)
    asking = {"program": "retrieve", "settings": {"searches": searches}, "model": model}
    answer = sourcewise.ask(write("book.txt", story(9000, fact_at=0.5)), QUESTION, **asking)
    assert (answer.status, answer.evidence, answer.usage.calls) == ("not_found", [], calls)


def test_the_passage_beside_a_match_is_read(write, server, model):
    book = write("book.txt", f"{story(4000)}\nThe zircon was next.\n\n{story(150, seed=1)}\n{PLACE}\n\n{story(4000)}")
    for search in ("hybrid", "bm25"):
        sourcewise.ask(book, QUESTION, program="retrieve", settings={"search": search}, model=model)
    assert [PLACE in call.system for call in server.calls] == [True, False]


def test_a_match_of_words_outlasts_an_embedder_that_knows_nothing(write, server, model):
    server.script = careful_reader
    book = write("book.txt", story(9000, fact_at=0.9))
    embedder = dspy.Embedder(lambda texts: [[1.0, 9.0 * (FACT in text)] for text in texts], caching=False)
    with dspy.context(embedder=embedder):
        answer = sourcewise.ask(book, QUESTION, program="retrieve", settings={"budget": 600}, model=model)
    assert answer.evidence[0].text == FACT


@pytest.mark.parametrize("hints", [True, False])
def test_the_look_up_sees_what_search_found(write, server, model, hints):
    server.script = by_stage(Gist="Weather.")
    settings = {"pagination": "uniform", "search_hints": hints}
    sourcewise.ask(
        write("a.txt", story(2400, fact_at=0.6)), QUESTION, program="readagent", settings=settings, model=model
    )
    (look_up,) = (call for call in server.calls if call.stage == "LookUpPages")
    assert (f"page 3: {FACT}" in look_up.question) == hints


@pytest.mark.parametrize(
    ("name", "hints", "finds"), [("tiny-2b", True, True), ("tiny-2b", False, False), ("large", True, False)]
)
def test_search_adds_pages_only_to_a_small_models_look_up(write, server, name, hints, finds):
    server.script = by_stage(Gist="Weather.", LookUpPages="page 1")
    answer = sourcewise.ask(
        write("a.txt", story(2400, fact_at=0.6)),
        QUESTION,
        program="readagent",
        settings={"pagination": "uniform", "search_hints": hints, "max_pages": 2},
        model=sourcewise.connect(name, base_url=server.url, cache=False),
    )
    assert (FACT in next(call for call in server.calls if call.stage == "AnswerFromText").system) == finds
    assert answer.measures["look_ups"] == 1 + finds


def test_search_supplies_the_pages_when_a_small_model_names_none(write, server):
    server.script = by_stage(Gist="Weather.", LookUpPages="dunno")
    model = sourcewise.connect("tiny-2b", base_url=server.url, cache=False)
    sourcewise.ask(write("a.txt", story(2400, fact_at=0.6)), QUESTION, program="readagent", model=model)
    assert FACT in next(call for call in server.calls if call.stage == "AnswerFromText").system


@pytest.mark.real_model
def test_the_embedded_models_find_a_passage_with_no_word_in_common(write, server, model, home):
    wanted = "A physician must certify any illness within three days."
    book = write("book.txt", f"{story(700)}\n{wanted}\n\n{story(700, seed=1)}")
    asking = {"program": "retrieve", "settings": {"budget": 300}, "model": model}
    sourcewise.ask(book, "Do I need a doctor's note when I am sick?", **asking)
    assert wanted in server.calls[0].system
    assert len(list(home.glob("imports/*.npy"))) == 1


@pytest.mark.real_model
def test_the_reranker_gives_the_scores_on_its_model_card():
    texts = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    scores = embedders.encoder(embedders.RERANKER).relevance("How many people live in Berlin?", texts)
    assert list(scores) == pytest.approx([8.607, -4.320], abs=0.01)
