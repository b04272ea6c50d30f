import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sourcewise

TRIPLES = [["Amélie", "directed_by", "Jean-Pierre Jeunet"], ["Amélie", "release_year", "2001"]]
PIPED = "Amélie|directed_by|Jean-Pierre Jeunet\nAmélie|release_year|2001\n"


def triples_in(path, **options):
    return sorted(sourcewise.open_source(path, **options).describe(dump=True)["triples"])


@pytest.mark.parametrize(
    "content",
    [
        PIPED,
        PIPED.replace("|", "\t"),
        PIPED.replace("|", ","),
        PIPED.replace("|", " | "),
        PIPED.replace("\n", "\r\n"),
        PIPED.replace("\n", "\r"),
        PIPED.replace("\n", "||\n"),
        PIPED + PIPED,
        "# a comment\n\n" + PIPED + "\n\n",
        "subject|predicate|object\n" + PIPED,
        "My films\n" + PIPED,
        "source,target,relation\nAmélie,Jean-Pierre Jeunet,directed_by\nAmélie,2001,release_year\n",
        PIPED.encode("utf-8-sig"),
        PIPED.encode("utf-16"),
        PIPED.encode("utf-16-le"),
        PIPED.encode("cp1252"),
    ],
)
def test_a_messy_file_gives_the_clean_files_triples(write, content):
    assert triples_in(write("films.txt", content)) == TRIPLES


def test_commas_and_quotes_inside_names_are_text(write):
    content = '"Weird Al" Yankovic|acted_in|I, Robot, Two\nUHF|written_by|"Weird Al" Yankovic\n'
    assert triples_in(write("films.txt", content)) == [
        ['"Weird Al" Yankovic', "acted_in", "I, Robot, Two"],
        ["UHF", "written_by", '"Weird Al" Yankovic'],
    ]


NAMES = st.text("abÉ名 ,;|'\"0", min_size=1, max_size=8).map(lambda name: f"x{name}".strip())


@given(st.lists(st.tuples(NAMES, NAMES, NAMES), min_size=1, max_size=6), st.sampled_from(",|\t"))
def test_any_triples_survive_being_written_and_read(write, triples, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(triples)
    read = triples_in(write("any.txt", text.getvalue()), kind="graph", separator=separator)
    assert read == sorted(map(list, set(triples)))


def test_inspect_reports_the_graph_and_the_guesses(cli, films):
    (source,) = cli("inspect", films, "--json").json["sources"]
    assert source == {
        "name": "films.txt",
        "kind": "graph",
        "warnings": [],
        "remarks": [],
        "guesses": {"kind": "graph", "encoding": "utf-8", "separator": "|"},
        "triple_count": 15,
        "relations": ["directed_by", "release_year", "starred"],
    }
    assert "a graph of 15 triples" in cli("inspect", films).out


def test_a_changed_file_is_read_again_and_an_unchanged_one_is_not(write, home):
    sourcewise.open_source(write("g.txt", PIPED))
    sourcewise.open_source(write("g.txt", PIPED))
    assert len(list(home.glob("imports/*.db"))) == 1
    assert sourcewise.open_source(write("g.txt", PIPED + "a|b_c|d\n")).triple_count == 3


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"", "is empty"),
        ("\n \n", "is empty"),
        (PIPED + "Amélie|release_year\n", "line 3"),
        (PIPED + "Amélie||2001\n", "line 3"),
        (bytes(range(256)) * 4, "not a text file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cli, write, home, content, phrase):
    assert cli("inspect", write("bad.txt", content)).refused(2, "bad.txt", phrase)
    assert not list(home.glob("imports/*.db"))


def test_a_missing_file_is_refused(cli):
    assert cli("ask", "nowhere.txt", "-q", "Who?").refused(2, "nowhere.txt does not exist")


def test_a_file_in_two_encodings_is_a_shown_guess_or_names_its_line(cli, write):
    mixed = write("mixed.txt", PIPED.encode() + b"Caf\xe9|is_a|film\n")
    assert "was read as cp1252" in cli("inspect", mixed).out
    assert cli("inspect", mixed, "--encoding", "utf-8").refused(2, "line 3 is not valid utf-8")


def test_a_title_that_a_spreadsheet_padded_does_not_make_a_graph_a_table(write):
    assert sourcewise.open_source(write("g.txt", "Films||\n||\n" + PIPED)).triple_count == 2
