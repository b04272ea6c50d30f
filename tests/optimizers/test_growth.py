"""Work grows no faster than its input. Speed itself is in scripts/interfaces.py."""

import itertools

from scripted import by_field, copy_nearest_demo

import sourcewise
from sourcewise.lm.similarity import SimilarityIndex
from sourcewise.sources.sql.sqlite import SqliteGuard

OPENINGS = [" ".join(words) for words in itertools.permutations(["please", "kindly", "quickly", "again", "now"], 4)]


def compiled(films, model):
    rows = [{"question": f"{each} who directed Heat?", "answer": "Michael Mann"} for each in OPENINGS]
    rows.append({"question": "When did Thief come out?", "answer": "1981"})
    data = sourcewise.load_dataset(rows, source=films)
    return sourcewise.compile("structgpt", data, split="test", model=model, track=False)


def test_a_pool_is_bounded_and_loses_no_distinct_label(films, model, server, monkeypatch):
    monkeypatch.setattr("sourcewise.optimizers.pools.MOST_DEMOS", 10)
    monkeypatch.setattr("sourcewise.optimizers.labels.voting.MOST_VOTING_WORDINGS", 10)
    program = compiled(films, model)
    server.script = copy_nearest_demo
    assert sorted(demo["path"] for demo in program.graph.select_path.pool()) == ["directed_by"] * 9 + ["release_year"]
    assert sourcewise.ask(films, "When did Jaws come out?", program=program, model=model).values == ["1975"]


def test_a_pool_is_indexed_once_until_it_changes(films, model, server, monkeypatch):
    program = compiled(films, model)
    built = []
    build = SimilarityIndex.__init__
    monkeypatch.setattr(SimilarityIndex, "__init__", lambda *arguments: built.append(1) or build(*arguments))
    for film in ("Jaws", "Alien", "Duel"):
        sourcewise.ask(films, f"Who made {film}?", program=program, model=model)
    assert len(built) == 1
    program.graph.select_path.demos[-1] = {"question": "Who made X?", "path": "directed_by"}
    sourcewise.ask(films, "Who made Jaws?", program=program, model=model)
    assert server.calls[-1].demos[-1][0] == "Who made X?"


def test_a_wide_table_takes_no_more_queries_than_a_narrow_one(write, model, server, monkeypatch):
    queries = []
    fetch = SqliteGuard.fetch
    counts = []
    monkeypatch.setattr(SqliteGuard, "fetch", lambda *arguments: queries.append(1) or fetch(*arguments))
    server.script = by_field(text="SELECT c0 FROM wide WHERE c1 = 'r2x1'")
    for width in (6, 60):
        rows = [[f"c{at}" for at in range(width)], *([f"r{row}x{at}" for at in range(width)] for row in range(5))]
        table = write(f"{width}/wide.csv", "\n".join(map(",".join, rows)))
        assert sourcewise.ask(table, "Which has r2x1?", settings={"method": "sql"}, model=model).values == ["r2x0"]
        counts.append(len(queries))
        queries.clear()
    assert counts[0] == counts[1]
