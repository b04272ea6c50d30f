"""The time and memory of `extract` on collections of several sizes, against a scripted model on loopback.

Usage: python scripts/many_files.py [FILES...]

Time is the command's own CPU time, which other work on the machine hardly changes. It is linear if each further file
costs the same at every size.
"""

import csv
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

SIZES = (200, 600, 2000)
FIELDS = (
    "supplier=the company that supplies",
    "fee:number=the monthly fee",
    "start:date=the day on which the service starts",
    "notice_days:number=the notice period, in days",
    "renews:boolean=whether it renews by itself",
)
CLAUSES = 14
KILOBYTES_IN_A_MEGABYTE = 1024


def contract(number: int) -> str:
    """Return a contract of about 300 words, none of whose paragraphs is in any other."""
    terms = (
        f"Supplier{number} supplies the service for ${1000 + number:,} a month, from 1 March 2025. "
        f"Contract {number} renews by itself, unless it is ended on thirty days' notice."
    )
    clauses = [
        f"Under clause {clause} of contract {number}, each party keeps good records, and shows them if it is asked."
        for clause in range(CLAUSES)
    ]
    return "\n\n".join([terms, *clauses])


class PerfectModel(BaseHTTPRequestHandler):
    """Replies with the right row for the contract in a prompt."""

    def do_POST(self) -> None:
        prompt = self.rfile.read(int(self.headers["Content-Length"])).decode()
        number = int(re.findall(r"Supplier(\d+)", prompt)[0])
        row = {"supplier": f"Supplier{number}", "fee": 1000 + number, "start": "2025-03-01"}
        row |= {"notice_days": 30, "renews": True, "renews_passage": "#1"}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": json.dumps(row)}}
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": 40}
        body = json.dumps({"id": "x", "model": "x", "choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        pass


def measure(count: int, url: str) -> tuple[float, float]:
    """Extract from `count` files in a new process, check its table, and return its CPU seconds and peak megabytes."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "contracts")
        folder.mkdir()
        for number in range(count):
            (folder / f"{number:05}.txt").write_text(contract(number))
        out = Path(scratch, "terms.csv")
        command = [sys.executable, "-m", "sourcewise", "extract", str(folder), "--out", str(out)]
        command += ["--model", "x", "--base-url", url, "--context-window", "8192"]
        for field in FIELDS:
            command += ["--field", field]

        environment = {**os.environ, "SOURCEWISE_HOME": f"{scratch}/home"}
        process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        _, status, resources = os.wait4(process.pid, 0)
        if status:
            sys.exit("The command failed.")
        with out.open(newline="") as file:
            found = [(row["fee"], row["doubts"]) for row in csv.DictReader(file)]
    if found != [(str(1000 + number), "") for number in range(count)]:
        sys.exit("The table is wrong.")
    return resources.ru_utime + resources.ru_stime, resources.ru_maxrss / KILOBYTES_IN_A_MEGABYTE


def main(sizes: list[int]) -> None:
    """Print the figures for each size, and what each file has added since the size before."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), PerfectModel)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    last_count = 1
    last_seconds, _ = measure(last_count, url)
    for count in sizes:
        seconds, megabytes = measure(count, url)
        milliseconds = 1000 * (seconds - last_seconds) / (count - last_count)
        print(f"{count:,} files: {seconds:.1f} s, {milliseconds:.1f} ms for each further file, {megabytes:.0f} MB")
        last_count = count
        last_seconds = seconds


if __name__ == "__main__":
    main(sorted({int(size) for size in sys.argv[1:]} or SIZES))
