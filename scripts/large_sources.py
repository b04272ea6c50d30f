"""Time the import of a large CSV against `sqlite-utils insert`, and hops on a large graph. Both files are generated.

python scripts/large_sources.py [--rows 1000000] [--triples 5000000] [--against OTHER_CHECKOUT]
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sourcewise
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.walk import Walk

HOPS_TIMED = 1000
CHECKOUT = Path(__file__).resolve().parent.parent


def timed(*arguments: object, checkout: Path = CHECKOUT) -> tuple[float, float]:
    """Run a Python module as a process, and return its CPU seconds and peak megabytes."""
    command = [sys.executable, "-m", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=checkout)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_sales(path: Path, rows: int, chance: random.Random, *, is_doubtful: bool) -> None:
    """Write a CSV of sales. In a doubtful file, every date could have its day or its month first."""
    with path.open("w") as file:
        file.write("id,customer,city,day,quantity,amount\n")
        for row in range(rows):
            year = chance.randrange(2010, 2025)
            month = chance.randrange(1, 13)
            if is_doubtful:
                day = f"{chance.randrange(1, 13):02}/{month:02}/{year}"
            else:
                day = f"{year}-{month:02}-{chance.randrange(1, 29):02}"
            who = f"Customer {chance.randrange(rows)},City {chance.randrange(500)}"
            file.write(f"{row},{who},{day},{chance.randrange(50)},{chance.uniform(1, 9999):.2f}\n")


def table(folder: Path, rows: int, chance: random.Random, against: Path | None) -> None:
    """Print the time to import and query a CSV, with plain dates and with doubtful ones."""
    path = folder / "sales.csv"
    write_sales(path, rows, chance, is_doubtful=False)
    theirs, _ = timed("sqlite_utils", "insert", folder / "peer.db", "sales", path, "--csv", "--silent")
    ours = import_and_query(f"CSV of {rows:,} rows", path, against)
    again, _ = timed("sourcewise", "inspect", path)
    print(f"That is {ours / theirs:.2f} of sqlite-utils' {theirs:.1f} s. Opened again: {again:.2f} s")
    write_sales(path, rows, chance, is_doubtful=True)
    import_and_query("With doubtful dates, under both readings", path, against)


def import_and_query(title: str, path: Path, against: Path | None) -> float:
    """Print the time of a first query on a file, and return it."""
    command = ("sourcewise", "inspect", path, "--sql", "SELECT sum(amount) FROM sales WHERE day >= '2020-07-01'")
    seconds, memory = timed(*command)
    print(f"{title}: {seconds:.1f} s in {memory:.0f} MB")
    if against:
        other, _ = timed(*command, checkout=against)
        print(f"  {seconds / other:.2f} of the {other:.1f} s of {against}")
    return seconds


def graph(folder: Path, triples: int, chance: random.Random) -> None:
    """Print the time to import a graph, and that of a hop in it."""
    path = folder / "graph.txt"
    entities = triples // 5
    with path.open("w") as file:
        for _ in range(triples):
            file.write(
                f"Thing {chance.randrange(entities)}|link_{chance.randrange(50)}|Thing {chance.randrange(entities)}\n"
            )
    seconds, memory = timed("sourcewise", "inspect", path, "--kind", "graph")
    opened = sourcewise.open_source(path, kind="graph")
    assert isinstance(opened, Graph)
    hops = []
    for node in chance.sample(range(entities // 2), HOPS_TIMED):
        started = time.perf_counter()
        walk = Walk(opened, (node,))
        walk.follow(*walk.relations()).triples()
        hops.append(1000 * (time.perf_counter() - started))
    print(f"Graph of {opened.triple_count:,} triples: imported in {seconds:.0f} s and {memory:.0f} MB")
    print(f"A hop along all of an entity's edges: median {statistics.median(hops):.2f} ms, slowest {max(hops):.1f} ms")


def main() -> None:
    """Time what the flags ask for, in a home of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--triples", type=int, default=5_000_000)
    parser.add_argument("--against", type=Path, help="Another version of the project, to time on the same tables.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SOURCEWISE_HOME"] = folder
        if options.rows:
            table(Path(folder), options.rows, random.Random(0), options.against)
        if options.triples:
            graph(Path(folder), options.triples, random.Random(0))


if __name__ == "__main__":
    main()
