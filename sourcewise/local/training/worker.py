"""The process that trains. It takes its job on standard input, and reports on standard output, a JSON object a line."""

import json
import pickle
import sys

from sourcewise.local.training import trainer


def main() -> None:
    """Train, and report each step and then the result. If the caller has died, the next report ends this too."""
    reports = sys.stdout
    sys.stdout = sys.stderr

    def report(**facts: object) -> None:
        print(json.dumps(facts), file=reports, flush=True)

    lora, losses = trainer.train(pickle.load(sys.stdin.buffer), report)
    report(path=str(lora.path), losses=losses)


if __name__ == "__main__":
    main()
