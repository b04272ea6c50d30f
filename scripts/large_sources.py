"""Time the import of a large CSV against `sqlite-utils insert`, and hops on a large graph. Both files are generated.

python scripts/large_sources.py [--rows 1000000] [--triples 5000000]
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


def timed(*arguments: object) -> tuple[float, float]:
    """A Python command's seconds and peak megabytes, as a whole process."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def table(folder: Path, rows: int, chance: random.Random) -> None:
    path = folder / "sales.csv"
    with path.open("w") as file:
        file.write("id,customer,city,day,quantity,amount\n")
        for row in range(rows):
            day = f"20{chance.randrange(10, 25)}-{chance.randrange(1, 13):02}-{chance.randrange(1, 29):02}"
            who = f"Customer {chance.randrange(rows)},City {chance.randrange(500)}"
            file.write(f"{row},{who},{day},{chance.randrange(50)},{chance.uniform(1, 9999):.2f}\n")
    theirs, _ = timed("sqlite_utils", "insert", folder / "peer.db", "sales", path, "--csv", "--silent")
    ours, memory = timed("sourcewise", "inspect", path)
    again, _ = timed("sourcewise", "inspect", path)
    print(f"CSV of {rows:,} rows: {ours:.1f} s in {memory:.0f} MB, {ours / theirs:.2f} of sqlite-utils' {theirs:.1f} s")
    print(f"Opened again: {again:.2f} s")


def graph(folder: Path, triples: int, chance: random.Random) -> None:
    path, entities = folder / "graph.txt", triples // 5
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--triples", type=int, default=5_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SOURCEWISE_HOME"] = folder
        if options.rows:
            table(Path(folder), options.rows, random.Random(0))
        if options.triples:
            graph(Path(folder), options.triples, random.Random(0))


if __name__ == "__main__":
    main()
