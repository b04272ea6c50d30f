import json
import re
import subprocess
import sys

import pytest
from conftest import QUESTIONS
from scripted import Reply, copy_nearest_demo, first_option
from stories import is_gisting, is_reading, story

import sourcewise
from sourcewise.lm.tokens import estimate_tokens, framing_tokens

MAGIC = "Think of the lamp."
EVERY = ("bootstrap", "mipro", "gepa", "optuna")
SUITED = {
    "direct": ("labels", *EVERY),
    "retrieve": ("labels", *EVERY),
    "readagent": ("labels", "gist", *EVERY),
    "pearl": ("mine", "refine", *EVERY),
    "structgpt": ("labels", *EVERY),
    "mixed": ("refine", *EVERY),
    "auto": ("labels", *EVERY),
}
PLACES = ["attic", "barn", "cellar", "dairy", "forge", "garden", "hall", "kiln", "loft", "mill", "nook", "oven"]


def is_proposing(call):
    return call.stage in ("ProposeInstruction", "ReflectOnInstruction", "ProposeGisting")


def teachable(call):
    """Right about the gem in the attic, and about the others only once its prompt has been improved."""
    if is_proposing(call):
        return f"{re.search('Instruction:(?: |.)(.*)', call.question, re.DOTALL)[1].split('Questions left')[0]} {MAGIC}"
    if call.stage == "MineActions" or call.stage == "ReduceActions":
        return "LOCATE(CTX, X) : Find where X is."
    gem = (re.findall(r"gem([a-l])\b", call.question) or [""])[0]
    place = PLACES[ord(gem or "a") - ord("a")]
    is_taught = gem in ("a", "b", "c") or call.demos or MAGIC in call.system
    if is_gisting(call):
        return " ".join(re.findall(r"The gem. lies in the \w+", call.system)[:2]) if MAGIC in call.system else "Little."
    if call.stage == "WritePlan":
        return f'1. a = FIND_FACTS(CTX, "gem{gem if is_taught else "z"}") : Where?'
    if call.stage == "WritePlanAcrossSources":
        return f'1. a = ASK(graph, "Where is gem{gem if is_taught else "z"}?")'
    if call.field == "path":
        return "lies_in" if "X?" in call.question or call.demos or MAGIC in call.system else "none"
    if call.field == "pages" and MAGIC in call.system:
        return re.findall(rf"(page \d+): The gem{gem}", call.question)[:1] or first_option(call)
    if call.field:
        return first_option(call)
    return f"the {place}" if gem and (is_taught or call.stage == "ExecuteStep") else "not found"


def source_for(program):
    return "gems.txt" if program in ("structgpt", "mixed") else "gems.md"


@pytest.fixture
def gems(write, server):
    """Twelve questions, on a document or on a graph."""
    server.script = teachable
    keys = "abcdefghijkl"

    def questions(program, words=50):
        source = source_for(program)
        facts = [(f"gem{key}", place) for key, place in zip(keys, PLACES, strict=True)]
        write(
            "gems.md",
            "\n".join(
                f"{story(words, seed=at)}\nThe {gem} lies in the {place}.\n" for at, (gem, place) in enumerate(facts)
            ),
        )
        write("gems.txt", "".join(f"{gem}|lies_in|the {place}\n{gem}|cut_by|Ann {gem[-1]}\n" for gem, place in facts))
        rows = []
        for at, (gem, place) in enumerate(facts):
            split = "test" if at == 11 else "train"
            question = f"Where is {gem} kept?" if at > 2 else f"Where is {gem}?"
            rows.append(f"{split},{question},the {place},{source}\n")
        return write("gems.csv", "split,question,answer,source\n" + "".join(rows))

    return questions


def compiled(program, data, optimizer, model, **options):
    return sourcewise.compile(program, data, optimizer=optimizer, model=model, track=False, **options)


@pytest.mark.parametrize("program", SUITED)
def test_every_suited_optimizer_changes_the_prompts_of_a_saved_program(program, gems, model, server, tmp_path):
    data = gems(program)
    settings = {"max_words": 70} if program == "readagent" else {}
    for optimizer in SUITED[program]:
        compiled(program, data, optimizer, model, optimizer_calls=120, settings=settings, out=f"{optimizer}.json")
    source = source_for(program)
    code = f"""
import sourcewise, sys
for name in sys.argv[1:]:
    model = sourcewise.connect(name, base_url={server.url!r})
    program = sourcewise.load_program(name, **({{}} if "." in name else {settings!r}))
    sourcewise.ask({source!r}, "Where is geml kept?", program=program, model=model)
"""
    server.calls.clear()
    files = [f"{optimizer}.json" for optimizer in SUITED[program]]
    subprocess.run([sys.executable, "-c", code, program, *files], check=True, cwd=tmp_path)
    prompts = {
        name: sorted(call.texts for call in server.calls if call.body["model"] == name) for name in (program, *files)
    }
    assert [name for name in files if not prompts[name] or prompts[name] == prompts[program]] == []


@pytest.mark.parametrize(("program", "optimizer"), [("structgpt", "mine"), ("direct", "refine"), ("retrieve", "gist")])
def test_an_unsuited_optimizer_says_what_it_is_for(cli, gems, server, program, optimizer):
    flags = ["--program", program, "--optimizer", optimizer, "--out", "p.json", "--no-track", *server.flags]
    assert cli("compile", gems(program), *flags).refused(2, f"`{optimizer}` is for")
    assert not server.calls


@pytest.mark.parametrize(
    ("program", "chain"), [("direct", "labels,bootstrap,mipro,gepa,optuna"), ("pearl", "mine,refine,gepa")]
)
def test_no_prompt_passes_the_window_and_no_document_is_saved(gems, server, tmp_path, program, chain):
    model = sourcewise.connect("scripted", base_url=server.url, context_window=8000)
    data = gems(program, words=450)
    sourcewise.evaluate(
        compiled(program, data, chain, model, optimizer_calls=40, out="p.json"), data, model=model, track=False
    )
    sizes = [estimate_tokens("\n".join(call.texts)) + framing_tokens(call.texts) for call in server.calls]
    assert 6000 < max(sizes) < 8000
    assert len((tmp_path / "p.json").read_text()) < 15_000


@pytest.mark.parametrize("optimizer", EVERY)
def test_an_optimizer_keeps_to_its_calls_and_never_sees_a_test_question(gems, model, server, optimizer):
    made = compiled("direct", gems("direct"), optimizer, model, optimizer_calls=30).provenance
    assert 0 < len(server.calls) == made["usage"]["calls"] <= 30
    assert not any("Where is geml" in text for call in server.calls for text in call.texts)


def test_a_val_split_that_serves_as_test_is_not_chosen_on(write, films, model, server):
    data = write("dev.csv", QUESTIONS.replace("test,", "val,"))
    compiled("structgpt", data, "gepa", model, optimizer_calls=30)
    assert not any("When did X come out" in call.question and "1979" in call.system for call in server.calls)
    assert len(compiled("structgpt", data, "mipro", model).provenance["question_digests"].split()) == 4


def test_gepas_feedback_names_the_stage_and_quotes_the_evidence(gems, model, server):
    compiled("readagent", gems("readagent"), "gepa", model, settings={"max_words": 70, "max_pages": 1})
    reflections = "\n".join(call.question for call in server.calls if is_proposing(call))
    assert re.search(r"This call is at fault \(look-up\)\. The answer is in 'The gem. lies in the \w+\.'", reflections)
    assert not any(MAGIC in call.system for call in server.calls if is_reading(call))


def test_the_teacher_proposes_and_the_student_is_judged(gems, model, server):
    teacher = sourcewise.connect("teacher", base_url=server.url)
    report = "\n".join(compiled("direct", gems("direct"), "gepa", model, teacher=teacher).provenance["report"])
    assert {(call.body["model"], is_proposing(call)) for call in server.calls} == {
        ("teacher", True),
        ("scripted", False),
    }
    assert re.search(rf"document.answer.write: new instructions\n  - Answer the .*\n  \+ Answer the .* {MAGIC}", report)


def test_an_instruction_that_quotes_a_training_answer_is_flagged(gems, model, server):
    data = gems("direct")
    server.script = lambda call: f"Say the cellar. {MAGIC}" if is_proposing(call) else teachable(call)
    report = compiled("direct", data, "gepa", model).provenance["report"]
    assert "quote the training answer 'the cellar'" in report[-1]


@pytest.mark.parametrize("optimizer", ["mipro", "gepa"])
@pytest.mark.parametrize("reply", [Reply(MAGIC, finish_reason="length"), Reply(f"<think>{MAGIC}")])
def test_a_cut_proposal_is_never_kept(gems, model, server, optimizer, reply):
    data = gems("direct")
    server.script = lambda call: reply if is_proposing(call) else teachable(call)
    compiled("direct", data, optimizer, model, optimizer_calls=60)
    assert any(map(is_proposing, server.calls))
    assert not any(MAGIC in call.system for call in server.calls)


@pytest.mark.parametrize("optimizer", EVERY)
def test_when_all_is_wrong_nothing_is_learned(gems, model, server, optimizer):
    data = gems("pearl")
    server.script = lambda call: "1. a = SUMMARIZE(CTX) : What?" if call.stage == "WritePlan" else "a well"
    made = compiled("pearl", data, optimizer, model, optimizer_calls=60).provenance
    assert not made["learned"]
    assert re.search(r"gold: the \w+  predicted: a well", made["report"][0])
    assert any(line.startswith("Nothing was learned") for line in made["report"])


@pytest.mark.parametrize("optimizer", EVERY)
def test_a_capped_compile_resumes_and_pays_for_nothing_twice(cli, gems, server, tmp_path, optimizer):
    flags = ["--optimizer", optimizer, "--optimizer-calls", 60, "--teacher", "big", "--no-track", *server.flags]
    command = ["compile", gems("direct"), "--program", "direct", "--out", "p.json", "--threads", 4, *flags]
    assert cli(*command, "--max-calls", 9).refused(1, "cap of 9")
    assert (len(server.calls), (tmp_path / "p.json").exists()) == (9, False)
    assert cli(*command, "--json").json["learned"]
    answered = [json.dumps(call.body) for call in server.calls if not is_proposing(call)]
    assert len(set(answered)) == len(answered)


def test_a_study_takes_the_cheapest_of_the_best_and_continues_where_it_ended(questions, model, server):
    server.weights = "v1"
    server.script = copy_nearest_demo
    first = compiled("structgpt", questions, "optuna", model, optimizer_calls=20).provenance["report"][0]
    server.calls.clear()
    assert compiled("structgpt", questions, "optuna", model, optimizer_calls=20).provenance["report"][0] == first
    assert len(server.calls) <= 4


@pytest.mark.parametrize("optimizer", EVERY)
def test_a_broken_metric_ends_compiling(gems, model, optimizer):
    with pytest.raises(sourcewise.InputError, match="Your metric failed"):
        compiled("direct", gems("direct"), optimizer, model, metric=lambda example, _: example["missing"])


def test_mining_passes_over_a_failed_call(gems, model, server):
    data = gems("pearl")
    server.script = lambda call: Reply(status=400) if "gemb" in call.question else teachable(call)
    assert compiled("pearl", data, "mine", model).provenance["learned"]
