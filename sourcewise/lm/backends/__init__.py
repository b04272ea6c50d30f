"""The places where a model runs: in this process, on a server, at a provider, or behind the user's own LM."""
