"""Speaking HTTP to a model's server: the clients, their transport, and the checks on what comes back."""
