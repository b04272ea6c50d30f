"""MLflow: runs, traces, charts and the dashboard."""
