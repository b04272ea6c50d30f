"""The help that a model gets follows its size, unless the setting `profile` says otherwise."""

import json

import pytest
from scripted import by_stage
from stories import QUESTION, careful_reader, is_reading, story

import sourcewise
from sourcewise.programs.registry import PROGRAMS

SMALL = "tiny-1b"
CAPABLE = "scripted"


@pytest.fixture
def connect(server):
    return lambda name: sourcewise.connect(name, base_url=server.url, cache=False)


@pytest.fixture
def prompts(server, connect):
    """Ask a question, and return the text of each call that it made."""

    def ask(source, question, program, model, **settings):
        server.calls.clear()
        sourcewise.ask(source, question, program=program, settings=settings, model=connect(model), threads=1)
        return [call.texts for call in server.calls]

    return ask


@pytest.mark.parametrize("program", sorted(PROGRAMS.keys() - {"structgpt"}))
def test_the_setting_overrules_a_models_size_on_documents(server, prompts, write, program):
    server.script = by_stage(WritePlan="1. a = SUMMARIZE(CTX) : What?")
    asked = (write("a.md", "The key is in the garden."), "Where is the key?", program)
    prompts(*asked, SMALL)  # any memory is made now
    prompts(*asked, CAPABLE)
    small = prompts(*asked, SMALL)
    capable = prompts(*asked, CAPABLE)
    assert small != capable
    assert prompts(*asked, CAPABLE, profile="small") == small
    assert prompts(*asked, SMALL, profile="capable") == capable


@pytest.mark.parametrize("source", ["shop", "films"])
def test_the_setting_overrules_a_models_size_on_structured_data(request, prompts, source):
    asked = (request.getfixturevalue(source), "Who directed Heat?", "structgpt")
    small = prompts(*asked, SMALL)
    capable = prompts(*asked, CAPABLE)
    assert small != capable
    assert prompts(*asked, CAPABLE, profile="small") == small
    assert prompts(*asked, SMALL, profile="capable") == capable


def test_the_setting_holds_for_the_model_that_set_lm_gave(server, connect, shop):
    program = sourcewise.load_program("structgpt", profile="small")
    program.set_lm(connect(CAPABLE))
    program(source=shop, question="How many?")
    assert server.calls[-1].demos


@pytest.mark.parametrize(
    ("profile", "model", "own_model"), [("auto", CAPABLE, SMALL), ("auto", SMALL, CAPABLE), ("small", SMALL, CAPABLE)]
)
def test_a_stage_with_a_model_of_its_own_follows_that_model(server, connect, shop, profile, model, own_model):
    program = sourcewise.load_program("structgpt", profile=profile)
    program.database.write.lm = connect(own_model)
    sourcewise.ask(shop, "How many?", program=program, model=connect(model))
    assert bool(server.calls[-1].demos) == (own_model == SMALL)


def test_a_memory_serves_every_profile(server, model, write):
    server.script = careful_reader
    book = write("book.md", story(3000, fact_at=0.5))
    sourcewise.ask(book, QUESTION, program="readagent", model=model)
    assert any(map(is_reading, server.calls))
    server.calls.clear()
    sourcewise.ask(book, QUESTION, program="readagent", settings={"profile": "small"}, model=model)
    assert not any(map(is_reading, server.calls))


def test_a_compiled_file_names_the_profile_only_if_it_was_set(tmp_path):
    sourcewise.load_program("auto").save("default.json")
    sourcewise.load_program("auto", profile="small").save("small.json")
    assert "profile" not in json.loads((tmp_path / "default.json").read_text())["settings"]
    assert sourcewise.load_program("small.json").settings.profile == "small"
    assert sourcewise.load_program("small.json", profile="auto").settings.profile == "auto"


def test_an_unknown_profile_is_refused(cli, server, shop):
    assert cli("ask", shop, "-q", "How many?", "--set", "profile=tiny", *server.flags).refused(2, "small", "capable")
