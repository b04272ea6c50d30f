"""Questions a second with --threads 32 against a loopback server with 200 ms latency, as a share of the ideal.

Usage: python scripts/throughput.py [QUESTIONS]
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

LATENCY = 0.2
THREADS = 32
_CHOICE = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": '{"path": "directed_by"}'}}
_BODY = json.dumps(
    {"id": "x", "model": "x", "choices": [_CHOICE], "usage": {"prompt_tokens": 90, "completion_tokens": 5}}
)
_REPLY = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(_BODY)}\r\n\r\n{_BODY}".encode()


async def main(count: int) -> None:
    """Serve a fixed reply, evaluate `count` questions against it, and print the throughput."""
    arrivals: list[float] = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
                arrivals.append(time.monotonic())
                await asyncio.sleep(LATENCY)
                writer.write(_REPLY)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    with TemporaryDirectory() as folder:
        films = (f"Film{at}|directed_by|Person{at}\nFilm{at}|release_year|{at}\n" for at in range(count))
        rows = (f"Who directed Film{at} in take t{at}?,Person{at},films.txt\n" for at in range(count))
        Path(folder, "films.txt").write_text("".join(films))
        Path(folder, "questions.csv").write_text("question,answer,source\n" + "".join(rows))
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        flags = ["--model", "x", "--base-url", url, "--threads", str(THREADS), "--json"]
        started = time.monotonic()
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "sourcewise", "eval", f"{folder}/questions.csv", *flags),
            env={**os.environ, "SOURCEWISE_HOME": f"{folder}/home"},
            stdout=subprocess.PIPE,
        )
        printed, _ = await process.communicate()
        whole = time.monotonic() - started
    run = json.loads(printed)
    ideal = len(arrivals) * LATENCY / THREADS
    busy = arrivals[-1] + LATENCY - arrivals[0]
    print(f"{run['n']} questions, {len(arrivals)} calls, {run['errors']} errors")
    print(f"From the first call to the last reply: {busy:.1f} s, {ideal / busy:.0%} of the ideal throughput")
    print(f"The whole command, with starting up and storing traces in a new MLflow store: {whole:.1f} s")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 2000))
