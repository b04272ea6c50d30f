"""What `ask` and `chat` write is whole, and replaces nothing of value."""

import csv
import errno
import importlib
import io
import os
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook
from scripted import Reply, by_stage

import sourcewise
from sourcewise.core.spreadsheets import LONGEST_CELL, workbook_bytes

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT {} FROM n"
TEN = [f"Question {number}?" for number in range(10)]


def read_csv(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def sheets(content):
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return {name: workbook.get_sheet_by_name(name).to_python() for name in workbook.sheet_names}


def visible_files():
    return sorted(path.name for path in Path().iterdir() if path.is_file() and path.name not in ("shop.db", "q.txt"))


@pytest.fixture
def batch(cli, server, shop, write):
    def asking(out, *flags, sql="SELECT 1", questions=TEN):
        server.script = by_stage(WriteSql=sql)
        asked = write("q.txt", "\n".join(questions))
        return cli("ask", shop, "--questions", asked, "--out", out, "--no-cache", "--threads", 1, *flags, *server.flags)

    return asking


@pytest.fixture
def ask(cli, server, shop):
    def asking(*flags, sql="SELECT 4242 AS n"):
        server.script = by_stage(WriteSql=sql)
        return cli("ask", shop, "-q", "Well?", "--no-cache", *flags, *server.flags)

    return asking


@pytest.fixture
def full_disk(monkeypatch):
    """Files beside the source cannot be finished. The home is on another disk."""
    replace = Path.replace

    def refusing(path, target):
        if Path(target).parent == Path.cwd().resolve():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(path, target)

    return lambda: monkeypatch.setattr(Path, "replace", refusing)


def test_a_batch_has_every_value_under_its_header(batch):
    def writing(call):
        return COUNTING.format(120, "i AS id") if "Ids" in call.question else "SELECT 3 AS n"

    assert batch("a.csv", sql=writing, questions=["Ids?", "How many?"]).status == 0
    many, one = read_csv("a.csv")
    assert list(many)[:7] == ["id", "question", "answer", "status", "evidence", "warnings", "error"]
    assert many["answer"] == ", ".join(map(str, range(1, 121)))
    assert many["table"].splitlines() == ["id", *map(str, range(1, 121))]
    assert (one["answer"], one["table"].splitlines()) == ("3", ["n", "3"])


def test_rows_keep_their_cells_apart_and_their_text(batch):
    batch("a.csv", sql=COUNTING.format(300, "'=Lee, \"A\"; ' || i AS name, NULL AS note, i"), questions=["All?"])
    rows = list(csv.reader(io.StringIO(read_csv("a.csv")[0]["table"])))
    assert rows == [["name", "note", "i"], *([f'\'=Lee, "A"; {at}', "", str(at)] for at in range(1, 301))]


def test_a_workbook_has_a_sheet_for_each_table_and_continues_a_long_cell(batch):
    batch("a.xlsx", sql=COUNTING.format(4000, "'customer ' || i AS name, i"), questions=["All?"])
    found = sheets(Path("a.xlsx").read_bytes())
    rows = [[f"customer {at}", at] for at in range(1, 4001)]
    assert found["Answer 1"] == [["name", "i"], *rows]
    record = dict(zip(*found["Result"], strict=True))
    whole = record["answer"] + record["answer (part 2)"] + record["answer (part 3)"]
    assert (whole, record["table"]) == ("; ".join(f"{name}, {at}" for name, at in rows), "See the sheet Answer 1")


@given(st.text("a😀<&é", min_size=1, max_size=4), st.integers(1, 40_000))
def test_no_text_is_too_long_for_a_workbook(piece, times):
    _, row = sheets(workbook_bytes({"Result": [["text", "n"], [piece * times, 1]]}))["Result"]
    assert (row.pop(1), "".join(row)) == (1, piece * times)
    assert max(len(cell.encode("utf-16-le")) // 2 for cell in row) <= LONGEST_CELL


def test_a_batch_has_all_the_evidence_and_the_query_as_written(batch):
    batch("a.csv", sql="SELECT sum(id) / count(*) / 4 FROM customers", questions=["What share?"])
    (row,) = read_csv("a.csv")
    assert (row["answer"], "as written: SELECT sum(id) / count(*) / 4" in row["evidence"]) == ("0.5", True)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_stopped_batch_leaves_the_complete_file_and_keeps_what_it_got(batch, name):
    batch(name)
    complete = Path(name).read_bytes()
    Path(name).chmod(0o600)
    beside = name.replace("a.", "a.partial.")
    assert batch(name, "--max-calls", 3).refused(1, "cap of 3", beside)
    assert (Path(name).read_bytes(), visible_files()) == (complete, sorted([name, beside]))
    assert stat.S_IMODE(Path(beside).stat().st_mode) == 0o600


def test_a_stopped_batch_replaces_only_one_that_got_no_further(batch):
    for calls in (3, 6, 2):
        batch("a.csv", "--max-calls", calls)
    assert (len(read_csv("a.csv")), len(read_csv("a.partial.csv"))) == (6, 2)
    assert batch("a.csv").status == 0
    assert len(read_csv("a.csv")) == 10


def test_ctrl_c_leaves_the_complete_file(batch, monkeypatch):
    batch("a.csv")
    asking = importlib.import_module("sourcewise.ask_all")
    answer = asking.run_example
    answered = []

    def interrupting(*arguments, **options):
        if len(answered) == 4:
            raise KeyboardInterrupt
        answered.append(answer(*arguments, **options))
        return answered[-1]

    monkeypatch.setattr(asking, "run_example", interrupting)
    assert batch("a.csv").status == 130
    assert (len(read_csv("a.csv")), len(read_csv("a.partial.csv"))) == (10, 4)


def test_an_outage_leaves_the_complete_file(batch):
    def failing(call):
        return Reply("down", status=500) if "Question 4" in call.question else "SELECT 2"

    batch("a.csv")
    assert batch("a.csv", sql=failing).refused(1, "1 of 10", "a.partial.csv")
    assert [row["answer"] for row in read_csv("a.csv")] == ["1"] * 10
    assert [row["answer"] for row in read_csv("a.partial.csv")] == [*"2222", "", *"22222"]


@pytest.mark.parametrize(("flag", "name"), [("--out", "r.csv"), ("--out", "r.xlsx"), ("--chart", "r.svg")])
def test_only_our_own_untouched_file_is_replaced(ask, server, flag, name):
    Path(name).touch()
    assert [ask(flag, name, sql=f"SELECT {number}").status for number in (1, 2)] == [0, 0]
    for content in (Path(name).read_bytes() + b"checked", b"my own"):
        Path(name).write_bytes(content)
        assert ask(flag, name).refused(2, name, f"another {flag}")
        assert (Path(name).read_bytes(), len(server.calls)) == (content, 2)


def test_a_file_from_elsewhere_is_kept_beside_the_new_one(ask, write):
    write("r.csv", "from an earlier release")
    assert "r.old.csv" in ask("--out", "r.csv", sql="SELECT 7 AS n").err
    assert (read_csv("r.csv"), Path("r.old.csv").read_text()) == ([{"n": "7"}], "from an earlier release")


def test_a_batch_refuses_an_edited_file(batch, write):
    batch("a.csv")
    edited = write("a.csv", Path("a.csv").read_text().replace("answered", "checked", 1))
    assert batch("a.csv").refused(2, "a.csv was edited")
    assert "checked" in edited.read_text()


def test_a_file_that_is_edited_during_the_run_stays(ask, write):
    def editing(call):
        write("r.csv", "mine")
        return "SELECT 4242 AS n"

    result = ask("--out", "r.csv", sql=editing)
    assert result.refused(1, "r.new.csv")
    assert (Path("r.csv").read_text(), read_csv("r.new.csv"), "4242" in result.out) == ("mine", [{"n": "4242"}], True)


@pytest.mark.parametrize("name", ["r.docx", "r.json", "r"])
def test_an_unknown_suffix_is_refused_before_any_call(cli, batch, server, shop, name):
    assert batch(name).refused(2, name, ".csv or .xlsx")
    assert cli("chat", shop, "--out", name, *server.flags).refused(2, name, ".csv")
    assert (server.calls, visible_files()) == ([], [])


@pytest.mark.parametrize(("flag", "name"), [("--out", "r.csv"), ("--out", "r.xlsx"), ("--chart", "r.png")])
def test_on_a_full_disk_the_answer_is_shown_and_the_old_file_stays(ask, full_disk, flag, name):
    ask(flag, name, sql="SELECT 1")
    before = Path(name).read_bytes()
    full_disk()
    result = ask(flag, name)
    assert result.refused(1, name, "No space left")
    assert (result.out.splitlines()[0], Path(name).read_bytes(), visible_files()) == ("4242", before, [name])


def test_on_a_full_disk_a_batch_shows_its_answers_and_python_gets_them(batch, full_disk, shop, model):
    full_disk()
    result = batch("a.csv", sql="SELECT 4242")
    assert result.refused(1, "a.csv", "No space left")
    assert (result.out.count("4242"), "Wrote" in result.out) == (10, False)
    with pytest.raises(sourcewise.OutputError) as failure:
        sourcewise.ask(shop, "Well?", out="r.csv", model=model)
    assert failure.value.result.values == [4242]


def test_on_a_full_disk_a_chat_goes_on_and_ends_with_what_it_could_not_save(cli, server, shop, full_disk, monkeypatch):
    server.script = by_stage(WriteSql="SELECT 4242")
    monkeypatch.setattr("sys.stdin", io.StringIO("How many?\n/wrong 7\n/new\nWho?\n"))
    full_disk()
    result = cli("chat", shop, "--json", *server.flags)
    assert (result.status, len(result.out.splitlines())) == (1, 2)
    assert ("No space left" in result.err, result.err.endswith("How many? /wrong 7\n")) == (True, True)


def test_a_replaced_file_keeps_its_mode_and_a_link_to_it(ask):
    ask("--out", "r.csv", sql="SELECT 1")
    Path("r.csv").chmod(0o640)
    Path("link.csv").symlink_to("r.csv")
    assert ask("--out", "link.csv").status == 0
    assert (stat.S_IMODE(Path("r.csv").stat().st_mode), Path("link.csv").is_symlink()) == (0o640, True)
    assert read_csv("r.csv") == [{"n": "4242"}]


def test_a_pipe_is_not_replaced_and_a_long_name_is_no_trouble(ask):
    os.mkfifo("pipe.csv")
    assert ask("--out", "pipe.csv").refused(2, "pipe")
    assert ask("--out", f"{'r' * 250}.csv").status == 0


def test_each_reading_of_an_ambiguous_answer_is_written_whole(cli, server, write, monkeypatch):
    lines = [f"0{1 + at % 2}/03/2024,item {at}" for at in range(120)]
    source = write("t.csv", "\n".join(["day,item", *lines]))
    server.script = by_stage(WriteSql="SELECT item FROM t WHERE day >= '2024-02-01'")
    items = {"--date-order dmy": range(120), "--date-order mdy": range(1, 120, 2)}
    expected = sorted([f"With {flags}", f"item {at}"] for flags, own in items.items() for at in own)

    cli("ask", source, "-q", "Which?", "--out", "r.csv", *server.flags)
    assert sorted([row["reading"], row["item"]] for row in read_csv("r.csv")) == expected

    cli("ask", source, "--questions", write("q.txt", "Which?"), "--out", "a.csv", *server.flags)
    (row,) = read_csv("a.csv")
    assert (row["status"], row["answer"].count("item 119"), " more" in row["answer"]) == ("ambiguous", 2, False)
    assert sorted(list(csv.reader(io.StringIO(row["table"])))[1:]) == expected

    monkeypatch.setattr("sys.stdin", io.StringIO("Which?\n"))
    readings = cli("chat", source, "--json", *server.flags).json["readings"]
    assert {each["flags"]: len(each["values"]) for each in readings} == {
        "--date-order dmy": 120,
        "--date-order mdy": 60,
    }
