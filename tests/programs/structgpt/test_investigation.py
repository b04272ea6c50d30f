"""A question that asks for an explanation takes several queries, and ends in a sentence that code has checked."""

import pytest
from scripted import Reply, by_stage, in_turn, small_model  # noqa: F401
from table_queries import csv_of

import sourcewise
from sourcewise.programs.mixed.quantities import unfounded_figures

SALES = """
CREATE TABLE sales (month TEXT, region TEXT, revenue INT);
INSERT INTO sales VALUES ('2024-02', 'North', 31000), ('2024-02', 'South', 21000),
    ('2024-03', 'North', 18200), ('2024-03', 'South', 21400);
"""
SHEET = "period,region,revenue / Feb,North,31000 / Feb,South,21000 / Mar,North,18200 / Mar,South,21400"
WHY = "Why did revenue drop in March?"
BY_MONTH = "SELECT month, sum(revenue) FROM sales GROUP BY 1"
BY_REGION = "SELECT region, sum(iif(month = '2024-03', revenue, -revenue)) AS change FROM sales GROUP BY 1 ORDER BY 2"
CHANGES = [["North", -12800], ["South", 400]]
FIRST_LOOK = {"sql": BY_MONTH, "next_step": "Break the change down by region."}
BECAUSE = "North lost 12,800, while South gained 400."


@pytest.fixture
def sales(database):
    return database(SALES)


@pytest.fixture
def ask(server, model, sales):
    def investigate(*queries, first=FIRST_LOOK, conclusion=BECAUSE, source=sales, **options):
        server.script = by_stage(
            ChooseMethod="query", WriteSql=first, DrillDown=in_turn(*queries, "none"), ConcludeFromQueries=conclusion
        )
        return sourcewise.ask(source, WHY, **{"model": model, **options})

    return investigate


def prompts(server, stage):
    return [call.question for call in server.calls if call.stage == stage]


def test_the_model_sees_each_result_drills_down_and_concludes(cli, ask, server, sales):
    answer = ask(f"Sql: {BY_REGION}\nPurpose: the change by region")
    assert (answer.values, answer.columns, answer.warnings) == (CHANGES, ["region", "change"], [])
    assert answer.answer.endswith(f"\n{BECAUSE}")
    assert [item.sql for item in answer.evidence] == [BY_REGION, BY_MONTH]
    assert "Looked further: the change by region" in answer.steps
    before, after = prompts(server, "DrillDown")
    assert "2024-03 | 39600" in before
    assert "North | -12800" in after
    assert "next_step" not in answer.to_dict()
    server.script = by_stage(WriteSql=FIRST_LOOK, DrillDown=in_turn(BY_REGION, "none"), ConcludeFromQueries=BECAUSE)
    shown = cli("ask", sales, "-q", WHY, *server.flags).out.splitlines()
    assert (shown[0].split(), BECAUSE in shown) == (["region", "change"], True)


def test_a_table_file_is_investigated_too(ask, write):
    first = {**FIRST_LOOK, "sql": BY_MONTH.replace("month", "period")}
    by_region = BY_REGION.replace("month = '2024-03'", "period = 'Mar'")
    answer = ask(by_region, first=first, source=write("sales.csv", csv_of(SHEET)))
    assert (answer.values, answer.answer.endswith(BECAUSE)) == (CHANGES, True)


@pytest.mark.parametrize("first", [BY_MONTH, f"Sql: {BY_MONTH}\nNext step: none", {"sql": BY_MONTH, "next_step": ""}])
def test_a_simple_question_takes_one_call_whatever_its_words(ask, first):
    assert ask(BY_REGION, first=first).usage.calls == 1


def test_neither_a_small_model_nor_the_baseline_is_asked_for_a_next_step(ask, server, small_model):  # noqa: F811
    assert ask(first=f"Sql: {BY_MONTH}", model=small_model).usage.calls == 1
    assert ask(first=f"Sql: {BY_MONTH}", model=small_model, program="direct", settings={"profile": "capable"}).values
    assert not any("Next step" in call.system + call.grammar for call in server.calls)


@pytest.mark.parametrize(("limit", "calls"), [(0, 1), (2, 4), (5, 7)])
def test_drilling_down_is_bounded(ask, limit, calls):
    queries = [f"{BY_REGION} LIMIT {count}" for count in range(2, 30)]
    assert ask(*queries, settings={"drill_downs": limit}).usage.calls == calls


def test_a_repeated_query_or_a_broken_reply_ends_the_drilling(ask):
    assert ask(BY_REGION, BY_REGION, BY_REGION).usage.calls == 4
    assert ask(BY_REGION, Reply("SELECT", finish_reason="length")).answer.endswith(BECAUSE)


def test_a_query_that_fails_or_writes_is_shown_its_error(ask, server, sales):
    before = sales.read_bytes()
    answer = ask("SELECT area FROM sales", "DELETE FROM sales", BY_REGION)
    assert (answer.values, len(answer.evidence), sales.read_bytes()) == (CHANGES, 2, before)
    assert all(error in prompts(server, "DrillDown")[2] for error in ("no such column: area", "refused"))


def test_a_multiplied_sum_is_pointed_out(ask, server):
    ask("SELECT sum(a.revenue) FROM sales a JOIN sales b USING (region)", BY_REGION)
    assert "The join repeats rows of sales" in prompts(server, "DrillDown")[1]


def test_code_does_the_conclusions_arithmetic(ask):
    written = "It fell by {52,000 - 39,600}, or {(52000 - 39600) / 52000 * 100}%, to about 39.6 thousand."
    answer = ask(conclusion={"conclusion": written, "best_query": "query 1"})
    assert answer.answer.endswith("\nIt fell by 12,400, or 23.85%, to about 39.6 thousand.")


def test_the_model_chooses_the_result_that_is_shown(ask):
    answer = ask(BY_REGION, conclusion={"conclusion": BECAUSE, "best_query": "query 1"})
    assert (answer.values, answer.evidence[0].sql) == ([["2024-02", 52000], ["2024-03", 39600]], BY_MONTH)


@pytest.mark.parametrize(
    "wrong",
    ["North lost 13,900.", "North lost 128,000.", "It fell 31%.", "By {52000 - 38000}.", "By {400 / 0}.", "{x}"],
)
def test_a_figure_that_no_result_gives_is_sent_back_and_never_shown(ask, server, wrong):
    assert ask(BY_REGION, conclusion=in_turn({"conclusion": wrong}, BECAUSE)).answer.endswith(BECAUSE)
    assert wrong in prompts(server, "ConcludeFromQueries")[1]
    stubborn = ask(BY_REGION, conclusion={"conclusion": wrong})
    assert (stubborn.values, "\n" in stubborn.answer) == (CHANGES, False)
    assert "no explanation" in stubborn.warnings[0]


@pytest.mark.parametrize(
    ("figure", "source", "is_founded"),
    [
        ("1.24 million", "1240300", True),
        ("1.240.300,50 €", "1240300.5", True),
        ("about 12,000", "12400", True),
        ("23.8%", "0.238461", True),
        ("23.8 %", "23.8461", True),
        ("30%", "0.297", True),
        ("5%", "4.96", True),
        ("30%", "27.9", False),
        ("12.346", "12.3456", True),
        ("2,020,000", "$2.02 million", True),
        ("3", "2024-03", True),
        ("0", "0.0", True),
        ("12.4 million", "1240300", False),
        ("30%", "2024-03", False),
        ("3%", "3000", False),
        ("3,000", "2024-03", False),
        ("300,000", "2024-03", False),
    ],
)
def test_a_figure_needs_its_sources_size_as_well_as_its_digits(figure, source, is_founded):
    assert (not unfounded_figures(figure, [source])) == is_founded


def test_a_long_result_is_cut_for_the_model_which_is_told_so_but_not_for_the_user(ask, server):
    counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 500) SELECT i FROM n"
    assert len(ask(counting, conclusion="They go up.").values) == 500
    assert "440 more rows" in prompts(server, "ConcludeFromQueries")[0]


def test_secrets_in_a_result_do_not_reach_the_model(ask, server, database):
    users = "CREATE TABLE users (name TEXT, phone TEXT); INSERT INTO users VALUES ('Ann', '+44 20 7946 0958');"
    source = database(SALES + users, "users.db")
    answer = ask("SELECT name, phone AS x FROM users", source=source, conclusion="Ann left: call [hidden 1].")
    assert not any("7946" in text for call in server.calls for text in call.texts)
    assert answer.answer.endswith("call +44 20 7946 0958.")


LOGINS = """
CREATE TABLE users (name TEXT, password TEXT, phone TEXT);
INSERT INTO users VALUES ('Anna', 'tangerine', '0207946095'), ('Bodo', 'o''clock-tea', NULL);
CREATE TABLE settings (name TEXT, value TEXT);
INSERT INTO settings VALUES ('smtp_password', 'marmalade');
"""


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT group_concat(name || ':' || phone) FROM users",
        "SELECT upper(password) AS name FROM users",
        "SELECT * FROM (SELECT json_array(p) AS listed FROM (SELECT password AS p FROM users))",
        "WITH t(a) AS (SELECT substr(password, 1, 7) FROM users) SELECT a FROM t",
        "SELECT region FROM sales UNION SELECT 'is ' || password FROM users",
        "SELECT value FROM settings",
    ],
)
def test_a_secret_that_a_query_disguises_reaches_neither_a_drill_down_nor_a_follow_up(
    ask, server, model, database, sql
):
    source = database(SALES + LOGINS, "users.db")
    answer = ask(sql, source=source, conclusion={"conclusion": "See [hidden 1].", "best_query": "query 1"})
    assert (len(answer.evidence), "[hidden" in answer.answer) == (2, False)
    server.script = by_stage(RewriteQuestion="Why, by month?", WriteSql=BY_MONTH)
    sourcewise.ask(source, "By month?", model=model, history=[answer])
    sent = " ".join(text for call in server.calls for text in call.texts).lower()
    assert not [secret for secret in ("tanger", "clock", "7946", "marmalade") if secret in sent]


def test_what_a_query_only_says_about_secrets_is_shown(ask, server, database):
    sql = "SELECT name, iif(phone IS NULL, 'lacks', 'given') AS state, lower(password) AS p FROM users"
    ask(sql, source=database(SALES + LOGINS, "users.db"))
    assert "Bodo | lacks | [hidden 2]" in prompts(server, "DrillDown")[1]


def test_a_query_may_name_a_secret_by_its_stand_in(ask, server, database):
    by_stand_in = "SELECT name, '[hidden 2]' FROM users WHERE password = '[hidden 2]'"
    answer = ask(
        "SELECT password FROM users", by_stand_in, source=database(SALES + LOGINS, "users.db"), conclusion="So."
    )
    assert answer.values == [["Bodo", "o'clock-tea"]]
    assert not any("clock" in text for call in server.calls for text in call.texts)


def test_a_model_that_is_to_see_no_values_sees_no_result(ask):
    answer = ask(BY_REGION, settings={"show_values": False})
    assert (answer.usage.calls, "show_values=false" in answer.warnings[0]) == (1, True)


def test_nothing_is_concluded_from_a_result_that_depends_on_a_sheets_reading(ask, server, sales, write):
    promotions = write("promotions.csv", csv_of("name,ends / Winter,03/02/2024 / Summer,06/07/2024"))
    answer = ask("SELECT count(*) FROM promotions WHERE ends < '2024-03-01'", source=[sales, promotions])
    assert (answer.status, len(answer.readings), prompts(server, "ConcludeFromQueries")) == ("ambiguous", 2, [])


def test_of_a_long_schema_the_model_sees_the_tables_that_keys_lead_to(server, model, database):
    chain = "CREATE TABLE shops (id INT, town_id INT); CREATE TABLE towns (id INT); ALTER TABLE sales ADD shop_id INT;"
    others = "".join(f"CREATE TABLE other{number} (a INT);" for number in range(25))
    server.script = by_stage(SelectTables=["sales"], WriteSql=FIRST_LOOK, DrillDown="none", ConcludeFromQueries="So.")
    sourcewise.ask(database(SALES + chain + others), WHY, model=model, settings={"max_schema_tokens": 10})
    (schema,) = (call.system for call in server.calls if call.stage == "DrillDown")
    assert ("TABLE towns" in schema, "other7" in schema) == (True, False)
