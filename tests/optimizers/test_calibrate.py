import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Reply, ScriptedServer, by_stage
from unsure import giving

import sourcewise
from sourcewise.core.certainty import Certainty
from sourcewise.lm.backends.embedded import DEFAULT_MODEL
from sourcewise.optimizers.calibrate import Judged, fit
from sourcewise.programs.calibration import Calibration, calibration_for, shipped_calibrations


def number_in(call):
    return int(re.findall(r"(?:double|triple) (\d+)", call.question)[-1])


def doubles(call):
    return f"SELECT 2 * {number_in(call)} FROM customers LIMIT 1"


def multiplies(call):
    return f"SELECT {3 if 'triple' in call.question else 2} * {number_in(call)} FROM customers LIMIT 1"


@pytest.fixture
def sums(write, shop, server):
    """Questions for a model that is too sure: it gives 0.999 to the half that it gets right, and 0.8 to the rest."""
    giving(server, by_stage(WriteSql=doubles), lambda call, token: 0.8 if "triple" in call.question else 0.999)
    rows = [
        "split,question,answer,source",
        "train,What is double 50?,100,shop.db",
        "test,What is double 60?,120,shop.db",
    ]
    for number in range(1, 9):
        rows.append(f"val,What is double {number}?,{2 * number},shop.db")
        rows.append(f"val,What is triple {number}?,{3 * number},shop.db")
    return write("sums.csv", "\n".join(rows))


@pytest.fixture
def compile_sums(cli, server, sums):
    def run(*flags):
        arguments = ["--optimizer", "labels", "--out", "sums.json", "--no-track", "--json"]
        report = cli("compile", sums, *arguments, *server.flags, *flags).json["report"]
        return "\n".join(report), json.loads(sums.with_suffix(".json").read_text()).get("calibrations")

    return run


def test_compile_calibrates_for_its_own_model_only(compile_sums, server, model, shop):
    report, calibrations = compile_sums()
    assert "Calibrated on 16 validation questions (database), of which 8 were right" in report
    assert calibrations["database"]["model"] == "scripted"

    def probability(question, lm=model):
        return sourcewise.ask(shop, question, program="sums.json", settings={"demos": 1}, model=lm).probability

    assert probability("What is triple 20?") < 0.15
    assert probability("What is double 20?") > 0.85
    assert probability("What is triple 20?", sourcewise.connect("other", base_url=server.url)) == 0.8


def test_labels_alone_asks_a_model_elsewhere_only_if_told_to(compile_sums, server, monkeypatch):
    assert compile_sums("--no-calibrate")[1] is None
    monkeypatch.setattr("sourcewise.lm.backends.served.is_local_url", lambda url: False)
    report, calibrations = compile_sums()
    assert "Not calibrated" in report
    assert (calibrations, server.calls) == (None, [])
    assert "database" in compile_sums("--calibrate")[1]


def test_labels_alone_needs_no_working_model(compile_sums, server):
    server.script = lambda call: Reply("Wrong key", status=401)
    for flags in ([], ["--max-calls", "0"]):
        report, calibrations = compile_sums(*flags)
        assert "Not calibrated" in report
        assert calibrations is None


def test_labels_alone_downloads_no_model(sums, monkeypatch):
    monkeypatch.setattr("sourcewise.local.weights.Model.converted", lambda model, engine: None)
    monkeypatch.setattr("sourcewise.lm.backends.embedded.find_weights", lambda *_: pytest.fail("It was downloaded"))
    compiled = sourcewise.compile("auto", sums, optimizer="labels", model=DEFAULT_MODEL, track=False)
    assert any("is not on this machine" in line for line in compiled.provenance["report"])


def test_a_model_without_probabilities_is_asked_one_question(compile_sums, server):
    server.script = by_stage(WriteSql=doubles)
    _, calibrations = compile_sums()
    assert (calibrations, len(server.calls)) == (None, 1)


@pytest.mark.parametrize(("stronger_script", "answered_by"), [(multiplies, "strong"), (doubles, "scripted")])
def test_compile_chooses_to_escalate_only_where_that_gains(
    cli, compile_sums, server, shop, stronger_script, answered_by
):
    strong = ScriptedServer()
    strong.script = by_stage(WriteSql=stronger_script)
    flags = ["--escalate", "strong", "--escalate-url", strong.url]
    try:
        report, _ = compile_sums(*flags)
        passed, won = (8, 8) if answered_by == "strong" else (0, 0)
        assert f"passes {passed} of the 16 questions to strong, and wins {won}" in report
        models = [
            cli("ask", shop, "-q", question, "--program", "sums.json", *server.flags, *flags, "--json").json["model"]
            for question in ("What is double 20?", "What is triple 20?")
        ]
    finally:
        strong.stop()
    assert models == ["scripted", answered_by]


@pytest.mark.parametrize("is_in_doubt", [True, False])
def test_a_stronger_model_that_fails_or_is_not_tried_sets_no_threshold(compile_sums, server, is_in_doubt):
    if not is_in_doubt:
        giving(server, by_stage(WriteSql=multiplies), lambda call, token: 0.999)
    strong = ScriptedServer()
    strong.script = lambda call: Reply("Wrong key", status=401)
    try:
        report, calibrations = compile_sums("--escalate", "strong", "--escalate-url", strong.url)
    finally:
        strong.stop()
    assert "No threshold for --escalate was chosen" in report
    assert calibrations["database"].get("escalate_below") is None


@given(st.lists(st.tuples(st.lists(st.floats(-30, 0), min_size=1, max_size=4), st.booleans()), max_size=12))
def test_whatever_the_questions_a_surer_answer_is_no_less_probable(answers):
    calibration = fit([Judged(None, Certainty.of_tokens(tokens), is_right) for tokens, is_right in answers], "any")
    probabilities = [calibration.probability(Certainty.of_tokens([each])) for each in (-30, -3, -0.3, -0.003, 0)]
    assert probabilities == sorted(probabilities)
    assert 0 <= probabilities[0] <= probabilities[-1] <= 1


def test_a_calibration_that_saw_only_votes_does_not_doubt_an_answer_without_one():
    """Under a grammar a right choice can have very unlikely tokens, so here only the votes tell."""
    forced = Certainty.of_tokens([-9.0])
    answers = [Judged(None, replace(forced, votes=votes, voters=6), votes > 2) for votes in range(1, 7)] * 10
    calibration = fit(answers, "any")
    assert calibration.probability(replace(forced, votes=1, voters=6)) < 0.5 < calibration.probability(forced)


def test_the_shipped_calibration_serves_the_default_model_until_it_has_its_own(model, monkeypatch):
    shipped = Calibration(model=DEFAULT_MODEL, intercept=0, weights=(1, 0, 0), questions=100)
    own = shipped.model_copy(update={"questions": 10})
    monkeypatch.setitem(shipped_calibrations(), "table", shipped)
    default = sourcewise.connect(DEFAULT_MODEL)
    assert calibration_for({}, "table", default) is shipped
    assert calibration_for({"table": own}, "table", default) is own
    assert calibration_for({"table": own}, "table", model) is None


@pytest.mark.parametrize("kind", ["database", "table", "graph", "document choice"])
def test_the_default_model_comes_calibrated(kind):
    calibration = calibration_for({}, kind, sourcewise.connect(DEFAULT_MODEL))
    outvoted = replace(Certainty.of_tokens([-10.0]), votes=1, voters=6)
    assert calibration.probability(outvoted) < 0.5 < 0.8 < calibration.probability(Certainty.of_tokens([0.0]))


def test_a_dry_run_counts_the_calibration_and_sends_nothing(cli, server, sums):
    arguments = ["--optimizer", "labels", "--out", "sums.json", "--escalate", "strong", "--dry-run", "--json"]
    assert cli("compile", sums, *arguments, *server.flags).json["usage"]["calls"] >= 2 * 16
    assert server.authorizations == []
