import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import dspy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import Reply, by_field
from stories import FACT, QUESTION, careful_reader, is_gisting, is_reading, story

import sourcewise
from sourcewise.core.text import count_words
from sourcewise.lm.tokens import estimate_tokens, framing_tokens


@pytest.fixture
def book(write, server):
    server.script = careful_reader
    return write("book.txt", story(3000, fact_at=0.5))


def ask(path, model, question=QUESTION, **changed):
    return sourcewise.ask(path, question, program="readagent", settings=changed, model=model)


def memory_of(path, model, **changed):
    """The memory, as the look-up is handed it."""
    handed = []
    program = sourcewise.load_program("readagent", **{**changed, "look_up": "off"})

    class Watching(dspy.utils.callback.BaseCallback):
        def on_module_start(self, call_id, instance, inputs):
            handed.extend(inputs["args"][:1])

    program.document.look_up.callbacks = [Watching()]
    sourcewise.ask(path, QUESTION, program=program, model=model)
    return handed[0]


def in_window(server, size):
    return sourcewise.connect("scripted", base_url=server.url, context_window=size, cache=False)


def largest_prompt(server):
    return max(estimate_tokens("\n".join(call.texts)) + framing_tokens(call.texts) for call in server.calls)


@pytest.mark.parametrize("look_up", ["parallel", "sequential"])
@pytest.mark.parametrize("expand", ["append", "in_place"])
def test_a_page_is_looked_up_and_cited(book, model, look_up, expand):
    answer = ask(book, model, look_up=look_up, expand=expand)
    (evidence,) = answer.evidence
    assert (answer.answer, answer.warnings, answer.measures["look_ups"]) == ("under the ninth stair", [], 1)
    assert evidence.text == FACT == book.read_text()[evidence.start : evidence.end]
    assert 0.5 < answer.measures["compression"] < 0.9


def test_gists_alone_open_no_page(book, model, server):
    assert ask(book, model, look_up="off").status == "not_found"
    assert [call.field for call in server.calls if not is_reading(call)] == [None]


def test_appended_pages_keep_the_memory_as_a_prefix_and_in_place_ones_replace_their_gist(book, model, server):
    ask(book, model)
    look_up, answer = server.calls[-2:]
    assert answer.system.startswith(look_up.system.rpartition("\n\n")[0])
    ask(book, model, expand="in_place")
    assert "A zircon is hidden." not in server.calls[-1].system
    assert server.calls[-1].system.index(FACT) < server.calls[-1].system.rindex("<page ")


def test_a_page_is_a_prefix_of_the_text_that_it_was_cut_from(book, model, server):
    sourcewise.ask(book, QUESTION, program="readagent", model=model, threads=1)
    pause, gist = server.calls[:2]
    assert pause.system.startswith(gist.system.rpartition("\n\n")[0])


@pytest.mark.parametrize("look_up", ["parallel", "sequential"])
def test_no_more_pages_are_opened_than_allowed(book, model, server, look_up):
    every = lambda call: Reply(json.dumps({"pages": call.options}))  # noqa: E731
    server.script = by_field(pages=every, text="Some words.")
    assert ask(book, model, look_up=look_up, max_pages=3).measures["look_ups"] == 3


def test_look_up_stops_when_the_window_is_full(book, server):
    server.script = by_field(pages=lambda call: call.options[:-1], text="Some words.")
    answer = ask(book, in_window(server, 2048), max_pages=20)
    assert 0 < answer.measures["look_ups"] < 8
    assert any("was full" in warning for warning in answer.warnings)
    assert largest_prompt(server) < 2048


@pytest.mark.parametrize("gist", ["", "word " * 900, "the river, " * 30, Reply("Cut off", finish_reason="length")])
def test_an_unusable_gist_is_replaced_and_reported(book, model, server, gist):
    server.script = lambda call: gist if is_gisting(call) else careful_reader(call)
    assert any("no usable gist" in warning for warning in ask(book, model).warnings)
    assert all(page.passage.text.split()[:5] == page.gist.split()[:5] for page in memory_of(book, model).pages())
    server.script = careful_reader
    assert ask(book, model, retry_gists=True).warnings == ask(book, model).warnings == []


pieces = st.sampled_from(
    [" ", "\n", "\n\n", ". ", "。", "语言", "A: ", "word " * 30, "x" * 300, "é", "😀" * 40, "<page 1>"]
)
texts = st.lists(pieces | st.text(st.characters(codec="utf-8", min_codepoint=32), max_size=30), max_size=40).map(
    "".join
)
replies = st.sampled_from(
    ["", "1", "2", "99", "-1", "page 1", "pages 1-2", "none", "no", "long " * 200, "語" * 25, "{"]
)


@settings(max_examples=30)
@given(
    texts.filter(str.strip),
    st.lists(replies, min_size=1, max_size=4),
    st.sampled_from([20, 60, 600]),
    st.sampled_from([512, 2048]),
    st.sampled_from([{}, {"look_up": "sequential"}, {"merge": True, "expand": "in_place"}, {"recent_pages": 2}]),
)
def test_pages_cover_any_text_and_prompts_fit_whatever_the_model_says(write, server, text, said, most, size, changed):
    turns = itertools.cycle(said)
    server.calls = []
    server.script = lambda call: Reply(next(turns) if call.field or is_gisting(call) else "An answer.")
    document = sourcewise.open_source(write("any.md", text))
    model = in_window(server, size)
    assert ask(document, model, max_words=most, **changed).status == "answered"
    pages = memory_of(document, model, max_words=most, **changed).pages()
    assert "".join(page.passage.text for page in pages) == document.text
    assert [page.number for page in pages] == list(range(1, len(pages) + 1))
    assert all(page.passage.text and (page.passage.words <= most or "merge" in changed) for page in pages)
    assert largest_prompt(server) < size


def test_chinese_with_no_space_is_paged_whole_and_searched(write, model, server):
    filler = "".join(chr(0x4E00 + at * 7919 % 3000) for at in range(30_000))
    path = write("long.txt", f"{filler[:20_000]}钥匙藏在花园里{filler[20_000:]}")
    server.script = by_field(text="花园")
    pages = memory_of(path, model).pages()
    assert "".join(page.passage.text for page in pages) == path.read_text()
    assert max(page.passage.words for page in pages) <= 600
    answer = sourcewise.ask(path, "钥匙藏在哪里？", program="retrieve", model=model)
    assert "钥匙藏在花园里" in server.calls[-1].system
    assert "花园" in answer.evidence[0].text
    assert largest_prompt(server) < 8192


def test_the_model_picks_the_pause_unless_pages_are_uniform(book, model, server):
    assert 280 <= memory_of(book, model).pages()[0].passage.words <= 400
    server.calls.clear()
    assert memory_of(book, model, pagination="uniform").pages()[0].passage.words == 600
    assert all(map(is_gisting, server.calls[:-1]))


def test_a_small_model_is_asked_for_pauses_only_if_the_setting_says_so(book, model, server):
    pages = memory_of(book, model, profile="small").pages()
    assert pages[0].passage.words == 400
    assert "pause" not in {call.field for call in server.calls}
    assert memory_of(book, model, profile="small", pagination="model").pages()[0].passage.words == 300


def test_a_memory_whose_pauses_a_small_model_chose_is_still_used(book, model, server):
    chosen = memory_of(book, model, profile="small", pagination="model")
    server.calls.clear()
    assert memory_of(book, model, profile="small").gists() == chosen.gists()
    book.write_text(f"{book.read_text()}\n\nThe end.")
    memory_of(book, model, profile="small")
    assert sum(map(is_reading, server.calls)) == 1


def test_a_million_words_are_read_and_a_planted_fact_is_reached(write, server):
    server.script = careful_reader
    model = in_window(server, 8192)
    calls = {}
    for words in (100_000, 1_000_000):
        path = write(f"{words}.txt", story(words, seed=words, fact_at=0.7))
        answer = ask(path, model, pagination="uniform")
        assert answer.evidence[0].text == FACT
        calls[words] = answer.usage.calls
    assert 9 < calls[1_000_000] / calls[100_000] < 11
    assert largest_prompt(server) < 8192
    server.calls.clear()
    assert ask(path, model, pagination="uniform", look_up="sequential").answer == "under the ninth stair"
    assert not any(map(is_reading, server.calls))


def test_merging_joins_the_pages_of_one_section(write, server):
    server.script = lambda call: False if call.field == "starts" else careful_reader(call)
    path = write("book.txt", story(6000, fact_at=0.3))
    model = in_window(server, 4096)
    memory = memory_of(path, model, max_words=100, merge=True)
    assert len(memory.parts) == len(memory.pages()) < 15
    assert ask(path, model, max_words=100, merge=True).evidence[0].text == FACT


def test_a_history_keeps_its_recent_pages_and_shortens_the_rest(book, model):
    memory = memory_of(book, model, max_words=150, recent_pages=3, pagination="uniform")
    assert [part.name.split()[0] for part in memory.parts] == ["pages"] * 3 + ["page"] * 3
    assert count_words(memory.gists()) < count_words(memory_of(book, model, max_words=150).gists()) / 2
    assert ask(book, model, max_words=150, recent_pages=3, pagination="uniform").evidence[0].text == FACT


def test_the_memory_is_made_again_only_when_its_recipe_changes(book, model, server, write):
    def readings(path=book, lm=model, program="readagent", **changed):
        server.calls.clear()
        sourcewise.ask(path, "Who came?", program=program, settings=changed, model=lm)
        return sum(map(is_reading, server.calls))

    assert readings()
    assert not readings(write("copy.txt", book.read_text()), max_pages=4, look_up="sequential")
    assert readings(task="Find the gems.")
    assert "Find the gems." in next(filter(is_gisting, server.calls)).question
    assert readings(max_words=400)
    assert readings(lm=sourcewise.connect("other", base_url=server.url, cache=False))
    reworded = sourcewise.load_program("readagent")
    stage = reworded.stages()["document.memorise.gist.shorten"]
    stage.signature = stage.signature.with_instructions("Be brief.")
    assert readings(program=reworded)


def test_only_appended_text_is_read(write, model, server):
    server.script = careful_reader
    text = story(20_000)
    first = ask(write("log.txt", text), model).usage.calls
    answer = ask(write("log.txt", f"{text}\n{story(500, seed=1, fact_at=1)}"), model)
    assert answer.evidence[0].text == FACT
    assert answer.usage.calls <= 10 < first / 10


def test_pages_stored_before_the_weights_were_known_are_not_read_again(write, model, server):
    server.script = careful_reader
    text = story(6000)
    ask(write("log.txt", text), model)
    first = sum(map(is_reading, server.calls))
    server.calls.clear()
    server.weights = "some-weights"
    ask(write("log.txt", f"{text}\nOne more line."), in_window(server, 8192))
    assert sum(map(is_reading, server.calls)) <= 3 < first / 5


def test_an_interrupted_reading_resumes(cli, book, server):
    command = ["ask", book, "-q", QUESTION, "--program", "readagent", "--no-cache", *server.flags]
    assert cli(*command, "--max-calls", 7).refused(1, "cap of 7")
    assert cli(*command, "--json").json["answer"] == "under the ninth stair"
    assert len({json.dumps(call.body) for call in server.calls}) == len(server.calls)


def test_pages_are_gisted_at_once(book, model, server):
    meeting = threading.Barrier(3, timeout=20)
    waiting = iter(range(3))

    def script(call):
        if is_gisting(call) and next(waiting, None) is not None:
            meeting.wait()
        return careful_reader(call)

    server.script = script
    assert sourcewise.ask(book, QUESTION, program="readagent", model=model, threads=3).evidence
    assert not meeting.broken


def test_two_processes_share_one_reading(new_process, book, server):
    command = ["ask", book, "-q", QUESTION, "--program", "readagent", "--no-cache", "--json", *server.flags]
    with ThreadPoolExecutor() as pool:
        answers = [result.json["answer"] for result in pool.map(lambda _: new_process(*command), range(2))]
    readings = [json.dumps(call.body) for call in server.calls if is_reading(call)]
    assert answers == ["under the ninth stair"] * 2
    assert len(set(readings)) == len(readings)


def test_several_documents_make_one_memory(write, book, model):
    answer = ask([write("other.txt", story(900, seed=3)), book], model)
    assert [(item.source, item.text) for item in answer.evidence] == [("book.txt", FACT)]


def test_sections_keep_to_their_files_and_prompts_to_the_budget(write, model, server):
    server.script = by_field(pages=lambda call: call.options, text="Some forty words. " + story(50)[:200])
    files = [write(f"part{at}.txt", story(2000, seed=at)) for at in range(6)]
    ask(files, model, budget=1400, max_pages=6)
    asked = [call.system.rpartition("\n\n")[0] for call in server.calls if not is_reading(call)]
    assert all(f"# {file.name}\n" in asked[0] for file in files)
    assert max(map(estimate_tokens, asked)) <= 1400


def test_the_model_may_open_no_page_if_that_is_allowed(book, model, server):
    server.script = by_field(pages=lambda call: call.options[-1:], text="Some words.")
    assert [ask(book, model, min_pages=least).measures["look_ups"] for least in (0, 1)] == [0, 1]


def test_a_new_command_asks_again_for_a_gist_that_was_refused(cli, book, server):
    command = ["ask", book, "-q", QUESTION, "--program", "readagent", "--json", *server.flags]
    server.script = lambda call: "the river, " * 30 if is_gisting(call) else careful_reader(call)
    assert any("no usable gist" in warning for warning in cli(*command).json["warnings"])
    server.script = careful_reader
    assert cli(*command, "--set", "retry_gists=true").json["warnings"] == []


def test_the_reader_returns_the_memory_with_its_pages_opened(book, model, server):
    reader = sourcewise.load_program("readagent").document.reader
    with dspy.context(lm=model):
        reading = reader([sourcewise.open_source(book)], QUESTION, max_tokens=4000)
    assert reading.pages_opened == 1
    assert "A zircon is hidden." in reading.text
    assert FACT in reading.text
    assert "AnswerFromText" not in {call.stage for call in server.calls}


def test_stages_keep_the_names_under_which_dspy_has_saved_users_modules():
    names = {name for name, _ in sourcewise.load_program("readagent").named_predictors()}
    assert names >= {
        "document.paginate.choose",
        "document.gist.shorten",
        "document.fold.starts_section",
        "document.look_up.parallel",
        "document.look_up.sequential",
        "document.answer.write",
    }
