"""The model layer: `Stage`, its adapter, providers, the embedded model and budgets."""
