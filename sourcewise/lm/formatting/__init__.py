"""How a stage's call becomes a prompt and a constraint, and how its reply becomes checked outputs."""
