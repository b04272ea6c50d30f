"""What a release offered keeps working, and what it stored still opens. Add to these files; never change them."""

import inspect
import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import dspy
import pytest
import typer
from conftest import ROOT
from scripted import by_stage, copy_nearest_demo
from stories import QUESTION, careful_reader, is_reading, story

import sourcewise
from sourcewise.cli.main import application
from sourcewise.experiments.benchmarks import BENCHMARKS
from sourcewise.experiments.tracking.connection import quiet_mlflow
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.calls.cache import CallCache
from sourcewise.optimizers.registry import OPTIMIZERS
from sourcewise.programs.readagent.memory import Memory
from sourcewise.programs.registry import PROGRAMS
from sourcewise.scoring.metrics import METRICS

RELEASES = sorted((ROOT / "tests" / "released").iterdir())
FIRST = RELEASES[0]
SAVED_MODULES = ROOT / "tests" / "core" / "saved_by_0_2"
ANSWERING_PROGRAMS = [name for name in PROGRAMS if name != "extract"]
NOT_PROMISED = {
    # These flags were ignored or refused.
    "command ask --teacher",
    "command chat --dry-run",
    "command chat --teacher",
    "command demo --teacher",
    "command serve --dry-run",
    "command serve --teacher",
    # No manual shows these names.
    "command compare run_a",
    "command compare run_b",
    "python compare run_a",
    "python compare run_b",
    "python connect reply_tokens",
    "python draw_questions hold_out",
}
for_each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
for_each_later_release = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
for_each_release_from_0_3 = pytest.mark.parametrize("release", RELEASES[2:], ids=lambda folder: folder.name)


def restore_store(release, home):
    home.mkdir()
    with closing(sqlite3.connect(home / "sourcewise.db")) as connection:
        connection.executescript((release / "store.sql").read_text())


def public_names():
    names = [
        f"{kind} {name}"
        for kind, table in (("benchmark", BENCHMARKS), ("metric", METRICS), ("optimizer", OPTIMIZERS))
        for name in table
    ]
    for name, command in typer.main.get_command(application()).commands.items():
        names += [f"command {name} {flag}" for each in command.params for flag in (*each.opts, *each.secondary_opts)]
    for name, program in PROGRAMS.items():
        names += [f"program {name} {setting}" for setting in program.settings_type.model_fields]
    for name in sourcewise.__all__:
        found = getattr(sourcewise, name)
        names.append(f"python {name}")
        if inspect.isfunction(found):
            names += [f"python {name} {parameter}" for parameter in inspect.signature(found).parameters]
    return names


def test_this_version_is_pinned_and_is_the_packages():
    assert sourcewise.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert sourcewise.__version__.rpartition(".")[0] in [folder.name for folder in RELEASES]


@for_each_release
def test_every_released_name_and_flag_is_still_there(release):
    lines = (release / "names.txt").read_text().splitlines()
    assert len(lines) > 30
    released = set()
    for line in lines:
        owner, names = line.split(": ")
        released.update(f"{owner} {name}".strip() for name in names.split() or [""])
    assert released - NOT_PROMISED <= set(public_names())


@for_each_release
def test_released_compiled_files_load_whole(release):
    files = sorted(release.glob("*.json"))
    programs = ANSWERING_PROGRAMS if release in RELEASES[:2] else PROGRAMS
    assert {file.stem for file in files} == set(programs)
    for file in files:
        stages = sourcewise.load_program(file).stages()
        for name, saved in json.loads(file.read_text())["stages"].items():
            loaded = stages[name]
            assert (loaded.signature.instructions, loaded.pool(), loaded.learned) == (
                saved["instructions"],
                saved["demos"],
                saved["learned"],
            )


@for_each_release
def test_a_released_store_opens_whole(release, cli, home, write):
    restore_store(release, home)
    comparison = cli("compare", "before", "after", "--json").json
    assert (comparison["n"], comparison["b"]["score"], comparison["b"]["usage"]["calls"]) == (2, 1, 2)
    with closing(sqlite3.connect(home / "sourcewise.db")) as connection:
        (stored,) = connection.execute("SELECT value FROM memories WHERE value LIKE '[%'").fetchone()
        calls = connection.execute("SELECT key FROM calls").fetchall()
    document = sourcewise.open_source(write("book.md", story(100, fact_at=0.5)))
    assert (
        "".join(page.passage.text for page in Memory.from_json([document], json.loads(stored)).pages()) == document.text
    )
    assert calls
    assert all(CallCache().get(key)[0].usage.input_tokens for (key,) in calls)


@for_each_later_release
def test_a_released_memory_is_not_read_again(release, home, write, server, model, monkeypatch):
    monkeypatch.setattr(Backend, "identity", "scripted")  # as when it was stored: the server's port changes
    restore_store(release, home)
    server.script = careful_reader
    program = sourcewise.load_program("readagent", max_words=60, min_words=20)
    answer = sourcewise.ask(write("book.md", story(100, fact_at=0.5)), QUESTION, program=program, model=model)
    assert answer.answer == "under the ninth stair"
    assert not any(map(is_reading, server.calls))


@for_each_later_release
def test_a_released_logged_model_answers(release, server, films):
    server.script = copy_nearest_demo
    config = {"source": str(films), "model": "scripted", "base_url": server.url}
    model = quiet_mlflow().pyfunc.load_model(str(release / "model"), model_config=config)
    assert model.predict("Who directed Jaws?")[0]["answer"] == "Steven Spielberg"


@for_each_later_release
def test_a_released_feedback_file_compiles(release, shop, model):
    program = sourcewise.compile("auto", shutil.copy(release / "feedback.csv", "."), model=model, track=False)
    assert [demo["question"] for demo in program.database.write.pool()] == ["Who lives in Peru?"]


@for_each_later_release
def test_a_released_files_reasoning_and_added_output_are_kept(release):
    stages = sourcewise.load_program(release / "auto.json").stages()
    assert "reasoning" in stages["database.write"].signature.output_fields
    assert "why" in stages["database.repair"].signature.output_fields


@for_each_release_from_0_3
def test_a_released_calibration_is_kept(release):
    sourcewise.save_program(sourcewise.load_program(release / "structgpt.json"), "again.json")
    old, new = (json.loads(Path(file).read_text()) for file in (release / "structgpt.json", "again.json"))
    assert new["calibrations"]["database"] == old["calibrations"]["database"]


@for_each_release_from_0_3
def test_a_released_extractor_shows_its_demonstration(release, server, model, write):
    server.script = by_stage(ExtractFields={"fee": "35"})
    contract = write("other.md", "The fee is $35 a month.")
    table = sourcewise.extract(contract, ["fee:number=the monthly fee"], program=release / "extract.json", model=model)
    assert table.values == [["other.md", 35]]
    assert server.calls[-1].demos


def test_what_dspys_own_save_wrote_in_a_release_still_loads(tmp_path):
    stages = json.loads((FIRST / "structgpt.json").read_text())["stages"]
    state = {
        place: {"demos": saved["demos"], "signature": {"instructions": f"{saved['instructions']} Please."}, "lm": None}
        for place, saved in stages.items()
    }
    state |= {"map_to_option": {"demos": [], "signature": {"instructions": "Map."}}, "metadata": {}}
    (tmp_path / "state.json").write_text(json.dumps(state))
    program = sourcewise.load_program("structgpt")
    program.load(tmp_path / "state.json")
    assert program.database.write.demos == stages["database.write"]["demos"]
    assert program.database.write.signature.instructions.endswith("Please.")


@for_each_release
@pytest.mark.parametrize("name", ANSWERING_PROGRAMS)
def test_a_released_file_answers_and_loses_nothing_when_it_is_saved_again(release, name, server, model, shop, write):
    server.script = by_stage(WriteSql="SELECT 1 FROM customers", WritePlan="1. a = SUMMARIZE(CTX) : What?")
    source = shop if name == "structgpt" else write("a.md", "The key is in the garden.")
    program = sourcewise.load_program(release / f"{name}.json")
    assert sourcewise.ask(source, "What is it?", program=program, model=model).status == "answered"
    sourcewise.save_program(program, "again.json")
    old, new = (json.loads(Path(file).read_text())["stages"] for file in (release / f"{name}.json", "again.json"))
    assert all(new[place][key] == old[place][key] for place in old for key in ("instructions", "demos", "learned"))
    assert sourcewise.load_program("again.json").stages().keys() >= old.keys()


def test_a_users_module_that_a_release_saved_is_migrated(tmp_path):
    class App(dspy.Module):
        def __init__(self):
            self.qa = sourcewise.load_program("readagent")

    stages = json.loads((FIRST / "readagent.json").read_text())["stages"]
    state = {
        f"qa.{place}": {"demos": saved["demos"], "signature": {"instructions": place}}
        for place, saved in stages.items()
    }
    (tmp_path / "app.json").write_text(json.dumps(state))
    module = App()
    sourcewise.load_into(module, tmp_path / "app.json")
    assert all(module.qa.stages()[place].signature.instructions == place for place in stages)
    assert module.qa.document.answer.write.demos == stages["document.answer.write"]["demos"]


class ModuleWithAProgram(dspy.Module):
    def __init__(self, name):
        self.qa = sourcewise.load_program(name)
        self.own = dspy.Predict("a -> b")


@pytest.mark.parametrize("name", ["auto", "pearl"])
@pytest.mark.parametrize("load", [dspy.Module.load, sourcewise.load_into])
def test_a_users_module_that_release_0_2_saved_opens_whole(name, load):
    file = SAVED_MODULES / f"module_with_{name}.json"
    module = ModuleWithAProgram(name)
    load(module, file)
    saved = json.loads(file.read_text())
    del saved["metadata"]
    predictors = dict(module.named_predictors())
    for path, state in saved.items():
        assert predictors[path].signature.instructions == state["signature"]["instructions"]


def test_a_users_module_keeps_a_stage_that_release_0_2_lacked():
    module = ModuleWithAProgram("auto")
    review = module.qa.database.review
    review.signature = review.signature.with_instructions("Look again.")
    module.save("module.json")
    loaded = ModuleWithAProgram("auto")
    loaded.load("module.json")
    assert loaded.qa.database.review.signature.instructions == "Look again."


def test_a_released_program_stays_brief_unless_told_otherwise():
    path = FIRST / "retrieve.json"
    kept, full = (
        sourcewise.load_program(path, **each).document.answer.write for each in ({}, {"answer_length": "full"})
    )
    assert ["few words" in each.signature.instructions for each in (kept, full)] == [True, False]
