"""The processes that run queries end with the program that started them."""

import os
import subprocess
import sys

import pytest

PARENT = """
import sys
from functools import partial
from sourcewise.sources.sql.workers import WORKERS
call = f"import time; pipe = open({sys.argv[1]!r}, 'w'); time.sleep(60); pipe.write('alive'); pipe.close()"
WORKERS.call(partial(exec, call), 90)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_busy_worker_ends_when_its_parent_is_killed(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen([sys.executable, "-c", PARENT, str(pipe)]) as parent, pipe.open() as from_worker:
        parent.kill()
        assert from_worker.read() == ""
