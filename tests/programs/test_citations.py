"""The model cites numbered passages, and code checks them."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Reply, by_field, by_stage
from stories import story

import sourcewise

RENT = "The rent is 900 euros a month."
DEPOSIT = "A physician must certify any illness."
NOTICE = "The notice period is 45 days."


@pytest.fixture
def leases(write):
    write("leases/flat.md", f"{RENT}\n\n{story(200)}\n{NOTICE}\n\n{story(200, seed=1)}\n{DEPOSIT}\n")
    return write("leases/shop.md", f"{story(200, seed=2)}\n{NOTICE}\n").parent


def number_of(sentence, call, which=0):
    return re.findall(rf"\[(#\d+)\][^#]*{sentence}", call.system)[which]


@pytest.fixture
def ask(server, model, leases):
    """In the reply, a sentence in braces stands for its passage's number; with `!`, for that in the last file."""

    def asking(reply, question="What does the lease say?", **options):
        def script(call):
            filled = re.sub(r"\{(!?)(.*?)\}", lambda each: number_of(each[2], call, -len(each[1])), reply)
            return Reply(filled)

        server.script = script
        return sourcewise.ask(leases, question, model=model, **options)

    return asking


def cited(answer):
    return [(each.source.rpartition("/")[2], each.text) for each in answer.evidence]


@pytest.mark.parametrize(("mark", "file"), [("", "flat.md"), ("!", "shop.md")])
def test_a_sentence_that_two_files_share_is_cited_in_the_right_one(ask, mark, file):
    answer = ask(f"Answer: 45 days\nFound: yes\nCited: {{{mark}{NOTICE}}}")
    assert (answer.answer, cited(answer), answer.warnings) == ("45 days", [(file, NOTICE)], [])


def test_a_list_keeps_its_lines_and_loses_its_marks(ask):
    answer = ask(f"- 900 euros a month [{{{RENT}}}]\n- 45 days of notice [{{{NOTICE}}}]")
    assert (answer.answer, answer.warnings) == ("- 900 euros a month\n- 45 days of notice", [])
    assert [RENT in answer.evidence[0].text, NOTICE in answer.evidence[1].text] == [True, True]


@pytest.mark.parametrize(("said", "sentence"), [("10,800 euros", RENT), ("Un médecin", DEPOSIT)])
def test_an_inferred_answer_has_its_passage_and_no_warning(ask, said, sentence):
    answer = ask(f"Answer: {said}\nCited: {{{sentence}}}\nInferred: yes")
    assert ([sentence in each.text for each in answer.evidence], answer.warnings) == ([True], [])


@pytest.mark.parametrize("said", ["30 days", "Paraguay"])
def test_a_citation_does_not_excuse_what_the_text_never_says(ask, said):
    assert "made it up" in ask(f"Answer: {said}\nCited: {{{NOTICE}}}\nInferred: no").warnings[0]


@pytest.mark.parametrize("numbers", [f"{{{DEPOSIT}}}", "#999", "#0"])
def test_a_wrong_citation_gives_way_to_the_sentence_that_holds_the_answer(ask, numbers):
    answer = ask(f"Answer: 900 euros\nCited: {numbers}")
    assert (cited(answer), answer.warnings) == ([("flat.md", RENT)], [])


@pytest.mark.parametrize("mark", ["(#N)", "[N]", "【#N】", "(passage #N)", "[#N, #N]"])
def test_a_numbered_list_with_any_kind_of_mark_is_not_made_up(server, model, leases, mark):
    def script(call):
        number = number_of(NOTICE, call)[1:]
        return f"Answer: 1. Rent: 900 euros\n2. Notice: 45 days {mark.replace('N', number)}\nCited: #1, #{number}"

    server.script = script
    answer = sourcewise.ask(leases, "What are the terms?", model=model)
    assert (answer.answer, answer.warnings) == ("1. Rent: 900 euros\n2. Notice: 45 days", [])


@pytest.mark.parametrize(
    ("text", "reply", "said"),
    [
        ("Faster export [#1] and [#4530].", "Answer: [#1] and [#4530]\nCited: #1", "[#1] and [#4530]"),
        ("Die Gebühr ist 1.250,50 Euro.", "Answer: **€1,250.50**\nCited: #1\nInferred: no", "€1,250.50"),
        ("The fee is 0 euros.", '{"answer": 0, "found": true, "cited": "#1", "inferred": false}', "0"),
    ],
)
def test_a_right_reply_stands(server, model, write, text, reply, said):
    server.script = lambda call: Reply(reply)
    answer = sourcewise.ask(write("a.md", text), "Which?", model=model)
    assert (answer.answer, answer.warnings, answer.evidence[0].text) == (said, [], text)


@pytest.mark.parametrize("citation", ["page 1", "page 1, #1", "#1"])
def test_an_answer_from_a_gist_gets_its_own_sentence(server, model, write, citation):
    path = write("long.txt", f"{RENT}\n\n{story(1500)}")
    server.script = by_stage(Gist=RENT, LookUpPages=["page 3"], AnswerFromText=f"Answer: 900 euros\nCited: {citation}")
    answer = sourcewise.ask(path, "How much?", program="readagent", settings={"pagination": "uniform"}, model=model)
    assert ([each.text for each in answer.evidence], answer.warnings) == ([RENT], [])


@pytest.mark.parametrize(("inferred", "warnings"), [("yes", 0), ("no", 1)])
def test_a_plans_steps_are_checked_like_any_answer(server, model, leases, inferred, warnings):
    plan = '- CALCULATE(CTX, X) : Work X out.\n1. a = CALCULATE(CTX, "each year of rent") : How much?'
    server.script = by_stage(WritePlan=plan, ExecuteStep=f"Result: 10,800 euros\nCited: #1\nInferred: {inferred}")
    answer = sourcewise.ask(leases, "What is a year's rent?", program="pearl", model=model)
    assert (answer.answer, len(answer.warnings), RENT in answer.evidence[0].text) == ("10,800 euros", warnings, True)


def test_a_stray_word_is_not_evidence(ask):
    answer = ask("A month of sailing round Paraguay and Bolivia")
    assert (answer.evidence, len(answer.warnings)) == ([], 1)


def test_an_option_is_never_called_made_up(server, model, leases):
    server.script = lambda call: {"option": "A", "cited": number_of(DEPOSIT, call)}
    answer = sourcewise.ask(leases, "Who vouches?", choices=["Somebody with medical training", "Nobody"], model=model)
    assert (answer.warnings, [DEPOSIT in each.text for each in answer.evidence]) == ([], [True])


@pytest.mark.parametrize("expand", ["append", "in_place"])
def test_readagent_cites_the_pages_that_it_opened(server, model, write, expand):
    path = write("long.txt", f"{RENT}\n\n{story(1500)}\n{DEPOSIT}\n")
    server.script = by_stage(
        Gist="Weather.",
        LookUpPages=["page 3", "page 1"],
        AnswerFromText=lambda call: f"Answer: A doctor\nCited: {number_of(DEPOSIT, call)}\nInferred: yes",
    )
    settings = {"pagination": "uniform", "expand": expand}
    answer = sourcewise.ask(path, "Who vouches?", program="readagent", settings=settings, model=model)
    assert [DEPOSIT in each.text for each in answer.evidence] == [True]


@given(st.text("#[]-–, 0123456789", max_size=20))
def test_whatever_is_cited_the_evidence_is_the_sources_own(ask, leases, numbers):
    for each in ask(f"Answer: Something\nCited: {numbers}\nInferred: yes").evidence:
        assert (leases / each.source.rpartition("/")[2]).read_text()[each.start : each.end] == each.text


@pytest.mark.parametrize(("length", "stage"), [("auto", "AnswerFromText"), ("brief", "AnswerBriefly")])
def test_brevity_can_be_asked_for(ask, server, length, stage):
    ask("45 days", settings={"answer_length": length})
    assert [call.stage for call in server.calls] == [stage]


@pytest.mark.parametrize(("name", "is_helped"), [("tiny-2b", True), ("large-70b", False)])
def test_only_a_small_model_is_shown_how_to_be_brief(server, write, name, is_helped):
    server.script = lambda call: "ten"
    model = sourcewise.connect(name, base_url=server.url)
    sourcewise.ask(
        write("a.md", "The fee is ten."), "What is the fee?", settings={"answer_length": "brief"}, model=model
    )
    (call,) = server.calls
    assert (bool(call.demos), "a few words only" in call.question) == (is_helped, is_helped)


@pytest.fixture
def compiled_on(server, write):
    def compile_on(rows, program="auto"):
        lines = [f"train,What is fee {at}?,{row}" for at, row in enumerate(rows)]
        questions = write("q.csv", "\n".join(["split,question,answer,origin", *lines]))
        data = sourcewise.load_dataset(questions, source=write("a.md", "The fee is ten."))
        model = sourcewise.connect("tiny-2b", base_url=server.url)
        return sourcewise.compile(program, data, optimizer="labels", model=model, out="fees.json", track=False)

    return compile_on


def prompt_of(server, program, name="tiny-2b"):
    server.script = by_field(text="ten")
    model = sourcewise.connect(name, base_url=server.url, cache=False)
    sourcewise.ask("a.md", "Explain the fee.", program=program, model=model)
    return "\n".join(server.calls[-1].texts)


@pytest.mark.parametrize(
    ("name", "rows", "length", "is_brief"),
    [
        ("tiny-2b", ["ten,"] * 10, "auto", True),
        ("large-70b", ["ten,"] * 10, "auto", False),
        ("tiny-2b", ["ten,"] * 10, "full", False),
        ("tiny-2b", ["ten,"] * 9, "auto", False),
        ("tiny-2b", ["ten,model-written"] * 10, "auto", False),
        ("tiny-2b", ["ten,"] * 10 + [f"{'it is ten ' * 4},"] * 2, "auto", False),
    ],
)
def test_brief_training_answers_make_only_a_small_model_brief(server, compiled_on, name, rows, length, is_brief):
    compiled_on(rows)
    prompt = prompt_of(server, sourcewise.load_program("fees.json", answer_length=length), name)
    assert ("as few words as" in prompt, "a few words only" in prompt) == (is_brief, is_brief)


def test_learned_brevity_leaves_a_users_own_instructions(server, compiled_on):
    program = sourcewise.load_program("direct")
    stage = program.stages()["document.answer.write"]
    stage.signature = stage.signature.with_instructions("Answer in French.")
    prompt = prompt_of(server, compiled_on(["ten,"] * 10, program))
    assert ("Answer in French." in prompt, "a few words only" in prompt) == (True, True)


def test_learned_brevity_goes_when_later_answers_are_long(server, compiled_on):
    brief = compiled_on(["ten,"] * 10)
    assert "a few words only" in prompt_of(server, compiled_on(["ten,"], brief))
    assert "a few words only" not in prompt_of(server, compiled_on([f"{'it is ten ' * 4},"] * 10, brief))
