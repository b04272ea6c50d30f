"""The embedded model: fetching weights, converting them to GGUF, and serving them on loopback."""
