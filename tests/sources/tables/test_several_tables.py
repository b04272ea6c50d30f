"""Table files given together are one database."""

import pytest
from scripted import by_stage

import sourcewise

JOIN = "SELECT sum(amount) FROM orders JOIN customers ON customers.id = customer_id WHERE country = 'Peru'"


@pytest.fixture
def files(write):
    orders = write("data/orders.csv", "customer_id,amount\n1,10\n2,20\n2,5\n")
    return [write("data/customers.csv", "id;country\n1;France\n2;Peru\n"), orders]


def test_files_and_their_folder_are_joined_in_one_query(cli, server, files):
    server.script = by_stage(WriteSql=JOIN, ChooseMethod="query")
    for sources in (files, ["data"]):
        assert cli("ask", *sources, "-q", "How much from Peru?", "--json", *server.flags).json["values"] == [25]
        assert cli("inspect", *sources, "--sql", JOIN, "--json").json["rows"] == [[25]]
        assert "customers, orders" in cli("inspect", *sources).out


def test_they_are_compiled_and_scored_by_gold_queries(cli, server, files, write):
    server.script = by_stage(WriteSql=JOIN, ChooseMethod="query")
    data = write("q.csv", f"split,question,sql\ntrain,Peru?,{JOIN}\ntest,And from Peru?,{JOIN}\n")
    flags = ["--source", "data", "--no-track", *server.flags]
    assert cli("compile", data, "--program", "structgpt", "--out", "p.json", *flags).status == 0
    assert len(sourcewise.load_program("p.json").stages()["table.sql.write"].demos) == 1
    assert cli("eval", data, "--program", "p.json", "--json", *flags).json["score"] == 1


def test_namesakes_are_told_apart_by_their_files(cli, write):
    write("all/2023/sales.csv", "amount\n1\n")
    write("all/2024/sales.csv", "amount\n2\n")
    for sources in (["all"], ["all/2024/sales.csv", "all/2023/sales.csv"]):
        assert cli("inspect", *sources, "--sql", 'SELECT amount FROM "2024_sales"', "--json").json["rows"] == [[2]]


def test_a_changed_file_is_read_again(cli, files, write):
    assert cli("inspect", *files, "--sql", JOIN, "--json").json["rows"] == [[25]]
    write("data/orders.csv", "customer_id,amount\n2,7\n")
    assert cli("inspect", *files, "--sql", JOIN, "--json").json["rows"] == [[7]]


def test_only_the_files_that_were_read_give_warnings(server, model, files, write):
    write("data/stock.csv", "item,price\nlamp,$5\ndesk,€9\n")
    for sql, is_warned in ((JOIN, False), ("SELECT max(price) FROM stock", True)):
        server.script = by_stage(WriteSql=sql, ChooseMethod="query")
        assert any("stock.csv" in each for each in sourcewise.ask("data", "Well?", model=model).warnings) == is_warned
