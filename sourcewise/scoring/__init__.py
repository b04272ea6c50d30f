"""Metrics, and the loop that runs any module over examples."""
