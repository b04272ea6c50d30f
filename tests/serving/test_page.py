"""The page, in a real browser, and the routes behind it. Every server here listens on loopback."""

import asyncio
import csv
import json
import shutil
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import openpyxl
import pytest
import uvicorn
from fastapi import FastAPI
from pdfs import lines, write_pdf
from playwright.sync_api import Page as Tab
from playwright.sync_api import expect, sync_playwright
from scripted import Reply, by_stage
from unsure import always, giving

import sourcewise
from sourcewise.serving import service
from sourcewise.serving.application import application
from sourcewise.serving.gate import Gate
from sourcewise.serving.page import Page
from sourcewise.serving.service import Service
from sourcewise.sources.opening import open_sources

BY_COUNTRY = "SELECT country, count(*) AS people FROM customers GROUP BY country"
IN_FRANCE = "SELECT name FROM customers WHERE country = 'France'"
IN_PERU = "SELECT name FROM customers WHERE country = 'Peru'"
MARKUP = "<img src=x onerror=alert(1)><b>bold"
TOKEN = "a-given-token"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed; on Debian it is the package chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """A browser tab. The test fails if a script does, or if anything is fetched from beyond loopback."""
    faults = []

    def note_if_foreign(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:", "file:")):
            faults.append(request.url)

    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", note_if_foreign)
        yield tab
    assert not faults


@pytest.fixture
def serve(model, tmp_path):
    """Serve the page on a thread, without MLflow's routes, which take seconds to start. Returns its address."""
    running = []

    def start(*sources, token=None, escalate=None):
        served = Service(open_sources(sources), sourcewise.load_program("auto"), model, 2, escalate)
        app = application(Page(served, tmp_path / "feedback.csv"), scoring_app=FastAPI())
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(Gate(app, token), ws="none", lifespan="off", log_config=None))
        thread = threading.Thread(target=asyncio.run, args=(server.serve([listener]),), daemon=True)
        thread.start()
        running.append((server, thread))
        return f"http://127.0.0.1:{listener.getsockname()[1]}/"

    yield start
    for server, thread in running:
        server.should_exit = True
        thread.join()


def ask(tab, question):
    """Ask by keyboard alone, and return the question's part of the page."""
    expect(tab.get_by_label("Question", exact=True)).to_be_focused()
    expect(tab.get_by_role("button", name="Ask")).to_be_enabled()
    tab.keyboard.insert_text(question)
    tab.keyboard.press("Enter")
    return tab.locator("article").last


def correct(turn, text, button):
    turn.get_by_role("button", name="Wrong").click()
    turn.get_by_label("What is right?").fill(text)
    turn.get_by_role("button", name=button).click()
    return turn.get_by_role("status")


def download(turn, kind):
    with turn.page.expect_download() as downloading:
        turn.get_by_role("button", name=f"Download a {kind}").click()
    path = Path(downloading.value.suggested_filename).absolute()
    downloading.value.save_as(path)
    return path


def feedback(*columns):
    with Path("feedback.csv").open(encoding="utf-8-sig", newline="") as file:
        return [[row[column] for column in columns] for row in csv.DictReader(file)]


def send(url, path, body=None, **headers):
    """The status and the last line of the reply."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        if body is None:
            connection.request("GET", path, headers=headers)
        else:
            connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json", **headers})
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read().splitlines()[-1])


def test_ask_watch_open_the_evidence_download_and_follow_up_on_a_phone(tab, serve, server, shop):
    step_was_seen = threading.Event()
    server.script = by_stage(WriteSql=lambda call: step_was_seen.wait(60) and BY_COUNTRY)
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto(serve(shop))
    expect(tab.locator("#sources")).to_contain_text("customers id, name, country")

    turn = ask(tab, "Who lives where?")
    expect(turn.locator(".progress li").last).to_have_text("Write SQL")
    step_was_seen.set()
    expect(turn.get_by_role("cell")).to_have_text(["France", "2", "Peru", "1"])
    assert turn.get_by_alt_text("A chart").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    turn.get_by_text("Evidence").press("Enter")
    expect(turn.get_by_text(BY_COUNTRY, exact=True).first).to_be_visible()
    assert tab.evaluate("document.documentElement.scrollWidth") == 360

    result, notes = openpyxl.load_workbook(download(turn, "workbook"))
    assert list(result.values) == [("country", "people"), ("France", 2), ("Peru", 1)]
    assert dict(notes.values)["question"] == "Who lives where?"

    server.script = by_stage(RewriteQuestion="Who lives in Peru?", WriteSql=IN_PERU)
    tab.get_by_label("Question").focus()
    turn = ask(tab, "And who is in the second?")
    expect(turn.locator(".result")).to_have_text("Ben")
    expect(turn).to_contain_text("Taken as: Who lives in Peru?")
    (rewriting,) = [call for call in server.calls if call.stage == "RewriteQuestion"]
    assert "France, 2; Peru, 1" in rewriting.question

    turn.get_by_role("button", name="Right").click()
    expect(turn.get_by_role("status")).to_contain_text("Saved in feedback.csv")
    download(turn, "report")
    expect(turn.get_by_role("status")).to_contain_text("Saved in feedback.csv")
    assert feedback("question", "answer", "sql") == [["Who lives in Peru?", "Ben", IN_PERU]]

    tab.get_by_role("button", name="New conversation").click()
    expect(ask(tab, "Who is there?").locator(".result")).to_have_text("Ben")
    assert [call.stage for call in server.calls].count("RewriteQuestion") == 1


@pytest.mark.parametrize("leave", [lambda tab: tab.get_by_role("button", name="Stop").click(), Tab.reload])
def test_a_question_that_is_stopped_or_left_makes_no_further_call(tab, serve, server, shop, monkeypatch, leave):
    watcher = service._StageWatcher()
    monkeypatch.setattr(service, "_StageWatcher", lambda: watcher)
    ended = threading.Event()
    watcher.on_module_end = lambda outputs, **_: outputs is None and ended.set()
    server.script = by_stage(WriteSql=lambda call: watcher.caller_left.wait(20) and "SELECT nothing FROM nowhere")
    tab.goto(serve(shop))
    expect(ask(tab, "Who?").locator(".progress li").last).to_have_text("Write SQL")
    leave(tab)
    assert ended.wait(20)
    assert [call.stage for call in server.calls] == ["WriteSql"]
    expect(tab.get_by_role("button", name="Ask")).to_be_enabled()
    expect(tab.get_by_role("status")).to_have_text([] if leave is Tab.reload else ["Stopped."])


def test_a_reload_keeps_the_conversation_until_a_new_one_is_begun(tab, serve, server, shop):
    server.script = by_stage(RewriteQuestion="Who lives in Peru now?", WriteSql=IN_PERU)
    tab.goto(serve(shop))
    expect(ask(tab, MARKUP).locator(".result")).to_have_text("Ben")
    tab.reload()
    expect(tab.locator("h2")).to_have_text(MARKUP)
    expect(ask(tab, "And now?")).to_contain_text("Taken as: Who lives in Peru now?")
    tab.locator("article").first.get_by_role("button", name="Right").click()
    expect(tab.get_by_role("status").first).to_contain_text("Saved")
    tab.reload()
    expect(tab.get_by_role("status").first).to_contain_text("Saved")

    tab.get_by_role("button", name="New conversation").click()
    tab.reload()
    expect(tab.get_by_label("Question", exact=True)).to_be_focused()
    expect(tab.locator("article")).to_have_count(0)


def test_a_reload_drops_the_conversation_of_a_server_that_was_restarted(tab, serve, server, shop):
    server.script = by_stage(WriteSql=IN_PERU)
    tab.goto(serve(shop))
    expect(ask(tab, "Who?").locator(".result")).to_have_text("Ben")
    restarted = serve(shop)
    tab.route("**/sources", lambda route: route.fulfill(response=route.fetch(url=f"{restarted}sources")))
    tab.reload()
    expect(tab.get_by_label("Question", exact=True)).to_be_focused()
    expect(tab.locator("article")).to_have_count(0)


@pytest.mark.parametrize(("correction", "button"), [("Ada|Cy", "Save the answer"), (IN_FRANCE, "Save as SQL")])
def test_a_compile_on_a_correction_gives_the_corrected_answer(tab, serve, server, shop, cli, correction, button):
    question = "Which customers are in France?"

    def writing(call):
        taught = [reply for asked, reply in call.demos if question in asked]
        return Reply(taught[-1]) if taught else IN_PERU

    server.script = by_stage(WriteSql=writing)
    tab.goto(serve(shop))
    turn = ask(tab, question)
    expect(turn.locator(".result")).to_have_text("Ben")
    expect(correct(turn, correction, button)).to_contain_text("Saved")

    compiled = cli("compile", "feedback.csv", "--out", "better.json", "--no-track", *server.flags)
    assert compiled.status == 0, compiled.err
    answer = cli("ask", shop, "-q", question, "--program", "better.json", "--json", *server.flags).json
    assert answer["values"] == ["Ada", "Cy"]


def test_a_correction_that_cannot_be_used_says_why_and_stays_in_its_box(tab, serve, server, shop):
    server.script = by_stage(WriteSql=IN_PERU)
    tab.goto(serve(shop))
    turn = ask(tab, "Who?")
    expect(correct(turn, IN_FRANCE, "Save the answer")).to_contain_text("That looks like a query")
    turn.get_by_role("button", name="Wrong").click()
    expect(correct(turn, "DELETE FROM customers", "Save as SQL")).to_contain_text("That query was not added")
    expect(turn.get_by_label("What is right?")).to_have_value("DELETE FROM customers")
    assert not Path("feedback.csv").exists()


def test_a_failed_follow_up_is_corrected_as_a_whole_question_and_only_then_built_on(tab, serve, server, shop):
    server.script = by_stage(WriteSql=IN_PERU)
    tab.goto(serve(shop))
    expect(ask(tab, "Who lives in Peru?").locator(".result")).to_have_text("Ben")
    server.script = lambda call: Reply(f"refused {MARKUP}", status=400)
    turn = ask(tab, "And </textarea> in France?")
    expect(turn.locator(".error")).to_contain_text(f"refused {MARKUP}")
    expect(tab.get_by_label("Question", exact=True)).to_have_value("And </textarea> in France?")

    turn.get_by_role("button", name="Give the right answer").click()
    expect(turn.get_by_label("The whole question")).to_have_value("And </textarea> in France?")
    turn.get_by_label("The whole question").fill("Who lives in France?")
    turn.get_by_label("What is right?").fill(IN_FRANCE)
    turn.get_by_role("button", name="Save as SQL").click()
    expect(turn.get_by_role("status")).to_contain_text("Saved")
    assert feedback("question", "answer") == [["Who lives in France?", "Ada|Cy"]]

    server.script = by_stage(RewriteQuestion="Who lives in Peru now?", WriteSql=IN_PERU)
    tab.get_by_label("Question", exact=True).fill("")
    expect(ask(tab, "And now?").locator(".result")).to_have_text("Ben")
    assert "Who lives in France?" in [call for call in server.calls if call.stage == "RewriteQuestion"][-1].question


def test_a_failure_is_no_answer_to_confirm_download_or_follow_up(serve, server, shop):
    server.script = lambda call: Reply("refused", status=400)
    url = serve(shop)
    failed = send(url, "/answers", {"question": "Who?"})[1]["id"]
    for body in ({"kind": "right"}, {"kind": "reading"}, {"kind": "answer", "text": "Ben", "question": " "}):
        assert send(url, f"/answers/{failed}/feedback", body)[0] == 400
    assert send(url, f"/answers/{failed}.xlsx")[0] == 400
    server.script = by_stage(WriteSql=IN_PERU)
    assert send(url, "/answers", {"question": "Who else?", "earlier": [failed]})[1]["kind"] == "answer"
    assert "RewriteQuestion" not in [call.stage for call in server.calls]


def test_a_document_shows_its_passage_and_a_graph_its_triples(tab, serve, server, films, tmp_path):
    write_pdf(tmp_path / "lease.pdf", lines("The rent is due monthly."), lines("The notice period is 45 days."))
    giving(server, by_stage(AnswerFromText="45 days"), always(0.935))
    tab.goto(serve("lease.pdf"))
    turn = ask(tab, "What is the notice period?")
    turn.get_by_text("Evidence").click()
    expect(turn.get_by_text("lease.pdf, page 2")).to_be_visible()
    expect(turn.locator("blockquote")).to_have_text("The rent is due monthly. The notice period is 45 days.")
    expect(turn).to_contain_text("93% likely to be right")
    expect(turn.locator("mark")).to_have_text("The notice period is 45 days.")

    tab.goto(serve(films))
    turn = ask(tab, "Who directed Heat?")
    expect(turn.locator(".triples li")).to_have_text(["Heat directed_by → Michael Mann"])


def test_a_doubtful_answer_says_so_and_an_escalated_one_names_its_model(tab, serve, server, write):
    lease = write("lease.txt", "The notice period is 45 days.")
    giving(server, by_stage(AnswerFromText="45 days"), always(0.2))
    tab.goto(serve(lease))
    expect(ask(tab, "What is the notice period?")).to_contain_text("This answer is doubtful")
    tab.goto(serve(lease, escalate=sourcewise.connect("stronger", base_url=server.url)))
    expect(ask(tab, "What is the notice period?")).to_contain_text("Answered by stronger, since scripted was not sure")


def test_a_long_result_is_cut_on_the_page_and_whole_in_its_workbook(tab, serve, server, write):
    server.script = by_stage(WriteSql="SELECT name FROM t")
    tab.goto(serve(write("t.csv", "name,n\n" + "".join(f"item {at},{at}\n" for at in range(1200)))))
    turn = ask(tab, "Which items are there?")
    expect(turn).to_contain_text("The first 200 of 1,200 rows.")
    assert openpyxl.load_workbook(download(turn, "workbook"))["Result"].max_row == 1201


def test_an_ambiguous_answer_offers_its_readings_and_follow_ups_build_on_the_chosen_one(tab, serve, server, write):
    server.script = by_stage(WriteSql="SELECT sum(n) FROM t WHERE day >= '2024-02-01'")
    tab.goto(serve(write("t.csv", "day,n\n01/03/2024,500\n02/03/2024,734\n")))
    turn = ask(tab, "How many since February?")
    expect(turn.locator(".reading")).to_have_count(2)
    turn.locator(".reading", has_text="--date-order dmy").get_by_role("button").click()
    expect(turn.get_by_role("status")).to_contain_text("Saved")
    assert feedback("question", "answer") == [["How many since February?", "1234"]]

    tab.get_by_label("Question").focus()
    expect(ask(tab, "And twice that?").locator(".reading")).to_have_count(2)
    (rewriting,) = [call for call in server.calls if call.stage == "RewriteQuestion"]
    assert ("1234" in rewriting.question, "mdy" in rewriting.question) == (True, False)


def test_a_model_that_is_down_is_named_and_the_question_is_kept(tab, serve, server, shop):
    tab.goto(serve(shop))
    server.stop()
    expect(ask(tab, "Who?").get_by_role("status")).to_contain_text("The model is not available. Cannot reach")
    expect(tab.get_by_label("Question")).to_have_value("Who?")


def test_markup_stays_text_on_the_page_and_in_the_report(tab, serve, server, write):
    source = write(f"{MARKUP}.csv", f"{MARKUP},n\n{MARKUP},1\n</script>,2\n")
    (table,) = sourcewise.open_source(source).tables
    server.script = by_stage(WriteSql={"sql": f'SELECT * FROM "{table.name}"', "caveat": MARKUP})
    tab.goto(serve(source))
    turn = ask(tab, MARKUP)
    expect(turn.get_by_role("cell").first).to_be_visible()
    report = download(turn, "report")

    for address in (None, report.as_uri()):
        if address:
            tab.goto(address)
        expect(tab.locator("h2")).to_have_text(MARKUP)
        expect(tab.locator("td")).to_have_text([MARKUP, "1", "</script>", "2"])
        expect(tab.locator("figcaption")).to_have_text(source.name)
        expect(tab.locator(".caveat")).to_have_text(f"Note: {MARKUP}")
        expect(tab.locator("[onerror]")).to_have_count(0)


def test_with_a_token_the_page_asks_for_it_and_tells_nothing_without(tab, serve, server, shop):
    server.script = by_stage(WriteSql=IN_PERU)
    url = serve(shop, token=TOKEN)
    response = tab.goto(url)
    assert (response.status, "shop.db" in response.text()) == (401, False)
    assert [send(url, "/sources")[0], send(url, "/answers", {"question": "Who?"})[0]] == [401, 401]

    tab.get_by_placeholder("Token").fill("another")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_have_text("That is not this server's token.")
    tab.get_by_placeholder("Token").fill(TOKEN)
    tab.keyboard.press("Enter")
    turn = ask(tab, "Who?")
    assert openpyxl.load_workbook(download(turn, "workbook"))["Result"]["A2"].value == "Ben"


def test_another_sites_page_cannot_post(tab, serve, server, shop):
    url = serve(shop)
    tab.goto(f"{serve(shop)}openapi.json")
    posting = """([url, mode, type]) => fetch(url, {
        method: "POST", mode, headers: {"Content-Type": type}, body: '{"question": "Who?"}'
    }).then(response => response.type, () => "refused")"""
    assert tab.evaluate(posting, [f"{url}answers", "cors", "application/json"]) == "refused"
    assert tab.evaluate(posting, [f"{url}answers", "no-cors", "text/plain"]) == "opaque"
    for origin in ("null", "http://127.0.0.1:1"):
        assert send(url, "/answers", {"question": "Who?"}, Origin=origin)[0] == 403
    assert not server.calls


def test_a_visitor_names_no_file_address_or_model(serve, server, shop):
    server.script = by_stage(WriteSql=IN_PERU)
    url = serve(shop)
    _, answer = send(url, "/answers", {"question": "Who?"})
    correcting = f"/answers/{answer['id']}/feedback"
    for field in ("source", "model", "base_url", "program", "out"):
        for path, body in (("/answers", {"question": "Who else?"}), (correcting, {"kind": "right"})):
            status, refusal = send(url, path, {**body, field: "other.csv"})
            assert (status, f"`{field}`" in refusal["message"]) == (400, True)
    assert send(url, correcting, {"kind": "sql", "text": "ATTACH 'other.db' AS other"})[0] == 400
    assert (len(server.calls), sorted(path.name for path in Path().iterdir())) == (1, ["home", "shop.db"])


def test_a_follow_up_that_names_a_file_writes_none(serve, server, shop):
    saving = {"whole_question": "Who?", "save": "other.csv", "same_result": True}
    server.script = by_stage(WriteSql=IN_PERU, RewriteQuestion=saving)
    url = serve(shop)
    _, first = send(url, "/answers", {"question": "Who?"})
    _, second = send(url, "/answers", {"question": "Save it as other.csv", "earlier": [first["id"]]})
    assert ("Ben" in second["text"], Path("other.csv").exists()) == (True, False)


@pytest.mark.parametrize("limit", ["MOST_ANSWERS_KEPT", "MOST_ROWS_KEPT"])
def test_bad_requests_get_a_clear_message(serve, server, shop, monkeypatch, limit):
    monkeypatch.setattr(f"sourcewise.serving.page.{limit}", 1)
    server.script = by_stage(WriteSql=IN_PERU)
    url = serve(shop)
    forgotten, kept = (send(url, "/answers", {"question": question})[1]["id"] for question in ("Who?", "Who else?"))
    for path, body, status, phrase in (
        ("/answers", {"question": " "}, 200, "The question is empty"),
        ("/answers", {"question": "x" * 5000}, 200, "the limit is 4,000"),
        ("/answers", {"question": "And?", "earlier": [forgotten]}, 200, "no longer has"),
        ("/answers", {"question": 5}, 400, "`question`"),
        ("/answers", {"\ud800": 5}, 400, "not valid"),
        (f"/answers/{forgotten}.xlsx", None, 404, "no longer has"),
        (f"/answers/{kept}.csv", None, 400, "`format`"),
        (f"/answers/{kept}/feedback", {"kind": "answer", "text": " "}, 400, "The correction is empty"),
        (f"/answers/{kept}/feedback", {"kind": "reading", "text": "--x"}, 400, "Unknown reading"),
        ("/docs", None, 404, "Not Found"),
    ):
        got, said = send(url, path, body)
        assert (got, phrase in str(said)) == (status, True), said
