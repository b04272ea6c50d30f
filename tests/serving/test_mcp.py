"""`sourcewise mcp`, driven by the SDK's own client, which checks each result against its tool's schema."""

import os
import re
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters
from scripted import Reply, by_stage

import sourcewise
from sourcewise.serving.mcp import mcp_server
from sourcewise.serving.service import Service
from sourcewise.sources.opening import open_sources

IN_PERU = "SELECT name FROM customers WHERE country = 'Peru'"


@pytest.fixture
def call(model):
    """Call a tool of a server in this process."""

    async def calling(sources, tool, arguments):
        service = Service(open_sources(sources), sourcewise.load_program("auto"), model, threads=2)
        async with Client(mcp_server(service, sources)) as client:
            return await client.call_tool(tool, arguments)

    return lambda sources, tool, **arguments: anyio.run(calling, sources, tool, arguments)


def test_the_command_describes_its_sources_and_answers_with_progress(server, shop):
    server.script = by_stage(WriteSql=IN_PERU, RewriteQuestion="Who lives in Peru?")
    arguments = ["-m", "sourcewise", "mcp", str(shop), *server.flags]
    steps = []

    async def note_step(progress, total, message):
        steps.append(message)

    async def converse():
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        ) as client:
            listed = await client.list_tools()
            described = await client.call_tool("describe_sources")
            follow_up = {"question": "And in Peru?", "history": [["Who lives in France?", "Ada, Cy"]]}
            answered = await client.call_tool("ask", follow_up, progress_callback=note_step)
        return {tool.name: tool for tool in listed.tools}, described.structured_content, answered.structured_content

    tools, described, answer = anyio.run(converse)
    assert {name: list(tool.input_schema["properties"]) for name, tool in tools.items()} == {
        "ask": ["question", "choices", "history", "max_characters"],
        "extract": ["fields", "max_characters"],
        "describe_sources": ["max_characters"],
    }
    assert {"status", "values", "probability", "evidence"} <= set(tools["ask"].output_schema["required"])
    assert [table["name"] for table in described["sources"][0]["tables"]] == ["customers", "products", "purchases"]
    assert (answer["question"], answer["values"]) == ("Who lives in Peru?", ["Ben"])
    assert steps == ["Rewrite question", "Write SQL"]


def test_an_answer_is_the_one_that_ask_gives(call, server, model, shop, films, write):
    lease = write("lease.txt", "The notice period is 45 days.")
    days = write("t.csv", "day,n\n01/03/2024,5\n02/03/2024,7\n")
    for source, question, sql in (
        (shop, "Half of the highest id?", "SELECT max(id) / 2 FROM customers"),
        (days, "How many since February?", "SELECT sum(n) FROM t WHERE day >= '2024-02-01'"),
        (films, "Who directed Heat?", None),
        (lease, "What is the notice period?", None),
    ):
        server.script = by_stage(WriteSql=sql, AnswerFromText="45 days")
        expected = sourcewise.ask(source, question, model=model).to_dict()
        answer = call(source, "ask", question=question).structured_content
        assert answer["evidence"]
        assert answer | {"usage": None} == expected | {"usage": None}


def test_a_long_result_is_cut_to_whole_rows_and_says_how_to_get_the_rest(call, server, write):
    items = write("t.csv", "name,n\n" + "".join(f"item {at},{at}\n" for at in range(6000)))
    server.script = by_stage(WriteSql="SELECT name, n FROM t")
    result = call(items, "ask", question="Which items are there?")
    rows, warnings = (result.structured_content[name] for name in ("values", "warnings"))
    assert 20_000 < len(result.content[0].text) <= 50_000
    assert rows == [[f"item {at}", at] for at in range(len(rows))]
    assert f"`values` has only the first {len(rows):,} of 6,000 items." in warnings

    needed = int(re.sub(r"\D", "", warnings[0]))
    whole = call(items, "ask", question="Which items are there?", max_characters=needed + 100).structured_content
    assert (len(whole["values"]), whole["warnings"]) == (6000, [])


def test_one_long_text_is_cut_too(call, server, write):
    server.script = by_stage(WriteSql="SELECT note FROM t WHERE n = 1")
    result = call(write("t.csv", f"n,note\n1,{'word ' * 20_000}\n2,short\n"), "ask", question="The first note?")
    assert len(result.content[0].text) <= 50_000
    assert result.structured_content["values"][0].endswith("…")


def test_a_failure_is_an_error_with_its_reason_and_no_key(call, server, shop, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "sk-not-to-be-shown")
    server.script = lambda call: Reply("refused: sk-not-to-be-shown", status=400)
    for question, phrase in ((" ", "The question is empty"), ("Who?", "refused: ***")):
        result = call(shop, "ask", question=question)
        assert (result.is_error, phrase in result.content[0].text) == (True, True)


def test_extract_gives_typed_rows_with_their_passages_and_names_what_it_did_not_read(call, server, shop, write):
    sources = [write("lease.txt", "The monthly fee is $1,200."), shop]
    server.script = lambda call: {"fee": "1200", "fee_passage": "#1"}
    result = call(sources, "extract", fields=["fee:number=the monthly fee"])
    assert not result.is_error, result.content
    table = result.structured_content
    assert (table["columns"], table["values"]) == (["file", "fee"], [["lease.txt", 1200], ["shop.db", None]])
    assert (table["cells"][0]["passage"]["text"], list(table["failed"])) == ("The monthly fee is $1,200.", ["shop.db"])
    assert "Choose from: text, number" in call(sources, "extract", fields=["fee:money=the fee"]).content[0].text
