"""The loss at each step of fine-tuning, as a curve in MLflow."""

import time
from collections.abc import Sequence

from sourcewise.experiments.tracking.tracked_run import Target


def log_losses(target: Target, losses: Sequence[float]) -> None:
    """Log the metric `loss` by step, if there was any training."""
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    if losses:
        target.client.log_batch(target.run_id, [Metric("loss", loss, now, step) for step, loss in enumerate(losses)])
