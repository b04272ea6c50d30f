"""The places where a model runs: on this machine, on a server, at a provider, or behind the user's own LM."""
