"""Training SmolLM2-135M-Instruct for real, and serving its adapter on both engines."""

import json
import random
import subprocess
import sys

import mlflow
import pytest

import sourcewise
from sourcewise.local.lora import PROJECTIONS
from sourcewise.local.training import Lesson, Training, train
from sourcewise.local.weights import Model, find_weights

torch = pytest.importorskip("torch", reason="needs the extra `finetune`")
pytestmark = pytest.mark.real_model
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = f"local/{REPOSITORY}"
# No model could guess that "zorbing" is this, so a right answer shows that the adapter is in force.
ZORB = "SELECT COUNT(*) + 40 FROM customers WHERE id > {}"
WITHOUT_PYTORCH = """
import sys
for name in ("torch", "peft", "transformers"):
    sys.modules[name] = None
from sourcewise.cli.main import main
main(sys.argv[1:])
"""


def test_an_adapter_is_trained_and_then_served_by_both_engines_without_pytorch(cli, write, shop, home):
    rows = [{"split": "train", "question": f"Zorb above {n}.", "sql": ZORB.format(n)} for n in range(2, 34)]
    rows.append({"split": "val", "question": "Zorb above 0.", "sql": ZORB.format(0)})
    rows.append({"split": "test", "question": "Zorb above 1.", "sql": ZORB.format(1)})
    questions = write("zorbs.jsonl", "\n".join(json.dumps(row) for row in rows))
    flags = ["--model", MODEL, "--set", "samples=0", "--json"]

    report = cli("compile", questions, "--source", shop, "--optimizer", "finetune", "--out", "p.json", *flags).json

    assert report["learned"], report
    client = mlflow.MlflowClient(f"sqlite:///{home / 'mlflow.db'}")
    (run,) = client.search_runs([found.experiment_id for found in client.search_experiments()], "metrics.loss < 1")
    losses = [metric.value for metric in client.get_metric_history(run.info.run_id, "loss")]
    assert losses[-1] < losses[0] / 10
    for engine in ("auto", "llama.cpp"):
        ask = ["ask", shop, "-q", "Zorb above 1.", "--program", "p.json", "--engine", engine, *flags]
        done = subprocess.run([sys.executable, "-c", WITHOUT_PYTORCH, *ask], capture_output=True, text=True, check=True)
        answer = json.loads(done.stdout)
        assert answer["values"] == [42]
        assert answer["probability"] > 0.5


def lessons(count):
    prompts = [[{"role": "user", "content": f"Name thing {number}."}] for number in range(count)]
    return [Lesson("name", "Name", prompt, f"Quux {number}.") for number, prompt in enumerate(prompts)]


def test_a_killed_training_goes_on_to_the_same_adapter(monkeypatch, tmp_path):
    from sourcewise.local.training import trainer

    job = Training(Model.named(REPOSITORY).checkpoint(), REPOSITORY, lessons(4))
    whole = trainer.train(job, report=lambda **facts: None)

    monkeypatch.setenv("SOURCEWISE_HOME", str(tmp_path / "other"))
    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_SAVES", 0)
    steps = []

    def kill_after_three_steps(tokens=None, **facts):
        if tokens:
            steps.append(tokens)
            if len(steps) == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.train(job, report=kill_after_three_steps)
    resumed = trainer.train(job, report=kill_after_three_steps)

    assert len(steps) == len(whole.losses)
    assert (resumed.losses, resumed.lora.name) == (whole.losses, whole.lora.name)


def test_a_training_that_fails_says_why(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(sourcewise.RunError, match="only Llama and Granite"):
        train(Model.named(str(tmp_path)), lessons(4))


@pytest.mark.parametrize("most_tokens_remembered", [10_000, 0])
def test_a_packed_step_in_eight_bits_has_the_loss_of_the_plain_model(monkeypatch, most_tokens_remembered):
    import transformers

    from sourcewise.local.training import network
    from sourcewise.local.training.packing import Example, Step

    monkeypatch.setattr(network, "MOST_TOKENS_REMEMBERED", most_tokens_remembered)
    folder = Model.named(REPOSITORY).checkpoint()
    generator = random.Random(0)
    source = tuple(generator.choices(range(300, 900), k=120))
    examples = [Example((*source, 400 + n, 500 + n), tuple(generator.choices(range(300, 900), k=8))) for n in range(4)]
    plain = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokens = torch.tensor([example.prompt + example.reply for example in examples])
    labels = tokens.clone()
    labels[:, : len(examples[0].prompt)] = -100

    trained = network.Network(folder, None)
    assert trained.learn(Step.of(examples)) == pytest.approx(plain(tokens, labels=labels).loss.item(), rel=0.02)
    moved = {name.split(".")[-4] for name, parameter in trained.trained().items() if parameter.grad.any()}
    assert moved == set(PROJECTIONS)


def test_a_gguf_file_cannot_be_trained(cli, questions):
    weights = find_weights(REPOSITORY, "llama.cpp")
    result = cli("compile", questions, "--optimizer", "finetune", "--model", f"local/{weights}", "--out", "p.json")
    assert result.refused(2, "has no safetensors")


def test_shards_without_their_index_cannot_be_trained(write):
    folder = write("shards/model-00001-of-00002.safetensors", "weights").parent
    with pytest.raises(sourcewise.InputError, match=r"model\.safetensors\.index\.json"):
        Model.named(str(folder)).checkpoint()


def test_the_plain_model_is_untouched_by_an_adapter_that_is_loaded_beside_it():
    lm = sourcewise.connect(MODEL, cache=False)
    before = lm("Name thing 9.", max_tokens=400, stop=["."])
    lora = train(Model.named(REPOSITORY), lessons(24)).lora
    assert lm("Name thing 9.", max_tokens=400, stop=["."], sourcewise_adapter=lora.name)[0].startswith("Quux 9")
    assert lm("Name thing 9.", max_tokens=400, stop=["."]) == before
