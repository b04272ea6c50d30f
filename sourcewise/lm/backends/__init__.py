"""The places where a model runs: in this process, on a server that the user names, or at a provider."""
