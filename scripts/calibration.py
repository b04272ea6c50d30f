"""Fits the default model's calibrations, and writes them into the package. Run again, it replays the calls it made.

Usage: python scripts/calibration.py DATA_FOLDER [BENCHMARK]...

No question here has trained the adapter. QuALITY has only one split, so six of its articles are set aside for this.
"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import sourcewise
from sourcewise.lm.backends.embedded import DEFAULT_MODEL
from sourcewise.lm.providers import using
from sourcewise.optimizers.calibrate import calibrate
from sourcewise.optimizers.job import Job
from sourcewise.programs.calibration import SHIPPED_CALIBRATIONS_FILE, Calibration, Calibrations
from sourcewise.scoring.loop import by_source
from sourcewise.scoring.metrics import METRICS

MOST_CALLS = 10_000


class Sample(NamedTuple):
    """The questions on which one kind of question is calibrated."""

    loader: str
    program: str
    metric: str
    selection: dict[str, Any]


SAMPLES = {
    "spider-more": Sample("spider", "structgpt", "execution", {"split": "val"}),
    "wtq": Sample("wtq", "structgpt", "wtq_accuracy", {"split": "val"}),
    "metaqa": Sample("metaqa", "structgpt", "hits@1", {"split": "val"}),
    "quality": Sample("quality", "direct", "accuracy", {"only": "20002,20006,20007,30029,62382,51483"}),
}


def fitted(folder: Path, sample: Sample) -> dict[str, Calibration]:
    """Return the default model's calibration on a benchmark's questions, under the name of their kind."""
    questions = sourcewise.load_dataset(f"{sample.loader}:{folder}")
    examples = by_source(questions.examples(**sample.selection))
    job = Job([], METRICS[sample.metric], valset=examples, calls=MOST_CALLS)
    program = sourcewise.load_program(sample.program)
    with using(sourcewise.connect(DEFAULT_MODEL)):
        print(*calibrate(program, job), flush=True)
    return dict(program.calibrations)


def main(data: str, *benchmarks: str) -> None:
    """Fit each benchmark's calibration, and put it in place of the shipped one of its kind."""
    for name in benchmarks or SAMPLES:
        calibrations = fitted(Path(data, name), SAMPLES[name])
        shipped = Calibrations.validate_json(SHIPPED_CALIBRATIONS_FILE.read_bytes()) | calibrations
        SHIPPED_CALIBRATIONS_FILE.write_bytes(Calibrations.dump_json(shipped, indent=2, exclude_none=True) + b"\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
