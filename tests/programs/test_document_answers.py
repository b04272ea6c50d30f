import json
import re

import dspy
import pytest
from pdfs import lines, write_pdf
from scripted import by_field, by_stage, in_turn
from stories import FACT, QUESTION, careful_reader, is_gisting, is_reading, story

import sourcewise
from sourcewise.lm import embedders
from sourcewise.signatures.documents import FINDS_NO_ANSWER, GIVES_AN_ANSWER


@pytest.fixture
def book(write, server):
    server.script = careful_reader
    return write("book.txt", story(9000, fact_at=0.9))


@pytest.fixture
def quiz(write):
    places = dict(zip("abcdef", ["attic", "barn", "cellar", "dairy", "engine", "forge"], strict=True))
    text = "\n".join(
        f"{story(600, seed=ord(key))}\nThe gem{key} lies in the {place}.\n" for key, place in places.items()
    )
    write("gems.txt", text)
    rows = (f"{'test' if key == 'f' else 'train'},Where is gem{key}?,the {place}" for key, place in places.items())
    return write("quiz.csv", "split,question,answer,source\n" + "".join(f"{row},gems.txt\n" for row in rows))


@pytest.mark.parametrize("program", ["direct", "retrieve", "readagent"])
def test_a_pdf_is_cited_by_its_own_pages_and_a_false_citation_is_dropped(cli, server, tmp_path, program):
    server.weights = "v1"
    pages = [lines(text) for text in ("Preface.", "Contents.", "Rent is due monthly.", "The notice period is 45 days.")]
    path = write_pdf(tmp_path / "lease.pdf", *pages, labels=[(0, "ROMAN_LOWER"), (2, "ARABIC")])
    server.script = by_field(text=in_turn("45 days (page 99)", '"Notice may never be given" (page 99)'))
    command = ["ask", path, "-q", "What is the notice period?", "--program", program, "--set", "quotes=true"]
    answer = cli(*command, "--json", *server.flags).json
    (item,) = answer["evidence"]
    text = cli("inspect", path, "--dump", "--json").json["sources"][0]["text"]
    assert (answer["answer"], item["kind"], item["page"], item["printed_page"]) == ("45 days", "passage", 4, "2")
    assert item["text"] == text[item["start"] : item["end"]] == "The notice period is 45 days."
    assert "not in the source" in answer["warnings"][0]
    assert "lease.pdf, page 4 (printed 2):" in cli(*command, *server.flags).out


def test_a_true_quote_is_found_across_a_hard_wrap(write, model, server):
    path = write(
        "wrapped.txt", "It rained all day, and nobody in the village went out to\nmend the old mill. So it fell.\n"
    )
    server.script = in_turn("Weather", "Nobody in the village went out to mend the old mill")
    answer = sourcewise.ask(path, "Why?", settings={"quotes": True}, model=model)
    assert answer.evidence[0].text == "nobody in the village went out to\nmend the old mill"
    assert "out to mend" in server.calls[0].system


def test_an_answer_that_the_text_does_not_hold_is_flagged(book, model, server):
    server.script = lambda call: "In Paraguay"
    answer = sourcewise.ask(book, QUESTION, model=model)
    assert (answer.evidence, len(answer.warnings)) == ([], 1)
    assert "made it up" in answer.warnings[0]


def test_direct_says_which_part_it_kept(book, server):
    model = sourcewise.connect("scripted", base_url=server.url, cache=False, context_window=8192)
    first, last = (
        sourcewise.ask(book, QUESTION, program="direct", settings={"keep": end}, model=model)
        for end in ("first", "last")
    )
    assert (first.status, last.status) == ("not_found", "answered")
    assert re.search(r"only the first [\d,]+ of its 9,010 words", first.warnings[0])
    sourcewise.ask(book, QUESTION, program="direct", settings={"budget": 0}, model=model)
    assert "river" not in server.calls[-1].system


def test_direct_cuts_at_one_place_for_a_short_and_a_long_question(book, model, server):
    for question in ("Why?", "Why is it so? " * 40):
        sourcewise.ask(book, question, program="direct", model=model)
    assert server.calls[0].system == server.calls[1].system


def test_retrieve_keeps_the_documents_order_and_the_budget(write, model, server):
    path = write("notes.txt", f"An otter swam.\n\n{story(2000)}\nThe otter and the heron met.\n\n{story(2000, seed=1)}")
    answer = sourcewise.ask(path, 'Otter AND "heron"?', program="retrieve", settings={"budget": 500}, model=model)
    shown = server.calls[0].system
    assert shown.index("otter swam") < shown.index("[…]") < shown.index("heron met")
    assert answer.measures["compression"] > 0.85


def test_retrieve_searches_by_embeddings_when_told_to(book, model):
    embedder = dspy.Embedder(
        lambda texts: [[1.0, 9.0 * ("zircon" in text or "gem" in text)] for text in texts], caching=False
    )
    asking = {"program": "retrieve", "settings": {"search": "embeddings"}, "model": model}
    with dspy.context(embedder=embedder):
        assert sourcewise.ask(book, "Where is the gem?", **asking).evidence[0].text == FACT
    with pytest.raises(sourcewise.InputError, match="--embedder"):
        sourcewise.ask(book, "Where is the gem?", **asking)


def test_a_served_embedder_embeds_a_document_once(cli, book, server):
    command = ["ask", book, "--program", "retrieve", "--set", "search=embeddings", "--embedder", "tiny", *server.flags]
    assert cli(*command, "-q", QUESTION, "--json").json["evidence"][0]["text"] == FACT
    server.embedded.clear()
    cli(*command, "-q", "And the keeper?")
    assert server.embedded == ["And the keeper?", embedders.PROBE]


@pytest.mark.parametrize(
    ("words", "question", "chosen"),
    [(500, QUESTION, "direct"), (9000, QUESTION, "retrieve"), (9000, "Summarise the book.", "readagent")],
)
def test_auto_takes_the_cheapest_program_that_suits(write, model, server, words, question, chosen):
    server.script = by_field(asks_for="A" if question == QUESTION else "B")
    assert sourcewise.ask(write("a.txt", story(words)), question, model=model).steps[0].startswith(f"Chose {chosen}")


def test_options_are_shown_or_hidden(book, model, server):
    server.script = by_field(option="A stair", text="under the ninth stair")
    asking = {"choices": ["A well", "A stair"], "program": "retrieve", "model": model}
    assert sourcewise.ask(book, QUESTION, **asking).usage.calls == 1
    hidden = sourcewise.ask(book, QUESTION, settings={"show_options": False}, **asking)
    assert (hidden.answer, hidden.warnings) == ("A stair", [])
    assert ["A well" in call.question for call in server.calls] == [True, False, True]


def test_a_program_refuses_a_kind_that_it_does_not_read(cli, book, films, server):
    assert cli("ask", book, "-q", "Who?", "--program", "structgpt", *server.flags).refused(2, "is a document")
    assert cli("ask", films, "-q", "Who?", "--program", "readagent", *server.flags).refused(2, "is a graph")


def test_gisting_is_compiled_first_and_then_stays_frozen(cli, quiz, server):
    def script(call):
        if call.stage == "ProposeGisting":
            return "Keep every gem."
        if is_gisting(call):
            gems = re.findall(r"The gem. lies in the \w+", call.system)
            return " ".join(gems) if gems and call.system.endswith("Keep every gem.") else "Nothing much."
        return by_field(text="the attic")(call)

    server.script = script
    command = ["compile", quiz, "--program", "readagent", "--no-track", "--out", "p.json", *server.flags]
    report = cli(*command, "--optimizer", "gist,labels,bootstrap", "--json").json["report"]
    stages = json.loads((quiz.parent / "p.json").read_text())["stages"]
    assert "Chose a new instruction" in report[0]
    assert stages["document.memorise.gist.shorten"]["instructions"] == "Keep every gem."
    assert stages["document.memorise.gist.shorten"]["demos"] == []
    labelled = {
        "excerpt": "The gemb lies in the barn.",
        "question": "Where is gemb?",
        "answer": "the barn",
        "found": True,
        "cited": "the excerpt",
        "inferred": False,
    }
    assert labelled in stages["document.answer.write"]["demos"]
    server.calls.clear()
    run = cli("eval", quiz, "--program", "p.json", "--no-track", "--json", *server.flags).json
    assert not any(map(is_reading, server.calls))
    assert len(server.calls[-1].demos) == 2
    assert (run["metric"], run["metrics"]["look_up_recall"], run["metrics"]["look_ups"]) == ("token_f1", 0, 1)


def test_look_up_is_tuned_without_answering(quiz, model, server):
    def look_up(call):
        page = re.search(r"(page \d+): The gem", call.question)[1]
        return [page if "Trust the search." in call.system else "page 12"]

    def script(call):
        if call.field == "pages":
            return look_up(call)
        return by_stage(Gist="Weather.", ReflectOnInstruction="Trust the search.")(call)

    server.script = script
    # A change needs more than two questions to show a gain on.
    _, *rows = quiz.read_text().splitlines(keepends=True)
    quiz.write_text(quiz.read_text() + "".join(rows[:5]).replace("train,Where", "train,So where"))
    asking = {"settings": {"pagination": "uniform", "max_words": 300}, "model": model, "track": False}
    compiled = sourcewise.compile("readagent", quiz, optimizer="lookup", **asking)
    assert compiled.stages()["document.look_up"].signature.instructions == "Trust the search."
    assert "AnswerFromText" not in {call.stage for call in server.calls}
    assert "which was not read" in next(call.question for call in server.calls if call.stage == "ReflectOnInstruction")


def test_gepa_is_told_that_an_answer_is_too_long(quiz, model, server):
    server.script = by_stage(
        AnswerFromText="It is said to lie in some place or other", ReflectOnInstruction="Be brief."
    )
    sourcewise.compile("direct", quiz, optimizer="gepa", optimizer_calls=30, model=model, track=False)
    assert any("It has 10 words, and the reference 2." in call.question for call in server.calls)


def test_a_page_to_gist_follows_the_demonstrations_in_their_form(write, model, server):
    program = sourcewise.load_program("readagent", pagination="uniform")
    program.document.gist.shorten.demos = [{"excerpt": "A long tale.", "most_words": 2, "gist": "A tale."}]
    sourcewise.ask(write("a.txt", story(400, fact_at=0.5)), QUESTION, program=program, model=model)
    gisting = next(filter(is_gisting, server.calls))
    assert gisting.demos == [("Excerpt: A long tale.\nMost words: 2", "A tale.")]
    assert gisting.question.startswith("Excerpt:")
    assert (FACT in gisting.question, FACT in gisting.system) == (True, False)


@pytest.mark.parametrize(
    ("strict", "permissive", "expected"),
    [(True, "no", (1, 1)), (False, "yes", (1, 1)), (False, "partial", (0, 1)), (False, "no", (0, 0))],
)
def test_the_raters_give_lr1_and_lr2_at_no_cost_to_the_program(quiz, model, server, strict, permissive, expected):
    server.script = by_field(agrees=strict, verdict=permissive, text="in the old forge")
    run = sourcewise.evaluate("direct", quiz, model=model, teacher=model, track=False)
    assert (run.metrics["lr1"], run.metrics["lr2"]) == expected
    assert (run.usage.calls, run.score) == (1, 0.5)


def test_free_text_is_scored_against_its_best_reference(cli, write):
    write("a.txt", "Some text.")
    data = write("q.csv", "question,answer,source\nWho?,the dogs were running|他走了,a.txt\nWhat?,他走了,a.txt\n")
    said = write("p.jsonl", '{"id": 0, "answer": "The dog runs"}\n{"id": 1, "answer": "他走了"}\n')
    flags = ["--metric", "rouge1", "--metric", "rouge2", "--no-track", "--json"]
    metrics = cli("score", data, "--predictions", said, *flags).json["metrics"]
    expected = {"rouge1": (6 / 7 + 1) / 2, "rouge2": (0.4 + 1) / 2, "rougeL": (6 / 7 + 1) / 2, "token_f1": 0.5}
    assert metrics == pytest.approx(expected)


def test_quality_reports_its_subsets(shared, model):
    run = sourcewise.evaluate("direct", f"quality:{shared}/quality/breakaway.jsonl", model=model, track=False)
    numbers = {tag: [each.id.split("_")[-1] for each in run.outcomes if tag in each.tags] for tag in ("long", "longer")}
    assert numbers == {"long": ["4", "9", "10"], "longer": ["4"]}
    assert {"accuracy/short", "accuracy/hard"} < run.metrics.keys()
    data = sourcewise.load_dataset(f"quality:{shared}/quality", resplit=True)
    assert sum(map(len, data.values())) == 175
    assert not {each for (each,) in data["train"]["source"]} & {each for (each,) in data["test"]["source"]}


def test_narrativeqa_loads_its_stories_without_the_licence(shared):
    data = sourcewise.load_dataset(f"narrativeqa:{shared}/narrativeqa")
    examples = [*data.examples("valid"), *data.examples("test")]
    assert len(examples) == 184
    assert all(book.words > 7000 and "Gutenberg-tm" not in book.text for book in {each.source for each in examples})


def test_narrativeqa_puts_the_same_questions_to_the_summaries(shared):
    books, summaries = (
        sourcewise.load_dataset(f"{name}:{shared}/narrativeqa").examples("test")
        for name in ("narrativeqa", "narrativeqa-summaries")
    )
    assert [each.question for each in summaries] == [each.question for each in books]
    assert len({each.source.text for each in summaries}) == 5
    assert all(200 < each.source.words < 1000 for each in summaries)


def test_qmsum_spans_lead_to_their_turns(shared):
    data = sourcewise.load_dataset(f"qmsum:{shared}/qmsum")
    assert [len(data[split]) for split in ("train", "val", "test")] == [1008, 206, 229]
    turns = json.loads((shared / "qmsum/data/ALL/test/IS1003a.json").read_text())["meeting_transcripts"]
    example = data.examples("test", only="IS1003a")[1]
    assert example.source.text[slice(*example.spans[0])] == f"{turns[4]['speaker']}: {turns[4]['content']}\n"


def test_a_wrong_number_is_flagged_and_nothing_else_is_printed(new_process, write, server):
    server.script = lambda call: "thirty days"
    flags = ["--json", "--context-window", 8192, *server.flags]
    result = new_process("ask", write("a.md", "Notice is 90 days."), "-q", "How long?", *flags)
    assert ("made it up" in result.json["warnings"][0], result.err) == (True, "")


@pytest.mark.parametrize(
    ("name", "said", "kind", "status", "calls"),
    [
        ("tiny-2b", "not specified in the excerpt", FINDS_NO_ANSWER, "not_found", 2),
        ("tiny-2b", "beneath the floorboards", GIVES_AN_ANSWER, "answered", 2),
        ("tiny-2b", "the attic", FINDS_NO_ANSWER, "answered", 1),
        ("large", "beneath the floorboards", FINDS_NO_ANSWER, "answered", 1),
    ],
)
def test_a_small_model_may_say_in_its_own_words_that_it_found_nothing(write, server, name, said, kind, status, calls):
    server.script = by_stage(AnswerFromText=said, ClassifyReply=kind)
    model = sourcewise.connect(name, base_url=server.url, cache=False)
    answer = sourcewise.ask(write("a.txt", "The key lies in the attic."), "Where is the key?", model=model)
    assert (answer.status, len(server.calls)) == (status, calls)
    if status == "not_found":
        assert (answer.caveat, answer.evidence, answer.warnings) == (said, [], [])
