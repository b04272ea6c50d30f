import json
from pathlib import Path

import dspy
import pytest
from scripted import by_stage

import sourcewise
from sourcewise.signatures.pearl import ReduceActions

MINING_STAGES = {"document.mine.propose", "document.mine.reduce"}
MINED = "MOTIVE(CTX, X) : Find what moves X.\nFEAR(CTX, X) : Explain the keeper's fear."
REDUCED = "MOTIVE(CTX, X) : Find what moves X."


@pytest.fixture
def questions(write, server):
    server.script = by_stage(MineActions=MINED, ReduceActions=REDUCED)
    write("tale.txt", "Mara left because the lamp broke.\n")
    return write("questions.csv", "split,question,answer,source\ntrain,Why did Mara go?,The lamp,tale.txt\n")


def mine(program, questions, model):
    return sourcewise.compile(program, questions, optimizer="mine", model=model, track=False)


def mined_actions(program):
    return program.stages()["document.plan.write"].learned["actions"][7:]


def test_mining_stages_are_listed_but_hidden_from_prompt_optimizers():
    program = sourcewise.load_program("pearl", reasoning=True)
    assert program.stages().keys() >= MINING_STAGES
    for student in (program, program.focus("document"), program.deepcopy()):
        assert MINING_STAGES.isdisjoint(stage.place for stage in student.predictors())
    assert "reasoning" not in program.stages()["document.mine.propose"].signature.output_fields


def test_a_reworded_mining_stage_is_saved_and_used(questions, model, server):
    program = sourcewise.load_program("pearl")
    stage = program.stages()["document.mine.propose"]
    stage.signature = stage.signature.with_instructions("Invent bold actions.")
    sourcewise.save_program(program, "pearl.json")

    server.script = lambda call: MINED if "Invent bold actions." in call.system else REDUCED
    compiled = mine(sourcewise.load_program("pearl.json"), questions, model)
    assert "Invent bold actions." in server.calls[0].system
    assert mined_actions(compiled) == [REDUCED]
    sourcewise.save_program(compiled, "compiled.json")
    assert json.loads(Path("compiled.json").read_text())["stages"].keys() >= MINING_STAGES


def test_a_module_can_take_a_mining_stages_place(questions, model):
    class Renaming(dspy.Module):
        def __init__(self):
            self.reduce = dspy.Predict(ReduceActions)

        def forward(self, actions, most_actions, grammar):
            reduced = self.reduce(actions=actions, most_actions=most_actions, grammar=grammar).reduced
            return dspy.Prediction(reduced=reduced.replace("MOTIVE", "DRIVE"))

    program = sourcewise.load_program("pearl")
    program.set_stage("document.mine.reduce", Renaming())
    assert mined_actions(mine(program, questions, model)) == ["DRIVE(CTX, X) : Find what moves X."]


@pytest.mark.parametrize(("profile", "kept"), [("small", 1), ("capable", 2)])
def test_mining_follows_the_programs_profile(questions, model, server, profile, kept):
    server.script = by_stage(MineActions=MINED, ReduceActions=MINED)
    compiled = mine(sourcewise.load_program("pearl", profile=profile), questions, model)
    assert mined_actions(compiled) == MINED.splitlines()[:kept]
